"""What the commands that launch things share: progress, interruption and the closing account."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.cli.output import console
from farm.cli.progress import showing_progress
from farm.engine.run import Run
from farm.job.job import Job
from farm.results.documents import results_fields, to_json
from farm.results.records import Results


def run_and_report(job: Job, out: Path | None, *, json: bool = False) -> Results:
    with showing_progress() as listener:
        run = Run(job, out, listener)
        with stopping_on_signals(run.stop):
            try:
                run.launch_job()
            finally:
                results = run.close()
    if json:
        print(to_json(results_fields(results), indent=2))
    else:
        from farm.reports.terminal import print_results

        print_results(console(), results, run.folder.path)
    return results


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the launches, and leave time to save the results."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
