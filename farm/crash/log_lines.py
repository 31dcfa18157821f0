"""Takes the prefixes of logcat, Android Studio and CI systems off lines of text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from farm.text import strip_ansi

# A logcat entry holds at most 4,068 bytes. The rest of a longer line than this is ignored.
LONGEST_LINE = 65536

_TIME = r"(?P<time>(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d\.\d+(?: [+-]\d{4})?|\d+\.\d{3,9})"
_UID = r"(?:\w+:? +|\w+:)??"
_LEVEL = "[VDIWEFA]"
_TAG = r"(?P<tag>[^\s:(][^:(]{0,80}?) {0,30}"
_FORMATS = [
    re.compile(rf"(?:^|(?<=[\s\]>|])){pattern}")
    for pattern in (
        rf"{_TIME} +{_UID}(?P<pid>\d+) +\d+ {_LEVEL} (?P<tag>.{{0,80}}?) {{0,30}}:(?: |$)",
        rf"(?:{_TIME} )?{_LEVEL}/{_TAG}\( *{_UID}(?P<pid>\d+)\):(?: |$)",  # time, brief
        rf"{_TIME} +(?P<pid>\d+)-\d+/\S* {_LEVEL}/{_TAG}:(?: |$)",  # old Android Studio
        rf"{_TIME} +(?P<pid>\d+)-\d+ +(?P<tag>\S+) +\S+ +{_LEVEL}(?:  |\s*$)",  # new Android Studio
        rf"{_LEVEL}/{_TAG}:(?: |$)",  # tag
        rf"{_LEVEL}\( *{_UID}(?P<pid>\d+): *\d+\)(?: |$)",  # thread
    )
]
_PROCESS_FORMAT = re.compile(rf"{_LEVEL}\( *(?P<pid>\d+)\) (?P<text>.*)  \((?P<tag>[^()]*)\)$")
_LONG_FORMAT = re.compile(rf"\[ +{_TIME} +{_UID}(?P<pid>\d+): *\w+ {_LEVEL}/{_TAG} \]$")
_WRAPPERS = re.compile(r"(?:\d{4}-\d\d-\d\dT[\d:.]+Z?:? |std(?:out|err): |\[[ +\d]*(?:ms)?\] ?)*")
_PREFIX_WIDTH = 300
# A prefix is not looked for inside these, where it could only be quoted text.
_BARE = re.compile(r"\s*#\d+ +pc |Abort message: |Cmdline: |Cause: |pid: ")


class LogLine(NamedTuple):
    text: str
    tag: str | None = None
    pid: int | None = None
    time: str | None = None

    @property
    def writer(self) -> tuple[str | None, int | None]:
        return self.tag, self.pid


def unwrap(lines: Iterable[str]) -> Iterator[LogLine]:
    """Each line's own text, with who logged it where a prefix tells."""
    entry: LogLine | None = None  # `logcat -v long` puts the prefix on a line of its own.
    for raw in lines:
        text = strip_ansi(raw[:LONGEST_LINE]).rstrip("\r\n").lstrip("\ufeff").replace("\xa0", " ")
        if wrappers := _WRAPPERS.match(text):
            text = text[wrappers.end() :]
        if header := _LONG_FORMAT.match(text.rstrip()):
            entry = _logged(header, "")
        elif entry is None:
            yield _split_prefix(text)
        elif text:
            yield entry._replace(text=text)
        elif entry.tag == "DEBUG":
            # Either the entry's end or a blank line inside an abort message.
            continue
        else:
            entry = None


def _split_prefix(text: str) -> LogLine:
    if _BARE.match(text):
        return LogLine(text)
    if found := _PROCESS_FORMAT.match(text):
        return _logged(found, found["text"])
    best = None
    for pattern in _FORMATS:
        found = pattern.search(text, 0, _PREFIX_WIDTH)
        if found and (best is None or found.start() < best.start()):
            best = found
            if best.start() == 0:
                break
    return _logged(best, text[best.end() :]) if best else LogLine(text)


def _logged(prefix: re.Match[str], text: str) -> LogLine:
    fields = prefix.groupdict()
    pid = fields.get("pid")
    return LogLine(text, fields.get("tag", ""), int(pid[:20]) if pid else None, fields.get("time"))


def prefix_like(sample: str) -> re.Pattern[str]:
    """Matches prefixes of an unknown kind that differ from `sample` in numbers and padding."""
    parts = re.findall(r"[\d ]+|.", sample.rstrip()[:_PREFIX_WIDTH])
    shape = "".join(r"[\d ]++" if re.match(r"[\d ]", part) else re.escape(part) for part in parts)
    return re.compile(f"{shape} ?")
