"""Watches a batch to its end: turns its stream into finished attempts, and ends hung launches."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from farm.adb.link import Link
from farm.engine.attempt import Attempt
from farm.engine.batch import Batch
from farm.engine.follower import BatchState, Follower
from farm.engine.marks import Mark, MarkSplitter
from farm.engine.patience import Patience
from farm.engine.statuses import KILLED
from farm.errors import LabError

_POLL_PERIOD = 0.5
# Android's dumper gives up after 30 s. A kill before that could cut the stacks short.
_DUMP_GRACE = 32.0


@dataclass(frozen=True, kw_only=True)
class Hooks:
    begin: Callable[[int], Attempt | None]  # None for a launch whose result is already known
    progress: Callable[[Attempt], None]
    end: Callable[[Attempt], None]
    should_stop: Callable[[], bool]  # at once
    should_finish: Callable[[], bool]  # after the launch in flight


class Watch:
    def __init__(
        self, link: Link, batch: Batch, patience: Patience, timeout: float, hooks: Hooks
    ) -> None:
        self._batch = batch
        self._patience = patience
        self._timeout = timeout
        self._hooks = hooks
        self._follower = Follower(link, batch, self._take)
        self._splitter = MarkSplitter(batch.token)
        self._attempt: Attempt | None = None
        self._next_number: int | None = None  # None until the supervisor has begun
        self._stopped = False
        self._done = False
        self._quiet = 0.0

    def run(self) -> bool:
        """Whether the supervisor reached its end. If not, a launch may have to be run again."""
        try:
            state = self._follow()
        finally:
            self._follower.close()
            between_launches = self._attempt is not None and self._attempt.status is not None
            if between_launches:
                self._end()  # though the supervisor had no time to copy its evidence
        if state is BatchState.REBOOTED and not (self._done or self._stopped or between_launches):
            self._blame_reboot()
        return self._done

    def _follow(self) -> BatchState:
        seen: tuple[int, int, bool] | None = None
        answered = time.monotonic()
        while True:
            state = self._patience.retry(lambda: self._follower.ask(self._request()))
            if state is BatchState.FULL:
                raise LabError("The device's storage is full.", "Free some space on it.")
            if self._done or state is not BatchState.RUNNING:
                return state
            self._next_number = self._next_number or 0
            attempt = self._attempt
            progress = (attempt.number, attempt.reader.progress, attempt.hung) if attempt else None
            # Time in which the device did not answer says nothing about the launch.
            waited = min(time.monotonic() - answered, 2 * _POLL_PERIOD)
            self._quiet = self._quiet + waited if progress == seen else 0.0
            seen, answered = progress, time.monotonic()
            if attempt:
                self._hooks.progress(attempt)
            if not self._hooks.should_stop():
                self._follower.rest(_POLL_PERIOD)

    def _request(self) -> str:
        attempt = self._attempt
        if self._hooks.should_stop():
            return "stop"
        if attempt and attempt.status is None:
            # SIGABRT makes Android dump the stacks, which an unrooted shell cannot ask for.
            if not attempt.hung and self._quiet >= self._timeout:
                self._quiet = 0.0
                return f"abort {attempt.number} {attempt.pid}"
            if attempt.hung and self._quiet >= _DUMP_GRACE:
                return f"kill {attempt.number} {attempt.pid}"
        return "finish" if self._hooks.should_finish() else "poll"

    def _take(self, news: bytes) -> None:
        for piece in self._splitter.split(news):
            if isinstance(piece, Mark):
                self._take_mark(piece)
            elif self._attempt:
                self._attempt.take_output(piece)

    def _take_mark(self, mark: Mark) -> None:
        match mark:
            case Mark("begin"):
                self._next_number = 0
            case Mark("start", (number, pid, started_at)):
                self._next_number = int(number) + 1
                self._attempt = self._hooks.begin(int(number))
                if self._attempt:
                    self._attempt.pid, self._attempt.started_at = int(pid), float(started_at)
            case Mark("stopped"):
                self._stopped = True
            case Mark("done"):
                self._done = True
            case _ if self._attempt:
                self._take_launch_mark(self._attempt, mark)

    def _take_launch_mark(self, attempt: Attempt, mark: Mark) -> None:
        match mark:
            case Mark("hung", (number,)) if int(number) == attempt.number:
                attempt.hung = attempt.hung or attempt.status is None
            case Mark("gap") if attempt.status is None:
                attempt.output_has_gap = True
            case Mark("unprepared"):
                self._attempt = None
            case Mark("exit", (_, status, ended_at)):
                if self._stopped and int(status) == KILLED:
                    self._attempt = None
                attempt.status, attempt.ended_at = int(status), float(ended_at)
                # One that ended by itself just as the timeout passed was not hung.
                attempt.hung &= attempt.status != 0
            case Mark("end"):
                self._end()

    def _end(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt:
            attempt.end_output()
            self._hooks.end(attempt)

    def _blame_reboot(self) -> None:
        """A panic can come before a launch's start has reached the disk or the host."""
        number = self._next_number
        if self._attempt is None and number is not None and number < len(self._batch.orders):
            self._attempt = self._hooks.begin(number)
        if self._attempt:
            self._attempt.rebooted = True
            self._end()
