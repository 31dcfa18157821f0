"""Makes the record of a launch from its attempt and its evidence."""

from dataclasses import replace

from farm.crash.records import Crash
from farm.crash.signature import signature_of
from farm.crash.symbolize import with_build_ids
from farm.engine.attempt import Attempt
from farm.engine.classify import classify
from farm.engine.collect import Evidence
from farm.engine.context import Context
from farm.engine.events import Note
from farm.engine.payload import Payload
from farm.engine.statuses import FATAL_SIGNALS
from farm.results.records import Latency, Launch
from farm.runners.contract import Outcome


def conclude(
    context: Context, device: str, payload: Payload, attempt: Attempt, evidence: Evidence
) -> Launch:
    objection = classify(attempt, evidence, context.job.timeout)
    recipe, reader = payload.recipe(attempt.order.index), attempt.reader
    summary = Latency(**reader.summary_ms) if reader.summary_ms else None
    start, end = attempt.started_at, attempt.ended_at
    launch = Launch(
        device=device,
        variant=attempt.order.variant,
        index=attempt.order.index,
        outcome=Outcome.PASSED,
        exit_status=attempt.status,
        iterations_done=reader.iterations_done,
        latency_ms=attempt.latency.summary() or summary,
        latency_curve=attempt.latency.curve(),
        data_set=recipe.data_set,
        pid=attempt.pid,
        started_at=start,
        seconds=round(end - start, 3) if start and end else None,
        command=recipe.command.arguments,
        evidence=attempt.folder.relative_to(context.folder.path).as_posix(),
    )
    if objection is None:
        return launch
    return replace(
        launch,
        outcome=objection.outcome,
        phase=reader.phase(evidence.own_log),
        reason=objection.reason,
        remedy=objection.remedy,
        bad_input=objection.bad_input,
        details=objection.details,
        step=reader.step,
        data_set=reader.data_set or recipe.data_set,
        crash=_crash(context, payload, attempt, evidence),
        crash_source=evidence.source,
    )


def _crash(
    context: Context, payload: Payload, attempt: Attempt, evidence: Evidence
) -> Crash | None:
    crash = evidence.crash
    if crash is not None:
        symbolizer = context.prepared.symbolizer(payload.code)
        (crash,) = symbolizer.symbolize([with_build_ids(crash, payload.build_ids)])
        context.symbolizers_used.update(filter(None, [symbolizer.tool_name]))
        for note in symbolizer.notes:
            context.emit(Note(note))
    elif attempt.status in FATAL_SIGNALS and not attempt.hung:
        crash = Crash(pid=attempt.pid, signal=FATAL_SIGNALS[attempt.status])
    else:
        return None
    if attempt.hung:
        # The signal was farm's own way of getting the stacks.
        crash = replace(crash, signal=None, code=None, fault_address=None, abort_message=None)
        return replace(crash, signature=signature_of(replace(crash, signal="hang")))
    return replace(crash, signature=signature_of(crash))
