"""Fetches the evidence of one launch, and finds in it the crash of that launch and no other."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from farm.adb.link import Link
from farm.crash.reading import read_crashes
from farm.crash.records import Crash
from farm.engine.attempt import Attempt
from farm.engine.batch import Batch
from farm.engine.statuses import FATAL_SIGNALS

_LOG_LINE = re.compile(r"^\d\d-\d\d [\d:.]+ +(\d+) +\d+ [VDIWEF] .*", re.M)
_DROPBOX_ENTRY = re.compile(r"^={40}\n(?=(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\S* SYSTEM_TOMB)", re.M)
_DROPBOX_WAIT = 3.0
_DROPBOX_DELAY = 60  # the longest that system_server is given to file a tombstone


@dataclass(frozen=True, kw_only=True)
class Evidence:
    crash: Crash | None = None
    source: str | None = None
    log: str = ""  # of every process, while the launch ran
    own_log: str = ""
    boot_reason: str | None = None


def collect(link: Link, batch: Batch, attempt: Attempt) -> Evidence:
    """The supervisor copied only what was written in this boot, since this launch started."""

    def fetch(kind: str, name: str) -> str:
        content = link.read(f"{batch.folder}/{attempt.number}.{kind}") or b""
        if content:
            attempt.keep(name, content)
        return content.decode(errors="replace")

    log = fetch("logcat", "logcat.txt")
    lines = _LOG_LINE.finditer(f"{fetch('followed', 'logcat-own.txt')}\n{log}")
    own_log = "\n".join(dict.fromkeys(line[0] for line in lines if int(line[1]) == attempt.pid))
    if attempt.rebooted:
        reasons = link.shell("getprop sys.boot.reason; getprop ro.boot.bootreason").text.split()
        return Evidence(log=log, own_log=own_log, boot_reason=next(iter(reasons), None))
    if attempt.status in FATAL_SIGNALS or attempt.hung:
        reports = {
            "tombstone": fetch("tombstone", "tombstone.txt"),
            "logcat": fetch("crash", "logcat-crash.txt"),
        }
        for source, text in reports.items():
            if crash := own_crash(text, attempt):
                return Evidence(crash=crash, source=source, log=log, own_log=own_log)
        if crash := _from_dropbox(link, attempt):
            return Evidence(crash=crash, source="dropbox", log=log, own_log=own_log)
    return Evidence(log=log, own_log=own_log)


def own_crash(text: str, attempt: Attempt) -> Crash | None:
    """A process can be dumped and live on, so the signal must be the one that ended it."""
    signal = "SIGABRT" if attempt.hung else FATAL_SIGNALS.get(attempt.status or 0)
    own = [crash for crash in read_crashes(text.split("\n")) if crash.pid == attempt.pid]
    fatal = [crash for crash in own if crash.signal == signal]
    return fatal[-1] if fatal else None


def dropbox_entries(text: str, zone: str, since: float, until: float) -> Iterator[str]:
    """The tombstones filed in a span of Unix time. Dropbox prints the device's local time."""
    _, *parts = _DROPBOX_ENTRY.split(text)
    for stamp, entry in zip(parts[::2], parts[1::2], strict=True):
        try:
            filed = datetime.strptime(stamp + zone, "%Y-%m-%d %H:%M:%S%z").timestamp()
        except ValueError:
            continue
        # Tombstones left by an earlier boot are filed at start-up, with the time of filing.
        if int(since) <= filed <= until and "\nisPrevious: true" not in entry:
            yield f"{'=' * 40}\n{entry}"


def _from_dropbox(link: Link, attempt: Attempt) -> Crash | None:
    if attempt.started_at is None or attempt.ended_at is None:
        return None
    deadline = time.monotonic() + _DROPBOX_WAIT
    while True:
        answer = link.shell("date '+%z %s'; dumpsys dropbox --print SYSTEM_TOMBSTONE").text
        clock, _, text = answer.partition("\n")
        zone, _, now = clock.partition(" ")
        until = attempt.ended_at + _DROPBOX_DELAY
        for entry in dropbox_entries(text, zone, attempt.started_at, until):
            if crash := own_crash(entry, attempt):
                attempt.keep("dropbox.txt", entry.encode())
                return crash
        long_ago = now.isdecimal() and int(now) > attempt.ended_at + _DROPBOX_WAIT
        if long_ago or time.monotonic() >= deadline:
            return None
        time.sleep(0.5)
