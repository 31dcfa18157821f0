import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from io import BytesIO
from types import SimpleNamespace

import pytest

from farm.adb.link import Link
from farm.adb.server import Server
from farm.devices.emulators import booted_emulators, guest, machine
from farm.devices.emulators.install import provide
from farm.devices.emulators.programs import batch_line
from farm.devices.emulators.sdk import Sdk, avd_home
from farm.devices.emulators.spec import parse_spec
from farm.errors import InputError, LabError
from farm.lab.control import extra_device, inject_fault
from farm.paths import cache_folder
from tests.support import wait_until

pytestmark = pytest.mark.lab
IMAGE = "system-images;android-34;google_apis;x86_64"


@pytest.fixture
def trouble(monkeypatch):
    return lambda what: monkeypatch.setenv("STAND_IN_TROUBLE", what)


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def enter_and_leave(booting):
    with booting as serials:
        return serials


def test_nothing_to_boot_needs_no_sdk_and_no_server():
    booting = booted_emulators((), (), Server(port=1), 1, print, threading.Event())
    assert enter_and_leave(booting) == []


def test_slow_avds_boot_side_by_side_and_are_shut_down(host, trouble, meanwhile):
    def let_them_finish():
        wait_until(lambda: len(list(host.sdk.glob("*.online"))) == 2)
        (host.sdk / "may-finish").touch()

    trouble("slow-boot")
    meanwhile(let_them_finish)
    with host.boot("Tablet", "Pixel_8", "Tablet") as serials:
        links = [Link(host.server, serial) for serial in serials]
        assert [guest.avd_name(link) for link in links] == ["Tablet", "Pixel_8"]
        assert all(map(guest.has_booted, links))
    assert len(list(host.sdk.glob("*.shut-down"))) == 2
    assert not any("sdkmanager" in call for call in host.calls)


def test_a_bare_sdk_is_filled_once(host, monkeypatch, tmp_path):
    for package in ("emulator", "platform-tools", "platforms"):
        shutil.rmtree(host.sdk / package)
    monkeypatch.setattr("farm.devices.emulators.host.KVM", tmp_path)
    for _ in range(2):
        assert len(enter_and_leave(host.boot(specs=["api=34,cores=2"]))) == 1
    assert [call for call in host.calls if "manager" in call] == [
        "sdkmanager --install emulator",
        "sdkmanager --install platform-tools",
        f"sdkmanager --install {IMAGE}",
        f"avdmanager create avd --force --name farm-34-google_apis-x86_64-2cores --package {IMAGE}",
    ]
    assert "-cores 2" in host.calls[-1]


@pytest.mark.parametrize(
    ("revision", "gpu"), [("36.4.8", "swiftshader_indirect"), ("36.10.1", "swiftshader")]
)
def test_the_gpu_mode_suits_the_release(tmp_path, revision, gpu):
    (tmp_path / "emulator").mkdir()
    (tmp_path / "emulator/source.properties").write_text(f"Pkg.Revision={revision}\r\n")
    assert Sdk(tmp_path, tmp_path, threading.Event()).software_gpu == gpu


def test_an_early_death_shows_the_log_and_stops_the_others(host, trouble):
    trouble("death:Tablet slow-boot")
    with pytest.raises(LabError, match="Tablet ended with status 1") as caught:
        enter_and_leave(host.boot("Pixel_8", "Tablet"))
    assert "Not enough space to create userdata" in caught.value.problem
    assert "\x1b" not in caught.value.problem
    assert "Free about 8 GB" in caught.value.remedy


def test_a_boot_that_never_ends(host, trouble):
    trouble("slow-boot")
    with pytest.raises(LabError, match=r"(?s)had not booted after 0\.3 s.*--boot-timeout"):
        enter_and_leave(host.boot("Tablet", timeout=0.3))


def test_a_boot_that_stalls_leaves_both_logs(host, trouble, monkeypatch):
    def give_up_once_adbd_answers(machines, *_):
        wait_until(lambda: guest.avd_name(machines[0].link))
        raise machines[0].too_slow(1)

    trouble("slow-boot")
    monkeypatch.setattr("farm.devices.emulators.boot._await_boot", give_up_once_adbd_answers)
    with pytest.raises(LabError) as caught:
        enter_and_leave(host.boot("Tablet"))
    (folder,) = cache_folder("emulators/logs").iterdir()
    for name, words in (("Tablet.log", "booting"), ("Tablet-logcat.txt", "beginning of")):
        assert words in (folder / name).read_text()
        assert str(folder / name) in caught.value.problem


def test_the_avd_of_a_dotted_api_level_gets_its_target(host, tmp_path):
    provide(Sdk(host.sdk, tmp_path, host.stop), [parse_spec("37.0")], print)
    ini = avd_home() / "farm-37.0-google_apis-x86_64.ini"
    assert ini.read_text().endswith("\ntarget=android-37.0\n")


@pytest.mark.parametrize("lack", ["acceleration", "KVM", "GB free"])
def test_an_unfit_host_downloads_nothing(host, trouble, monkeypatch, lack):
    if lack == "acceleration":
        trouble("no-kvm")
    elif lack == "KVM":
        shutil.rmtree(host.sdk / "emulator")
        monkeypatch.setattr("farm.devices.emulators.host.KVM", host.sdk / "kvm")
    else:
        # Enough for the image or for the AVD, but not for both.
        inject_fault(host.disk[0], "disk-full", server=host.disk[1], free_bytes=10**10)
    with pytest.raises(LabError, match=lack):
        enter_and_leave(host.boot(specs=["34"]))
    assert set(host.calls) <= {"emulator -accel-check"}


