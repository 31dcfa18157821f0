"""Expands lists of options into variants."""

from collections.abc import Sequence
from dataclasses import replace

from farm.runners.variant import Variant


def expand(base: Variant, eps: Sequence[str]) -> tuple[Variant, ...]:
    return tuple(replace(base, name=f"{base.name}/{ep}", ep=ep) for ep in eps)
