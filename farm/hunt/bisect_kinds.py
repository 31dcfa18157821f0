"""What one launch says about its build, given the failure that `farm bisect` seeks."""

from typing import Literal

from farm.hunt.likeness import Report, is_same_failure
from farm.results.records import Launch
from farm.runners.contract import Outcome, Phase

Kind = Literal["failure", "clean", "blocked", "unfit", "lost"]

_PHASES = tuple(Phase)
_CANNOT_RUN = (125, 126, 127)  # git's status for a build to skip, and the shell's


def kind_of(launch: Launch, sought: Launch | None, report: Report | None) -> Kind:
    """`blocked` ended too early to tell, and `unfit` cannot run on that device at all."""
    if launch.outcome is Outcome.LOST:
        return "lost"
    if launch.outcome is Outcome.SKIPPED or launch.bad_input:
        return "unfit"
    if launch.outcome is Outcome.PASSED:
        return "clean"
    if sought is None:
        return "blocked" if is_refusal(launch) or launch.outcome is Outcome.FALLBACK else "clean"
    if is_same_failure(sought, launch) or (report and report.fits(launch)):
        return "failure"
    if launch.outcome is Outcome.FALLBACK or launch.exit_status in _CANNOT_RUN:
        return "blocked"
    # To fail in another way counts as clean, if it came as far.
    if launch.phase and sought.phase:
        is_early = _PHASES.index(launch.phase) < _PHASES.index(sought.phase)
        return "blocked" if is_early else "clean"
    return "clean"


def is_refusal(launch: Launch) -> bool:
    """An error while starting up is how a build says that it cannot run the model."""
    is_early = launch.phase is Phase.STARTUP or launch.exit_status in _CANNOT_RUN
    return launch.outcome is Outcome.ERROR and is_early
