"""A port forwarded to another host's adb server by the system's OpenSSH."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.errors import LinkError

LOOPBACK = "127.0.0.1"
_OPEN_TIMEOUT = 20.0
_REVIVE_WAIT = 2.0  # then the caller gets its turn again, and ssh goes on trying
_RETRY_PERIOD = 2.0  # sshd penalizes a client that knocks too often
_RESTART_PERIOD = 10.0
_POLL_PERIOD = 0.02
_OPTIONS = (
    "BatchMode=yes",
    "ControlPath=none",  # a shared connection would keep the port open after farm has ended
    "ExitOnForwardFailure=no",  # the user's own LocalForward for this host may be in use
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
)
# Away from the terminal, Ctrl-C leaves the tunnel up for cleaning up, and a jump host can't prompt.
_DETACHED: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}


@dataclass(frozen=True)
class Login:
    host: str
    user: str | None = None
    port: int | None = None

    @property
    def arguments(self) -> list[str]:
        user = ["-l", self.user] if self.user else []
        port = ["-p", str(self.port)] if self.port else []
        return [*user, *port, "--", self.host]

    @property
    def command(self) -> str:
        """As a user would type it."""
        port = f"-p {self.port} " if self.port else ""
        return f"ssh {port}{self.user + '@' if self.user else ''}{self.host}"


class _Ssh:
    """One ssh process, which ends with this one at the latest."""

    def __init__(self, arguments: Sequence[str]) -> None:
        program = shutil.which("ssh")
        if not program:
            raise LinkError("No ssh program was found.", "Install OpenSSH's client.")
        tether = [sys.executable, "-I", "-S", str(Path(__file__).with_name("tether.py"))]
        self.started = time.monotonic()
        try:
            self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            self._process = subprocess.Popen(
                [*tether, program, "-T", *(f"-o{option}" for option in _OPTIONS), *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
                **_DETACHED,
            )
        except OSError as error:
            raise LinkError(f"Cannot start ssh: {error}.") from error

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def age(self) -> float:
        return time.monotonic() - self.started

    @property
    def last_words(self) -> str:
        if self._log.closed:
            return ""
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1].strip().rstrip(".") if lines else ""

    def end(self) -> None:
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._process.communicate(timeout=5)  # closes the tether's pipe
        self._log.close()


class Tunnel:
    def __init__(self, login: Login, adb_port: int) -> None:
        self.login = login
        self.adb_port = adb_port
        self.port: int | None = None  # on this host, while the tunnel is up
        self._wanted_port = 0
        self._ssh: _Ssh | None = None
        self._restarter: _Ssh | None = None
        self._closed = False
        self._lock = threading.Lock()

    @property
    def up(self) -> bool:
        ssh = self._ssh
        return self.port is not None and ssh is not None and ssh.alive

    def open(self) -> None:
        """Bring the tunnel up, unless it is."""
        self._bring_up(_OPEN_TIMEOUT, rest=0)

    def revive(self) -> None:
        """Like `open`, but brief, and fit to be called in a loop by many threads."""
        self._bring_up(_REVIVE_WAIT, rest=_RETRY_PERIOD)

    def restart_server(self) -> None:
        """Ask the host to start its adb server again. It does not wait for that."""
        with self._lock:
            if self._closed or (self._restarter and self._restarter.age < _RESTART_PERIOD):
                return
            if self._restarter:
                self._restarter.end()
            options = ["-oClearAllForwardings=yes", "-oRemoteCommand=none"]
            command = f"adb -P {self.adb_port} start-server"
            self._restarter = _Ssh([*options, *self.login.arguments, command])

    def explain_silence(self) -> LinkError:
        """Why a connection through the open tunnel was closed unanswered."""
        said = self._ssh.last_words if self._ssh else ""
        if "administratively prohibited" in said:
            return LinkError(
                f"The SSH server of {self.login.host} does not forward ports.",
                f"Allow TCP forwarding to {LOOPBACK}:{self.adb_port} in its sshd_config.",
            )
        return LinkError(
            f"No adb server answers on port {self.adb_port} of {self.login.host}.",
            f"Run `{self.login.command} adb -P {self.adb_port} start-server`.",
        )

    def close(self) -> None:
        with self._lock:
            self._closed, self.port = True, None
            for ssh in filter(None, (self._ssh, self._restarter)):
                ssh.end()

    def _bring_up(self, seconds: float, rest: float) -> None:
        ssh = self._running(rest)
        deadline = time.monotonic() + seconds
        while ssh.alive and time.monotonic() < deadline:
            with self._lock:
                if ssh is self._ssh and (self.up or _is_listening(self._wanted_port)):
                    self.port = self._wanted_port
                    return
            time.sleep(_POLL_PERIOD)
        reason = f"no answer within {seconds:g} s" if ssh.alive else ssh.last_words or "ssh ended"
        raise LinkError(
            f"Cannot reach {self.login.host} over SSH: {reason}.",
            f"Make `{self.login.command}` work without a prompt: accept the host's key once, "
            "and use a key file or ssh-agent.",
        )

    def _running(self, rest: float) -> _Ssh:
        with self._lock:
            if self._closed:
                raise LinkError(f"The tunnel to {self.login.host} is closed.")
            if ssh := self._ssh:
                if self.up or ssh.age < (_OPEN_TIMEOUT if ssh.alive else rest):
                    return ssh
                ssh.end()
            self.port, self._wanted_port = None, _free_port()
            forward = f"{LOOPBACK}:{self._wanted_port}:{LOOPBACK}:{self.adb_port}"
            self._ssh = _Ssh(["-N", "-L", forward, *self.login.arguments])
            return self._ssh


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        return int(listener.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.2)
        # A socket that happens to be given this very port connects to itself.
        return probe.connect_ex((LOOPBACK, port)) == 0 and probe.getsockname()[1] != port
