"""The little that a crash dump needs from a 64-bit ELF file.

The victim waits while this runs, and pyelftools takes seconds over a large symbol table.
"""

import bisect
import ctypes
import mmap
import os
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_LOAD, _NOTE, _SYMBOL_TABLES, _FUNCTION, _BUILD_ID_NOTE = 1, 4, (2, 11), 2, 3
_HEADER = struct.Struct("<32xQQ8xH2xH2x")
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")
_SECTION = struct.Struct("<4xI16xQQI20x")
_SYMBOL = struct.Struct("<IBxHQQ")


@dataclass(frozen=True)
class Elf:
    segments: tuple[tuple[int, int, int], ...] = ()  # File offset, address, size.
    functions: tuple[tuple[int, int, bytes], ...] = ()  # Address, size, name; sorted.
    build_id: str = ""

    def address_of(self, file_offset: int) -> int:
        for offset, address, size in self.segments:
            if 0 <= file_offset - offset < size:
                return file_offset - offset + address
        return file_offset

    def function_at(self, pc: int) -> tuple[str, int]:
        """The name and the offset within it; no name when no symbol covers the pc."""
        if index := bisect.bisect(self.functions, pc, key=lambda function: function[0]):
            address, size, name = self.functions[index - 1]
            if pc < address + size:
                return os.fsdecode(name), pc - address
        return "", 0


_known: dict[tuple[int, int, int], Elf] = {}


def read_elf(path: Path) -> Elf:
    """An empty Elf when the file is gone or is no ELF file."""
    try:
        status = path.stat()
        key = (status.st_dev, status.st_ino, status.st_ctime_ns)
        if key not in _known:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                _known[key] = _parse(data) if data[:5] == b"\x7fELF\x02" else Elf()
        return _known[key]
    except (OSError, ValueError, IndexError, OverflowError, struct.error):
        return Elf()


def _parse(data: mmap.mmap) -> Elf:
    segments_at, sections_at, segment_count, section_count = _HEADER.unpack_from(data)

    def table(row: struct.Struct, offset: int, size: int) -> list[tuple[int, ...]]:
        return list(row.iter_unpack(data[offset : offset + size]))

    segments = table(_SEGMENT, segments_at, segment_count * _SEGMENT.size)
    sections = table(_SECTION, sections_at, section_count * _SECTION.size)
    functions = []
    for kind, offset, size, link in sections:
        if kind in _SYMBOL_TABLES:
            names = sections[link][1]
            functions += [
                (address, length, data[names + name : data.find(b"\0", names + name)])
                for name, info, section, address, length in table(_SYMBOL, offset, size)
                if info & 0xF == _FUNCTION and section and length
            ]
    notes = b"".join(data[at : at + size] for kind, at, _, size in segments if kind == _NOTE)
    loads = tuple((at, address, size) for kind, at, address, size in segments if kind == _LOAD)
    return Elf(loads, tuple(sorted(functions)), _build_id(notes))


def _build_id(notes: bytes) -> str:
    at = notes.find(struct.pack("<I4s", _BUILD_ID_NOTE, b"GNU"))
    size = int.from_bytes(notes[at - 4 : at], "little")
    return notes[at + 8 : at + 8 + size].hex() if at >= 8 else ""


@cache
def demangle(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    demangler = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangler.restype = ctypes.c_char_p  # Never freed, but each name is asked for only once.
    return os.fsdecode(demangler(os.fsencode(name), None, None, None) or name)
