"""The account of a run that `farm run` prints at its end."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from farm.crash.records import Crash
from farm.crash.render import stack_lines
from farm.errors import ExitCode
from farm.reports.tables import plain, print_table
from farm.reports.wording import milliseconds, moment, outcome_counts, size, some_of, verdict
from farm.results.cells import Cell, cells_of
from farm.results.records import Launch, Results
from farm.runners.contract import Outcome
from farm.text import plural

_FRAMES_SHOWN = 12
_LONGEST_LINE = 240  # C++ templates; results.json has them whole


def print_results(console: Console, results: Results, folder: Path) -> None:
    def say(text: str = "", style: str = "") -> None:
        console.print(plain(text, style), soft_wrap=True)

    if results.launches:
        say()
        _print_grid(console, results)
    for launches in _failures_alike(results):
        first = launches[0]
        say()
        say(_heading(first), "bold red" if first.outcome.is_workload_failure else "bold yellow")
        for line in _details(launches, folder):
            say(f"  {line}")
    say()
    say(verdict(results), "bold green" if results.exit_code is ExitCode.PASSED else "bold")
    pushed = sum(device.bytes_pushed for device in results.run.devices)
    say(f"Pushed {size(pushed)}. Results: {folder}")


def _print_grid(console: Console, results: Results) -> None:
    models = {device.name: device.model for device in results.run.devices}
    rows = (
        (
            cell.device,
            models.get(cell.device),
            cell.variant,
            plain(outcome_counts(cell.launches), _colour(cell)),
            f"{cell.iterations_done:,}",
            milliseconds(cell.latency("p50")),
            milliseconds(cell.latency("p99")),
        )
        for cell in cells_of(results.launches)
    )
    numbers = ("iterations", "p50", "p99")
    print_table(console, ("device", "model", "variant", "outcome", *numbers), rows, numbers)


def _colour(cell: Cell) -> str:
    return (
        "red" if cell.failures else "green" if set(cell.outcomes) == {Outcome.PASSED} else "yellow"
    )


def _failures_alike(results: Results) -> list[list[Launch]]:
    alike: dict[str, list[Launch]] = defaultdict(list)
    for launch in results.launches:
        if launch.outcome is not Outcome.PASSED:
            alike[_heading(launch)].append(launch)
    return sorted(alike.values(), key=lambda its: (not its[0].outcome.ran, -len(its)))


def _heading(launch: Launch) -> str:
    what = launch.crash.signature if launch.crash else launch.reason
    return f"{launch.outcome}: {what}"


def _details(launches: Sequence[Launch], folder: Path) -> list[str]:
    # Of the launches that failed alike, show the one whose stack says most.
    best = max(launches, key=_source_lines)
    where = f"on {some_of(one.device for one in launches)}"
    where += f"; {some_of(one.variant for one in launches)}"
    if best.outcome.ran:
        when = some_of(filter(None, map(moment, launches)), 2)
        where = f"{plural(len(launches), 'launch')} {where}" + (f"; {when}" if when else "")
    lines = [where]
    if best.crash:
        lines += [best.reason or ""] if best.remedy else []
        lines += _crash_lines(best.crash)
    lines += [best.remedy] if best.remedy else []
    return [*lines, f"Evidence: {folder / best.evidence}"] if best.evidence else lines


def _source_lines(launch: Launch) -> int:
    return sum(bool(frame.source) for frame in launch.crash.frames) if launch.crash else 0


def _crash_lines(crash: Crash) -> list[str]:
    lines = []
    if crash.code:
        address = f" at {crash.fault_address}" if crash.fault_address else ""
        lines.append(f"{crash.signal} ({crash.code}){address}")
    if crash.abort_message:
        lines += f"Abort message: {crash.abort_message}".splitlines()[:8]
    # Frames deep in a stripped runtime must not crowd out the first ones with source lines.
    located = [at for at, frame in enumerate(crash.frames) if any(s.line for s in frame.source)]
    shown = max(_FRAMES_SHOWN, min(located[0] + 3, 3 * _FRAMES_SHOWN) if located else 0)
    return lines + [_shortened(line) for line in stack_lines(crash.frames, shown)]


def _shortened(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
