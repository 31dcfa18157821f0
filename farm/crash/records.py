"""A parsed crash report. The field names are those of the stored JSON."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SourceLine:
    function: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class Frame:
    pc: str | None = None
    library: str | None = None
    function: str | None = None
    build_id: str | None = None
    source: tuple[SourceLine, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    rule: str
    cause: str
    evidence: str
    next_step: str


@dataclass(frozen=True, kw_only=True)
class Crash:
    abi: str | None = None
    pid: int | None = None
    tid: int | None = None
    signal: str | None = None
    code: str | None = None
    fault_address: str | None = None
    abort_message: str | None = None
    signature: str | None = None
    frames: tuple[Frame, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Group:
    signature: str
    count: int
    diagnoses: tuple[Diagnosis, ...] = ()
