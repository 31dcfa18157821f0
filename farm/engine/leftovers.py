"""The end of a run on a device: keeps the files that its launches wrote, and deletes the rest."""

from contextlib import suppress
from pathlib import Path
from shlex import quote

from farm.adb.link import Link
from farm.adb.sync import TransferError
from farm.devices.layout import RUNS
from farm.engine.context import Context
from farm.engine.events import Note
from farm.engine.payload import work_folder
from farm.text import file_name

_LARGEST_MB = 256
_MOST_FILES = 1000


def tidy_up(context: Context, link: Link, device: str) -> None:
    run = quote(f"{RUNS}/{context.id}")
    small = f"-size -{_LARGEST_MB * 1024}k"
    written = link.shell(f"find {run}/work -type f -print0").text.split("\0")
    kept = link.shell(f"find {run}/work -type f {small} -print0").text if any(written) else ""
    wanted = set(kept.split("\0")[:_MOST_FILES])
    has_all = True
    for variant in context.prepared.runners:
        work = work_folder(context.id, variant)
        into = context.folder.path / context.folder.evidence(device, variant, "files")
        paths = [path for path in written if path.startswith(f"{work}/")]
        for path in wanted.intersection(paths):
            parts = path.removeprefix(f"{work}/").split("/")
            _pull(link, path, into.joinpath(*map(file_name, parts)))
        if not wanted.issuperset(paths):
            limit = f"{_MOST_FILES:,} files of under {_LARGEST_MB} MB"
            text = f"{variant} wrote more than farm fetches ({limit}). It is in {work}."
            context.emit(Note(text, device))
            has_all = False
    if has_all:
        link.shell(f"rm -rf {run}")


def _pull(link: Link, path: str, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("wb") as file, suppress(TransferError):
        link.pull(path, file.write)
