"""Finds the crash reports in a stream of text: tombstones, logcat or dropbox output."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from farm.crash.log_lines import LogLine, prefix_like, unwrap
from farm.crash.records import Crash
from farm.crash.tombstone import BANNER, Signal, TombstoneReader, opens_report, read_fatal_signal

_DROPBOX_SEPARATOR = "=" * 40
_DROPBOX_ENTRY = re.compile(r"(\d{4}-\d\d-\d\d [\d:.]+) \w+ \((?:compressed )?text, \d+ bytes\)")
_DROPBOX_CUT = "[[TRUNCATED]]"
_END = re.compile(r"Tombstone written to: |----- pid \d+ at ")
# A dump in logcat has no closing line. It is over when this many lines came from others.
_SILENCE = 20_000
_REMEMBERED_SIGNALS = 256


def read_crashes(lines: Iterable[str], *, requested_dumps: bool = False) -> Iterator[Crash]:
    """Every crash, in the order in which the reports begin. Holds only unfinished reports.

    A tombstone that was asked for (`debuggerd PID`) is no crash, and needs `requested_dumps`.
    """
    sorter = _Sorter(requested_dumps)
    for line in unwrap(lines):
        sorter.feed(line)
        yield from sorter.finished()
    sorter.close_all()
    yield from sorter.finished()


@dataclass
class _Report:
    reader: TombstoneReader
    prefix: re.Pattern[str] | None
    last_line: int
    is_open: bool = True

    def without_prefix(self, text: str) -> str:
        found = self.prefix.match(text) if self.prefix else None
        return text[found.end() :] if found else text


class _Sorter:
    """Gives each line to the report of whoever logged it, as dumps can be interleaved."""

    def __init__(self, requested_dumps: bool) -> None:
        self._requested_dumps = requested_dumps
        self._reports: deque[_Report] = deque()
        self._latest: dict[tuple[str | None, int | None], _Report] = {}
        self._signals: dict[int | None, Signal] = {}
        self._entry_time: str | None = None
        self._count = 0

    def feed(self, line: LogLine) -> None:
        self._count += 1
        if self._is_quoted(line):
            return
        self._remember_signal(line.text)
        if line.tag is None and self._read_dropbox(line):
            return
        report = self._latest.get(line.writer)
        text = report.without_prefix(line.text) if report else line.text
        if BANNER in text:
            self._begin(line, has_banner=True)
        elif _END.match(text):
            self._close(line)
        elif report is not None and not report.reader.is_next_report(text):
            report.last_line = self._count
            report.reader.feed(text)
        elif opens_report(text):
            self._begin(line, has_banner=False).reader.feed(text)

    def close_all(self) -> None:
        for report in self._reports:
            report.is_open = False

    def finished(self) -> Iterator[Crash]:
        while self._reports:
            report = self._reports[0]
            if report.is_open and self._count - report.last_line < _SILENCE:
                return
            self._reports.popleft()
            self._latest = {key: kept for key, kept in self._latest.items() if kept is not report}
            reader = report.reader
            logged = self._signals.pop(reader.tid, None)
            reader.signal = reader.signal or logged
            wanted = self._requested_dumps or not (
                reader.signal and reader.signal.is_requested_dump
            )
            if wanted and (crash := reader.crash()):
                yield crash

    def _begin(self, line: LogLine, *, has_banner: bool) -> _Report:
        self._close(line)
        before = line.text.partition(BANNER)[0] if has_banner else ""
        report = _Report(
            reader=TombstoneReader(has_banner=has_banner, timestamp=line.time or self._entry_time),
            prefix=prefix_like(before) if before.strip() else None,
            last_line=self._count,
        )
        self._entry_time = None
        self._latest[line.writer] = report
        self._reports.append(report)
        return report

    def _close(self, line: LogLine) -> None:
        if report := self._latest.pop(line.writer, None):
            report.is_open = False

    def _is_quoted(self, line: LogLine) -> bool:
        """Tombstones of debuggable builds quote the victim's log, which can look like a crash."""
        bare = self._latest.get((None, None))
        if bare is None or not bare.reader.has_log_section or line.pid is None:
            return False
        if line.pid == bare.reader.pid:
            bare.last_line = self._count
        return line.pid == bare.reader.pid

    def _remember_signal(self, text: str) -> None:
        if fatal := read_fatal_signal(text):
            self._signals[fatal[0]] = fatal[1]
            if len(self._signals) > _REMEMBERED_SIGNALS:
                del self._signals[next(iter(self._signals))]

    def _read_dropbox(self, line: LogLine) -> bool:
        text = line.text.strip()
        if text == _DROPBOX_SEPARATOR or text.endswith(_DROPBOX_CUT):
            self._close(line)
            return True
        if entry := _DROPBOX_ENTRY.match(text):
            self._entry_time = entry[1]
        return entry is not None
