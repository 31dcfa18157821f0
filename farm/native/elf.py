"""What an ELF file says about itself, read from its headers alone."""

import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from elftools.common.exceptions import ELFError
from elftools.construct.core import ConstructError
from elftools.elf.elffile import ELFFile

from farm.errors import InputError

_Answer = TypeVar("_Answer")

_ABIS = {
    ("EM_AARCH64", 64): "arm64-v8a",
    ("EM_ARM", 32): "armeabi-v7a",
    ("EM_386", 32): "x86",
    ("EM_X86_64", 64): "x86_64",
    ("EM_RISCV", 64): "riscv64",
}
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 0, 1, 5, 14, 15, 29
_DT_FLAGS_1, _DF_1_PIE = 0x6FFFFFFB, 0x08000000
_BUILD_ID_NOTE, _ANDROID_NOTE = (b"GNU", 3), (b"Android", 1)
_STT_FUNC = 2
_LONGEST_TEXT = 65536
# pyelftools reports a damaged file in many ways.
_DAMAGE = (
    ELFError,
    ConstructError,
    struct.error,
    zlib.error,
    ArithmeticError,
    AssertionError,
    LookupError,
    ValueError,
)


@dataclass(frozen=True, kw_only=True)
class ElfFacts:
    abi: str
    build_id: str | None
    needed: tuple[str, ...]
    soname: str | None
    runpath: tuple[str, ...]
    interpreter: str | None
    is_executable: bool
    has_debug_info: bool
    has_symbol_table: bool
    load_alignment: int | None
    android_api: int | None
    # Where the code starts in the file. lld starts it in the middle of a page.
    code_offset: int = 0


def read_elf(path: Path) -> ElfFacts | None:
    """The facts of an ELF file, or None for a file of another kind."""
    return _read(path, _Reader.facts)


def read_exported_code(path: Path) -> list[range]:
    """The addresses that each exported function is known to cover."""
    return _read(path, _Reader.exported_code) or []


def _read(path: Path, question: Callable[["_Reader"], _Answer]) -> _Answer | None:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    with stream:
        if stream.read(4) != b"\x7fELF":
            return None
        try:
            return question(_Reader(ELFFile(stream)))
        except (*_DAMAGE, OSError) as error:
            raise InputError(
                f"{path} is a damaged ELF file ({error}).", "Copy or build it again."
            ) from error


