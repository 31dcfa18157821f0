"""Finds on the host the libraries that a program will need on the device."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.native.elf import ElfFacts, read_elf
from farm.native.ndk import toolchains_in

# A host copy of one of these is a stub to link against. Pushed, it would hide the real one.
_DEVICE_LIBRARY = re.compile(
    r"ld-.*|lib(c|m|dl|z|log|stdc\+\+|pthread|rt|android|aaudio|amidi|binder_ndk|camera2ndk|icu"
    r"|jnigraphics|mediandk|nativehelper|nativewindow|neuralnetworks|sync|vulkan|EGL|GLESv1_CM"
    r"|GLESv2|GLESv3|GLES_mali|OpenCL(-\w+)?|OpenMAXAL|OpenSLES|[acs]dsprpc)\.so(\.\d+)*"
)
# HWASan's runtime is left out: the device's own must be shared with its libc.
_NDK_RUNTIME = re.compile(r"libc\+\+_shared\.so|libomp\.so|libclang_rt\.(?!hwasan)[\w-]+\.so")
_HOST_SYSTEM = re.compile(r"(/usr(/local)?)?/lib(32|64|x32)?(/[\w]+-linux-gnu\w*)?")
_ORIGIN = re.compile(r"\$(ORIGIN\b|\{ORIGIN\})")


@dataclass(frozen=True, kw_only=True)
class NeededLibraries:
    found: Mapping[str, Path]
    left_to_device: tuple[str, ...]


def find_libraries(
    files: Sequence[Path], search: Sequence[Path], ndk: Path | None
) -> NeededLibraries:
    """Follows DT_NEEDED from `files`. `search` holds more folders, or libraries themselves.

    A needed library that is among `files` is found there. Files that are not ELF are ignored.
    """
    found: dict[str, Path] = {}
    missing: dict[str, None] = {}
    waiting = deque((file, facts) for file in files if (facts := read_elf(file)))
    given = [*waiting, *((f, facts) for f in search if f.is_file() and (facts := read_elf(f)))]
    while waiting:
        file, facts = waiting.popleft()
        folders = [*_folders_near(file, facts), *search]
        for name in facts.needed:
            if name in found:
                continue
            named = [path for path, its in given if name in (path.name, its.soname)]
            places = [*named, *(folder / name for folder in folders), *_in_ndk(name, ndk)]
            library = _first_of_abi(places, facts.abi) if _may_push(name) else None
            if library is None:
                missing[name] = None
            else:
                found[name] = library[0]
                waiting.append(library)
    left = tuple(name for name in missing if name not in found)
    return NeededLibraries(found=found, left_to_device=left)


def _may_push(name: str) -> bool:
    # The linker opens a name with a slash as a path, so a pushed copy would not be used.
    return not re.search(r"[/\\]", name) and not _DEVICE_LIBRARY.fullmatch(name)


def _folders_near(file: Path, facts: ElfFacts) -> Iterator[Path]:
    for origin in dict.fromkeys((file.absolute().parent, file.resolve().parent)):
        runpath = [
            Path(str(origin) + entry[start.end() :])
            for entry in facts.runpath
            if (start := _ORIGIN.match(entry))
        ]
        for folder in (origin, *runpath, origin.parent / "lib"):
            if not _HOST_SYSTEM.fullmatch(folder.resolve().as_posix()):
                yield folder


def _in_ndk(name: str, ndk: Path | None) -> Iterator[Path]:
    if ndk is None or not _NDK_RUNTIME.fullmatch(name):
        return
    for toolchain in toolchains_in(ndk):
        # The folders below these hold one set of stubs for each API level.
        yield from sorted(toolchain.glob(f"sysroot/usr/lib/*/{name}"))
        yield from sorted(toolchain.glob(f"lib*/clang/*/lib/linux/{name}"))
        yield from sorted(toolchain.glob(f"lib*/clang/*/lib/linux/*/{name}"))
    yield from sorted(ndk.glob(f"sources/cxx-stl/llvm-libc++/libs/*/{name}"))


def _first_of_abi(places: Iterable[Path], abi: str) -> tuple[Path, ElfFacts] | None:
    for place in places:
        if place.is_file() and (facts := read_elf(place)) and facts.abi == abi:
            return place, facts
    return None
