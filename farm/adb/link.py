"""The way to one device. Everything else in `farm` reaches a device through this class."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from farm.adb import sync
from farm.adb.server import Server
from farm.adb.shell import Shell, ShellResult
from farm.adb.stream import Stream
from farm.errors import LabError, LinkError

_SHELL_TIMEOUT = 20.0
_LONGEST_COMMAND = 3000


@dataclass(frozen=True)
class Link:
    server: Server
    serial: str

    def start(self, command: str, timeout: float = _SHELL_TIMEOUT) -> Shell:
        return Shell(self.server.open(self.serial, f"shell,v2,raw:{command}", timeout))

    def shell(self, script: str, timeout: float = _SHELL_TIMEOUT) -> ShellResult:
        """Run a script to its end. It may still run after a `LinkError`: keep it idempotent."""
        fits = len(script) < _LONGEST_COMMAND and script.isascii()
        shell = self.start(script if fits else 'eval "$(cat)"', timeout)
        with shell.stream:
            if not fits:
                # The braces keep a script that a broken link has cut short from running in part.
                shell.send(f"{{\n{script}\n}}".encode(errors="surrogateescape"))
                shell.close_input()
            return shell.wait()

    def check(self, script: str, purpose: str, timeout: float = _SHELL_TIMEOUT) -> str:
        """The output of a script that has to succeed."""
        result = self.shell(script, timeout)
        if result.status:
            raise LabError(f"Cannot {purpose} on {self.serial}: {result.complaint}")
        return result.text

    def features(self) -> frozenset[str]:
        return frozenset(self.server.ask(f"host-serial:{self.serial}:features").split(","))

    def push(
        self, uploads: Sequence[sync.Upload], on_sent: Callable[[int], None] = lambda _: None
    ) -> None:
        with self._sync() as stream:
            sync.push(stream, uploads, on_sent)

    def stat(self, paths: Sequence[str]) -> list[sync.FileStat | None]:
        with self._sync() as stream:
            return sync.stat_all(stream, paths)

    def pull(self, path: str, write: Callable[[bytes], object]) -> None:
        with self._sync() as stream:
            sync.pull(stream, path, write)

    def read(self, path: str) -> bytes | None:
        """A file's content, or None when it is absent or unreadable."""
        content = bytearray()
        try:
            self.pull(path, content.extend)
        except sync.TransferError:
            return None
        return bytes(content)

    def reconnect(self) -> None:
        """A server that was restarted has forgotten the devices that it reached over TCP."""
        if re.fullmatch(r"\S+:\d+", self.serial):
            with suppress(LinkError):
                self.server.ask(f"host:connect:{self.serial}")

    def _sync(self) -> Stream:
        return self.server.open(self.serial, "sync:", sync.STALL_TIMEOUT)
