"""Groups the user's input files into data sets, without opening them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.errors import InputError

_SUFFIXES = (".npz", ".npy", ".pb")
_REMEDY = "--inputs takes .npz, .npy and .pb files, and folders of them such as test_data_set_0."


@dataclass(frozen=True)
class Source:
    """The files of one data set."""

    folder: Path | None
    inputs: tuple[Path, ...]
    outputs: tuple[Path, ...] = ()

    @property
    def origin(self) -> str:
        return str(self.folder) if self.folder else ", ".join(map(str, self.inputs))


def find_sources(model: Path, given: Sequence[Path]) -> tuple[Source, ...]:
    """The data sets in `given`, or with none given, those lying beside the model."""
    if not given:
        return tuple(_in_subfolders(model.parent.glob("test_data_set*")))
    sources: list[Source] = []
    loose: list[Path] = []
    for path in dict.fromkeys(path.absolute() for path in given):
        if path.is_dir():
            found = _in_folder(path) or _in_subfolders(path.glob("[!.]*"))
            if not found:
                raise InputError(f"The folder {path} holds no inputs.", _REMEDY)
            sources += found
        elif not path.exists():
            raise InputError(f"The input {path} does not exist.", _REMEDY)
        elif not _is_data_file(path):
            raise InputError(f"Cannot read inputs from {path}.", _REMEDY)
        else:
            loose.append(path)
    return (*sources, *_grouped(loose))


def _is_data_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def _grouped(files: Sequence[Path]) -> list[Source]:
    """Each archive is a data set. Single tensors join every one, or else form one together."""
    archives = [path for path in files if path.suffix.lower() == ".npz"]
    singles = tuple(path for path in files if path not in archives)
    if archives:
        return [Source(None, (archive, *singles)) for archive in archives]
    return [Source(None, singles)] if singles else []


def _in_subfolders(paths: Iterable[Path]) -> list[Source]:
    return [source for path in _in_order(paths) if path.is_dir() for source in _in_folder(path)]


def _in_folder(folder: Path) -> list[Source]:
    files = [path for path in _in_order(folder.glob("[!.]*")) if _is_data_file(path)]
    # Where the standard layout is in use, other files are not inputs, as for perf_test.
    inputs = [path for path in files if re.fullmatch(r"input_\d+\.pb", path.name)]
    outputs = [path for path in files if re.fullmatch(r"output_\d+\.\w+", path.name)]
    if not inputs and any(path.is_dir() for path in folder.glob("test_data_set*")):
        return []
    groups = _grouped(inputs or [path for path in files if path not in outputs])
    if len(groups) != 1:
        return groups
    return [Source(folder, groups[0].inputs, tuple(p for p in outputs if p.suffix == ".pb"))]


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted as people count: 2 comes before 10."""
    return sorted(paths, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), p.name), p.name))
