"""A variant: one combination of model, runner, backend and options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

DEFAULT_ITERATIONS = 100


@dataclass(frozen=True, kw_only=True)
class Variant:
    name: str  # unique within a run
    runner: str = "perf_test"
    model: Path | None = None
    binaries: tuple[Path, ...] = ()  # one for each ABI
    iterations: int | None = DEFAULT_ITERATIONS  # None when a duration is given
    duration: float | None = None  # seconds
    ep: str = "cpu"
    ep_options: Mapping[str, str] = field(default_factory=dict)
    qnn: Path | None = None  # a QNN SDK, or a folder of its libraries
    threads: int | None = None
    optimization: Literal["off", "basic", "extended", "all"] | None = None
    arena: bool = True
    kernel_cache: Literal["warm", "cold"] = "warm"
    memcheck: Literal["malloc-debug", "scudo", "gwp-asan", "hwasan", "mte"] | None = None
    seed: int = 0
    dims: Mapping[str, int] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    data_sets: int = 1  # how many to generate
    push: tuple[Path, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    # For the runner `exec`: regular expressions whose first group is the value.
    progress_pattern: str | None = None
    latency_pattern: str | None = None
    # For the runner `probe`.
    ort: str | None = None  # a version, or an absolute path
    check_outputs: bool = False
    tolerance: float | None = None  # None suits each output's type
    cycle_data_sets: bool = False
    edge_values: bool = False
    stress: tuple[str, ...] = ()  # of session, env, unload, threads
