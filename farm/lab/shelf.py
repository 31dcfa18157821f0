"""The lab's devices, and the private adb server that they are plugged into."""

import asyncio
import contextlib
import json
import os
import time
from pathlib import Path

from farm.errors import LabError
from farm.lab.android import noise
from farm.lab.device import VirtualDevice
from farm.lab.guards import require_isolation
from farm.lab.kinds import KINDS, Kind

_SERVER_PORT = 5037
_FIRST_EMULATOR_PORT = 5555
_FIRST_PHONE_PORT = 7001
_BOOT_SECONDS = 60


class Shelf:
    def __init__(self, folder: Path, image: Path) -> None:
        self.devices: list[VirtualDevice] = []
        self._folder = folder
        self._image = image

    async def start(self, count: int) -> None:
        """Return once adb lists every device as ready."""
        require_isolation()
        self._start_server()
        for index in range(count):
            kind = KINDS[index % len(KINDS)]
            emulator_port = _FIRST_EMULATOR_PORT + 2 * (index // len(KINDS))
            await self.add(kind, emulator_port if kind.emulator else _FIRST_PHONE_PORT + index)
        self._write_listing()
        await self.plug_in()

    async def add(self, kind: Kind, port: int) -> VirtualDevice:
        device = VirtualDevice(kind, port, self._folder / "devices" / str(port), self._image)
        await device.start()
        self.devices.append(device)
        return device

    async def plug_in(self) -> None:
        deadline = time.monotonic() + _BOOT_SECONDS
        waiting = self.devices
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError):  # The server is not listening yet.
                listed = await _ask_server("host:devices")
                states = dict(line.split("\t") for line in listed.splitlines())
                waiting = [each for each in self.devices if states.get(each.serial) != "device"]
                if not waiting:
                    return
                await asyncio.gather(*(_announce(it) for it in waiting if it.serial not in states))
            await asyncio.sleep(0.005)
        logs = [self._folder / "adb.log", *(each.folder / "console.log" for each in waiting[:1])]
        said = "\n".join(log.read_text(errors="replace")[-600:] for log in logs)
        raise LabError(f"The virtual devices were not ready after {_BOOT_SECONDS} s:\n{said}")

    async def keep_running(self) -> None:
        await asyncio.gather(self._make_noise(), self._follow_server())

    async def _make_noise(self) -> None:
        while True:
            await asyncio.sleep(1)
            for device in self.devices:
                noise.chatter(device.android.log)

    async def _follow_server(self) -> None:
        """A new server finds USB phones by itself, but has to be told of these."""
        while True:
            with contextlib.suppress(OSError, LabError):
                reader, writer = await _open_service("host:track-devices")
                with contextlib.closing(writer):
                    await self.plug_in()
                    while await reader.read(1 << 16):
                        pass
            await asyncio.sleep(0.1)

    def _start_server(self) -> None:
        adb, log = self._folder / "bin/adb", self._folder / "adb.log"
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, str(log), os.O_WRONLY | os.O_CREAT, 0o600),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        command = ["adb", "server", "nodaemon"]
        os.posix_spawn(adb, command, os.environ, file_actions=streams, setsid=True, setsigmask=())

    def _write_listing(self) -> None:
        devices = [
            {"serial": each.serial, "kind": each.kind.name, "folder": f"devices/{each.port}"}
            for each in self.devices
        ]
        (self._folder / "lab.json").write_text(json.dumps({"format": 1, "devices": devices}))


async def _announce(device: VirtualDevice) -> None:
    # An emulator tells the server its port, and gets its serial from that.
    service = f"emulator:{device.port}" if device.kind.emulator else f"connect:{device.serial}"
    await _ask_server(f"host:{service}")


async def _open_service(name: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection("127.0.0.1", _SERVER_PORT)
    writer.write(f"{len(name):04x}{name}".encode())
    return reader, writer


async def _ask_server(name: str) -> str:
    reader, writer = await _open_service(name)
    with contextlib.closing(writer):
        answer = await asyncio.wait_for(reader.read(), _BOOT_SECONDS)
    return answer[len("OKAY0000") :].decode(errors="replace")
