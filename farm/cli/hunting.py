"""What `farm repro`, `farm bisect`, `farm reduce` and `farm replay` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from farm.hunt.budget import Budget
    from farm.hunt.trials import Trials
    from farm.job.job import Job
    from farm.reports.delivery import Delivery

BudgetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--budget", metavar="N|TIME", help="The most launches, as 500, or time, as 10m. Repeatable."
    ),
]


@contextmanager
def hunting(
    command: str, job: "Job", out: Path | None, budget: "Budget", delivery: "Delivery"
) -> Iterator["Trials"]:
    """Afterwards, `trials.run.results` has every launch, and the run folder its reports."""
    from farm.cli.running import attended
    from farm.engine.run import Run
    from farm.hunt.trials import Trials

    with attended(partial(Run.start, job, out, command=command), delivery, command) as run:
        yield Trials(run, budget)
