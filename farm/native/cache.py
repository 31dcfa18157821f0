"""Folders in the cache that are made once, and are whole whenever they exist."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from farm.errors import LabError
from farm.paths import cache_folder
from farm.text import file_name


def made_once(part: str, label: str, recipe: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` filled for this recipe, in this or an earlier process."""
    digest = hashlib.sha256(ascii(recipe).encode()).hexdigest()[:12]
    try:
        folder = cache_folder(part) / f"{file_name(label)}-{digest}"
        if not folder.is_dir():
            with FileLock(folder.with_name(f".{digest}.lock")):
                _make_unless_made(folder, make)
    except OSError as error:
        raise LabError(
            f"Could not keep {label} in the cache: {error}.",
            "Check the cache's room and permissions, or set FARM_CACHE to another folder.",
        ) from error
    return folder


def _make_unless_made(folder: Path, make: Callable[[Path], None]) -> None:
    if folder.is_dir():
        return
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        partial = Path(scratch, "content")
        partial.mkdir()
        make(partial)
        partial.rename(folder)


def stamp_of(path: Path) -> tuple[str, int, int, int]:
    """For a recipe: it changes when the file does."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
