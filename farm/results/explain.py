"""Gives a launch its signature and its diagnoses, from its record and its evidence."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from farm.crash.records import Crash, Diagnosis
from farm.results.records import Launch, RunFacts
from farm.runners.contract import Outcome

if TYPE_CHECKING:
    from farm.crash.rules import Rules

_LOG_LINE = re.compile(r"^\d\d-\d\d [\d:.]+ +(\d+) +\d+ [VDIWEF] .*", re.M)
_TEXT_READ = 256 * 1024  # from each end of a file
_STOCK_RUNNERS = ("perf_test", "probe")


def lines_of_process(log: str, pid: int | None) -> str:
    """From logs in the threadtime format, which may overlap."""
    return "\n".join(dict.fromkeys(m[0] for m in _LOG_LINE.finditer(log) if int(m[1]) == pid))


def explain(launch: Launch, facts: RunFacts, run_folder: Path) -> Launch:
    crash = launch.crash
    noteworthy = launch.gpu_faults or launch.leak_kb_per_iteration or launch.driver_log
    if not (launch.outcome.is_workload_failure or noteworthy):
        return launch
    diagnoses = _diagnose(launch, facts, _text_of(launch, run_folder))
    if crash:
        crash = replace(crash, signature=_signature(crash, launch.outcome), diagnoses=diagnoses)
    known = crash is not None and crash.signature in facts.job.known_signatures
    return replace(launch, crash=crash, diagnoses=diagnoses, known=known)


def beside_the_stock_runner(launches: Sequence[Launch], facts: RunFacts) -> list[Launch]:
    """Adds what follows when the user's program fails where a stock runner goes further."""
    variants = {variant.name: variant for variant in facts.job.variants}
    stock: dict[object, list[Launch]] = defaultdict(list)

    def setting(launch: Launch) -> object:
        variant = variants[launch.variant]
        return launch.device, variant.model, variant.ep

    ran = [launch for launch in launches if launch.variant in variants and launch.outcome.ran]
    for launch in ran:
        if variants[launch.variant].runner in _STOCK_RUNNERS:
            stock[setting(launch)].append(launch)
    reach = {
        key: max(launch.iterations_done or 0 for launch in its)
        for key, its in stock.items()
        if all(launch.outcome is Outcome.PASSED for launch in its)
    }
    cleared = {
        launch.key
        for launch in ran
        if launch.outcome.is_workload_failure
        and reach.get(setting(launch), 0) > (launch.iterations_done or 0)
    }
    return [_with_stock(one, facts) if one.key in cleared else one for one in launches]


def _with_stock(launch: Launch, facts: RunFacts) -> Launch:
    more = _diagnose(launch, facts, "", stock_runner_clean=True)
    had = {diagnosis.rule for diagnosis in launch.diagnoses}
    diagnoses = (*launch.diagnoses, *(one for one in more if one.rule not in had))
    crash = launch.crash and replace(launch.crash, diagnoses=diagnoses)
    return replace(launch, crash=crash, diagnoses=diagnoses)


def _signature(crash: Crash, outcome: Outcome) -> str:
    from farm.crash.signature import signature_of

    return signature_of(replace(crash, signal="hang") if outcome is Outcome.HUNG else crash)


def _diagnose(
    launch: Launch, facts: RunFacts, text: str, stock_runner_clean: bool | None = None
) -> tuple[Diagnosis, ...]:
    from farm.crash.diagnose import Circumstances, diagnose

    device = next(device for device in facts.devices if device.name == launch.device)
    variant = next(variant for variant in facts.job.variants if variant.name == launch.variant)
    circumstances = Circumstances(
        outcome=launch.outcome,
        phase=launch.phase,
        runner=variant.runner,
        ep=variant.ep,
        iterations_done=launch.iterations_done,
        abi=device.abi,
        soc=device.soc,
        gpu=device.gpu,
        cpu_features=device.cpu_features or None,
        ort_version=launch.runtime_version or variant.ort,
        gpu_faults=launch.gpu_faults,
        leak_kb_per_iteration=launch.leak_kb_per_iteration,
        stock_runner_clean=stock_runner_clean,
    )
    # A run folder outlives the files that its job named.
    rules = _rules(tuple(path for path in facts.job.rules if path.exists()))
    return diagnose(launch.crash, text, circumstances, rules)


@cache
def _rules(extra: tuple[Path, ...]) -> "Rules":
    from farm.crash.rules import load_rules

    return load_rules(extra)


def _text_of(launch: Launch, run_folder: Path) -> str:
    folder = run_folder / (launch.evidence or "")
    log = f"{ends_of(folder / 'logcat-own.txt')}\n{ends_of(folder / 'logcat.txt')}"
    killer = str(launch.details.get("memory_killer") or "")
    parts = (ends_of(folder / "output.txt"), lines_of_process(log, launch.pid))
    return "\n".join((*parts, *launch.driver_log, killer))


def ends_of(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        head = file.read(_TEXT_READ)
        file.seek(max(path.stat().st_size - _TEXT_READ, len(head)))
        return (head + file.read()).decode(errors="replace")
