"""The main job on attached phones. Set FARM_PERF_TEST to an Android build of perf_test."""

import json
import os
from pathlib import Path

import pytest

from farm.native.ndk import find_ndk
from tests.support import (
    farm,
    finish,
    link_to,
    passing_model,
    start_farm,
    wait_until,
    workload_pids,
)

pytestmark = pytest.mark.hardware


@pytest.fixture(scope="module")
def phones():
    if not os.environ.get("FARM_PERF_TEST"):
        pytest.skip("FARM_PERF_TEST does not name an Android build of onnxruntime_perf_test")
    listed = farm("devices", "--json").json["devices"]
    return [one["serial"] for one in listed if one["state"] == "ready"] or pytest.skip("no phone")


def test_a_model_passes_and_is_pushed_once(phones, tmp_path):
    job = ["run", passing_model(tmp_path), "--devices", ",".join(phones), "--json"]
    assert farm(*job, cwd=tmp_path).outcomes == ["passed"] * len(phones)
    assert not any(device["bytes_pushed"] for device in farm(*job, cwd=tmp_path).json["devices"])


def test_a_fatal_signal_comes_back_through_ndk_stack(phones, tmp_path):
    if find_ndk(None) is None:
        pytest.skip("no NDK was found")
    job = ["run", passing_model(tmp_path), "--duration", "2m", "--devices", ",".join(phones)]
    process = start_farm(*job, "--out", tmp_path / "run")
    outputs = lambda: list(Path(tmp_path).glob("run/evidence/*/*/0/output.txt"))  # noqa: E731
    wait_until(lambda: sum(b"iteration:" in o.read_bytes() for o in outputs()) == len(phones), 200)
    for phone in phones:
        link_to(phone).shell(f"kill -ABRT {workload_pids(phone)[0]}")
    assert finish(process).code == 1
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert results["symbolizer"] == "ndk-stack"
    for launch in results["launches"]:
        assert (launch["outcome"], launch["crash"]["pid"]) == ("crashed", launch["pid"])
        assert any(frame["source"] for frame in launch["crash"]["frames"])
