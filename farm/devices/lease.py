"""Leases: one user at a time on a device. They are kept on the device, so they hold across hosts.

A lease is a file named RUN.BOOT.UPTIME. Only its name counts, so a full disk cannot block it.
"""

import getpass
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from farm.adb.link import Link
from farm.devices.layout import BOOT_ID, LEASES, RUN_UNDO
from farm.devices.scripts import render_script
from farm.errors import LabError, LinkError

LIFETIME = 60  # seconds without renewal
_RENEWAL_PERIOD = 10.0
_LIST = (
    f"cd {LEASES} 2>/dev/null || exit 0; read -r boot <{BOOT_ID}; read -r now _ </proc/uptime; "
    "for lease in *.*.*; do case $lease in *.$boot.*) renewed=${lease##*.};; *) renewed=0;; esac; "
    f'[ -e "$lease" ] && [ $((${{now%.*}} - renewed)) -le {LIFETIME} ] && '
    '{ echo "${lease%%.*}"; cat "$lease"; break; }; done 2>/dev/null; true'
)


@dataclass(frozen=True)
class Holder:
    run_id: str
    description: str


class Lease:
    def __init__(self, link: Link, run_id: str, purpose: str, lifetime: int = LIFETIME) -> None:
        self._link = link
        self._run_id = run_id
        self._description = f"{_user()}@{socket.gethostname()} ({purpose})"
        self._lifetime = lifetime
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None
        self.held = False
        self.may_be_ours = False  # also after a call whose answer was lost

    def take(self, dead: Iterable[str] = ()) -> Holder | None:
        """Take or renew the lease, or say who has it. The leases of `dead` runs do not count."""
        with self._lock:
            self.may_be_ours = True
            holder = self._claim(dead, renew_only=False)
        if self.held and self._renewer is None:
            self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
            self._renewer.start()
        return holder

    def release(self) -> None:
        self._released.set()
        if self.may_be_ours:
            mine = f"{LEASES}/{self._run_id}.*"
            with self._lock:
                self._link.shell(f"set -- {mine}; [ -e $1 ] || exit 0; {RUN_UNDO}; rm -f {mine}")
            self.held = self.may_be_ours = False

    def abandon(self) -> None:
        """Stop renewing the lease of a device that is out of reach. It expires by itself."""
        self._released.set()

    def _claim(self, dead: Iterable[str], renew_only: bool) -> Holder | None:
        script = render_script(
            "lease",
            run_id=self._run_id,
            description=self._description,
            held=self.held,
            renew_only=renew_only,
            dead=list(dead),
            lifetime=self._lifetime,
        )
        result = self._link.shell(script)
        if result.status > 128:
            raise LinkError(f"The shell on {self._link.serial} was killed.")
        if result.status:
            raise LabError(f"Cannot take the lease of {self._link.serial}: {result.complaint}")
        holder = _holder(result.text)
        self.held = holder is None
        return holder

    def _keep_renewing(self) -> None:
        while not self._released.wait(min(_RENEWAL_PERIOD, self._lifetime / 4)):
            with suppress(LabError), self._lock:
                if self.held and not self._released.is_set():
                    self._claim((), renew_only=True)


def holder_of(link: Link) -> str | None:
    holder = _holder(link.shell(_LIST).text)
    return holder.description if holder else None


def _holder(answer: str) -> Holder | None:
    run_id, _, description = answer.strip().partition("\n")
    return Holder(run_id, description or "another farm") if run_id else None


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "someone"
