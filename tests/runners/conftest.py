from pathlib import Path

import pytest

from tests.runners.making import compile_c


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("binary") / "app")


@pytest.fixture(scope="session")
def onnx_model():
    return Path(__file__).parents[2] / "examples" / "model.onnx"
