"""Installs what a spec needs and creates its AVD. What is there already is left alone."""

import re
from collections.abc import Sequence
from pathlib import Path

from farm.devices.emulators.host import check_acceleration, check_space
from farm.devices.emulators.sdk import Sdk, avd_home
from farm.devices.emulators.spec import Spec
from farm.errors import InputError, LabError
from farm.text import Say

_TOOLS_GB = {"emulator": 1.5, "platform-tools": 0.1}
_IMAGE_GB = 6.0  # An allowance for the archive and its content.
_USER_DATA_GB = 7.8  # The emulator asks for 7372.8 MiB on an AVD's first boot.
_DOWNLOAD_SECONDS = 3600


def provide(sdk: Sdk, specs: Sequence[Spec], say: Say) -> None:
    home = avd_home()
    tools = [package for package in _TOOLS_GB if not sdk.has(package)]
    images = [it for it in dict.fromkeys(spec.package for spec in specs) if not sdk.has(it)]
    new = [spec for spec in specs if not _exists(home, spec.avd)]
    never_booted = [it for it in specs if not (home / f"{it.avd}.avd/userdata-qemu.img").exists()]
    check_space(
        [(sdk.root, _TOOLS_GB.get(package, _IMAGE_GB)) for package in (*tools, *images)]
        + [(home, _USER_DATA_GB)] * len(never_booted)
    )
    for package in tools:
        _install(sdk, package, say)
    if "emulator" in tools:
        check_acceleration(sdk)
    for package in images:
        _install(sdk, package, say)
    if tools or images:
        (sdk.root / "platforms").mkdir(exist_ok=True)  # The emulator knows an SDK by this folder.
    for spec in new:
        _create(sdk, spec, home, say)


def _exists(home: Path, avd: str) -> bool:
    return (home / f"{avd}.ini").exists() and (home / f"{avd}.avd/config.ini").exists()


def _install(sdk: Sdk, package: str, say: Say) -> None:
    command: list[str | Path] = [sdk.manager("sdkmanager"), "--install", package]
    say(f"Installing {package} in {sdk.root}, which accepts its licence.")
    install = sdk.run(command, "y\n" * 20, _DOWNLOAD_SECONDS)
    # It exits with 0 when it skips a package, and on Windows can crash after installing one.
    if sdk.has(package):
        return
    error = install.failure(f"sdkmanager did not install {package}.")
    unknown = error.remedy is not None and "sdkmanager --list" in error.remedy
    raise (InputError if unknown else LabError)(error.problem, error.remedy)


def _create(sdk: Sdk, spec: Spec, home: Path, say: Say) -> None:
    say(f"Creating the AVD {spec.avd} in {home}.")
    home.mkdir(parents=True, exist_ok=True)  # avdmanager passes over a folder that is missing.
    arguments = ["create", "avd", "--force", "--name", spec.avd, "--package", spec.package]
    creation = sdk.run(
        [sdk.manager("avdmanager"), *arguments],
        "no\n",  # To a custom hardware profile.
        settings={"ANDROID_AVD_HOME": str(home)},
    )
    if creation.status or not _exists(home, spec.avd):
        raise creation.failure(f"avdmanager did not create {spec.avd}.")
    _mend_target(home / f"{spec.avd}.ini", spec)


def _mend_target(ini: Path, spec: Spec) -> None:
    """Tools before 20.0 write android-0 for an API such as 37.0, whose display then crashes."""
    target = f"target=android-{spec.api}".encode()
    ini.write_bytes(re.sub(rb"(?m)^target=android-0\b", target, ini.read_bytes()))
