"""Reads the inputs and outputs of a .ort model. Field numbers follow ONNX Runtime's ort.fbs."""

import mmap
import struct
from dataclasses import dataclass

from onnx import ModelProto, TypeProto

_TENSOR, _SEQUENCE = 1, 2
_DIM_VALUE, _DIM_PARAM = 1, 2
_DEEPEST_TYPE = 8


@dataclass(frozen=True)
class _Table:
    """A FlatBuffers table. Unlike the library's reader, it checks every offset."""

    data: bytes | mmap.mmap
    start: int

    def _read(self, code: str, at: int) -> int:
        if not 0 <= at <= len(self.data) - struct.calcsize(code):
            raise ValueError("an offset points outside the file")
        return int(struct.unpack_from(code, self.data, at)[0])

    def _field(self, number: int) -> int | None:
        layout = self.start - self._read("<i", self.start)
        slot = 4 + 2 * number
        offset = self._read("<H", layout + slot) if slot < self._read("<H", layout) else 0
        return self.start + offset if offset else None

    def _follow(self, at: int) -> int:
        return at + self._read("<I", at)

    def _items(self, number: int, width: int) -> range:
        if (at := self._field(number)) is None:
            return range(0)
        first = self._follow(at) + 4
        end = first + width * self._read("<I", first - 4)
        if end > len(self.data):
            raise ValueError("a vector ends outside the file")
        return range(first, end, width)

    def _text_at(self, at: int) -> str:
        first = self._follow(at) + 4
        end = first + self._read("<I", first - 4)
        if self._read("B", end):
            raise ValueError("a string has no end")
        return self.data[first:end].decode()

    def has(self, number: int) -> bool:
        return self._field(number) is not None

    def number(self, number: int, code: str) -> int:
        return 0 if (at := self._field(number)) is None else self._read(code, at)

    def text(self, number: int) -> str:
        return "" if (at := self._field(number)) is None else self._text_at(at)

    def texts(self, number: int) -> list[str]:
        return [self._text_at(at) for at in self._items(number, 4)]

    def table(self, number: int) -> "_Table":
        if (at := self._field(number)) is None:
            raise ValueError("a table is missing")
        return _Table(self.data, self._follow(at))

    def tables(self, number: int) -> list["_Table"]:
        return [_Table(self.data, self._follow(at)) for at in self._items(number, 4)]


def read_ort_signature(data: bytes | mmap.mmap) -> ModelProto:
    """A model with the same inputs and outputs and no nodes. Raises ValueError on damage."""
    session = _Table(data, int.from_bytes(data[:4], "little"))
    session.text(0)  # The version is stored last, so this fails on a file that was cut short.
    graph = session.table(1).table(7)
    constants = {tensor.text(0) for tensor in graph.tables(0)}
    values = {value.text(0): value for value in graph.tables(1)}
    model = ModelProto()
    for number, described in ((5, model.graph.input), (6, model.graph.output)):
        for name in graph.texts(number):
            if name not in values:
                raise ValueError("an input or output is not described")
            if name not in constants:
                _copy_type(values[name].table(2), described.add(name=name).type, _DEEPEST_TYPE)
    return model


def _copy_type(info: _Table, into: TypeProto, depth_left: int) -> None:
    kind = info.number(1, "B")
    if kind == _SEQUENCE and depth_left:
        _copy_type(info.table(2).table(0), into.sequence_type.elem_type, depth_left - 1)
    elif kind == _TENSOR:
        _copy_tensor_type(info.table(2), into.tensor_type)
    else:
        into.map_type.SetInParent()


def _copy_tensor_type(tensor: _Table, into: TypeProto.Tensor) -> None:
    into.elem_type = tensor.number(0, "<i")
    if not tensor.has(1):
        return
    into.shape.SetInParent()
    for dimension in tensor.table(1).tables(0):
        size, copy = dimension.table(0), into.shape.dim.add()
        if size.number(0, "b") == _DIM_VALUE:
            copy.dim_value = size.number(1, "<q")
        elif size.number(0, "b") == _DIM_PARAM:
            copy.dim_param = size.text(2)
