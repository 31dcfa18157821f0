import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from farm.adb.link import Link
from farm.adb.server import Server, default_server
from farm.devices.emulators.claims import ports_are_free
from farm.errors import LinkError
from farm.lab.control import device_state, end_fault, extra_device, extra_server, inject_fault
from farm.lab.fault_kinds import DEFAULT_SECONDS
from tests.support import farm, link_to, wait_until

pytestmark = pytest.mark.lab
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
LONG = 600


@pytest.fixture
def phone():
    with extra_device("android15") as serial:
        yield link_to(serial)


def listed(link):
    return {each.serial: each.state for each in link.server.attached()}.get(link.serial)


def faults_of_the_lab():
    log = Path(os.environ["FARM_LAB"], "faults.log")
    return log.read_text() if log.exists() else ""


def detach(link, script="exec sleep 600"):
    line = f"setsid sh -c 'echo $$; exec >/dev/null 2>&1; {script}' </dev/null &"
    return int(link.shell(f"echo $({line})").text)


def alive(link, pid):
    return link.shell(f"kill -0 {pid}").status == 0


@pytest.mark.parametrize("fault", ["unplug", "adbd-restart"])
@pytest.mark.parametrize("how", [{}, {"kind": "emulator"}, {"name": "a b"}], ids=str)
def test_a_lost_link_spares_detached_processes(how, fault):
    with extra_device(**how) as serial:
        link = link_to(serial)
        pid, boot, shell = detach(link), link.shell(BOOT_ID).text, link.start("sleep 600")
        inject_fault(serial, fault, LONG)
        with shell.stream, pytest.raises(LinkError):
            shell.wait()
        link.reconnect()
        assert listed(link) != "device"
        end_fault(serial)
        assert alive(link, pid)
        assert link.shell(BOOT_ID).text == boot
    assert listed(link) != "device"


def test_a_device_comes_back_by_itself(phone):
    assert farm("lab", "fault", phone.serial, "unplug", "--for", "0.1s").code == 0
    wait_until(lambda: listed(phone) == "device")
    assert device_state(phone.serial).faults == ()


def test_a_frozen_device_is_listed_but_silent_and_its_shells_never_notice(phone):
    shell = phone.start("sleep 0.5; echo $?")
    inject_fault(phone.serial, "freeze", LONG)
    assert listed(phone) == "device"
    with pytest.raises(LinkError):
        phone.shell("true", timeout=0.3)
    end_fault(phone.serial, "freeze")
    with shell.stream:
        assert shell.wait().text.strip() == "0"


def test_a_reboot_keeps_only_what_is_on_disk(phone):
    detach(phone)
    kept = "cat /data/local/tmp/kept; ls /data/tombstones"
    before = phone.shell(f"log -t mine hello; echo 1 >/data/local/tmp/kept; {kept}").text
    boot = phone.shell(BOOT_ID).text
    inject_fault(phone.serial, "reboot", LONG, reason="watchdog")
    assert listed(phone) != "device"
    end_fault(phone.serial)
    assert phone.shell(BOOT_ID).text != boot
    assert phone.shell(kept).text == before
    assert phone.shell("pidof sleep; logcat -d -s mine; logcat -d -b crash").text == ""
    said = phone.shell("getprop sys.boot.reason; getprop sys.boot_completed").text
    assert said.split() == ["watchdog", "1"]


def test_android_7_has_only_the_bootloaders_reason():
    with extra_device("android7") as serial:
        inject_fault(serial, "reboot", 0.05)
        link = link_to(serial)
        wait_until(lambda: listed(link) == "device")
        wait_until(lambda: link.shell("getprop sys.boot_completed").text.strip())
        said = link.shell("getprop sys.boot.reason; getprop ro.boot.bootreason").text
        assert said.split() == ["kernel_panic"]


def test_heat_and_a_drained_battery_show_until_ended(phone):
    dump = "dumpsys battery; dumpsys thermalservice"
    before = phone.shell(dump).text
    inject_fault(phone.serial, "hot")
    inject_fault(phone.serial, "low-battery", level=3)
    lines = set(phone.shell(dump).text.splitlines())
    assert {"  temperature: 480", "Thermal Status: 3", "  level: 3"} <= lines
    assert farm("lab", "fault", phone.serial, "all", "--end").code == 0
    assert phone.shell(dump).text == before


def test_a_full_disk_refuses_writes_until_files_are_deleted(phone):
    def write(name, size):
        return phone.shell(f"head -c {size} /dev/zero >/data/local/tmp/{name}")

    def free_kb():
        return int(phone.shell("df -k /data/local/tmp").text.splitlines()[1].split()[3])

    write("old", 1 << 20)
    inject_fault(phone.serial, "disk-full", free_bytes=8192)
    assert free_kb() == 8
    assert "No space left on device" in write("new", 1 << 19).complaint
    assert free_kb() == 0
    phone.shell("rm /data/local/tmp/old")
    assert write("new", 1 << 19).status == 0
    end_fault(phone.serial)
    assert write("large", 1 << 22).status == 0


