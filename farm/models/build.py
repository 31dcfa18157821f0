"""Writes a model's data sets. This is the slow path behind `prepare_cases`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx import TensorProto

from farm.errors import InputError
from farm.models.bounds import Bounds
from farm.models.dataflow import Dataflow
from farm.models.dims import check_names, choose_dims
from farm.models.elements import ELEMENTS
from farm.models.external_data import flat_model_files
from farm.models.given import Given, dims_of, read_given
from farm.models.model_file import ModelFile, open_model
from farm.models.needs import ANYTHING, Need
from farm.models.records import GENERATED, DataSet, ModelCases
from farm.models.shapes import Shapes
from farm.models.signature import ModelInput, has_sequence_output, model_inputs
from farm.models.sources import Source
from farm.models.values import customary_values, generate
from farm.text import file_name, plural


@dataclass(frozen=True)
class Request:
    model: Path
    seed: int
    dims: Mapping[str, int]
    sources: Sequence[Source]
    count: int
    found_beside_model: bool


def build_cases(request: Request, folder: Path) -> ModelCases:
    model = open_model(request.model)
    builder = _Builder(model, request, folder)
    model_files = flat_model_files(model, folder)
    data_sets = builder.data_sets()
    return ModelCases(
        model_name=model.name,
        model_files=model_files,
        data_sets=tuple(data_sets),
        dims=data_sets[0].dims if data_sets else builder.dims_under_dash_i(),
        notes=tuple(dict.fromkeys(builder.notes)),
        ir_version=None if model.is_ort else model.proto.ir_version,
        has_sequence_output=has_sequence_output(model.proto.graph),
        has_no_inputs=not builder.inputs,
    )


class _Builder:
    def __init__(self, model: ModelFile, request: Request, folder: Path) -> None:
        self.model = model
        self.request = request
        self.folder = folder
        self.inputs = model_inputs(model.proto.graph)
        check_names(request.dims, self.inputs)
        self.flow = Dataflow(model.proto)
        self.notes: list[str] = []
        self._bounds: dict[tuple[tuple[int, ...], ...], Bounds] = {}

    def data_sets(self) -> list[DataSet]:
        request = self.request
        if request.sources and (given := self._from_sources()):
            return given
        if self.model.is_ort and self._suits_dash_i():
            self.notes.append(
                "A .ort model without --inputs runs on perf_test's own inputs (-I): "
                "zeros, with every free dimension 1."
            )
            return []
        return [self._write(n, f"test_data_set_{n}", {}, None) for n in range(request.count)]

    def dims_under_dash_i(self) -> dict[str, int]:
        return {name: 1 for each in self.inputs for name in each.free_dims}

    def _suits_dash_i(self) -> bool:
        is_plain = all(not i.is_sequence and ELEMENTS[i.data_type].bits >= 8 for i in self.inputs)
        return is_plain and not self.request.dims and self.request.count == 1

    def _from_sources(self) -> list[DataSet]:
        request = self.request
        try:
            data_sets = [
                self._write(n, name, read_given(source, self.inputs), source)
                for n, (name, source) in enumerate(_named(request.sources))
            ]
        except InputError as error:
            # Several models often share a folder, and the data may be another one's.
            if not request.found_beside_model:
                raise
            self.notes = [f"The data beside the model was not used. {error.problem}"]
            return []
        if request.found_beside_model:
            names = ", ".join(data_set.name for data_set in data_sets)
            self.notes.insert(0, f"Using the inputs found beside the model: {names}.")
        if request.count > len(data_sets):
            self.notes.append(
                f"The inputs make {plural(len(data_sets), 'data set')}, not {request.count}."
            )
        return data_sets

    def _write(self, number: int, name: str, given: Given, source: Source | None) -> DataSet:
        known = {**self.request.dims, **dims_of(given, self.inputs, self.request.dims)}
        dims = choose_dims(self.inputs, known, self.flow)
        missing = [each for each in self.inputs if each.name not in given]
        self._explain(missing, {n: size for n, size in dims.items() if n not in known}, source)
        folder = self.folder / f"set{number}"
        folder.mkdir(exist_ok=True)
        files = {}
        for place, each in enumerate(self.inputs):
            tensors = given.get(each.name) or self._generate(each, dims, given, number)
            path = files[f"input_{place}.pb"] = folder / f"input_{place}.pb"
            path.write_bytes(each.pack(tensors))
        # Expected outputs hold only for the very inputs that they came with.
        if source and not missing:
            outputs = {path.name: path for path in source.outputs}
            if outputs.keys() == {f"output_{n}.pb" for n in range(len(outputs))}:
                files |= outputs
        return DataSet(name, files, source.origin if source else GENERATED, dims)

    def _generate(
        self, model_input: ModelInput, dims: Mapping[str, int], given: Given, number: int
    ) -> list[TensorProto]:
        shapes = {
            each.name: tuple(given[each.name][0].dims)
            if each.name in given
            else each.shape_with(dims)
            for each in self.inputs
        }
        bounds = self._bounds.setdefault(tuple(shapes.values()), Bounds(Shapes(self.flow, shapes)))
        custom = customary_values(model_input, self.inputs, dims)
        is_wide_integer = ELEMENTS[model_input.data_type].name in ("int32", "int64")
        if self.model.is_ort and custom == ANYTHING and is_wide_integer:
            custom = Need(0, 1)  # It may be an index, and the size of its table is not known.
        need = bounds.need(model_input.name)
        return generate(model_input, dims, need, custom, f"{self.request.seed}/{number}")

    def _explain(
        self, missing: Sequence[ModelInput], defaults: Mapping[str, int], source: Source | None
    ) -> None:
        if not missing:
            return
        if source:
            names = ", ".join(each.name for each in missing)
            self.notes.append(f"Generated the inputs that were not given: {names}.")
        if defaults:
            sizes = ", ".join(f"{name}={size}" for name, size in defaults.items())
            self.notes.append(
                f"Free dimensions took the default: {sizes}. Set them with --dim NAME=N."
            )
        if unranked := [each.name for each in missing if not each.has_rank]:
            self.notes.append(
                f"The model states no shape for {', '.join(unranked)}: using one axis."
            )
        if self.model.is_ort:
            self.notes.append(
                "Values for a .ort model follow the names and types of its inputs, not its graph."
            )


def _named(sources: Sequence[Source]) -> list[tuple[str, Source]]:
    named: dict[str, Source] = {}
    for number, source in enumerate(sources):
        name = (
            file_name(source.folder.resolve().name) if source.folder else f"test_data_set_{number}"
        )
        while name in named:
            name = f"{name}-{number}"
        named[name] = source
    return list(named.items())
