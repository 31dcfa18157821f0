import textwrap

import pytest

from tests.job.parsing import job_for


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current folder, with some files for jobs to name."""
    for name in ("a.onnx", "b.onnx", "v1/m.onnx", "v2/m.onnx", "app", "fixed", "perf", "x.aar"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FARM_PERF_TEST", str(tmp_path / "perf"))
    monkeypatch.delenv("FARM_WEBHOOK", raising=False)
    return tmp_path


@pytest.fixture
def load(project):
    def load(text, *flags):
        (project / "farm.yaml").write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return job_for(*flags)

    return load
