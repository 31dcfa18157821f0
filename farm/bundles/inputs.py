"""Keeps a small bundle from making the host write large inputs."""

import math
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from farm.bundles.archive import refusal
from farm.bundles.manifest import MODEL, Workload
from farm.errors import InputError
from farm.runners.variant import Variant

MOST_GENERATED_ELEMENTS = 50_000_000
_TENSOR_FILE = re.compile(r"(in|out)put_[0-9]+\.pb")


def check_input_names(workload: Workload, paths: Sequence[str]) -> None:
    """Only plain tensors: an .npz is a zip file again, with no limit of its own."""
    if workload.variant.data_sets != 1 or workload.variant.edge_values:
        raise refusal("it asks for more inputs to be generated")
    if workload.model and str(PurePosixPath(workload.model).parent) != MODEL:
        raise refusal(f"its model is not in {MODEL}/")
    for path in paths:
        if path.casefold().startswith(f"{MODEL}/test_data_set") and path.count("/") > 2:
            raise refusal(f"{path} would be taken for an input")
    for folder in workload.inputs:
        names = [path[len(folder) + 1 :] for path in paths if path.startswith(f"{folder}/")]
        if not names or not all(map(_TENSOR_FILE.fullmatch, names)):
            raise refusal(f"the input {folder} is not a folder of input_K.pb files")


def check_generated_size(variant: Variant) -> None:
    """A bundle brings whole data sets, or none if the program makes its own."""
    if variant.model is None:
        return
    from farm.models.dataflow import Dataflow
    from farm.models.dims import choose_dims
    from farm.models.model_file import open_model
    from farm.models.signature import model_inputs

    try:
        model = open_model(variant.model).proto
        inputs = model_inputs(model.graph)
        dims = {} if variant.inputs else choose_dims(inputs, variant.dims, Dataflow(model))
    except InputError:
        return  # nothing can be generated for it either
    for folder in variant.inputs:
        if len([*folder.glob("input_*.pb")]) < len(inputs):
            raise refusal(f"the data set {folder.name} lacks some of the model's inputs")
    if variant.inputs or not inputs:
        return
    elements = sum(
        math.prod(size or 1 for size in each.shape_with(dims)) * dims.get(each.length_dim or "", 1)
        for each in inputs
    )
    if variant.cycle_data_sets:
        raise refusal("it asks for more inputs to be generated")
    if elements > MOST_GENERATED_ELEMENTS:
        raise refusal(
            f"it asks for inputs of {elements:,} elements to be generated, "
            f"and the limit is {MOST_GENERATED_ELEMENTS:,}"
        )
