"""Copies test cases into a folder that onnxruntime_perf_test can run. Nothing is overwritten."""

import filecmp
import shutil
import uuid
from pathlib import Path

from farm.errors import InputError
from farm.models.records import ModelCases


def export_cases(cases: ModelCases, out: Path) -> list[str]:
    """Writes the model and its data sets under `out`, and returns warnings about that folder."""
    copies = {out / name: path for name, path in cases.model_files.items()}
    for data_set in cases.data_sets:
        copies |= {out / data_set.name / name: path for name, path in data_set.files.items()}
    names = {data_set.name for data_set in cases.data_sets}
    try:
        # Every clash is found before the first file is written.
        needed = {target: path for target, path in copies.items() if _is_needed(target, path, out)}
        for folder in (out, *(out / name for name in names)):
            folder.mkdir(parents=True, exist_ok=True)
        for target, path in needed.items():
            _copy_whole(path, target)
        strays = sorted(
            path.name for path in out.iterdir() if path.is_dir() and path.name not in names
        )
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or out}: {error.strerror}.", "Choose another --out."
        ) from error
    if strays and names:
        return [
            f"perf_test will also take these folders in {out} for data sets: {', '.join(strays)}."
        ]
    return []


def _is_needed(target: Path, source: Path, out: Path) -> bool:
    remedy = "Nothing was written. Choose another --out, or remove that file."
    for folder in (out, target.parent):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, where a folder is needed.", remedy)
    if not target.exists() and not target.is_symlink():
        return True
    if target.is_file() and (target.samefile(source) or filecmp.cmp(target, source, shallow=False)):
        return False
    raise InputError(f"{target} already exists, with other content.", remedy)


def _copy_whole(source: Path, target: Path) -> None:
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        shutil.copyfile(source, partial)
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)
