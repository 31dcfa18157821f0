"""Keeps two runs on one host from taking the same port, AVD or SDK. A claim dies with its run."""

import socket
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from filelock import BaseFileLock, FileLock, Timeout

from farm.devices.emulators.programs import raise_if_stopped
from farm.errors import LabError
from farm.paths import cache_folder
from farm.text import Say, file_name

_CONSOLE_PORTS = range(5554, 5684, 2)  # adbd has the next one.


@contextmanager
def claimed(what: str, seconds: float, say: Say, stop: threading.Event) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    if not (lock := _try_claim(what)):
        say(f"Waiting for another run of farm, which is using {what}.")
    while not lock:
        if time.monotonic() > deadline:
            raise LabError(
                f"Another run of farm was still using {what} after {seconds:g} s.",
                "Try again when it has ended, or raise --boot-timeout.",
            )
        raise_if_stopped(stop, 0.2)
        lock = _try_claim(what)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claimed_port(listed_serials: Collection[str]) -> Iterator[int]:
    for port in _CONSOLE_PORTS:
        if f"emulator-{port}" not in listed_serials and (lock := _try_claim(f"port {port}")):
            try:
                if ports_are_free(port):
                    yield port
                    return
            finally:
                lock.release()
    raise LabError("All the emulator ports from 5554 to 5683 are taken.", "Stop some emulators.")


def ports_are_free(console_port: int) -> bool:
    try:
        for port in (console_port, console_port + 1):
            socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _try_claim(what: str) -> BaseFileLock | None:
    lock = FileLock(cache_folder("emulators") / f"{file_name(what)}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock
