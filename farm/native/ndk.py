"""Finds an Android NDK on this host, and the programs inside it."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from farm.errors import InputError
from farm.sdk_folders import folders_named_by, possible_sdks, version_numbers

_NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT")


def find_ndk(explicit: Path | None) -> Path | None:
    """The NDK named by --ndk, else by the environment, else the SDK's newest, else on PATH."""
    if explicit is None:
        return next((folder.absolute() for folder in _candidates() if _is_ndk(folder)), None)
    folder = explicit.expanduser().absolute()
    # People also name the SDK, or its folder of versions.
    for candidate in (folder, *_newest_first(folder), *_in_sdk(folder)):
        if _is_ndk(candidate):
            return candidate
    raise InputError(
        f"{explicit} is not an Android NDK.",
        "Give --ndk the folder that holds ndk-stack, such as SDK/ndk/27.2.12479018.",
    )


def ndk_stack_in(ndk: Path) -> Path | None:
    programs = [ndk / "ndk-stack"]
    if sys.platform == "win32":
        # The shortcut at the top does not quote its path, so it fails under "C:\Users\A Name".
        programs = [ndk / "prebuilt/windows-x86_64/bin/ndk-stack.cmd", ndk / "ndk-stack.cmd"]
    return next((program for program in programs if os.access(program, os.F_OK)), None)


def toolchains_in(ndk: Path) -> list[Path]:
    """The NDK's LLVM folders. There is one for each host that it was packed for."""
    return sorted(ndk.glob("toolchains/llvm/prebuilt/*"))


def find_llvm_tool(name: str, ndk: Path | None) -> Path | None:
    """A program of LLVM: the NDK's, else the one on PATH, even with a version in its name."""
    for toolchain in toolchains_in(ndk) if ndk else ():
        if found := shutil.which(name, path=toolchain / "bin"):
            return Path(found)
    if found := shutil.which(name):
        return Path(found)
    versioned = [
        program
        for folder in os.get_exec_path()
        for program in _children(Path(folder))
        if re.fullmatch(rf"{name}-\d+", program.name) and os.access(program, os.X_OK)
    ]
    return max(versioned, key=_version, default=None)


def _is_ndk(folder: Path) -> bool:
    return ndk_stack_in(folder) is not None or os.access(folder / "toolchains/llvm", os.F_OK)


def _candidates() -> Iterator[Path]:
    yield from folders_named_by(_NDK_VARIABLES)
    for sdk in possible_sdks():
        yield from _in_sdk(sdk)
    for name in ("ndk-stack", "ndk-build"):
        if found := shutil.which(name):
            # The program is at the top of an NDK, or in its prebuilt/HOST/bin.
            parents = Path(found).resolve().parents[:4]
            yield from (folder for folder in parents if toolchains_in(folder))


def _in_sdk(sdk: Path) -> list[Path]:
    return [*_newest_first(sdk / "ndk"), sdk / "ndk-bundle"]


def _newest_first(folder: Path) -> list[Path]:
    return sorted(filter(_version, _children(folder)), key=_version, reverse=True)


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _version(path: Path) -> list[int]:
    return version_numbers(path.name)
