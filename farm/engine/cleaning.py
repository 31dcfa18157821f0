"""`farm clean`: frees what `farm` stored on a device."""

from dataclasses import dataclass

from farm.devices.layout import INCOMING, LEASES, ROOT, RUNS, STORE
from farm.devices.shelf import Found, State
from farm.engine.errand import visiting
from farm.errors import LabError
from farm.text import Say


@dataclass(frozen=True)
class Cleaned:
    device: str
    bytes_freed: int
    problem: str | None = None


def clean_device(found: Found, say: Say) -> Cleaned:
    name, link = found.device.name, found.link
    if found.state is not State.READY:
        return Cleaned(name, 0, f"The device is {found.state}. {found.remedy}")
    stored = f"{STORE} {RUNS} {INCOMING}"
    try:
        with visiting(link, say):
            sizes = link.check(f"du -sk {stored} 2>/dev/null; rm -rf {stored}", "delete", 300)
        link.shell(f"rmdir {LEASES} {ROOT}")
    except LabError as error:
        return Cleaned(name, 0, error.problem)
    return Cleaned(name, 1024 * sum(int(line.split()[0]) for line in sizes.splitlines()))
