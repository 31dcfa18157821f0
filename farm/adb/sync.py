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
from typing import BinaryIO

from farm.adb.stream import Stream
from farm.errors import InputError, LabError, LinkError, StorageFullError

STALL_TIMEOUT = 30.0
NO_SPACE = "No space left"
_HEADER = struct.Struct("<4sI")
_STAT = struct.Struct("<4sIII")
_CHUNK = 64 * 1024  # the protocol's limit
_WRITE_SIZE = 512 * 1024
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
    remaining = iter(uploads)
    unanswered: list[Upload] = []
    while group := list(islice(remaining, _IN_FLIGHT)):
        try:
            _send_files(stream, group, on_sent)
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


def _send_files(stream: Stream, uploads: Sequence[Upload], on_sent: Callable[[int], None]) -> None:
    pending = bytearray()
    content = 0

    def flush() -> None:
        nonlocal content
        stream.allow(STALL_TIMEOUT)
        stream.write(pending)
        pending.clear()
        on_sent(content)
        content = 0

    for upload in uploads:
        pending += _request(b"SEND", f"{upload.destination},{stat.S_IFREG | 0o755}")
        with _open(upload.source) as source:
            while chunk := source.read(_CHUNK):
                pending += _HEADER.pack(b"DATA", len(chunk))
                pending += chunk
                content += len(chunk)
                if len(pending) >= _WRITE_SIZE:
                    flush()
        pending += _HEADER.pack(b"DONE", upload.mtime)
    flush()


def _open(source: Path | bytes) -> BinaryIO:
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
