"""Tells whether a run on this host is still alive, by a lock that dies with its process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from farm.errors import InputError
from farm.paths import cache_folder
from farm.text import file_name


@contextmanager
def being_present(run_id: str) -> Iterator[None]:
    lock = FileLock(_path(run_id, "lock"), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("That run is still going.", "Wait for it, or stop it first.") from None
    # filelock may delete its own file, so another one says that the run was on this host.
    _path(run_id, "here").touch()
    try:
        yield
    finally:
        _path(run_id, "here").unlink(missing_ok=True)
        lock.release()
        _path(run_id, "lock").unlink(missing_ok=True)


def has_died_here(run_id: str) -> bool:
    """False for a run of another host or user, whose lease has to expire."""
    if not _path(run_id, "here").exists():
        return False
    try:
        with FileLock(_path(run_id, "lock"), blocking=False):
            return True
    except Timeout:
        return False


def _path(run_id: str, kind: str) -> Path:
    return cache_folder("runs") / f"{file_name(run_id)}.{kind}"
