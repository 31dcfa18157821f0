"""The runners, by the names that `--runner` takes."""

from pathlib import Path

from farm.errors import InputError
from farm.runners.contract import Runner
from farm.runners.perf_test import PerfTest
from farm.runners.variant import Variant

RUNNERS: dict[str, type[Runner]] = {"perf_test": PerfTest}


def prepare_runner(variant: Variant, ndk: Path | None) -> Runner:
    if variant.runner not in RUNNERS:
        raise InputError(
            f"There is no runner {variant.runner!r}.", f"Choose from: {', '.join(RUNNERS)}."
        )
    return RUNNERS[variant.runner](variant, ndk)
