"""adb's file protocol, pipelined: many files travel on one connection without waiting in turn.

adbutils opens four connections for each file and hides the reason of a failure.
"""

import io
import stat
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from farm.adb.stream import Stream
from farm.errors import InputError, LabError, LinkError, StorageFullError

STALL_TIMEOUT = 30.0
NO_SPACE = "No space left"
_HEADER = struct.Struct("<4sI")
_STAT = struct.Struct("<4sIII")
_CHUNK = 64 * 1024  # the protocol's limit
_WRITE_SIZE = 16 * (_HEADER.size + _CHUNK)  # as much as the adb server passes on at a time
_IN_FLIGHT = 256  # requests whose answers are certain to fit in the socket's buffers


@dataclass(frozen=True)
class Upload:
    source: Path | bytes
    destination: str
    mtime: int = 1


@dataclass(frozen=True)
class FileStat:
    mode: int
    size: int  # modulo 2**32
    mtime: int


class TransferError(LabError):
    """The device refused a file, and said why."""


def push(stream: Stream, uploads: Sequence[Upload], on_sent: Callable[[int], None]) -> None:
    remaining, sender = iter(uploads), _Sender(stream, on_sent)
    unanswered: list[Upload] = []
    while group := list(islice(remaining, _IN_FLIGHT)):
        try:
            sender.send(group)
        except LinkError:
            # adbd hangs up after it has refused a file; its reason may still be waiting.
            _read_receipts(stream, [*unanswered, *group], timeout=0.2)
            raise
        # One group behind, so that the device never waits for the host.
        _read_receipts(stream, unanswered, STALL_TIMEOUT)
        unanswered = group
    _read_receipts(stream, unanswered, STALL_TIMEOUT)


def stat_all(stream: Stream, paths: Sequence[str]) -> list[FileStat | None]:
    found: list[FileStat | None] = []
    remaining = iter(paths)
    while group := list(islice(remaining, _IN_FLIGHT)):
        stream.allow(STALL_TIMEOUT)
        stream.write(b"".join(_request(b"STAT", path) for path in group))
        for _ in group:
            _, mode, size, mtime = _STAT.unpack(stream.read(_STAT.size))
            found.append(FileStat(mode, size, mtime) if mode else None)
    return found


def pull(stream: Stream, path: str, write: Callable[[bytes], object]) -> None:
    stream.write(_request(b"RECV", path))
    while True:
        stream.allow(STALL_TIMEOUT)
        kind, size = _HEADER.unpack(stream.read(_HEADER.size))
        if kind == b"DONE":
            return
        if kind != b"DATA":
            raise _refusal(stream, f"read {path}", size)
        write(stream.read(size))


class _Sender:
    """Gathers packets in one buffer. Files are read straight into it, which saves two copies."""

    def __init__(self, stream: Stream, on_sent: Callable[[int], None]) -> None:
        self._stream = stream
        self._on_sent = on_sent
        self._buffer = memoryview(bytearray(_WRITE_SIZE))
        self._filled = 0
        self._content = 0

    def send(self, uploads: Sequence[Upload]) -> None:
        for upload in uploads:
            self._add(_request(b"SEND", f"{upload.destination},{stat.S_IFREG | 0o755}"))
            with _open(upload.source) as source:
                while self._add_chunk_of(source):
                    pass
            self._add(_HEADER.pack(b"DONE", upload.mtime))
        self._flush()

    def _add(self, packet: bytes) -> None:
        self._room_for(len(packet))[:] = packet
        self._filled += len(packet)

    def _add_chunk_of(self, source: io.BytesIO | io.FileIO) -> int:
        room = self._room_for(_HEADER.size + _CHUNK)
        if size := source.readinto(room[_HEADER.size :]):
            _HEADER.pack_into(room, 0, b"DATA", size)
            self._filled += _HEADER.size + size
            self._content += size
        return size

    def _room_for(self, size: int) -> memoryview:
        if self._filled + size > _WRITE_SIZE:
            self._flush()
        return self._buffer[self._filled : self._filled + size]

    def _flush(self) -> None:
        self._stream.allow(STALL_TIMEOUT)
        self._stream.write(self._buffer[: self._filled])
        self._on_sent(self._content)
        self._filled = self._content = 0


def _open(source: Path | bytes) -> io.BytesIO | io.FileIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        return source.open("rb", buffering=0)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error


def _read_receipts(stream: Stream, uploads: Sequence[Upload], timeout: float) -> None:
    for upload in uploads:
        stream.allow(timeout)
        kind, size = _HEADER.unpack(stream.read(_HEADER.size))
        if kind != b"OKAY":
            raise _refusal(stream, f"write {upload.destination}", size)


def _refusal(stream: Stream, action: str, size: int) -> LabError:
    reason = stream.read(min(size, _CHUNK)).decode(errors="replace")
    problem = f"Cannot {action} on {stream.peer}: {reason}."
    return StorageFullError(problem) if NO_SPACE in reason else TransferError(problem)


def _request(kind: bytes, text: str) -> bytes:
    encoded = text.encode(errors="surrogateescape")
    return _HEADER.pack(kind, len(encoded)) + encoded
