"""What farm asks of the Android inside an emulator."""

import threading
import time
from contextlib import suppress

from farm.adb.link import Link
from farm.adb.server import Server
from farm.devices.emulators.programs import raise_if_stopped
from farm.errors import LabError, LinkError

_ANSWER_SECONDS = 5.0
_ROOT_SECONDS = 60.0
_ASK_NAME = "getprop ro.boot.qemu.avd_name; getprop ro.kernel.qemu.avd_name"


def running_avds(server: Server) -> dict[str, str]:
    """The serial of each AVD that is up and says its name."""
    serials = (it.serial for it in server.attached() if it.serial.startswith("emulator-"))
    return {name: serial for serial in serials if (name := avd_name(Link(server, serial)))}


def avd_name(link: Link) -> str | None:
    return next(iter(_ask(link, _ASK_NAME).split()), None)


def has_booted(link: Link) -> bool:
    return _ask(link, "getprop sys.boot_completed") == "1"


def system_log(link: Link) -> str:
    """Empty until its adbd answers."""
    return _ask(link, "logcat -d -v threadtime")


def become_root(link: Link, stop: threading.Event) -> bool:
    """Do as `adb root` does, and wait for the new adbd. False if the image does not allow it."""
    if _ask(link, "getprop ro.debuggable") != "1":
        return False
    answer = bytearray()
    with suppress(LinkError), link.server.open(link.serial, "root:", _ANSWER_SECONDS) as stream:
        while not answer.endswith(b"\n"):
            answer += stream.read(1)
    deadline = time.monotonic() + _ROOT_SECONDS
    # The old adbd may answer once more before it goes.
    while (user := _ask(link, "id -u")) != "0" and time.monotonic() < deadline:
        if user and not answer.startswith(b"restarting"):
            return False
        raise_if_stopped(stop, 0.2)
    if not user:
        raise LabError(f"{link.serial} did not come back after `adb root`.")
    return user == "0"


def _ask(link: Link, script: str) -> str:
    try:
        return link.shell(script, _ANSWER_SECONDS).text.strip()
    except LinkError:
        return ""
