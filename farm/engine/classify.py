"""Decides how a launch ended."""

from farm.engine.attempt import Attempt
from farm.engine.collect import Evidence
from farm.engine.statuses import FATAL_SIGNALS, KILLED
from farm.runners.contract import Objection, Outcome


def classify(attempt: Attempt, evidence: Evidence, timeout: float) -> Objection | None:
    """None for a pass."""
    if attempt.rebooted:
        reason = evidence.boot_reason or "unknown"
        return Objection(
            outcome=Outcome.REBOOTED,
            reason=f"The device restarted during the launch (boot reason: {reason}).",
        )
    assert attempt.status is not None
    if attempt.hung:
        return Objection(
            outcome=Outcome.HUNG,
            reason=f"It made no progress for {timeout:g} s, so farm ended it.",
            remedy="If it is only slow, raise --timeout.",
        )
    if signal := FATAL_SIGNALS.get(attempt.status):
        if evidence.crash:
            return Objection(outcome=Outcome.CRASHED, reason=f"It died of {signal}.")
        return Objection(
            outcome=Outcome.CRASHED,
            reason=f"It died of {signal}, but the device gave no crash report.",
            remedy="Static executables and those with signal handlers of their own get none.",
        )
    if attempt.status == KILLED:
        return Objection(
            outcome=Outcome.KILLED,
            reason="Something other than farm sent it SIGKILL, usually for lack of memory.",
        )
    return attempt.reader.objection(attempt.status, evidence.own_log)
