"""`farm repro`"""

from dataclasses import replace

import typer

from farm.cli.answers import (
    ConfidenceOption,
    LikeOption,
    budget_of,
    check_confidence,
    hand_over,
    patience_of,
    tell,
)
from farm.cli.hunting import BudgetOption, hunting
from farm.cli.job_options import JobCommand, Request, with_job_options
from farm.cli.output import JsonFlag, note
from farm.errors import InputError

COMMAND_CLASS = JobCommand


@with_job_options
def repro(
    request: Request,
    like: LikeOption = None,
    confidence: ConfidenceOption = 0.95,
    budget: BudgetOption = None,
    json: JsonFlag = False,
) -> None:
    """Make a failure appear, measure its rate, and find what makes it go away.

    It changes one thing at a time: the runner, the backend, threads, optimization, the arena, the
    kernel cache, a memory checker, the device. --launches is how often each device tries before
    nothing is said to fail. Beside your own program, --ort names the stock runner's release.
    """
    from farm.hunt.likeness import read_report
    from farm.hunt.repro import Reproducer
    from farm.hunt.repro_text import print_reproduction

    check_confidence(confidence)
    limit = budget_of(budget)
    request, stock_ort = _apart_from_stock_release(request)
    job = request.job
    report = read_report(like, job, note) if like else None
    with hunting(job, request.out, limit, request.delivery) as trials:
        reproducer = Reproducer(
            trials,
            job.variants,
            confidence=confidence,
            patience=patience_of(request, confidence),
            report=report,
            stock_ort=stock_ort,
            say=tell,
        )
        reproducer.search()
    answer = reproducer.answer(trials.run.results)
    hand_over("repro", answer, print_reproduction, trials.run, request, json)
    raise typer.Exit(answer.exit_code)


def _apart_from_stock_release(request: Request) -> tuple[Request, str | None]:
    """To `farm run`, --ort means the probe instead of the user's program. Here it is beside it."""
    if "ort" not in request.flags:
        return request, None
    rest = replace(request, flags={k: v for k, v in request.flags.items() if k != "ort"})
    try:
        has_own_program = any(variant.runner == "exec" for variant in rest.job.variants)
    except InputError:
        has_own_program = False
    if not has_own_program:
        return request, None
    release, *more = request.releases
    if more:
        raise InputError("One release is set beside your program.", "Give --ort once.")
    return rest, release.value