class _Reader:
    """Uses raw headers: pyelftools' section objects parse whole hash tables when they are made."""

    def __init__(self, elf: ELFFile) -> None:
        self._elf = elf
        self._order = "<" if elf.little_endian else ">"
        self._segments = self._table("ph", elf.structs.Elf_Phdr, elf["e_phnum"])
        self._sections = self._named_sections()
        # A file of debug information keeps the segments' headers but not their contents.
        dynamic = self._sections.get(".dynamic")
        self._is_debug_only = dynamic is not None and dynamic.sh_type == "SHT_NOBITS"

    def facts(self) -> ElfFacts:
        loads = self._segments_of("PT_LOAD")
        for load in [] if self._is_debug_only else loads:
            self._check_range(load.p_offset, load.p_filesz)
        tags = list(self._dynamic_tags())
        notes = dict(self._notes())
        soname = next(iter(self._strings(tags, _DT_SONAME)), None)
        runpath = self._strings(tags, _DT_RUNPATH) or self._strings(tags, _DT_RPATH)
        interpreter = self._interpreter()
        android = notes.get(_ANDROID_NOTE, b"")[:4]
        return ElfFacts(
            abi=self._abi(),
            build_id=notes.get(_BUILD_ID_NOTE, b"").hex() or None,
            needed=self._strings(tags, _DT_NEEDED),
            soname=soname,
            runpath=tuple(part for entry in runpath for part in entry.split(":") if part),
            interpreter=interpreter,
            is_executable=self._elf["e_type"] == "ET_EXEC"
            or bool(dict(tags).get(_DT_FLAGS_1, 0) & _DF_1_PIE)
            or (interpreter is not None and soname is None),
            has_debug_info=self._has(".debug_info") or self._has(".zdebug_info"),
            has_symbol_table=self._has(".symtab"),
            load_alignment=min((load.p_align for load in loads), default=None),
            android_api=struct.unpack(f"{self._order}I", android)[0] if android else None,
            code_offset=next((load.p_offset for load in loads if load.p_flags & 1), 0),
        )

    def exported_code(self) -> list[range]:
        if not self._has(".dynsym"):
            return []
        table = self._sections[".dynsym"]
        data = self._read(table.sh_offset, table.sh_size)
        if self._elf.elfclass == 64:
            rows = list(struct.iter_unpack(f"{self._order}4xB3xQQ", data))
        else:
            rows = [(i, v, n) for v, n, i in struct.iter_unpack(f"{self._order}4xIIB3x", data)]
        # The lowest bit of an arm32 function's address only marks it as Thumb code.
        mask = ~1 if self._elf["e_machine"] == "EM_ARM" else ~0
        return [
            range(start & mask, (start & mask) + size)
            for info, start, size in rows
            if info & 0xF == _STT_FUNC and start and size
        ]

    def _abi(self) -> str:
        machine, bits = self._elf["e_machine"], self._elf.elfclass
        other = f"{str(machine).removeprefix('EM_').lower()} ({bits}-bit)"
        return _ABIS.get((machine, bits), other)

    def _check_range(self, offset: int, size: int) -> None:
        if size and offset + size > self._elf.stream_len:
            raise ELFError("it is cut short")

    def _read(self, offset: int, size: int) -> bytes:
        self._check_range(offset, size)
        self._elf.stream.seek(offset)
        return self._elf.stream.read(size)

    def _text(self, offset: int) -> str:
        self._check_range(offset, 1)
        self._elf.stream.seek(offset)
        text = self._elf.stream.read(_LONGEST_TEXT).partition(b"\0")[0]
        return text.decode(errors="replace")

    def _table(self, kind: str, layout: Any, count: int) -> list[Any]:
        start, size = self._elf[f"e_{kind}off"], self._elf[f"e_{kind}entsize"]
        self._check_range(start, count * max(size, 1))
        return [layout.parse(self._read(start + row * size, size)) for row in range(count)]

    def _named_sections(self) -> dict[str, Any]:
        sections = self._table("sh", self._elf.structs.Elf_Shdr, self._elf.num_sections())
        if not sections:
            return {}
        names = sections[self._elf.get_shstrndx()].sh_offset
        return {self._text(names + section.sh_name): section for section in sections}

    def _has(self, name: str) -> bool:
        section = self._sections.get(name)
        return section is not None and section.sh_type != "SHT_NOBITS" and section.sh_size > 0

    def _segments_of(self, kind: str) -> list[Any]:
        return [segment for segment in self._segments if segment.p_type == kind]

    def _interpreter(self) -> str | None:
        segments = [] if self._is_debug_only else self._segments_of("PT_INTERP")
        return next((self._text(segment.p_offset) for segment in segments), None)

    def _dynamic_tags(self) -> Iterator[tuple[int, int]]:
        layout = self._order + ("QQ" if self._elf.elfclass == 64 else "II")
        for segment in [] if self._is_debug_only else self._segments_of("PT_DYNAMIC"):
            size = segment.p_filesz - segment.p_filesz % struct.calcsize(layout)
            for tag, value in struct.iter_unpack(layout, self._read(segment.p_offset, size)):
                if tag == _DT_NULL:
                    return
                yield tag, value

    def _strings(self, tags: list[tuple[int, int]], wanted: int) -> tuple[str, ...]:
        offsets = [value for tag, value in tags if tag == wanted]
        if not offsets:
            return ()
        address = dict(tags)[_DT_STRTAB]
        for load in self._segments_of("PT_LOAD"):
            if load.p_vaddr <= address < load.p_vaddr + load.p_filesz:
                table = address - load.p_vaddr + load.p_offset
                return tuple(self._text(table + offset) for offset in offsets)
        raise ELFError("its string table is missing")

    def _notes(self) -> Iterator[tuple[tuple[bytes, int], bytes]]:
        areas = [
            (section.sh_offset, section.sh_size, section.sh_addralign)
            for section in self._sections.values()
            if section.sh_type == "SHT_NOTE"
        ] or [(note.p_offset, note.p_filesz, note.p_align) for note in self._segments_of("PT_NOTE")]
        for offset, size, alignment in areas:
            data, step, at = self._read(offset, size), 8 if alignment == 8 else 4, 0
            while at + 12 <= len(data):
                name_size, value_size, kind = struct.unpack_from(f"{self._order}III", data, at)
                name = data[at + 12 : at + 12 + name_size].rstrip(b"\0")
                at = _round_up(at + 12 + name_size, step)
                yield (name, kind), data[at : at + value_size]
                at = _round_up(at + value_size, step)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
