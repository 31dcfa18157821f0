"""The folder that holds a run's evidence. Paths inside it are relative, so it can be moved."""

from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Self

from farm.crash.signature import group_crashes
from farm.errors import InputError
from farm.results.documents import fields_of, from_json, results_fields, to_json, write_whole
from farm.results.explain import beside_the_stock_runner
from farm.results.journal import Journal
from farm.results.records import Results, RunFacts
from farm.text import file_name

_FACTS = "run.json"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = Journal(path / "launches.jsonl")

    @staticmethod
    def check_unused(path: Path | None) -> None:
        if path and path.is_dir() and any(path.iterdir()):
            resumable = (path / _FACTS).exists()
            raise InputError(
                f"{path} is not empty, and farm does not overwrite evidence.",
                f"Give --out a new folder{', or finish that run with --resume' * resumable}.",
            )

    @classmethod
    def create(cls, path: Path | None) -> Self:
        cls.check_unused(path)
        try:
            folder = cls(path or _make_dated_folder())
            folder.path.mkdir(parents=True, exist_ok=True)
            folder.journal.path.touch()
        except OSError as error:
            raise InputError(
                f"Cannot make the run folder {error.filename}: {error.strerror}.",
                "Choose another place with --out.",
            ) from error
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / _FACTS).is_file():
            raise InputError(
                f"{path} is not a run folder: it has no {_FACTS}.",
                "Name a folder that `farm run` wrote, such as one in farm-runs/.",
            )
        return cls(path)

    def read_facts(self) -> RunFacts:
        return from_json(RunFacts, (self.path / _FACTS).read_bytes(), self.path / _FACTS)

    def write_facts(self, facts: RunFacts) -> None:
        write_whole(self.path / _FACTS, to_json(fields_of(facts), indent=2) + "\n")

    def evidence(self, device: str, variant: str, part: int | str) -> str:
        return f"evidence/{file_name(device)}/{file_name(variant)}/{part}"

    def results(self, facts: RunFacts | None = None) -> Results:
        facts = facts or self.read_facts()
        devices = {device.name: place for place, device in enumerate(facts.devices)}
        variants = {variant.name: place for place, variant in enumerate(facts.job.variants)}
        launches = sorted(
            beside_the_stock_runner(self.journal.launches, facts),
            key=lambda one: (devices.get(one.device, -1), variants.get(one.variant, -1), one.index),
        )
        groups = group_crashes([launch.crash for launch in launches if launch.crash])
        return Results(run=facts, launches=tuple(launches), groups=tuple(groups))

    def write_results(self, results: Results) -> None:
        write_whole(self.path / "results.json", to_json(results_fields(results), indent=2) + "\n")


def _make_dated_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    Path("farm-runs").mkdir(exist_ok=True)
    for number in count(1):
        path = Path("farm-runs", stamp if number == 1 else f"{stamp}_{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path
