"""Decides how a launch ended."""

import re

from farm.engine.attempt import Attempt
from farm.engine.collect import Evidence
from farm.engine.statuses import FATAL_SIGNALS, KILLED
from farm.runners.contract import Objection, Outcome

# Not a hot battery, nor the power key: that is how a phone that a workload froze gets restarted.
_ORDERLY_REBOOT = re.compile(r"userrequested|,ota|,adb|,shell|(?<!thermal,)battery")
_NOT_THE_WORKLOAD = "That points to a person, an update or a flat battery rather than the workload."
_MEMORY_KILLER = re.compile(r"(?:lowmemorykiller|lmkd) *: .*\bKill.*|Out of memory: Kill.*")


def classify(attempt: Attempt, evidence: Evidence, timeout: float) -> Objection | None:
    """None for a pass."""
    if attempt.rebooted:
        reason = evidence.boot_reason or "unknown"
        return Objection(
            outcome=Outcome.REBOOTED,
            reason=f"The device restarted during the launch (boot reason: {reason}).",
            remedy=_NOT_THE_WORKLOAD if _ORDERLY_REBOOT.search(reason) else None,
            details={"boot_reason": evidence.boot_reason},
        )
    if attempt.hung:
        return Objection(
            outcome=Outcome.HUNG,
            reason=f"It made no progress for {timeout:g} s, so farm ended it.",
            remedy="If it is only slow, raise --timeout.",
        )
    assert attempt.status is not None
    if signal := FATAL_SIGNALS.get(attempt.status):
        if evidence.crash:
            return Objection(outcome=Outcome.CRASHED, reason=f"It died of {signal}.")
        return Objection(
            outcome=Outcome.CRASHED,
            reason=f"It died of {signal}, but the device gave no crash report.",
            remedy="Static executables and those with signal handlers of their own get none.",
        )
    if attempt.status == KILLED:
        return _killed(attempt, evidence)
    return attempt.reader.objection(attempt.status, evidence.own_log)


def is_inconclusive(attempt: Attempt, evidence: Evidence, outcome: Outcome) -> bool:
    """Lost output can make a launch look sound, hung or incomplete. It cannot crash one."""
    if outcome in (Outcome.CRASHED, Outcome.KILLED, Outcome.REBOOTED, Outcome.MISMATCH):
        return False
    return attempt.output_has_gap or (evidence.log_is_missing and attempt.status == 0)


def _killed(attempt: Attempt, evidence: Evidence) -> Objection:
    lines = _MEMORY_KILLER.findall(evidence.log)
    own = [line for line in lines if re.search(rf"\({attempt.pid}\)|process {attempt.pid}\b", line)]
    available = re.search(r"^MemAvailable: +(\d+) kB", evidence.meminfo, re.M)
    samples = attempt.memory_kb.all()
    if own:
        reason = "The low-memory killer ended it."
    elif lines:
        reason = "It got SIGKILL while the low-memory killer was ending other processes."
    else:
        reason = "Something other than farm sent it SIGKILL, usually for lack of memory."
    return Objection(
        outcome=Outcome.KILLED,
        reason=reason,
        details={
            "memory_kb": samples[-1][2] if samples else None,
            "available_kb_after": int(available[1]) if available else None,
            "memory_killer": (own or lines or [None])[-1],
        },
    )
