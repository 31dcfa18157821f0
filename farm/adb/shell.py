"""adb's shell protocol, version 2: separate streams and a real exit status (Android 7+)."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from farm.adb.stream import Stream
from farm.errors import LinkError

_HEADER = struct.Struct("<BI")
# adbd on Android 7 reads input through a buffer of this size.
_INPUT_CHUNK = 4096 - _HEADER.size
_LARGEST_PACKET = 16 << 20


class Channel(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    EXIT = 3
    CLOSE_STDIN = 4


@dataclass(frozen=True)
class ShellResult:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def complaint(self) -> str:
        said = (self.stderr or self.stdout).decode(errors="replace").strip()
        return said[-500:] or f"exit status {self.status}"


class Shell:
    """A running command."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    def send(self, data: bytes) -> None:
        chunks = (data[at : at + _INPUT_CHUNK] for at in range(0, len(data), _INPUT_CHUNK))
        self.stream.write(b"".join(_HEADER.pack(Channel.STDIN, len(c)) + c for c in chunks))

    def close_input(self) -> None:
        self.stream.write(_HEADER.pack(Channel.CLOSE_STDIN, 0))

    def receive(self) -> tuple[int, bytes]:
        channel, size = _HEADER.unpack(self.stream.read(_HEADER.size))
        if size > _LARGEST_PACKET:
            raise LinkError(f"{self.stream.peer} does not speak adb's shell protocol.")
        return channel, self.stream.read(size)

    def wait(self) -> ShellResult:
        stdout, stderr = bytearray(), bytearray()
        while True:
            channel, data = self.receive()
            if channel == Channel.EXIT:
                return ShellResult(int.from_bytes(data[:1]), bytes(stdout), bytes(stderr))
            (stdout if channel == Channel.STDOUT else stderr).extend(data)
