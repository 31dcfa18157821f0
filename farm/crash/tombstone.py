"""Reads one text tombstone of Android 5 to 16, a line at a time."""

import re
from dataclasses import dataclass, field
from typing import Any

from farm.crash.frames import address, read_frame
from farm.crash.records import Crash, Frame, MemoryStack, Thread

BANNER = "*** *** *** *** *** *** *** ***"
_FINGERPRINT = "Build fingerprint:"
_FIELDS = {
    "Build fingerprint": "fingerprint",
    "ABI": "abi",
    "Timestamp": "timestamp",
    "Cmdline": "command_line",
}
_IDS = re.compile(
    r"pid: (?P<pid>\d{1,10}), (?:ppid: \d+, )?tid: (?P<tid>\d{1,10})"
    r"(?:, name: (?P<name>.{0,64}?))?(?: +>>> (?P<process>.*) <<<)?$"
)
_SIGNAL = re.compile(
    r"signal (?P<number>\d+) \((?P<signal>[^)]{0,40})\)"
    r"(?:, code -?\d+(?: \((?P<code>[A-Z_]{1,40}+)?[^)]{0,80}\))?)?"
    r"(?:, fault addr (?:0x)?(?P<address>[0-9a-f]+))?"
)
_FATAL_SIGNAL = re.compile(rf"Fatal {_SIGNAL.pattern}.{{0,40}} in tid (?P<tid>\d{{1,10}})")
_REQUESTED_DUMP = "35"
_REGISTERS = re.compile(r"(?:[a-z][a-z0-9]{0,6} +[0-9a-f]{8,16}(?: +|$)){2,}$")
_AFTER_MESSAGE = re.compile(r"backtrace:$|\d+ total frames$|Extra crash detail:")
_MEMORY_STACK = re.compile(r"(allocated|deallocated) by thread (\d{1,10}):")
_AFTER_FRAMES = re.compile(r"stack:|memory (near|map)|code around|open files:|Guest thread")
_LOG_SECTION = re.compile(r"--------- (tail end of )?log ")
_THREAD_SEPARATOR = "--- --- --- ---"
_MOST_FRAMES = 4096
_MOST_MESSAGE_LINES = 4096


@dataclass(frozen=True, kw_only=True)
class Signal:
    name: str
    code: str | None
    fault_address: str | None
    is_requested_dump: bool


def read_fatal_signal(text: str) -> tuple[int, Signal] | None:
    """The thread and signal of the line that a process logs itself, before it is dumped."""
    found = _FATAL_SIGNAL.search(text) if "Fatal signal" in text else None
    return (int(found["tid"]), _signal(found)) if found else None


def opens_report(text: str) -> bool:
    """Whether a report that has lost its banner can start with this line."""
    text = text.strip()
    return text.startswith(_FINGERPRINT) or bool(_IDS.match(text) or _SIGNAL.match(text))


def _signal(found: re.Match[str]) -> Signal:
    return Signal(
        name=found["signal"] if found["signal"].startswith("SIG") else f"signal {found['number']}",
        code=found["code"],
        fault_address=address(found["address"]) if found["address"] else None,
        is_requested_dump=found["number"] == _REQUESTED_DUMP,
    )


@dataclass
class _Stack:
    tid: int | None = None
    name: str | None = None
    frames: list[Frame] = field(default_factory=list)


