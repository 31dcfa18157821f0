"""What `farm bisect` and `farm repro` share: `--like`, and handing over the answer."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from farm.cli.job_options import Request
from farm.cli.output import console, note
from farm.errors import InputError
from farm.text import log_safe

if TYPE_CHECKING:
    from rich.console import Console

    from farm.engine.run import Run
    from farm.hunt.budget import Budget

Answer = TypeVar("Answer")

_MOST_LAUNCHES = 10_000

LikeOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Seek the crash in this report, and no other failure."),
]
ConfidenceOption = Annotated[
    float, typer.Option(metavar="P", help="How sure the answer must be, from 0.5 to 0.9999.")
]


def tell(text: str) -> None:
    note(log_safe(text))


def budget_of(texts: list[str] | None) -> "Budget":
    from farm.hunt.budget import Budget, parse_budget

    return parse_budget(texts or (), Budget(launches=_MOST_LAUNCHES))


def check_confidence(confidence: float) -> None:
    if not 0.5 <= confidence <= 0.9999:
        raise InputError(f"--confidence cannot be {confidence:g}.", "Give 0.5 to 0.9999, as 0.95.")


def patience_of(request: Request, confidence: float) -> int:
    """Clean launches on each device, after which nothing is said to fail.

    A job file's `launches` was chosen for a plain run, so it only ever adds to them.
    """
    from farm.hunt.change_point import default_patience

    launches = request.job.launches or 0
    return launches if "launches" in request.flags else max(launches, default_patience(confidence))


def hand_over(
    name: str,
    answer: Answer,
    show: Callable[["Console", Answer], None],
    run: "Run",
    request: Request,
    json: bool,
) -> None:
    """Print the answer, and keep it in the run folder as NAME.json."""
    from farm.reports.delivery import deliver
    from farm.reports.tables import print_wrapped
    from farm.results.documents import fields_of, to_json, write_whole

    fields = fields_of(answer)
    try:
        write_whole(run.folder.path / f"{name}.json", to_json(fields, indent=2) + "\n")
    except OSError as error:
        note(f"warning: Cannot write {name}.json to {run.folder.path}: {error.strerror}.")
    if json:
        print(to_json({**fields, "folder": run.folder.path}, indent=2))
    else:
        show(console(), answer)
        print_wrapped(console(), str(run.folder.path / "report.html"), label="Evidence  ")
    deliver(run.results, run.folder, request.delivery, note)
