"""The devices offer what their release of Android offers, and no more."""

import subprocess

import pytest

pytestmark = pytest.mark.lab

KINDS = ["android7", "android13", "android15", "emulator"]


def test_the_kinds_come_in_order_and_say_that_they_are_virtual(shell, serials):
    assert list(serials) == KINDS
    assert serials["emulator"] == "emulator-5554"
    assert [int(shell(it, "getprop ro.build.version.sdk").stdout) for it in KINDS] == [
        24,
        33,
        35,
        34,
    ]
    for kind in KINDS:
        assert "[ro.product.model]: [Virtual " in shell(kind, "getprop").stdout
        assert shell(kind, "id").stdout.startswith("uid=2000(shell)")


@pytest.mark.parametrize("line", ["getprop ro.serialno", "cat /proc/sys/kernel/random/boot_id"])
def test_each_device_has_its_own_identity(shell, line):
    assert len({shell(kind, line).stdout for kind in KINDS}) == 4


@pytest.mark.parametrize(
    "line",
    [
        "sha256sum /dev/null",
        "toybox sha256sum /dev/null",
        "getconf PAGESIZE",
        "nproc",
        "getprop ro.soc.model | grep SM8450",
        "dumpsys thermalservice | grep 'Thermal Status: 0'",
        "logcat -d -v threadtime,year",
        "logcat -d -v nsec",
    ],
)
def test_android_7_lacks_what_came_later(shell, line):
    assert shell("android13", line).returncode == 0
    assert shell("android7", line).returncode != 0


@pytest.mark.parametrize("kind", KINDS)
def test_only_newer_releases_let_the_shell_read_tombstones(shell, kind):
    readable = kind in ("android15", "emulator")
    assert (shell(kind, "ls /data/tombstones").returncode == 0) == readable
    assert (shell(kind, "cat /data/tombstones/tombstone_00").returncode == 0) == readable


@pytest.mark.parametrize("kind", KINDS)
def test_the_shell_cannot_change_what_is_not_its_own(shell, kind):
    for line in (
        "rm -f /data/tombstones/tombstone_00",
        "touch /data/tombstones/new",
        "chmod 777 /data/tombstones",
        "touch /data/new",
        "touch /system/bin/new",
        "touch /new",
        "[ -w /proc/sys/kernel/core_pattern ]",
    ):
        assert shell(kind, line).returncode != 0, line


def test_the_gpu_and_the_battery_answer(shell):
    model = "cat /sys/class/kgsl/kgsl-3d0/gpu_model"
    assert shell("android7", model).stdout == "Adreno506v1\n"
    assert shell("android15", model).returncode != 0
    assert "\nGLES: ARM, Mali-G715, " in shell("android15", "dumpsys SurfaceFlinger").stdout
    assert "\n  level: 87\n" in shell("android7", "dumpsys battery").stdout


def test_logcat_selects_by_time_tag_and_priority(shell):
    write = "log -t pick old; since=$EPOCHREALTIME; log -p w -t pick new; log -p d -t pick quiet"
    read = shell("android7", f"{write}; logcat -d -b main -v tag -T $since -s pick:I")
    assert read.stdout == "W/pick    : new\n"


def test_logcat_follows(serials, shell):
    line = "log -t follow first; logcat -b main -v raw -m 2 -s follow"
    command = ["adb", "-s", serials["android7"], "shell", line]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as logcat:
        assert logcat.stdout.readline() == b"first\n"
        shell("android7", "log -t follow second")
        assert logcat.stdout.read() == b"second\n"


def test_logcat_clears_only_the_buffers_named(shell):
    shell("android13", "log -t cleared gone; logcat -b main -c")
    log = shell("android13", "logcat -d").stdout
    assert "cleared" not in log
    assert "beginning of crash" in log


@pytest.mark.parametrize("options", ["-T yesterday", "-b nothing", "-v pretty", "-Z", "tag:X"])
def test_logcat_refuses_nonsense(shell, options):
    refused = shell("android15", f"logcat -d {options}")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr


def test_android_7_announces_no_later_adb_feature(serials):
    def features(kind):
        return subprocess.check_output(["adb", "-s", serials[kind], "features"], text=True).split()

    assert features("android7") == ["shell_v2", "cmd"]
    assert "stat_v2" in features("android13")