class TombstoneReader:
    def __init__(self, *, has_banner: bool, timestamp: str | None) -> None:
        self.pid: int | None = None
        self.signal: Signal | None = None
        self.has_log_section = False
        self._has_banner = has_banner
        self._fields: dict[str, Any] = {"timestamp": timestamp}
        self._causes: list[str] = []
        self._threads = [_Stack()]
        self._memory_stacks: list[_Stack] = []
        self._stack: _Stack | None = self._threads[0]
        self._message: list[str] | None = None

    @property
    def tid(self) -> int | None:
        return self._threads[0].tid

    def is_next_report(self, text: str) -> bool:
        """Whether the line repeats a part of the header, and so belongs to another report."""
        if self._message is not None:
            return False
        text = text.strip()
        if text.startswith(_FINGERPRINT):
            return "fingerprint" in self._fields or self.pid is not None
        return self._threads[-1].tid is not None and _IDS.match(text) is not None

    def feed(self, line: str) -> None:
        text = line.strip()
        if self._message is not None:
            at_end = bool(_REGISTERS.match(text) or _AFTER_MESSAGE.match(text))
            if not at_end and len(self._message) < _MOST_MESSAGE_LINES:
                self._message.append(line)
                return
            self._end_message(cleanly=at_end)
        if frame := read_frame(text):
            if self._stack is not None and len(self._stack.frames) < _MOST_FRAMES:
                self._stack.frames.append(frame)
        elif ids := _IDS.match(text):
            self._read_ids(ids)
        elif not self._read_heading(text) and len(self._threads) == 1:
            self._read_header(line.lstrip())

    def crash(self) -> Crash | None:
        """What was read, or None if it is too little to be a crash report."""
        self._end_message(cleanly=False)
        first, *others = self._threads
        is_report = self._has_banner or self.pid is not None
        if self.signal is None and not (is_report and first.frames):
            return None
        if not (is_report or first.frames):
            return None
        return Crash(
            pid=self.pid,
            tid=first.tid,
            thread_name=first.name,
            signal=self.signal.name if self.signal else None,
            code=self.signal.code if self.signal else None,
            fault_address=self.signal.fault_address if self.signal else None,
            causes=tuple(self._causes),
            frames=tuple(first.frames),
            other_threads=tuple(
                Thread(tid=thread.tid, name=thread.name, frames=tuple(thread.frames))
                for thread in others
                if thread.tid is not None or thread.frames
            ),
            memory_stacks=tuple(
                MemoryStack(event=stack.name or "", tid=stack.tid, frames=tuple(stack.frames))
                for stack in self._memory_stacks
            ),
            **self._fields,
        )

    def _read_ids(self, ids: re.Match[str]) -> None:
        self._threads[-1].tid, self._threads[-1].name = int(ids["tid"]), ids["name"]
        if len(self._threads) == 1:
            self.pid, self._fields["process_name"] = int(ids["pid"]), ids["process"]

    def _read_heading(self, text: str) -> bool:
        """Follows the lines that say whose frames come next."""
        if text.startswith(_THREAD_SEPARATOR):
            self._stack = _Stack()
            self._threads.append(self._stack)
        elif memory := _MEMORY_STACK.match(text):
            self._stack = _Stack(tid=int(memory[2]), name=memory[1])
            self._memory_stacks.append(self._stack)
        elif text == "backtrace:":
            self._stack = None if self._threads[-1].frames else self._threads[-1]
        elif _LOG_SECTION.match(text):
            self._stack, self.has_log_section = None, True
        elif _AFTER_FRAMES.match(text):
            self._stack = None
        else:
            return False
        return True

    def _read_header(self, line: str) -> None:
        label, _, value = line.partition(": ")
        if label == "Cause":
            self._causes.append(value.strip())
        elif self._threads[0].frames:
            return
        elif label in _FIELDS:
            self._fields[_FIELDS[label]] = value.strip() if label == "Cmdline" else _unquote(value)
        elif label == "Abort message":
            self._message = [value.removeprefix("'")]
        elif self.signal is None and (found := _SIGNAL.match(line)):
            self.signal = _signal(found)

    def _end_message(self, *, cleanly: bool) -> None:
        if self._message is None:
            return
        lines, self._message = self._message, None
        if not cleanly:
            # The report stops here, so what follows the closing quote is other text.
            ends = (at + 1 for at, line in enumerate(lines) if line.rstrip().endswith("'"))
            lines = lines[: next(ends, None)]
        self._fields["abort_message"] = "\n".join(lines).rstrip().removesuffix("'").rstrip()


def _unquote(value: str) -> str:
    return value.strip().strip("'")
