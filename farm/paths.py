"""Where `farm` finds the data that it ships, and where it caches on the host."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parent


def shipped_folder(name: str) -> Path:
    """A folder that is at the top of a checkout and inside the package in a wheel."""
    packaged = _PACKAGE / name
    return packaged if packaged.is_dir() else _PACKAGE.parent / name


def cache_folder(name: str) -> Path:
    """One part of the cache. Everything in it can be made again."""
    root = os.environ.get("FARM_CACHE") or user_cache_path("ort-farm", appauthor=False)
    folder = Path(root).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
