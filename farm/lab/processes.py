"""A device's processes, as the lab's process 1 sees them."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int  # In the lab. The device knows it by another.
    parent: int
    state: str
    resident_kb: int

    def read(self, name: str) -> str:
        return os.fsdecode(Path(f"/proc/{self.pid}/{name}").read_bytes())

    def pid_on_device(self) -> int:
        return int(self.read("status").partition("\nNSpid:")[2].partition("\n")[0].split()[-1])


def family(init: int) -> list[Process]:
    """A process and its living descendants, parents before their children."""
    children: dict[int, list[Process]] = {}
    found = []
    for name in os.listdir("/proc"):  # noqa: PTH208
        if name.isdigit() and (process := process_of(int(name))):
            children.setdefault(process.parent, []).append(process)
            if process.pid == init:
                found.append(process)
    for process in found:
        found.extend(children.get(process.pid, ()))
    return [process for process in found if process.state != "Z"]


def process_of(pid: int) -> Process | None:
    try:
        fields = os.fsdecode(Path(f"/proc/{pid}/stat").read_bytes()).rpartition(")")[2].split()
    except OSError:
        return None
    return Process(pid, int(fields[1]), fields[0], int(fields[21]) * 4)


def peer_pid(writer: asyncio.StreamWriter) -> int:
    pid: int = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
    return pid


def send(number: signal.Signals, pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def stop_family(init: int) -> list[int]:
    """Stop them all, parents first, so that no shell sees its child stop. Returns whom."""
    stopped: list[int] = []
    while fresh := [it.pid for it in family(init) if it.state != "T" and it.pid not in stopped]:
        send(signal.SIGSTOP, fresh)
        stopped += fresh
    return stopped


async def kill_and_wait(pid: int) -> None:
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    loop, gone = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(handle, gone.set)
    try:
        send(signal.SIGKILL, [pid])
        await gone.wait()
    finally:
        loop.remove_reader(handle)
        os.close(handle)
