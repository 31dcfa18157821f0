"""An adb server: where it is, what is attached to it, and how to open a service through it."""

import os
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from farm.adb.stream import Stream
from farm.errors import InputError, LabError, LinkError

DEFAULT_PORT = 5037
_REQUEST_TIMEOUT = 10.0
_starting = threading.Lock()
_importing = threading.Lock()


@dataclass(frozen=True)
class Attached:
    serial: str
    state: str  # adb's own word: device, offline, unauthorized, "no permissions ...", ...


@dataclass(frozen=True)
class Server:
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    may_start: bool = False

    def __str__(self) -> str:
        return f"the adb server at {self.host}:{self.port}"

    def attached(self) -> list[Attached]:
        # adbutils' own list splits on spaces, which serials and "no permissions" contain.
        rows = (line.partition("\t") for line in self.ask("host:devices").split("\n"))
        return [Attached(serial, state.strip()) for serial, tab, state in rows if tab]

    def ask(self, request: str) -> str:
        with self._request([request], str(self), _REQUEST_TIMEOUT) as connection:
            answer = str(connection.read_string_block())
            connection.conn.close()  # adbutils' own close sleeps
            return answer

    def open(self, serial: str, service: str, timeout: float) -> Stream:
        requests = [f"host:transport:{serial}", service]
        with self._request(requests, serial, min(timeout, _REQUEST_TIMEOUT)) as connection:
            return Stream(connection.conn, serial, timeout)

    @contextmanager
    def _request(self, requests: list[str], peer: str, timeout: float) -> Iterator[Any]:
        connection = self._connect()
        try:
            connection.conn.settimeout(timeout)
            connection.conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for request in requests:
                connection.send_command(request)
                connection.check_okay()
            yield connection
        except (_adbutils().AdbError, EOFError, OSError, ValueError) as error:
            connection.conn.close()
            reason = str(error).partition("\n")[0]
            if reason == "Unknown data: b''":
                reason = "the connection was closed"
            raise LinkError(f"Cannot reach {peer}: {reason}.") from error

    def _connect(self) -> Any:
        try:
            return _connection_class()(self.host, self.port)
        except _adbutils().AdbError as error:
            if not self.may_start:
                raise LinkError(
                    f"Cannot reach {self}.", "Start it there with `adb start-server`."
                ) from error
        self._start()
        return Server(self.host, self.port)._connect()

    def _start(self) -> None:
        try:
            command = [adb_program(), "-P", str(self.port), "start-server"]
            with _starting:
                subprocess.run(command, capture_output=True, check=True, timeout=30)
        except (OSError, subprocess.SubprocessError) as error:
            raise LinkError(
                f"Cannot start {self}: {error}", "Run `adb start-server` to see why."
            ) from error


def default_server(environment: Mapping[str, str] = os.environ) -> Server:
    """The server that the `adb` command would use. Only one on this host is ever started."""
    if spec := environment.get("ADB_SERVER_SOCKET"):
        scheme, _, address = spec.partition(":")
        if scheme != "tcp":
            raise InputError(f"ADB_SERVER_SOCKET is {spec!r}.", "farm needs tcp:HOST:PORT.")
        host, _, port = address.rpartition(":")
    else:
        host = environment.get("ANDROID_ADB_SERVER_ADDRESS") or environment.get(
            "ANDROID_ADB_SERVER_HOST", ""
        )
        port = environment.get("ANDROID_ADB_SERVER_PORT") or str(DEFAULT_PORT)
    if host in ("", "localhost"):
        host = "127.0.0.1"
    return Server(host, parse_port(port), may_start=host == "127.0.0.1")


def parse_port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 6 and 0 < int(text) < 65536):
        raise InputError(f"{text!r} is not a port for an adb server.", "Give 1 to 65535.")
    return int(text)


def adb_program() -> str:
    try:
        return str(_adbutils().adb_path())
    except _adbutils().AdbError as error:
        raise LabError(
            "No adb program was found.", "Install Android's platform-tools and put it on PATH."
        ) from error


@cache
def _adbutils() -> ModuleType:
    # Importing adbutils fails when this variable is set but not a number.
    with _importing:
        port = os.environ.pop("ANDROID_ADB_SERVER_PORT", None)
        try:
            import adbutils
        finally:
            if port is not None:
                os.environ["ANDROID_ADB_SERVER_PORT"] = port
    module: ModuleType = adbutils
    return module


@cache
def _connection_class() -> Any:
    """adbutils' connection, less its habit of starting a local server when any server refuses."""
    base = _adbutils().AdbConnection
    return type("Connection", (base,), {"_safe_connect": base._create_socket})
