"""Values that users type: times, lists and environment variables."""

import re
from collections.abc import Iterable

from farm.errors import InputError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def parse_time(text: str, option: str) -> float:
    """`90`, `90s`, `10m` or `2h`, in seconds."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smh]?)", text.strip().lower())
    if not found or float(found[1]) == 0:
        raise InputError(f"{option} {text!r} is not a time.", "Write 90, 90s, 10m or 2h.")
    return float(found[1]) * _SECONDS[found[2]]


def parse_list(texts: Iterable[str]) -> tuple[str, ...]:
    """The items of a repeated option whose values are separated by commas, each once."""
    items = (item.strip() for text in texts for item in text.split(","))
    return tuple(dict.fromkeys(filter(None, items)))


def parse_env(texts: Iterable[str]) -> dict[str, str]:
    env = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not is_variable_name(name):
            raise InputError(
                f"--env {text!r} is not NAME=VALUE.",
                "A name has letters, digits and underscores, and starts with no digit.",
            )
        env[name] = value
    return env


def is_variable_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()
