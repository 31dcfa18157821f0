"""The low-memory killer."""

import contextlib
import signal

from farm.lab.android.logd import Entry
from farm.lab.android.state import Android
from farm.lab.processes import Process, send

_LMKD_PID, _LMKD_UID = 31004, 1069


def kill_for_memory(android: Android, family: list[Process]) -> int | None:
    """Kill the process with the highest oom_score_adj, and return its pid on the device.

    On a phone the shell's processes rank below every app, so an app dies unless one has raised
    its score.
    """
    scores = {}
    for process in family:
        with contextlib.suppress(OSError, ValueError):
            scores[process] = int(process.read("oom_score_adj"))
    raised = [it for it in scores if scores[it] > max(0, scores.get(family[0], 0))]
    for victim in sorted(raised, key=lambda it: (scores[it], it.resident_kb), reverse=True):
        with contextlib.suppress(OSError, IndexError):
            pid, name = victim.pid_on_device(), victim.read("cmdline").partition("\0")[0]
            _log(android, f"'{name}' ({pid}), uid 2000", scores[victim], victim.resident_kb)
            send(signal.SIGKILL, [victim.pid])
            return pid
    _log(android, "'com.example.weather' (31903), uid 10091", 905, 61240)
    return None


def _log(android: Android, who: str, score: int, size_kb: int) -> None:
    if android.kind.sdk >= 30:
        text = (
            f"Kill {who}, oom_score_adj {score} to free {size_kb}kB rss, 0kB swap; "
            "reason: min watermark is breached and swap is low (0kB < 209712kB)"
        )
    else:
        text = (
            f"Killing {who}, adj {score}\n   to free {size_kb}kB because cache 71204kB is below "
            "limit 73728kB for oom_adj 0\n   Free memory is 2140kB below reserved"
        )
    android.log.catch_up()
    android.log.add(Entry("main", "I", "lowmemorykiller", text, _LMKD_PID, _LMKD_PID, _LMKD_UID))
