"""Reads the user's own inputs, and checks them against what the model takes."""

import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import OptionalProto, SequenceProto, TensorProto, helper, numpy_helper

from farm.errors import InputError
from farm.models.elements import ELEMENTS, element_name
from farm.models.model_file import PROTOBUF_LIMIT
from farm.models.signature import ModelInput, Value, shape_text
from farm.models.sources import Source

Given = dict[str, list[TensorProto]]  # for each input, its tensor or a sequence's tensors

_NUMPY_ERRORS = (
    *(ValueError, EOFError, MemoryError, OverflowError, RuntimeError, SyntaxError, TypeError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def read_given(source: Source, inputs: Sequence[ModelInput]) -> Given:
    given: Given = {}
    origins: dict[str, Path] = {}
    for path in source.inputs:
        try:
            is_proto = path.suffix.lower() == ".pb"
            found = [_read_proto(path, inputs)] if is_proto else list(_read_numpy(path, inputs))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        for model_input, tensors in found:
            if model_input.name in given:
                raise InputError(
                    f"The input {model_input.name!r} is given twice: in "
                    f"{origins[model_input.name]} and in {path}.",
                    "For several data sets, give one .npz file or folder for each.",
                )
            for tensor in tensors:
                _check(tensor, model_input, path)
            given[model_input.name], origins[model_input.name] = tensors, path
    return given


def dims_of(given: Given, inputs: Sequence[ModelInput], asked: Mapping[str, int]) -> dict[str, int]:
    """The sizes that the given tensors have for free dimensions. They must agree with --dim."""
    dims: dict[str, int] = {}
    for each in inputs:
        if each.name not in given:
            continue
        tensors = given[each.name]
        sizes = [*zip(each.shape, tensors[0].dims, strict=False)]
        for name, size in [*sizes, (each.length_dim, len(tensors))]:
            if not isinstance(name, str) or name not in each.free_dims:
                continue
            if asked.get(name, size) != size:
                raise InputError(
                    f"--dim says {name}={asked[name]}, but the given {each.name!r} has {size}.",
                    "Leave out that --dim: given inputs set their own dimensions.",
                )
            dims.setdefault(name, size)
    return dims


def _match(label: str, inputs: Sequence[ModelInput], path: Path, *, is_name: bool) -> ModelInput:
    """The input that a label means. A file's name is only a hint; a stored name must be right."""

    def plain(name: str) -> str:
        return re.sub(r"\W", "_", name)

    numbered = re.fullmatch(r"(?:input|arr)_([0-9]{1,9})", label)
    # In the standard layout input_1.pb is the second input, even if the first is named input_1.
    by_place = list(inputs[int(numbered[1]) :][:1]) if numbered else []
    is_proto = path.suffix.lower() == ".pb"
    candidates = (
        by_place if is_proto and not is_name else [],
        [each for each in inputs if each.name == label],
        [each for each in inputs if plain(each.name) == plain(label)],
        [] if is_proto else by_place,
        [] if is_name or numbered else inputs,
    )
    for matches in candidates:
        if len(matches) == 1:
            return matches[0]
    names = ", ".join(each.name for each in inputs) or "none"
    raise InputError(
        f"{path} holds {label!r}, which is not an input of the model.",
        f"Name each {'tensor' if is_name else 'file'} after one of the inputs: {names}.",
    )


def _check(tensor: TensorProto, model_input: ModelInput, path: Path) -> None:
    if tensor.data_type != model_input.data_type:
        raise _wrong_type(element_name(tensor.data_type), model_input, path)
    fits = len(tensor.dims) == len(model_input.shape) and all(
        isinstance(wanted, str) or wanted == size
        for wanted, size in zip(model_input.shape, tensor.dims, strict=True)
    )
    if model_input.has_rank and not fits:
        raise InputError(
            f"{path} gives {model_input.name!r} the shape {shape_text(tensor.dims)}, "
            f"but the model takes {shape_text(model_input.shape)}.",
            "Save it with that shape.",
        )


def _wrong_type(found: str, model_input: ModelInput, path: Path) -> InputError:
    wanted = element_name(model_input.data_type)
    return InputError(
        f"{path} gives {model_input.name!r} as {found}, but the model takes {wanted}.",
        f"Save it as {wanted}.",
    )


def _read_numpy(
    path: Path, inputs: Sequence[ModelInput]
) -> Iterator[tuple[ModelInput, list[TensorProto]]]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            is_archive = not isinstance(loaded, np.ndarray)
            arrays = dict(loaded) if is_archive else {path.stem: loaded}
    except _NUMPY_ERRORS as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"{path} holds pickled Python objects, which could run code when loaded.",
                "Save plain arrays: numpy.savez(path, name=array), with dtype=str for text.",
            ) from error
        raise InputError(
            f"{path} is not a NumPy file, or is cut short.", "Save it again."
        ) from error
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError(f"{path} is not an archive of arrays.", "Save it with numpy.savez.")
    for label, array in arrays.items():
        model_input = _match(label, inputs, path, is_name=is_archive)
        if array.nbytes > PROTOBUF_LIMIT - 1024:
            raise InputError(f"{label!r} in {path} is too large: an input holds at most 2 GB.")
        array = _as_element_type(array, model_input, path)
        is_stack = model_input.is_sequence and array.ndim > len(model_input.shape) and len(array)
        parts = [array[n, ...] for n in range(len(array))] if is_stack else [array]
        yield model_input, [numpy_helper.from_array(part) for part in parts]


def _as_element_type(array: NDArray[Any], model_input: ModelInput, path: Path) -> NDArray[Any]:
    wanted = helper.tensor_dtype_to_np_dtype(model_input.data_type)
    kind, limits = array.dtype.kind, ELEMENTS[model_input.data_type].limits
    if model_input.data_type == TensorProto.STRING and kind in "US":
        return array.astype(object)
    if array.dtype.name == wanted.name:
        return array.astype(wanted, copy=False)  # in this host's byte order
    # NumPy's files have no bfloat16, float8 or int4. They hold raw bytes, or a wider type.
    if wanted.type.__module__ == "ml_dtypes":
        if kind == "V" and not array.dtype.names and array.itemsize == wanted.itemsize:
            return array.view(wanted)
        if not limits and kind == "f":
            return array.astype(np.float32).astype(wanted)
        if limits and kind in "iu" and ((array >= limits[0]) & (array <= limits[1])).all():
            return array.astype(np.int8).astype(wanted)
    raise _wrong_type("string" if kind in "US" else array.dtype.name, model_input, path)


def _read_proto(path: Path, inputs: Sequence[ModelInput]) -> tuple[ModelInput, list[TensorProto]]:
    data = path.read_bytes()
    # Nothing in the file says which of the three messages it is.
    kinds = dict.fromkeys([*map(_message_type, inputs), TensorProto])
    readings = {kind: value for kind in kinds if (value := _parse(kind(), data)) is not None}
    if not readings:
        raise InputError(
            f"{path} is not an ONNX tensor, or is empty or cut short.",
            "Write it with onnx.numpy_helper.from_array(array, name).SerializeToString().",
        )
    name = next((str(value.name) for value in readings.values() if value.name), "")
    model_input = _match(name or path.stem, inputs, path, is_name=bool(name))
    is_plain = not model_input.is_sequence and TensorProto in readings
    value = readings.get(_message_type(model_input), readings[TensorProto] if is_plain else None)
    if value is None:
        wanted = _message_type(model_input).__name__
        raise InputError(f"{path} must hold a {wanted} for the input {model_input.name!r}.")
    return model_input, _tensors_in(value)


def _message_type(model_input: ModelInput) -> type[Value]:
    if model_input.is_optional:
        return OptionalProto
    return SequenceProto if model_input.is_sequence else TensorProto


def _tensors_in(value: Value) -> list[TensorProto]:
    if isinstance(value, OptionalProto):
        value = value.tensor_value if value.HasField("tensor_value") else value.sequence_value
    return list(value.tensor_values) if isinstance(value, SequenceProto) else [value]


def _parse(value: Value, data: bytes) -> Value | None:
    try:
        value.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError):
        return None
    tensors = _tensors_in(value)
    return value if tensors and all(map(_is_complete, tensors)) else None


def _is_complete(tensor: TensorProto) -> bool:
    if not tensor.data_type or tensor.data_location or any(size < 0 for size in tensor.dims):
        return False
    if tensor.data_type not in ELEMENTS:
        return True  # the check of its type has the better message
    element, count = ELEMENTS[tensor.data_type], math.prod(tensor.dims)
    if tensor.HasField("raw_data") and tensor.data_type != TensorProto.STRING:
        return len(tensor.raw_data) == element.bytes_for(count)
    stored = len(getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type)))
    return stored == (element.bytes_for(count) if element.bits < 8 else count)
