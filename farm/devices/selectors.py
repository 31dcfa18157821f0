"""`--devices`: which of the attached devices a job runs on."""

from collections.abc import Sequence

from farm.devices.shelf import NO_DEVICES_REMEDY, Found
from farm.errors import InputError, LabError


def select(selector: str, shelf: Sequence[Found]) -> list[Found]:
    if not shelf:
        raise LabError("No device is attached.", NO_DEVICES_REMEDY)
    terms = names_in(selector)
    if not terms:
        raise InputError("--devices is empty.", "Give `all`, or serials separated by commas.")
    for term in terms:
        if not any(_matches(term, found) for found in shelf):
            there = ", ".join(found.device.name for found in shelf)
            raise LabError(f"No attached device matches {term!r}.", f"Attached: {there}.")
    return [found for found in shelf if any(_matches(term, found) for term in terms)]


def names_in(selector: str) -> list[str]:
    return [term.strip() for term in selector.split(",") if term.strip()]


def _matches(term: str, found: Found) -> bool:
    kind = {True: "emulator", False: "physical", None: None}[found.device.emulator]
    return term in ("all", kind, found.device.name)
