"""A device's battery and heat."""

import re
from dataclasses import dataclass

from farm.adb.link import Link

_SEPARATOR = "--thermalservice--"
# A service that is stuck gives up after 3 s, and what it would have told stays unknown.
_SCRIPT = f"dumpsys -t 3 battery; echo {_SEPARATOR}; dumpsys -t 3 thermalservice"
_SENSOR = re.compile(r"Temperature\{mValue=(-?\d+(?:\.\d+)?), mType=(-?\d{1,4}),")
_CURRENT = re.compile(r"^Current temperatures from HAL:\s*?\n((?:[ \t].*\n?)*)", re.M)
_CPU, _GPU, _BATTERY, _SKIN = range(4)
_SOURCES = ("AC", "USB", "Wireless", "Dock")


@dataclass(frozen=True, kw_only=True)
class Health:
    """None is unknown. Temperatures are in Celsius, and of the hottest sensor of their kind."""

    battery_percent: int | None = None
    temperature_c: float | None = None  # of the battery
    plugged_in: bool | None = None
    thermal_status: int | None = None  # Android's: 0 is none, 3 severe and 6 shutdown
    cpu_c: float | None = None
    gpu_c: float | None = None
    skin_c: float | None = None


def read_health(link: Link) -> Health:
    battery, _, thermal = link.shell(_SCRIPT).text.partition(_SEPARATOR)
    return parse_health(battery, thermal)


def parse_health(battery: str = "", thermal: str = "") -> Health:
    """From the output of `dumpsys battery` and `dumpsys thermalservice`."""
    # Without a battery the level is 0. After `dumpsys battery set` or `unplug`, all is frozen.
    if _field(battery, "present") == "false" or "UPDATES STOPPED" in battery:
        battery = ""
    level, scale = _number(battery, "level"), _number(battery, "scale") or 100
    tenths = _number(battery, "temperature")
    # Exactly 0 is what a board without the sensor reports.
    measured = tenths / 10 if tenths and _is_plausible(tenths / 10) else None
    powered = list(filter(None, (_field(battery, f"{source} powered") for source in _SOURCES)))
    hottest = _hottest_by_type(thermal)
    known_level = level is not None and 0 <= level <= scale
    return Health(
        battery_percent=round(100 * (level or 0) / scale) if known_level else None,
        temperature_c=hottest.get(_BATTERY) if measured is None else measured,
        plugged_in="true" in powered if powered else None,
        thermal_status=_number(thermal, "Thermal Status"),
        cpu_c=hottest.get(_CPU),
        gpu_c=hottest.get(_GPU),
        skin_c=hottest.get(_SKIN),
    )


def _hottest_by_type(thermal: str) -> dict[int, float]:
    current = _CURRENT.search(thermal)  # the cached block before it can be hours old
    rows = _SENSOR.findall(current[1]) if current else []
    readings = sorted((float(value), int(kind)) for value, kind in rows)
    return {kind: round(celsius, 1) for celsius, kind in readings if _is_plausible(celsius)}


def _is_plausible(celsius: float) -> bool:
    return -40 < celsius < 150


def _field(dump: str, key: str) -> str | None:
    found = re.search(rf"^[ \t]*{key}: (\S+)", dump, re.M)
    return found[1] if found else None


def _number(dump: str, key: str) -> int | None:
    text = _field(dump, key) or ""
    return int(text) if re.fullmatch(r"-?\d{1,9}", text) else None