def test_low_memory_takes_the_highest_score(phone):
    low, high = detach(phone), detach(phone)
    assert inject_fault(phone.serial, "low-memory") is None
    phone.shell(f"echo 950 >/proc/{low}/oom_score_adj; echo 1000 >/proc/{high}/oom_score_adj")
    assert inject_fault(phone.serial, "low-memory") == high
    wait_until(lambda: not alive(phone, high))
    assert alive(phone, low)
    log = phone.shell("logcat -d -s lowmemorykiller").text
    assert (log.count("Kill 'com.example.weather'"), "'sleep'" in log) == (2, False)


@pytest.mark.parametrize("kind", ["android13", "emulator"])
def test_overlapping_faults_leave_a_working_device(kind):
    def storm(seed):
        chance = random.Random(seed)
        for _ in range(15):
            inject_fault(serial, chance.choice(list(DEFAULT_SECONDS)), chance.uniform(0, 0.03))

    with extra_device(kind) as serial, ThreadPoolExecutor(4) as pool:
        list(pool.map(storm, range(4)))
        end_fault(serial)
        assert link_to(serial).shell("pidof adbd | wc -w").text.strip() == "1"
    assert faults_of_the_lab() == ""


def test_two_servers_can_hold_the_same_awkward_serial():
    name = 'it\'s "$(x)" 晴'
    with (
        extra_server() as one,
        extra_server() as other,
        extra_device("android7", name=name, server=one) as serial,
        extra_device("android15", name=name, server=other),
    ):
        assert serial.endswith(name)
        for port, sdk in ((one, "24"), (other, "35")):
            server = Server(port=port)
            assert [each.serial for each in server.attached()] == [serial]
            said = subprocess.check_output(
                ["adb", "-P", str(port), "-s", serial, "shell", "getprop ro.build.version.sdk"]
            )
            assert said.decode().strip() == sdk
        assert serial not in [each.serial for each in default_server().attached()]


@pytest.mark.parametrize("gently", [True, False])
def test_a_restarted_server_finds_the_devices_again(gently):
    with extra_server() as port, extra_device(server=port) as serial:
        adb = ["adb", "-P", str(port)]
        if gently:
            subprocess.run([*adb, "kill-server"], check=True)
        else:
            os.kill(pid_of_server(port), signal.SIGKILL)
        wait_until(lambda: pid_of_server(port) is None)
        subprocess.run([*adb, "start-server"], check=True, capture_output=True)
        link = Link(Server(port=port), serial)
        wait_until(lambda: listed(link) == "device")
        assert link.shell("echo here").text.strip() == "here"


def test_a_device_goes_with_a_client_that_dies_before_it_is_ready():
    adding = (
        "import sys; from farm.lab.control import extra_device\n"
        "with extra_device('emulator', port=5601, server=int(sys.argv[1])): pass"
    )
    with extra_server() as port:
        subprocess.run(["adb", "-P", str(port), "kill-server"], check=True)
        wait_until(lambda: pid_of_server(port) is None)
        with subprocess.Popen([sys.executable, "-c", adding, str(port)]) as client:
            try:
                wait_until(lambda: not ports_are_free(5600))
            finally:
                client.kill()
        # Well before the lab would give up on the device by itself.
        wait_until(lambda: ports_are_free(5600), 30)
    assert faults_of_the_lab() == ""


def pid_of_server(port):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if f"-P\0{port}\0server\0".encode() in path.read_bytes():
                return int(path.parent.name)
        except OSError:
            continue
    return None


def test_fixed_performance_mode_needs_android_11(phone, shell):
    command = "cmd power set-fixed-performance-mode-enabled"
    for value in (True, False):
        assert phone.shell(f"{command} {str(value).lower()}").status == 0
        assert device_state(phone.serial).fixed_performance is value
    assert "No shell command" in shell("android7", f"{command} true").stderr


def test_the_fastest_core_can_be_pinned(phone):
    core = max(os.sched_getaffinity(0))
    speed = f"cat /sys/devices/system/cpu/cpu{core}/cpufreq/cpuinfo_max_freq"
    said = phone.shell(f"{speed}; taskset {1 << core:x} grep Cpus_allowed_list /proc/self/status")
    assert said.text.split() == ["2841600", "Cpus_allowed_list:", str(core)]


@pytest.mark.parametrize(
    ("arguments", "env", "complaint"),
    [
        (["nobody", "hot"], {}, "It has: 127.0.0.1:7001"),
        (["127.0.0.1:7001", "melt"], {}, "Choose from: unplug"),
        (["127.0.0.1:7001", "hot", "--for", "soon"], {}, "not a time"),
        (["127.0.0.1:7001", "hot", "--free", "1"], {}, "does not go with hot"),
        (["127.0.0.1:7001", "hot"], {"FARM_LAB": ""}, "no lab here"),
    ],
)
def test_mistakes_are_explained(arguments, env, complaint):
    finished = farm("lab", "fault", *arguments, env=env)
    assert finished.code == 2
    assert complaint in finished.stderr
