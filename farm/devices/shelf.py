"""Finds the attached devices, usable or not."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum

from farm.adb.link import Link
from farm.adb.server import Attached, Server
from farm.devices.identity import Device, identify
from farm.errors import LabError


class State(StrEnum):
    READY = "ready"
    OFFLINE = "offline"
    UNAUTHORIZED = "unauthorized"
    NO_PERMISSIONS = "no-permissions"
    NOT_IN_ANDROID = "not-in-android"
    UNRESPONSIVE = "unresponsive"
    TOO_OLD = "too-old"


REMEDIES = {
    State.OFFLINE: "Replug the cable or run `adb reconnect offline`. An emulator may be booting.",
    State.UNAUTHORIZED: "Unlock the phone and accept its 'Allow USB debugging?' prompt.",
    State.NO_PERMISSIONS: (
        "Install udev rules for it (on Debian: android-sdk-platform-tools-common), "
        "join the plugdev group and replug it."
    ),
    State.NOT_IN_ANDROID: "It is in recovery or the bootloader. Reboot it into Android.",
    State.UNRESPONSIVE: "adb lists it, but its shell does not answer. Replug or reboot it.",
    State.TOO_OLD: "farm needs Android 7 or later, for adb's shell protocol version 2.",
}
NO_DEVICES_REMEDY = (
    "Attach a phone with USB debugging on, or start an emulator. "
    "To try farm without either, run `farm demo`."
)
_ADB_STATES = {
    "device": State.READY,
    "offline": State.OFFLINE,
    "connecting": State.OFFLINE,
    "detached": State.OFFLINE,
    "unauthorized": State.UNAUTHORIZED,
    "authorizing": State.UNAUTHORIZED,
}


@dataclass(frozen=True)
class Found:
    link: Link
    device: Device
    state: State

    @property
    def remedy(self) -> str | None:
        return REMEDIES.get(self.state)


def find_devices(server: Server) -> list[Found]:
    attached = server.attached()
    with ThreadPoolExecutor(max_workers=64) as pool:
        return list(pool.map(lambda one: _examine(server, one), attached))


def state_of(adb_state: str) -> State:
    if adb_state.startswith("no permissions"):
        return State.NO_PERMISSIONS
    return _ADB_STATES.get(adb_state, State.NOT_IN_ANDROID)


def _examine(server: Server, attached: Attached) -> Found:
    link = Link(server, attached.serial)
    unknown = Device(name=attached.serial, serial=attached.serial)
    state = state_of(attached.state)
    if state is not State.READY:
        return Found(link, unknown, state)
    try:
        if "shell_v2" not in link.features():
            return Found(link, unknown, State.TOO_OLD)
        return Found(link, identify(link, unknown.name), state)
    except LabError:
        return Found(link, unknown, State.UNRESPONSIVE)
