"""Brings the nodes of local functions and subgraphs to the top level, where they can be cut."""

import contextlib
from collections.abc import Iterator

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper, inliner

from farm.models.surgery.cutting import Part, cut
from farm.models.surgery.flow import Flow, Value
from farm.models.surgery.graph import Graph
from farm.models.walk import bodies_of


def openings(part: Part) -> Iterator[Part]:
    """Graphs with fewer nodes in all. None of them need compute the same."""
    case = cut(part)
    flow = part.flow.through(Graph(case.model, case.files), case.inputs)
    if inlined := _inlined(case.model):
        yield Part.whole(flow.through(Graph(inlined, case.files), case.inputs))
    for at, node in enumerate(flow.graph.nodes):
        for body in _likeliest_first(node, flow):
            bound = _first_round(node, body, flow)
            if body.node and bound is not None:
                yield _entered(flow, at, body, bound)


def _inlined(model: ModelProto) -> ModelProto | None:
    if model.functions:
        # onnx raises many kinds, such as when a function imports another opset.
        with contextlib.suppress(Exception):
            inlined = inliner.inline_local_functions(model)
            return inlined if len(inlined.functions) < len(model.functions) else None
    return None


def _likeliest_first(node: NodeProto, flow: Flow) -> list[GraphProto]:
    if node.op_type != "If":
        return list(bodies_of(node))
    taken = "then_branch" if np.all(flow.value(node.input[0])) else "else_branch"
    return [each.g for each in sorted(node.attribute, key=lambda each: each.name != taken)]


def _first_round(node: NodeProto, body: GraphProto, flow: Flow) -> dict[str, Value] | None:
    """The body's inputs when it first runs. None if this operator's way is not known."""
    values: list[Value] = []
    if node.op_type == "Loop":
        values = [np.array(0, np.int64), np.array(True), *map(flow.value, node.input[2:])]
    elif node.op_type == "Scan" and all(node.input):
        settings = {each.name: each for each in node.attribute}
        scanned = settings["num_scan_inputs"].i
        axes = settings["scan_input_axes"].ints if "scan_input_axes" in settings else [0] * scanned
        values = [flow.value(name) for name in node.input]
        for place, axis in enumerate(axes, len(values) - scanned):
            try:
                values[place] = np.asarray(np.take(values[place], 0, axis))
            except (IndexError, ValueError):
                return None
    if len(values) != len(body.input):
        return None
    return {each.name: value for each, value in zip(body.input, values, strict=True)}


def _entered(flow: Flow, at: int, body: GraphProto, bound: dict[str, Value]) -> Part:
    """The nodes before the one at `at`, and then its body in place of all the rest."""
    model = ModelProto()
    model.CopyFrom(flow.graph.model)
    graph = model.graph
    del graph.node[at:], graph.output[:]
    graph.node.extend(body.node)
    graph.output.extend(body.output)
    graph.initializer.extend(body.initializer)
    graph.sparse_initializer.extend(body.sparse_initializer)
    graph.value_info.extend(body.value_info)
    outer = [value for value in graph.input if value.name not in bound]
    inner = [helper.make_value_info(name, flow.type_of("", value)) for name, value in bound.items()]
    graph.ClearField("input")
    graph.input.extend([*outer, *inner])
    return Part.whole(flow.through(Graph(model, flow.graph.files), {**flow.inputs, **bound}))
