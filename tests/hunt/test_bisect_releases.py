"""`farm bisect` over real releases, published on a local server with Maven's layout."""

import pytest
from onnx import TensorProto, helper

from farm.lab.probe_assets import RELEASES
from farm.lab.wheels import ensure_ort_library
from tests.native.test_releases import ORT, repository, zipped  # noqa: F401
from tests.runners.probe.tools import write_model
from tests.support import farm

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def libraries():
    return {version: ensure_ort_library(version, print) for version in RELEASES}


def test_over_real_releases_division_by_zero_became_an_error(
    libraries,
    repository,  # noqa: F811
    serials,
    tmp_path,
):
    for version, library in libraries.items():
        repository.publish(
            ORT, version, zipped({"jni/x86_64/libonnxruntime.so": library.read_bytes()})
        )
    repository.publish(ORT, "1.18.0", b"outside the range")
    x, y = ([helper.make_tensor_value_info(name, TensorProto.INT64, [4])] for name in "xy")
    nodes = [helper.make_node("Sub", ["x", "x"], ["z"]), helper.make_node("Div", ["x", "z"], ["y"])]
    model = write_model(tmp_path / "div.onnx", nodes, x, y)
    options = ("--ort", "1.19..1.27", "--devices", serials["android13"], "--json")
    done = farm("bisect", model, *options, cwd=tmp_path)
    answer = [done.json[key] for key in ("change", "before", "after")]
    assert (done.code, answer) == (0, ["fixed", "1.21.0", "1.27.0"])
    assert done.json["signature"].startswith("SIGFPE")
    assert done.json["confidence"] >= 0.95
    assert not any("1.18.0" in path or "1.32.0" in path for path in repository.asked)
