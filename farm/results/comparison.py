"""What changed between two runs. The field names are those of `farm compare --json`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, median, variance

from farm.errors import ExitCode
from farm.results.analysis import Analysis
from farm.results.cells import Cell, CellKey
from farm.results.pairing import pair_cells, pair_problems
from farm.results.problems import Problem
from farm.results.records import Latency, Results
from farm.results.statistics import CONFIDENCE, Rate, fisher_exact, launches_to_call_gone
from farm.runners.contract import Outcome, Phase

_ENOUGH_LAUNCHES = 3
_LEAST_NOISE = 0.02
_LEAST_GUESSED_NOISE = 0.10


@dataclass(frozen=True, kw_only=True)
class Change:
    signature: str
    outcome: Outcome
    old: Rate
    new: Rate
    known: bool = False
    old_signature: str | None = None  # where it reads differently in the old run
    rate_changed: bool = False  # by more than chance
    launches_needed: int | None = None  # on each device and variant, to call it fixed


@dataclass(frozen=True, kw_only=True)
class LatencyChange:
    device: str
    variant: str
    old_ms: float
    new_ms: float
    change_percent: float
    noise_percent: float
    beyond_noise: bool
    too_slow: bool


@dataclass(frozen=True, kw_only=True)
class Comparison:
    exit_code: ExitCode
    new: tuple[Change, ...]
    persisting: tuple[Change, ...]
    fixed: tuple[Change, ...]
    unconfirmed: tuple[Change, ...]  # not seen again, in too few launches to call it fixed
    latency: tuple[LatencyChange, ...]
    notes: tuple[str, ...]


def compare_runs(old: Results, new: Results, max_slowdown: float | None = None) -> Comparison:
    """`max_slowdown` is in percent."""
    before, after = Analysis(old), Analysis(new)
    cells, pairs = pair_cells(before, after), pair_problems(before, after)
    paired = {id(problem) for pair in pairs for problem in pair}
    earlier = {key: before.cells[old_key] for old_key, key in cells.items()}
    later = {old_key: after.cells[key] for old_key, key in cells.items()}
    appeared = [_appeared(one, after, earlier) for one in after.failures if id(one) not in paired]
    absent = [_absent(one, before, later) for one in before.failures if id(one) not in paired]
    timed = (_latency_change(before.cells[key], cell, max_slowdown) for key, cell in later.items())
    latency = tuple(change for change in timed if change)

    gaps = _gaps(new, bool(cells), max_slowdown is not None and not latency)
    is_worse = any(not one.known for one in appeared) or any(one.too_slow for one in latency)
    otherwise = ExitCode.LAB_FAILED if gaps else ExitCode.PASSED
    unpaired = len(before.cells) - len(cells)
    left_out = (
        f"Left out: {unpaired} of the old run's {len(before.cells)} device and variant pairs."
    )
    return Comparison(
        exit_code=ExitCode.WORKLOAD_FAILED if is_worse else otherwise,
        new=tuple(appeared),
        persisting=tuple(_persisting(one, other, before, after) for one, other in pairs),
        fixed=tuple(change for change in absent if change.launches_needed is None),
        unconfirmed=tuple(change for change in absent if change.launches_needed is not None),
        latency=latency,
        notes=(*gaps, left_out) if cells and unpaired else gaps,
    )


def _gaps(new: Results, have_common_cells: bool, lacks_latency: bool) -> tuple[str, ...]:
    """Reasons why finding nothing worse would prove nothing."""
    outcomes = {launch.outcome for launch in new.launches}
    gaps = {
        "The new run was interrupted.": not new.run.finished,
        "The new run lost a device or a server.": Outcome.LOST in outcomes or new.run.unreachable,
        "Nothing ran in the new run.": not any(outcome.ran for outcome in outcomes),
        "The runs have no device and variant in common.": not have_common_cells,
        "There is no latency in both runs to hold to the limit.": lacks_latency,
    }
    return tuple(text for text, holds in gaps.items() if holds)


def _appeared(problem: Problem, run: Analysis, earlier: Mapping[CellKey, Cell]) -> Change:
    tried = sum(earlier[key].rate.launches for key in problem.counts if key in earlier)
    old, new = Rate(0, tried), problem.rate(run.cells)
    return _change(problem, old, new)


def _persisting(old: Problem, new: Problem, before: Analysis, after: Analysis) -> Change:
    renamed = old.signature if old.signature != new.signature else None
    return _change(new, old.rate(before.cells), new.rate(after.cells), old_signature=renamed)


def _absent(problem: Problem, run: Analysis, later: Mapping[CellKey, Cell]) -> Change:
    """Only passes count: where the failure was seen, and long enough to have met it."""
    reach = median(
        (launch.iterations_done or 0) + (launch.phase is Phase.INFERENCE)
        for launch in problem.launches
    )
    tried = {key: run.cells[key].rate.launches for key in problem.counts}
    clean = {key: _passes_reaching(later[key], reach) if key in later else 0 for key in tried}
    old = Rate(len(problem.launches), sum(tried.values()))
    # Many passes on one device do not make up for few on another.
    weighted = min(clean[key] * old.launches // tried[key] for key in tried)
    # One failure in N launches, the weakest case, takes exactly 19 N, but for rounding.
    enough = launches_to_call_gone(old, 1 - CONFIDENCE + 1e-9) or 19 * old.launches
    needed = math.ceil(enough * max(tried.values()) / old.launches) if weighted < enough else None
    return _change(problem, old, Rate(0, sum(clean.values())), launches_needed=needed)


def _change(
    problem: Problem,
    old: Rate,
    new: Rate,
    old_signature: str | None = None,
    launches_needed: int | None = None,
) -> Change:
    return Change(
        signature=problem.signature,
        outcome=problem.outcome,
        old=old,
        new=new,
        known=problem.known,
        old_signature=old_signature,
        rate_changed=fisher_exact(old, new) <= 1 - CONFIDENCE,
        launches_needed=launches_needed,
    )


def _passes_reaching(cell: Cell, iterations: float) -> int:
    done = (launch.iterations_done for launch in cell.passes)
    return sum(count is None or count >= iterations for count in done)


def _latency_change(old: Cell, new: Cell, max_slowdown: float | None) -> LatencyChange | None:
    latencies = [[one.latency_ms for one in cell.passes if one.latency_ms] for cell in (old, new)]
    statistic = "p50" if all(one.p50 for side in latencies for one in side) else "mean"
    before, after = (
        [math.log(value) for one in side if (value := getattr(one, statistic) or 0) > 0]
        for side in latencies
    )
    if not before or not after:
        return None
    if min(len(before), len(after)) >= _ENOUGH_LAUNCHES:
        noise = _measured_noise(before, after)
    else:
        noise = _guessed_noise(before, after, [one for side in latencies for one in side])
    shift = fmean(after) - fmean(before)
    percent, beyond_noise = 100 * math.expm1(shift), abs(shift) > noise
    return LatencyChange(
        device=new.device,
        variant=new.variant,
        old_ms=math.exp(fmean(before)),
        new_ms=math.exp(fmean(after)),
        change_percent=round(percent, 2),
        noise_percent=round(100 * math.expm1(noise), 2),
        beyond_noise=beyond_noise,
        too_slow=beyond_noise and max_slowdown is not None and round(percent, 2) > max_slowdown,
    )


def _measured_noise(before: Sequence[float], after: Sequence[float]) -> float:
    """Half of Welch's interval, at 99% because a shelf has many devices to be unlucky on."""
    parts = [(variance(side) / len(side), len(side) - 1) for side in (before, after)]
    spread = sum(part for part, _ in parts)
    if spread < 1e-12:
        return math.log1p(_LEAST_NOISE)
    freedom = spread**2 / sum(part**2 / degrees for part, degrees in parts)
    z = NormalDist().inv_cdf(0.995)
    # Student's quantile by the Cornish-Fisher expansion.
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return max(t * math.sqrt(spread), math.log1p(_LEAST_NOISE))


def _guessed_noise(
    before: Sequence[float], after: Sequence[float], latencies: Sequence[Latency]
) -> float:
    """With too few launches to measure it, the widest spread that there is."""
    within = [math.log(one.p90 / one.p50) for one in latencies if one.p90 and one.p50] or [0.0]
    between = (max(side) - min(side) for side in (before, after))
    return max(median(within), *between, math.log1p(_LEAST_GUESSED_NOISE))
