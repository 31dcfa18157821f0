"""Digests of host files. Those of large files are remembered until the file changes."""

import hashlib
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from farm.errors import InputError
from farm.paths import cache_folder

_WORTH_REMEMBERING = 1 << 20
_hashing = threading.Lock()  # every device asks for the same files at the same moment


@dataclass(frozen=True)
class Digest:
    size: int
    sha256: str  # names the content
    md5: str  # checks a transfer: Android 7 has no sha256sum


def digest_of(path: Path) -> Digest:
    try:
        status = path.stat()
        version = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        with _hashing:
            return _digest(path, status.st_size, version)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


@cache
def _digest(path: Path, size: int, version: tuple[int, ...]) -> Digest:
    if size < _WORTH_REMEMBERING:
        return _compute(path, size)
    name = hashlib.sha256(os.fsencode(path.absolute())).hexdigest()
    stamp = repr((size, version))
    with suppress(OSError, ValueError):
        known_stamp, sha256, md5, _ = (cache_folder("digests") / name).read_text().split("\n")
        if known_stamp == stamp:
            return Digest(size, sha256, md5)
    digest = _compute(path, size)
    with suppress(OSError):
        (cache_folder("digests") / name).write_text(f"{stamp}\n{digest.sha256}\n{digest.md5}\n")
    return digest


def _compute(path: Path, size: int) -> Digest:
    sha256, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            sha256.update(chunk)
            md5.update(chunk)
    return Digest(size, sha256.hexdigest(), md5.hexdigest())
