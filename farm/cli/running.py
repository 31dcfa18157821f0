"""What the commands that launch things share: progress, interruption and the closing account."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shlex import quote
from types import FrameType

from farm.cli.output import console, note
from farm.cli.progress import showing_progress
from farm.engine.events import Event, Listener, Running
from farm.engine.run import Run
from farm.errors import LabError
from farm.job.job import Job
from farm.reports.delivery import Delivery, deliver
from farm.results.documents import results_fields, to_json
from farm.results.records import Results

Begin = Callable[[Listener], Run]
_NOWHERE_ELSE = Delivery()


def run_and_report(
    job: Job, out: Path | None, *, json: bool = False, delivery: Delivery = _NOWHERE_ELSE
) -> Results:
    return _carry_out(partial(Run.start, job, out), json, delivery)


def resume_and_report(
    folder: Path, *, json: bool = False, delivery: Delivery = _NOWHERE_ELSE
) -> Results:
    return _carry_out(partial(Run.resume, folder), json, delivery)


def _carry_out(begin: Begin, json: bool, delivery: Delivery) -> Results:
    with attended(begin, delivery) as run:
        run.launch_job()
    results = run.results
    if json:
        print(to_json(results_fields(results), indent=2))
    else:
        from farm.reports.terminal import print_results

        print_results(console(), results, run.folder.path)
    if not results.run.finished:
        note(f"To finish the run: {_resume_command(run)}")
    deliver(results, run.folder, delivery, note)
    return results


@contextmanager
def attended(begin: Begin, delivery: Delivery, command: str = "run") -> Iterator[Run]:
    """Begin a run and show its progress. However it ends, close it and write its reports."""
    with (
        showing_progress(tell_launches=command == "run") as progress,
        _loading_reports_meanwhile(progress) as listener,
    ):
        with _on_signals(signal.default_int_handler):
            run = begin(listener)
        # From here on, a signal ends the launches and leaves time to save the results.
        with _on_signals(lambda *_: run.stop.set()):
            try:
                try:
                    yield run
                finally:
                    results = run.close()
                    from farm.reports.files import write_reports

                    write_reports(results, run.folder, delivery)
            except OSError as error:
                where = error.filename or run.folder.path
                raise LabError(
                    f"Cannot write to {where}: {error.strerror or error}.",
                    f"Nothing is lost. Put that right, then finish with: {_resume_command(run)}"
                    if command == "run"
                    else f"Put that right, then start `farm {command}` again.",
                ) from error


@contextmanager
def _loading_reports_meanwhile(listener: Listener) -> Iterator[Listener]:
    """The host has nothing to do while launches run. An error here comes again when it counts."""
    first = threading.Lock()
    with ThreadPoolExecutor(1) as background:

        def listen(event: Event) -> None:
            if isinstance(event, Running) and first.acquire(blocking=False):
                background.submit(_load_reports)
            listener(event)

        yield listen


def _load_reports() -> None:
    from farm.reports import files, page, terminal  # noqa: F401

    page.page_template()


def _resume_command(run: Run) -> str:
    return f"farm run --resume {quote(str(run.folder.path))}"


@contextmanager
def _on_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    before = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, earlier in zip(numbers, before, strict=True):
            signal.signal(number, earlier)
