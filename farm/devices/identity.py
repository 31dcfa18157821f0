"""What a device is."""

import re
from dataclasses import dataclass

from farm.adb.link import Link
from farm.devices.properties import parse_properties

_GLES = re.compile(r"^GLES: [^,]*, (.+?), OpenGL ES", re.M)


@dataclass(frozen=True, kw_only=True)
class Device:
    """The facts about a device that results keep. The field names are those of the JSON."""

    name: str  # what launches and selectors call it
    serial: str
    model: str | None = None
    abi: str | None = None
    abis: tuple[str, ...] = ()
    sdk: int | None = None
    android: str | None = None
    fingerprint: str | None = None
    soc: str | None = None
    gpu: str | None = None
    gpu_driver: str | None = None
    gpu_source: str | None = None  # which source named the GPU
    hexagon: str | None = None
    profile: str | None = None
    page_size: int | None = None
    cpu_features: tuple[str, ...] = ()
    opencl_libraries: tuple[str, ...] = ()
    opencl: str | None = None  # platform, device and version, as the driver itself gives them
    emulator: bool | None = None
    arm_translation: bool | None = None  # it runs ARM code on another processor
    bytes_pushed: int = 0


def identify(link: Link, name: str) -> Device:
    properties = parse_properties(link.check("getprop", "read the properties"))
    renderer = _GLES.search(link.shell("dumpsys SurfaceFlinger | grep GLES:").text)
    abis = properties.get("ro.product.cpu.abilist") or properties.get("ro.product.cpu.abi", "")
    sdk = properties.get("ro.build.version.sdk", "")
    return Device(
        name=name,
        serial=link.serial,
        model=properties.get("ro.product.model") or None,
        abi=abis.split(",")[0] or None,
        abis=tuple(filter(None, abis.split(","))),
        sdk=int(sdk) if sdk.isdecimal() else None,
        android=properties.get("ro.build.version.release") or None,
        fingerprint=properties.get("ro.build.fingerprint") or None,
        soc=properties.get("ro.soc.model") or properties.get("ro.board.platform") or None,
        gpu=renderer[1].replace(" (TM)", "") if renderer else None,
        # Samsung phones carry these properties too, with the value 0.
        emulator="1" in (properties.get("ro.kernel.qemu"), properties.get("ro.boot.qemu")),
    )
