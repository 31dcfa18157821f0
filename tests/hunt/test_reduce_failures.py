"""`farm reduce` on failures other than a crash in every launch."""

import numpy as np
import onnx
import pytest

from benchmarks.reduce import branching_graph, crash_options
from farm.lab.wheels import ensure_ort_library
from tests.hunt.reducing import operators, planted
from tests.models.builders import write_model

pytestmark = pytest.mark.lab


def test_a_crash_in_one_launch_of_five(tmp_path, reduce):
    answer = reduce(planted(tmp_path, branching_graph(8, 0)), "--json", *crash_options(5)).json
    assert "Crash" in operators(answer)
    assert answer["nodes_after"] <= 3


def test_an_error_stays_the_same_error_and_the_failing_data_set_is_used(tmp_path, reduce):
    graph = "(int64[1] x) => (float[1] y) { i = Add(x, x) a = Gather(w, i) y = Neg(a) }"
    for name, index in (("good", 1), ("bad", 9)):
        np.savez(tmp_path / f"{name}.npz", x=np.array([index]))
    inputs = ("--inputs", tmp_path / "good.npz", "--inputs", tmp_path / "bad.npz")
    answer = reduce(write_model(tmp_path / "m", graph, w=(4,)), "--json", *inputs).json
    assert (operators(answer), answer["outcome"]) == (["Gather"], "error")
    assert "out of data bounds" in answer["signature"]


def test_a_mismatch_under_the_probe(tmp_path, reduce):
    graph = """(float[8] x) => (float[8] calm, float[8] y) {
        calm = Abs(x) a = Neg(x) noise = RandomUniformLike(a) b = Add(noise, a) y = Tanh(b) }"""
    probe = ("--ort", ensure_ort_library("1.21.0", print), "--check-outputs", "--iterations", 2)
    answer = reduce(write_model(tmp_path / "m", graph), "--json", *probe).json
    assert (operators(answer), answer["signature"]) == (["RandomUniformLike"], "mismatch")


def test_a_hang(tmp_path, reduce):
    graph = "(float[1] x) => (float[1] y) { a = Tanh(x) y = Neg(a) }"
    model = planted(tmp_path, onnx.load(write_model(tmp_path / "m", graph)))
    answer = reduce(model, "--json", "--timeout", 2, *crash_options(kind="hang")).json
    assert (operators(answer), answer["outcome"], answer["complete"]) == (["Crash"], "hung", True)
