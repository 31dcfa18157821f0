"""The names that a bundle may hold: those that mean one file inside its folder on every host."""

import re
from collections.abc import Iterable
from unicodedata import normalize

_LONGEST_PART = 255
_LONGEST_PATH = 700
_DEEPEST = 32
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\\:\ud800-\udfff]")
_RESERVED = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)")


def flaw_among(paths: Iterable[str]) -> str | None:
    """What is wrong with the first bad one of these files' paths."""
    seen: dict[str, tuple[str, bool]] = {}
    for path in paths:
        if flaw := _flaw_of(path):
            return f"the name {path[:200]!r} {flaw}"
        parts = path.split("/")
        for depth in range(1, len(parts) + 1):
            name, is_file = "/".join(parts[:depth]), depth == len(parts)
            key = normalize("NFD", name).upper().casefold()
            if key in seen and (is_file or seen[key] != (name, False)):
                return f"the names {seen[key][0]!r} and {name!r} collide"
            seen[key] = name, is_file
    return None


def _flaw_of(path: str) -> str | None:
    parts = path.split("/")
    if _FORBIDDEN.search(path):
        return "has a backslash, a colon or a character that cannot be printed"
    if any(part in ("", ".", "..") for part in parts):
        return "is not a plain path inside the bundle"
    if any(part[-1] in ". " or _RESERVED.match(part) for part in parts):
        return "means something else on Windows"
    longest = max(len(part.encode()) for part in parts)
    if longest > _LONGEST_PART or len(path) > _LONGEST_PATH or len(parts) > _DEEPEST:
        return "is too long"
    return None
