"""The real dumps of the shared corpus, where that is present."""

import json

import pytest

from tests.support import SHARED

FOLDER = SHARED / "corpus/device_dumps"


def dumps_of(kind):
    """Parameters (text, expected) for a test."""
    if not FOLDER.is_dir():
        return [pytest.param("", {}, marks=pytest.mark.skip(reason="the corpus is absent"))]
    return [
        pytest.param((FOLDER / dump["file"]).read_text(), dump["expected"], id=dump["file"])
        for dump in json.loads((FOLDER / "index.json").read_text())["dumps"]
        if dump["kind"] == kind
    ]
