"""Small models for the tests."""

import numpy as np
import onnx
from onnx import numpy_helper, parser


def write_model(folder, graph, *, functions="", name="model.onnx", **weights):
    """Writes a model from ONNX's text form. A weight is an array, or the shape of a float one."""
    opsets = '["" : 21, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1]'
    model = parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> g {graph} {functions}")
    for key, value in weights.items():
        array = np.ones(value, np.float32) if isinstance(value, tuple) else value
        model.graph.initializer.append(numpy_helper.from_array(array, key))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def arrays(cases, number=0):
    files = cases.data_sets[number].files
    tensors = [onnx.load_tensor(path) for name, path in files.items() if name.startswith("input")]
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def contents(cases):
    return [path.read_bytes() for each in cases.data_sets for path in each.files.values()]
