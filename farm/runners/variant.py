"""A variant: one combination of model, runner, backend and options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_ITERATIONS = 100


@dataclass(frozen=True, kw_only=True)
class Variant:
    name: str  # unique within a run
    runner: str = "perf_test"
    model: Path | None = None
    binaries: tuple[Path, ...] = ()  # one for each ABI
    ep: str = "cpu"
    iterations: int | None = DEFAULT_ITERATIONS  # None when a duration is given
    duration: float | None = None  # seconds
    threads: int | None = None
    seed: int = 0
    dims: Mapping[str, int] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    data_sets: int = 1  # how many to generate
    push: tuple[Path, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
