"""One virtual device: its folder, its processes and the daemons that the lab plays for it."""

import asyncio
import os
import socket
import uuid
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from farm.lab.android import commands
from farm.lab.android.debuggerd import Debuggerd
from farm.lab.android.properties import sysfs_files
from farm.lab.android.state import Android
from farm.lab.kinds import Kind
from farm.lab.rootfs import Boot, start_init

_Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
_READ_BY_ADBD = ("ro.product.name", "ro.product.model", "ro.product.device", "ro.build.version.sdk")


class VirtualDevice:
    def __init__(self, kind: Kind, port: int, folder: Path, image: Path) -> None:
        self.kind = kind
        self.port = port
        self.folder = folder
        self.android = Android(kind, serial_number=f"VIRTUAL{uuid.uuid4().hex[:8].upper()}")
        self.init_pid: int | None = None
        self._system = image / kind.name
        self._servers: list[asyncio.Server] = []

    @property
    def serial(self) -> str:
        return f"emulator-{self.port - 1}" if self.kind.emulator else f"127.0.0.1:{self.port}"

    async def start(self) -> None:
        self._lay_out_folder()
        self.android.log.listen(self.folder / "sockets/logdw")
        debuggerd = Debuggerd(self.android, self.folder / "data/tombstones")
        await self._serve("tombstoned", debuggerd.serve)
        await self._serve("commands", partial(commands.serve, self.android))
        self.boot()

    def boot(self) -> None:
        (self.folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        self.init_pid = start_init(Boot(self._system, self.folder, self._environment()))

    def _environment(self) -> dict[str, str]:
        for_adbd = {name: self.android.properties[name] for name in _READ_BY_ADBD}
        for_adbd["service.adb.listen_addrs"] = f"tcp:localhost:{self.port}"
        return {
            "PATH": "/system/bin",
            "ANDROID_DATA": "/data",
            "ANDROID_ROOT": "/system",
            "TMPDIR": "/data/local/tmp",
            "ADBD_PROPERTIES": "".join(f"{name}={value}\n" for name, value in for_adbd.items()),
        }

    def _lay_out_folder(self) -> None:
        names = ["root", "sys", "sockets", "data/local/tmp", "data/tombstones"]
        if self.kind.sdk >= 33:
            names.append("data/local/tests/unrestricted")
        for name in names:
            (self.folder / name).mkdir(parents=True)
        for name, text in sysfs_files(self.kind).items():
            path = self.folder / "sys" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        # The shell user owns every file here, so the owner's bits say what a phone lets it do.
        (self.folder / "data/tombstones").chmod(0o775 if self.kind.tombstones_readable else 0o111)
        for name in ("data/local", "data"):
            (self.folder / name).chmod(0o111)

    async def _serve(self, name: str, handler: _Handler) -> None:
        listener = socket.socket(socket.AF_UNIX)
        folder = os.open(self.folder / "sockets", os.O_PATH)
        listener.bind(f"/proc/self/fd/{folder}/{name}")  # The full path may exceed 108 bytes.
        os.close(folder)
        self._servers.append(await asyncio.start_unix_server(handler, sock=listener))