def test_a_skipped_package_is_a_failure_despite_status_0(host, trouble):
    trouble("licence")
    with pytest.raises(LabError, match="sdkmanager --licenses"):
        enter_and_leave(host.boot(specs=["34"]))


@pytest.mark.parametrize(
    ("avds", "specs", "complaint"),
    [
        (["Pixel8"], [], "knows: Pixel_8, Tablet. Did you mean Pixel_8"),
        ([], ["api=99"], "Failed to find package"),
        (["Tablet"], ["api=34,abi=arm64-v8a"], "cannot run on this x86_64 host"),
    ],
)
def test_mistakes_boot_nothing(host, avds, specs, complaint):
    with pytest.raises(InputError, match=complaint):
        enter_and_leave(host.boot(*avds, specs=specs))
    assert not any("-port" in call for call in host.calls)


def test_the_status_of_the_newest_sdkmanager_is_not_believed(host, trouble):
    trouble("tools-23")
    with pytest.raises(InputError, match="sdkmanager --list"):
        enter_and_leave(host.boot(specs=["api=99"]))
    assert len(enter_and_leave(host.boot(specs=["34"]))) == 1


def test_a_batch_file_gets_a_packages_name_in_one_piece():
    line = batch_line([r"C:\Users\A B\sdkmanager.bat", "--install", IMAGE])
    assert line == rf'"C:\Users\A B\sdkmanager.bat" --install "{IMAGE}"'


def test_a_missing_sdk(host, monkeypatch, tmp_path):
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    with pytest.raises(LabError, match="holds no emulator"):
        enter_and_leave(host.boot("Tablet"))


def test_a_remote_server_is_refused_before_it_is_asked(host):
    host.server = Server(host="shelf.invalid")
    with pytest.raises(InputError, match="start on this host"):
        enter_and_leave(host.boot("Tablet"))


def test_taken_ports_are_passed_over_even_at_the_last_moment(host, trouble, meanwhile):
    def take_its_port():
        port = int(wait_until(lambda: raced.exists() and raced.read_text()))
        taken.enter_context(socket.create_server(("127.0.0.1", port)))
        (host.sdk / "port-taken").touch()

    trouble("port-race")
    raced = host.sdk / "raced"
    with ExitStack() as taken:
        # The lab's own emulator has 5555.
        taken.enter_context(socket.create_server(("127.0.0.1", 5556)))
        meanwhile(take_its_port)
        assert enter_and_leave(host.boot("Tablet")) == ["emulator-5560"]
    assert raced.read_text() == "5558"


def test_an_emulator_that_hangs_at_shutdown_is_killed(host, trouble, monkeypatch):
    trouble("deaf")
    monkeypatch.setattr(machine, "SECONDS_TO_OBEY", 0.2)
    with host.boot("Tablet"):
        assert host.tools_running
    assert not host.tools_running
    assert not list(host.sdk.glob("*.shut-down"))


@pytest.mark.parametrize(("what", "call"), [("slow-boot", "-port"), ("slow-download", "--install")])
def test_a_stop_ends_the_wait(host, trouble, meanwhile, what, call):
    trouble(what)
    meanwhile(lambda: wait_until(lambda: call in "".join(host.calls)) and host.stop.set())
    with pytest.raises(KeyboardInterrupt):
        enter_and_leave(host.boot(specs=["34"]))


def test_an_avd_that_someone_else_booted_is_used_and_left_running(host):
    properties = {"ro.boot.qemu.avd_name": "Tablet"}
    with extra_device("emulator", server=host.server.port, properties=properties) as theirs:
        assert enter_and_leave(host.boot("Tablet")) == [theirs]
        assert guest.has_booted(Link(host.server, theirs))
    assert host.calls == []


def test_a_second_run_waits_for_the_avd_of_the_first(host):
    with host.boot("Tablet"), pytest.raises(LabError, match="still using the AVD Tablet"):
        enter_and_leave(host.boot("Tablet", timeout=0.1))


@pytest.mark.parametrize(
    ("answer", "users", "rooted"),
    [
        (b"restarting adbd as root\n", ["2000", "", "0"], True),
        (b"adbd is already running as root\n", ["0"], True),
        (b"adbd cannot run as root in production builds\n", ["2000"], False),
    ],
)
def test_root_is_awaited_where_it_is_granted(answer, users, rooted):
    """Debian's adbd has no root service, so this one exchange is scripted."""
    replies = iter(["1", *users])
    link = SimpleNamespace(
        serial="emulator-5554",
        server=SimpleNamespace(open=lambda *_: nullcontext(BytesIO(answer))),
        shell=lambda *_: SimpleNamespace(text=next(replies)),
    )
    assert guest.become_root(link, threading.Event()) is rooted
    assert list(replies) == []


@pytest.mark.parametrize(
    "command",
    [
        ["emulator/emulator", "-avd", "Tablet", "-no-window", "-port", "5557"],
        ["emulator/emulator", "-avd", "Tablet", "--headless"],
        ["emulator/emulator", "-avd", "Tablet"],
        ["cmdline-tools/latest/bin/avdmanager", "create", "avd", "--name", "a", "--package", "b"],
        ["cmdline-tools/latest/bin/sdkmanager", "install", IMAGE],
    ],
)
def test_the_stand_ins_reject_wrong_arguments(host, command):
    assert subprocess.run([host.sdk / command[0], *command[1:]], capture_output=True).returncode
