import signal

import pytest

from tests.support import crashing_job, farm, finish, passing_model, start_farm, wait_until

pytestmark = pytest.mark.lab


@pytest.fixture
def crashing(tmp_path):
    """Comes before `host`, which moves the cache that the custom op is in."""
    return crashing_job(tmp_path, "--avd", "Pixel_8", at=3)


def test_one_command_installs_boots_passes_reports_and_stops(host, tmp_path):
    options = ["--emulator", "api=34,target=google_apis", "--iterations", 3, "--json"]
    run = farm("run", passing_model(tmp_path), *options, "--out", tmp_path / "run")
    assert (run.code, run.outcomes) == (0, ["passed"]), run.stderr
    assert [device["emulator"] for device in run.json["devices"]] == [True]
    assert {"report.html", "junit.xml"} <= {path.name for path in (tmp_path / "run").iterdir()}
    assert list(host.sdk.glob("*.shut-down"))


def test_a_crash_exits_with_1(crashing, host):
    run = farm(*crashing)
    assert (run.code, run.outcomes) == (1, ["crashed"]), run.stderr
    assert list(host.sdk.glob("*.shut-down"))


def test_a_failed_boot_exits_with_3(host, tmp_path):
    arguments = ["run", passing_model(tmp_path), "--avd", "Tablet"]
    run = farm(*arguments, cwd=tmp_path, env={"STAND_IN_TROUBLE": "death:Tablet"})
    assert run.code == 3
    assert "Not enough space" in run.stderr


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_emulator_does_not_outlive_farm(host, tmp_path, number, code):
    arguments = ["run", passing_model(tmp_path), "--avd", "Tablet"]
    process = start_farm(*arguments, cwd=tmp_path, env={"STAND_IN_TROUBLE": "slow-boot"})
    wait_until((host.sdk / "Tablet.online").exists)
    process.send_signal(number)
    assert finish(process).code == code
    wait_until(lambda: not host.tools_running)
