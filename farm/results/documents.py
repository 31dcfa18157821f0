"""Turns records into JSON and back."""

import dataclasses
import json
import os
from collections.abc import Hashable, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any, TypeVar, cast

from farm.errors import InputError
from farm.results.analysis import analysis_fields
from farm.results.records import FORMAT, Results

Record = TypeVar("Record")


def fields_of(record: Any) -> dict[str, Any]:
    return dict(vars(record))


def to_json(fields: Mapping[str, object], indent: int | None = None) -> str:
    """With `indent`, each field gets a line, and so does each item of one that is a list."""
    document = {"format": FORMAT, **fields}
    encode = json.JSONEncoder(default=_plain).encode  # json's own indenting is many times slower
    if indent is None:
        return encode(document)
    margin = " " * indent

    def laid_out(value: object) -> str:
        if not value or not isinstance(value, list | tuple):
            return encode(value)
        items = ",\n".join(f"{margin * 2}{encode(item)}" for item in value)
        return f"[\n{items}\n{margin}]"

    lines = (f"{margin}{encode(name)}: {laid_out(value)}" for name, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def from_json(kind: type[Record], text: str | bytes, source: Path) -> Record:
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise InputError(
                f"{source} has format {document['format']!r}, and this farm reads {FORMAT}.",
                "Upgrade farm.",
            )
        record: Record = _adapter(cast(Hashable, kind)).validate_python(document)
    except (ValueError, KeyError, TypeError) as error:
        detail = " ".join(str(error).split("\n")[:2])
        raise InputError(f"{source} is damaged: {detail}", "Restore it from a copy.") from error
    return record


def results_fields(results: Results) -> dict[str, object]:
    """The fields of results.json and of `farm run --json`."""
    return {
        **fields_of(results.run),
        "exit_code": int(results.exit_code),
        "launches": results.launches,
        "groups": results.groups,
        **analysis_fields(results),
    }


def write_whole(path: Path, text: str) -> None:
    """Replace the file at one stroke, so that no reader and no crash finds half of it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return vars(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"{type(value)} has no JSON form")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
