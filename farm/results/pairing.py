"""Decides which devices, variants and failures of two runs are the same."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from farm.crash.frames import library_name
from farm.devices.identity import Device
from farm.results.analysis import Analysis
from farm.results.cells import CellKey
from farm.results.problems import Problem

Item = TypeVar("Item")

_OFFSET = re.compile(r"(\S+)\+0x[0-9a-f]+")


def pair_cells(old: Analysis, new: Analysis) -> dict[CellKey, CellKey]:
    devices = _pair(
        list(old.devices.values()),
        list(new.devices.values()),
        # A name alone is not enough: every emulator is emulator-5554.
        lambda one, other: one.name == other.name and _kind(one) == _kind(other),
        lambda one, other: one.model is not None and _kind(one) == _kind(other),
        lambda one, other: one.name == other.name and one.emulator is other.emulator is False,
    )
    variants = [(name, name) for name in old.variants if name in new.variants]
    if len(old.variants) == len(new.variants) == 1:  # its name holds the model's, or the release
        variants = [(old.variants[0], new.variants[0])]
    pairs = {
        (device.name, variant): (new_device.name, new_variant)
        for device, new_device in devices
        for variant, new_variant in variants
    }
    return {key: other for key, other in pairs.items() if key in old.cells and other in new.cells}


def pair_problems(old: Analysis, new: Analysis) -> list[tuple[Problem, Problem]]:
    return _pair(
        old.failures,
        new.failures,
        lambda one, other: (one.outcome, one.signature) == (other.outcome, other.signature),
        _have_one_stack,
        lambda one, other: _only_moved(one, other) and bool({*one.devices} & {*other.devices}),
        _only_moved,
    )


def _pair(
    old: Sequence[Item], new: Sequence[Item], *tests: Callable[[Item, Item], bool]
) -> list[tuple[Item, Item]]:
    """One to one. Each test gets what the stricter tests before it left over."""
    pairs: dict[int, int] = {}
    for is_same in tests:
        for at, one in enumerate(old):
            if at not in pairs:
                taken = set(pairs.values())
                matches = (
                    i for i, other in enumerate(new) if i not in taken and is_same(one, other)
                )
                if (match := next(matches, None)) is not None:
                    pairs[at] = match
    return [(old[at], new[match]) for at, match in sorted(pairs.items())]


def _kind(device: Device) -> tuple[object, ...]:
    return device.model, device.abi, device.sdk


def _have_one_stack(one: Problem, other: Problem) -> bool:
    """The same code at the same addresses, of which only one run had the symbols."""
    first, second = one.example.crash, other.example.crash
    if not first or not second or first.signal != second.signal:
        return False
    stacks = [[(frame.build_id, frame.pc) for frame in crash.frames] for crash in (first, second)]
    return stacks[0] == stacks[1] and any(build_id for build_id, _ in stacks[0])


def _only_moved(one: Problem, other: Problem) -> bool:
    """The signatures differ only in offsets, and only into libraries that may have been rebuilt."""
    if _OFFSET.sub(r"\1", one.signature) != _OFFSET.sub(r"\1", other.signature):
        return False
    places = zip(_OFFSET.finditer(one.signature), _OFFSET.finditer(other.signature), strict=False)
    moved = [first[1] for first, second in places if first[0] != second[0]]
    return one.outcome is other.outcome and not any(
        _build_ids(one, library) & _build_ids(other, library) for library in moved
    )


def _build_ids(problem: Problem, library: str) -> set[str]:
    frames = problem.example.crash.frames if problem.example.crash else ()
    return {f.build_id for f in frames if f.build_id and library_name(f.library) == library}
