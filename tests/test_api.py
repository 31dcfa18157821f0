import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from farm import api
from tests.support import passing_model

MANUAL = Path(__file__).parents[1] / "docs/python.md"
REPORT = (
    f"{'*** ' * 15}***\npid: 7, tid: 7, name: t  >>> t <<<\n"
    "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\n"
    "backtrace:\n    #00 pc 00001000  /data/t (compute+4)\n"
)


@pytest.mark.lab
def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    passing_model(tmp_path).rename("model.onnx")
    Path("onnxruntime_perf_test").symlink_to(os.environ["FARM_PERF_TEST"])
    Path("build").mkdir()
    Path("logcat.txt").write_text(REPORT)
    example = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1], example)
    printed = capsys.readouterr().out
    assert (printed.count(" passed None"), "1 SIGSEGV in compute" in printed) == (12, True)
    assert api.read_results("nightly") == example["results"]
    assert Path("nightly/report.html").exists()


@pytest.mark.lab
def test_a_job_file_tells_of_each_launch(tmp_path):
    passing_model(tmp_path)
    (tmp_path / "farm.yaml").write_text("model: passes.onnx\ndevices: emulator\nlaunches: 2\n")
    seen = []
    results = api.run_job(tmp_path / "farm.yaml", tmp_path / "run", on_launch=seen.append)
    assert (results.exit_code, tuple(seen)) == (0, results.launches)


VARIANT = api.Variant(name="v")


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ((), "no variant"),
        ((VARIANT, VARIANT), "its own name"),
        ((replace(VARIANT, duration=5),), "either iterations or a duration"),
        ((replace(VARIANT, env={"a[$(x)]": ""}),), "environment variable"),
    ],
)
def test_a_job_made_by_hand_is_checked(tmp_path, variants, message):
    with pytest.raises(api.InputError, match=message):
        api.run_job(api.Job(variants=variants), tmp_path / "run")
    assert not (tmp_path / "run").exists()
