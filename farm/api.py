"""`farm` from Python. What `__all__` names keeps working in later releases."""

import os
from collections.abc import Callable
from pathlib import Path

from farm.crash.records import Crash, Diagnosis, Frame, Group
from farm.crash.triage import Triage, triage
from farm.engine.events import Ended, Event, Note
from farm.engine.run import Run
from farm.errors import FarmError, InputError, LabError
from farm.job import loading
from farm.job.job import Job
from farm.reports.delivery import Delivery
from farm.reports.files import write_reports
from farm.results.records import Launch, Results
from farm.results.run_folder import RunFolder
from farm.runners.contract import Outcome
from farm.runners.variant import Variant

__all__ = [
    "Crash",
    "Diagnosis",
    "FarmError",
    "Frame",
    "Group",
    "InputError",
    "Job",
    "LabError",
    "Launch",
    "Outcome",
    "Results",
    "Triage",
    "Variant",
    "load_job",
    "read_results",
    "run_job",
    "triage",
]

PathLike = str | os.PathLike[str]


def _ignore(_: object) -> None:
    pass


def load_job(path: PathLike, *, on_note: Callable[[str], None] = _ignore) -> Job:
    """Read a job file, and download what it names by URL."""
    return loading.load_job(Path(path), say=on_note)


def run_job(
    job: Job | PathLike,
    out: PathLike,
    *,
    on_launch: Callable[[Launch], None] = _ignore,
    on_note: Callable[[str], None] = _ignore,
) -> Results:
    """Run a job or a job file into the new run folder `out`, reports included.

    A workload that fails is a result, not an exception. The callbacks are called from each
    device's thread. Whatever is raised, the devices are released and the results are saved.
    """

    def listen(event: Event) -> None:
        if isinstance(event, Ended):
            on_launch(event.launch)
        elif isinstance(event, Note):
            on_note(str(event))

    run = Run.start(
        job if isinstance(job, Job) else load_job(job, on_note=on_note), Path(out), listen
    )
    try:
        run.launch_job()
    finally:
        write_reports(run.close(), run.folder, Delivery())
    return run.results


def read_results(folder: PathLike) -> Results:
    """Open a run folder, also one of a run that is unfinished."""
    return RunFolder.open(Path(folder)).results()
