"""`farm reduce` as a user runs it, on real ONNX Runtime."""

import signal
import zipfile

import numpy as np
import onnx
import pytest

from benchmarks.reduce import branching_graph, crash_options, plant_crash
from farm.devices.layout import STORE
from farm.lab.control import extra_device
from farm.lab.wheels import ensure_ort_library
from farm.lab.workloads import ensure_minilm
from tests.models.builders import write_model
from tests.support import farm, finish, link_to, passing_model, start_farm

pytestmark = pytest.mark.lab


@pytest.fixture
def reduce(tmp_path, serials):
    def run(model, *options, devices=serials["android13"]):
        return farm("reduce", model, "--out", tmp_path / "out", "--devices", devices, *options)

    return run


def planted(folder, model, seed=0):
    onnx.save(plant_crash(model, ("Softmax", "Tanh"), seed), folder / "planted.onnx")
    return folder / "planted.onnx"


def operators(answer):
    onnx.checker.check_model(answer["model"], full_check=True)
    return [node.op_type for node in onnx.load(answer["model"]).graph.node]


def test_a_large_graph_shrinks_to_a_case_that_farm_run_reproduces(tmp_path, reduce):
    model = planted(tmp_path, branching_graph(240, 0))
    with extra_device() as serial:
        done = reduce(model, "--json", "--dim", "batch=6", *crash_options(), devices=serial)
        stored = link_to(serial).shell(f"find {STORE} -type f -name '*.onnx'").text.split()
        answer = done.json
        again = farm("run", "--json", *answer["command"][2:], cwd=tmp_path)
    assert (done.code, answer["nodes_before"], answer["nodes_after"]) == (0, 241, 1)
    assert (operators(answer), answer["inputs"]) == (["Crash"], {"planted_input": [1, 8]})
    assert (answer["generated"], answer["complete"]) == ({}, True)
    assert [group["signature"] for group in again.json["groups"]] == [answer["signature"]]
    assert len(stored) == 2  # the model and the result, but no candidate
    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == ["model.onnx", "run.zip", "test_data_set_0"]
    with zipfile.ZipFile(answer["evidence"]) as evidence:
        assert evidence.read("run/launches.jsonl").count(b"\n") == answer["launches"]


def test_minilm_shrinks_to_the_planted_node_and_its_real_input(tmp_path, reduce):
    model = planted(tmp_path, onnx.load(ensure_minilm(print)))
    answer = reduce(model, "--json", "--dim", "sequence_length=8", *crash_options()).json
    assert (operators(answer), answer["generated"]) == (["Crash"], {})
    attention = onnx.load_tensor(tmp_path / "out/test_data_set_0/input_0.pb")
    np.testing.assert_allclose(onnx.numpy_helper.to_array(attention), np.ones((1, 12, 1, 1)))


def test_a_crash_in_one_launch_of_five(tmp_path, reduce):
    answer = reduce(planted(tmp_path, branching_graph(8, 0)), "--json", *crash_options(5)).json
    assert "Crash" in operators(answer)
    assert answer["nodes_after"] <= 3


def test_a_crash_that_needs_real_values_inside_a_branch(tmp_path, reduce):
    graph = """(int64[n] x) => (int64[n] y) {
        seven = Constant<value = int64 {7}>() d = Sub(x, seven) yes = Constant<value = bool {1}>()
        q = If(yes) <then_branch = t () => (int64[n] p) { m = Abs(d) p = Div(x, m) },
                     else_branch = e () => (int64[n] r) { r = Neg(d) }>
        y = Neg(q) }"""
    np.savez(tmp_path / "in.npz", x=np.array([1, 2, 7, 4]))
    model = write_model(tmp_path / "m", graph)
    done = reduce(model, "--inputs", tmp_path / "in.npz", "--iterations", 1)
    assert done.code == 0
    assert "Reduced 8 nodes to 1" in done.stdout
    assert "SIGFPE" in done.stdout
    assert "x [2], m [2]" in done.stdout  # one element takes other code, so another signature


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


def test_the_users_own_program_on_the_one_device_where_it_fails(tmp_path, reduce, serials):
    script = tmp_path / "app.sh"
    script.write_text(
        '#!/system/bin/sh\n[ "$(getprop ro.build.version.sdk)" = 33 ] || exit 0\n'
        'if grep -q Softsign "$1"; then echo "error: no kernel"; exit 4; fi\n'
    )
    graph = "(float[1] x) => (float[1] y) { a = Tanh(x) b = Softsign(a) y = Neg(b) }"
    program = ("--runner", "exec", "--binary", script, "--", "{model}")
    both = f"{serials['android7']},{serials['android13']}"
    answer = reduce(write_model(tmp_path / "m", graph), "--json", *program, devices=both).json
    assert (operators(answer), answer["devices"]) == (["Softsign"], [serials["android13"]])


def test_a_spent_budget_leaves_the_best_so_far(tmp_path, reduce):
    model = planted(tmp_path, branching_graph(240, 0))
    done = reduce(model, "--json", "--budget", 5, *crash_options())
    assert (done.code, done.json["stopped"], done.json["launches"]) == (1, "budget", 5)
    assert "Crash" in operators(done.json)
    assert done.json["nodes_after"] < 241


def test_an_interruption_leaves_the_best_so_far(tmp_path, serials):
    model = planted(tmp_path, branching_graph(240, 0))
    where = ("--devices", serials["android13"], "--out", tmp_path / "out")
    process = start_farm("reduce", model, "--json", *where, *crash_options())
    next(line for line in process.stderr if "still fails" in line)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.code, done.json["stopped"]) == (130, "interrupted")
    assert "Crash" in operators(done.json)
    assert done.json["nodes_after"] < 241


def test_a_model_that_passes_gives_a_bound_and_no_model(tmp_path, reduce):
    done = reduce(passing_model(tmp_path), "--launches", 2)
    assert done.code == 2
    assert "Nothing failed (0 in 2" in done.stdout
    assert not (tmp_path / "out/model.onnx").exists()


def test_bad_input_is_refused_before_anything_is_written(tmp_path, reduce):
    model = passing_model(tmp_path)
    blind = reduce(model, "--runner", "exec", "--binary", "/bin/true")
    assert (blind.code, "{model}" in blind.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.onnx").write_text("mine")
    assert reduce(model).code == 2
    assert (tmp_path / "out/model.onnx").read_text() == "mine"
