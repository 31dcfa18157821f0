"""A job: the variants to launch, where, and how often."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from farm.runners.variant import Variant

DEFAULT_TIMEOUT = 300.0
DEFAULT_RECONNECT = 180.0


@dataclass(frozen=True, kw_only=True)
class Job:
    variants: tuple[Variant, ...]
    devices: str = "all"
    launches: int | None = None  # on each device; None is one for each data set
    timeout: float = DEFAULT_TIMEOUT  # seconds without progress
    reconnect: float = DEFAULT_RECONNECT  # seconds to wait for a device that went away
    symbols: tuple[Path, ...] = ()
    ndk: Path | None = None
    symbolizer: Literal["auto", "ndk-stack", "llvm"] = "auto"
