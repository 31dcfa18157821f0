"""Splits a stream from a device into plain output and marks: `TOKEN word word ... .`"""

from collections.abc import Iterator
from dataclasses import dataclass

_LONGEST_MARK = 4096


@dataclass(frozen=True)
class Mark:
    kind: str
    values: tuple[str, ...] = ()


class MarkSplitter:
    """The token is random, so no output can pass for a mark. Chunks may end anywhere."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()
        self._held = b""

    def split(self, chunk: bytes) -> Iterator[bytes | Mark]:
        data, at = self._held + chunk, 0
        pieces: list[bytes | Mark] = []
        while (start := data.find(self._token, at)) >= 0:
            pieces.append(data[at:start])
            end = data.find(b"\n", start)
            if end < 0 and len(data) - start <= _LONGEST_MARK:
                self._held = data[start:]
                break
            at = end + 1 if end >= 0 else len(data)
            # On a full disk a mark can be cut short, and then written again.
            words = data[start:at].rpartition(self._token)[2].decode(errors="replace").split()
            if len(words) > 1 and words[-1] == ".":
                pieces.append(Mark(words[0], tuple(words[1:-1])))
        else:
            keep = len(data) - self._unfinished_token(data[at:][-len(self._token) :])
            pieces.append(data[at:keep])
            self._held = data[keep:]
        return filter(None, pieces)

    def _unfinished_token(self, tail: bytes) -> int:
        sizes = range(min(len(tail), len(self._token) - 1), 0, -1)
        return next((size for size in sizes if tail.endswith(self._token[:size])), 0)
