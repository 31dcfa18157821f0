"""The faults that the lab can cause, as both ends of its control socket know them."""

from dataclasses import dataclass

from farm.errors import InputError

# How long each lasts unless told. None is until it is ended.
DEFAULT_SECONDS: dict[str, float | None] = {
    "unplug": 5,
    "freeze": 30,
    "reboot": 4,
    "hot": None,
    "disk-full": None,
    "adbd-restart": 0.2,
    "low-battery": None,
    "low-memory": 0,
}


@dataclass(frozen=True)
class Fault:
    kind: str
    seconds: float | None = None
    free_bytes: int = 0
    reason: str = "kernel_panic"
    celsius: float = 48.0
    level: int = 5


def check_kind(kind: str) -> None:
    if kind not in DEFAULT_SECONDS:
        raise InputError(f"{kind!r} is not a fault.", f"Choose from: {', '.join(DEFAULT_SECONDS)}.")
