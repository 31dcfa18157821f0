"""Follows a batch over one shell that stays open, and takes up where it was after a break."""

from collections.abc import Callable
from enum import StrEnum

from farm.adb.link import Link
from farm.adb.shell import Channel, Shell
from farm.devices.scripts import render_script
from farm.engine.batch import Batch, new_token
from farm.engine.marks import Mark, MarkSplitter
from farm.errors import LinkError

_ANSWER_TIMEOUT = 15.0


class BatchState(StrEnum):
    RUNNING = "running"
    FULL = "full"  # running, but it cannot write
    OVER = "over"
    REBOOTED = "rebooted"
    GONE = "gone"  # its folder has been deleted


class Follower:
    def __init__(self, link: Link, batch: Batch, on_news: Callable[[bytes], None]) -> None:
        self._link = link
        self._batch = batch
        self._on_news = on_news
        self._token = new_token()
        self._offset = 0
        self._shell: Shell | None = None

    def ask(self, request: str) -> BatchState:
        """Send a request, and pass on all that the batch has written since the last one."""
        try:
            shell = self._shell = self._shell or self._open()
            shell.stream.allow(_ANSWER_TIMEOUT)
            shell.send(f"{request}\n".encode())
            return self._read_answer(shell)
        except BaseException:
            self.close()
            raise

    def rest(self, seconds: float) -> None:
        """Wait, but no longer than the batch runs."""
        if self._shell:
            self._shell.stream.readable_within(seconds)

    def close(self) -> None:
        if self._shell:
            self._shell.stream.close()
            self._shell = None

    def _open(self) -> Shell:
        return self._link.start(
            render_script("follow", batch=self._batch, token=self._token, offset=self._offset)
        )

    def _read_answer(self, shell: Shell) -> BatchState:
        splitter = MarkSplitter(self._token)
        while True:
            shell.stream.allow(_ANSWER_TIMEOUT)
            channel, data = shell.receive()
            if channel == Channel.EXIT:
                raise LinkError(f"The shell on {self._link.serial} ended.")
            for piece in splitter.split(data) if channel == Channel.STDOUT else ():
                if isinstance(piece, Mark):
                    return BatchState(piece.kind)
                self._offset += len(piece)
                self._on_news(piece)
