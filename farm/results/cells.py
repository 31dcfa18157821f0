"""The launches of a run, summed up for each device and variant."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from farm.results.records import Launch
from farm.runners.contract import Outcome


@dataclass(frozen=True)
class Cell:
    device: str
    variant: str
    launches: tuple[Launch, ...]

    @property
    def outcomes(self) -> Counter[Outcome]:
        return Counter(launch.outcome for launch in self.launches)

    @property
    def failures(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.outcome.is_workload_failure]

    @property
    def iterations_done(self) -> int:
        return sum(launch.iterations_done or 0 for launch in self.launches)

    def latency(self, statistic: str) -> float | None:
        """The median, over the launches, of `mean`, `p50`, `p90` or `p99`."""
        values = (getattr(launch.latency_ms, statistic, None) for launch in self.launches)
        known: list[float] = [value for value in values if value is not None]
        return median(known) if known else None


def cells_of(launches: Iterable[Launch]) -> list[Cell]:
    grouped: dict[tuple[str, str], list[Launch]] = defaultdict(list)
    for launch in launches:
        grouped[launch.device, launch.variant].append(launch)
    return [Cell(device, variant, tuple(its)) for (device, variant), its in grouped.items()]
