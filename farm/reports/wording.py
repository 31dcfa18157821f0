"""Phrases that every report shares."""

from collections import Counter
from collections.abc import Iterable

from farm.results.records import Launch, Results
from farm.runners.contract import Outcome, Phase
from farm.text import plural


def verdict(results: Results) -> str:
    ran = [launch for launch in results.launches if launch.outcome.ran]
    failed = [launch for launch in ran if launch.outcome.is_workload_failure]
    if failed:
        text = (
            f"{len(failed):,} of {plural(len(ran), 'launch')} failed ({outcome_counts(failed)}), "
            f"on {_device_count(failed)} of {plural(_device_count(ran), 'device')}."
        )
    elif ran:
        text = f"{plural(len(ran), 'launch')} passed on {plural(_device_count(ran), 'device')}."
    else:
        text = "Nothing ran."
    for outcome, phrase in ((Outcome.LOST, "was lost"), (Outcome.SKIPPED, "was skipped")):
        if count := _device_count(one for one in results.launches if one.outcome is outcome):
            text += f" Work {phrase} on {plural(count, 'device')}."
    return text if results.run.finished else f"Interrupted. {text}"


def outcome_counts(launches: Iterable[Launch]) -> str:
    counts = Counter(launch.outcome for launch in launches)
    if counts.total() == 1:
        return next(iter(counts))
    order = sorted(counts, key=lambda outcome: (outcome is Outcome.PASSED, -counts[outcome]))
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in order)


def moment(launch: Launch) -> str:
    """When a launch failed, such as `in iteration 300`. Empty when that is unknown."""
    if launch.phase is Phase.INFERENCE:
        done = launch.iterations_done
        return f"in iteration {done + 1:,}" if done else "in the warm-up or iteration 1"
    return {Phase.STARTUP: "at startup", Phase.TEARDOWN: "at teardown", None: ""}[launch.phase]


def milliseconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 100_000 else plural(count, "byte")


def some_of(names: Iterable[str], most: int = 4) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def _device_count(launches: Iterable[Launch]) -> int:
    return len({launch.device for launch in launches})
