"""The batch that a device is running, noted in the run folder so that `--resume` finds it."""

from contextlib import suppress

from farm.engine.batch import Batch
from farm.results.documents import fields_of, from_json, to_json, write_whole
from farm.results.run_folder import RunFolder
from farm.text import file_name


class Pending:
    def __init__(self, folder: RunFolder, device: str) -> None:
        self._path = folder.path / "pending" / f"{file_name(device)}.json"

    def read(self) -> Batch | None:
        if not self._path.exists():
            return None
        return from_json(Batch, self._path.read_bytes(), self._path)

    def write(self, batch: Batch) -> None:
        self._path.parent.mkdir(exist_ok=True)
        write_whole(self._path, to_json(fields_of(batch)))

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


def tidy_pending(folder: RunFolder) -> None:
    with suppress(OSError):  # an unfinished run keeps it
        (folder.path / "pending").rmdir()
