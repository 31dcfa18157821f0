"""Opens a model without its external weights, and says what a file is when it is not a model."""

import mmap
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

from farm.errors import InputError
from farm.models.ort_format import read_ort_signature
from farm.text import file_name

PROTOBUF_LIMIT = 2**31 - 1
LFS_POINTER = b"version https://git-lfs"
_DOWNLOAD_AGAIN = "Download or export it again."
_CONVERT = "Export or convert the model to ONNX."
_IMPOSTORS = (
    (LFS_POINTER, "a Git LFS pointer", "Run `git lfs pull` to get the model itself."),
    (b"<", "a web page", "Download the file itself (on Hugging Face: /resolve/, not /blob/)."),
    (b"PK\x03\x04", "a zip archive or a PyTorch checkpoint", f"Unpack it. Or: {_CONVERT}"),
    (b"\x1f\x8b", "a gzip archive", "Unpack it first."),
    (b"GGUF", "a GGUF file", _CONVERT),
    (b"\x7fELF", "a program", "Give programs with --binary."),
)


@dataclass(frozen=True)
class ModelFile:
    path: Path
    proto: ModelProto  # of a .ort model: only the inputs and outputs
    is_ort: bool

    @property
    def name(self) -> str:
        return file_name(self.path.stem) + (".ort" if self.is_ort else ".onnx")


def open_model(path: Path) -> ModelFile:
    try:
        if not path.stat().st_size:
            raise InputError(f"The model {path} is empty.", _DOWNLOAD_AGAIN)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[4:8] == b"ORTM":
                return ModelFile(path, _parse_ort(path, data), is_ort=True)
            return ModelFile(path, _parse_onnx(path, data), is_ort=False)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error


def _parse_ort(path: Path, data: mmap.mmap) -> ModelProto:
    try:
        return read_ort_signature(data)
    except ValueError as error:
        raise InputError(f"The model {path} is corrupt or cut short.", _DOWNLOAD_AGAIN) from error


def _parse_onnx(path: Path, data: mmap.mmap) -> ModelProto:
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip()
    for magic, kind, remedy in _IMPOSTORS:
        if start.startswith(magic):
            raise InputError(f"{path} is {kind}, not an ONNX model.", remedy)
    if data[4:8] == b"TFL3":
        raise InputError(f"{path} is a TensorFlow Lite model, not an ONNX model.", _CONVERT)
    if path.suffix.lower() == ".ort":
        raise InputError(
            f"{path} is not in the ORT format: it lacks the identifier ORTM.",
            "Convert it again, or name it .onnx if it is an ONNX model.",
        )
    if len(data) > PROTOBUF_LIMIT:
        raise InputError(
            f"{path} is over 2 GB, which no ONNX file can be.",
            "Save it with external data, and name the .onnx file, not the weights.",
        )
    model = ModelProto()
    try:
        model.ParseFromString(data[:])
    except (DecodeError, UnicodeDecodeError):
        model.Clear()
    graph = model.graph
    # Protobuf hands back bytes for a string that is not UTF-8.
    names_are_text = all(isinstance(value.name, str) for value in (*graph.input, *graph.output))
    if not (graph.output and names_are_text and (model.opset_import or 0 < model.ir_version < 3)):
        raise InputError(
            f"{path} is not an ONNX model, or is corrupt or cut short.", _DOWNLOAD_AGAIN
        )
    return model
