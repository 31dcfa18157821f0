"""Refuses the options of a variant that its runner would otherwise ignore."""

from collections.abc import Collection

from farm.errors import InputError
from farm.runners.variant import Variant

_NEEDS_PROBE = "Use --runner probe, or drop it."
_NEEDS_EXEC = "Use --runner exec, or drop it."
_NEEDS_ONNX = "It is for ONNX models. Drop it, or add your own input files with --push."
_OWN_ARGUMENT = "Drop it, and give the program its own option for that after `--`."

# Field of Variant -> its flag and the remedy. Every runner honours the fields that are not here.
_OPTIONAL = {
    "duration": ("--duration", "Use --iterations."),
    "ep_options": ("--ep-option", _OWN_ARGUMENT),
    "qnn": ("--qnn", "Drop it."),
    "threads": ("--threads", _OWN_ARGUMENT),
    "optimization": ("--optimization", _OWN_ARGUMENT),
    "arena": ("--no-arena", _OWN_ARGUMENT),
    "dims": ("--dim", _NEEDS_ONNX),
    "inputs": ("--inputs", _NEEDS_ONNX),
    "data_sets": ("--data-sets", _NEEDS_ONNX),
    "arguments": ("arguments after `--`", "Drop them."),
    "progress_pattern": ("--progress-pattern", _NEEDS_EXEC),
    "latency_pattern": ("--latency-pattern", _NEEDS_EXEC),
    "ort": ("--ort", _NEEDS_PROBE),
    "check_outputs": ("--check-outputs", _NEEDS_PROBE),
    "tolerance": ("--tolerance", _NEEDS_PROBE),
    "cycle_data_sets": ("--cycle-data-sets", _NEEDS_PROBE),
    "edge_values": ("--edge-values", _NEEDS_PROBE),
    "stress": ("--stress", _NEEDS_PROBE),
}
_DEFAULTS = Variant(name="")

OPTIMIZATION_LEVELS = {"off": 0, "basic": 1, "extended": 2, "all": 99}  # ONNX Runtime's
CASE_OPTIONS = frozenset({"dims", "inputs", "data_sets"})
ORT_OPTIONS = CASE_OPTIONS | {"duration", "ep_options", "qnn", "threads", "optimization", "arena"}
PROBE_OPTIONS = frozenset(name for name, (_, fix) in _OPTIONAL.items() if fix == _NEEDS_PROBE)


def check_options(variant: Variant, honoured: Collection[str], backends: Collection[str]) -> None:
    """`honoured` names the optional fields of `Variant` that the runner acts on."""
    if variant.ep not in backends:
        hint = " ONNX Runtime reaches OpenCL through qnn-gpu." if variant.ep == "opencl" else ""
        raise InputError(
            f"{variant.runner} has no backend {variant.ep!r}.",
            f"Choose from: {', '.join(backends)}.{hint}",
        )
    for name, (flag, remedy) in _OPTIONAL.items():
        if name not in honoured and getattr(variant, name) != getattr(_DEFAULTS, name):
            raise InputError(f"The runner {variant.runner} cannot honour {flag}.", remedy)


def wants_arena(variant: Variant) -> bool:
    """An arena hands out parts of its own large blocks, which hides errors from a checker."""
    return variant.arena and variant.memcheck is None
