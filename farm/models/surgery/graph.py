"""A model's top-level nodes in running order, and what each one reads."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path

from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    helper,
    shape_inference,
)

from farm.errors import InputError
from farm.models.signature import model_inputs

_LARGEST_SHAPE_CONSTANT = 4096  # elements


class Graph:
    """Nodes are known by their place in `nodes`. `files` locates the external data."""

    def __init__(self, model: ModelProto, files: Mapping[str, Path]) -> None:
        self.model = model
        self.files = files
        self.nodes = _in_running_order(list(model.graph.node))
        self.reads = [reads_of(node) for node in self.nodes]
        self.writer = {
            name: at for at, node in enumerate(self.nodes) for name in node.output if name
        }
        self.inputs = model_inputs(model.graph)
        self.weights = {tensor.name for tensor in model.graph.initializer}
        self.weights |= {sparse.values.name for sparse in model.graph.sparse_initializer}

    def upstream(
        self, names: Iterable[str], is_given: Callable[[str], bool] = lambda _: False
    ) -> list[int]:
        """The nodes that it takes to compute these values."""
        found: set[int] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            at = self.writer.get(name)
            if at is not None and at not in found and not is_given(name):
                found.add(at)
                pending += self.reads[at]
        return sorted(found)

    def bare(self, places: Collection[int]) -> ModelProto:
        """These nodes with their weights and functions, but without inputs and outputs."""
        source = self.model
        nodes = [self.nodes[at] for at in sorted(places)]
        read = {name for at in places for name in self.reads[at]}
        model = ModelProto(
            ir_version=source.ir_version,
            opset_import=source.opset_import,
            metadata_props=source.metadata_props,
            functions=_called(nodes, source.functions),
        )
        graph = model.graph
        graph.name = source.graph.name or "reduced"
        graph.node.extend(nodes)
        graph.initializer.extend(t for t in source.graph.initializer if t.name in read)
        graph.sparse_initializer.extend(
            sparse for sparse in source.graph.sparse_initializer if sparse.values.name in read
        )
        return model

    @cached_property
    def constants(self) -> set[str]:
        """The values that depend on no input."""
        constants = set(self.weights)
        for node, reads in zip(self.nodes, self.reads, strict=True):
            is_pure = node.domain in ("", "ai.onnx") and not node.op_type.startswith("Random")
            if is_pure and constants.issuperset(reads):
                constants.update(node.output)
        return constants

    @cached_property
    def types(self) -> dict[str, TypeProto]:
        """As far as the model declares them or onnx can infer them."""
        graph = self.model.graph
        # onnx raises many kinds, also for models that ONNX Runtime can run.
        with contextlib.suppress(Exception):
            graph = shape_inference.infer_shapes(self._without_weights(), data_prop=True).graph
        values = (*graph.value_info, *graph.output, *graph.input)
        return {value.name: value.type for value in values if value.type.WhichOneof("value")}

    def _without_weights(self) -> ModelProto:
        source = self.model.graph
        model = ModelProto(
            ir_version=max(self.model.ir_version, 4),
            opset_import=self.model.opset_import,
            functions=self.model.functions,
            graph=GraphProto(node=self.nodes, output=source.output, value_info=source.value_info),
        )
        model.graph.input.extend(each for each in source.input if each.name not in self.weights)
        for tensor in source.initializer:
            if tensor.external_data or prod(tensor.dims) > _LARGEST_SHAPE_CONSTANT:
                stand_in = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                model.graph.input.append(stand_in)
            else:
                model.graph.initializer.append(tensor)
        return model


def bodies_of(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def reads_of(node: NodeProto) -> list[str]:
    """Its inputs but for the omitted ones, and what its subgraphs take from outside."""
    names = list(node.input)
    for body in bodies_of(node):
        own = {value.name for value in body.input} | {tensor.name for tensor in body.initializer}
        own |= {sparse.values.name for sparse in body.sparse_initializer}
        own |= {name for inner in body.node for name in inner.output}
        read = [name for inner in body.node for name in reads_of(inner)]
        names += [name for name in (*read, *(out.name for out in body.output)) if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def all_nodes(model: ModelProto) -> Iterator[NodeProto]:
    """With those of subgraphs and local functions."""
    yield from _nested(model.graph.node)
    for function in model.functions:
        yield from _nested(function.node)


def count_nodes(model: ModelProto) -> int:
    return sum(1 for _ in all_nodes(model))


def external_tensors(model: ModelProto) -> list[TensorProto]:
    nodes = list(all_nodes(model))
    graphs = [model.graph, *(body for node in nodes for body in bodies_of(node))]
    attributes = [attribute for node in nodes for attribute in node.attribute]
    sparse = [each for graph in graphs for each in graph.sparse_initializer]
    tensors = [
        *(tensor for graph in graphs for tensor in graph.initializer),
        *(tensor for each in sparse for tensor in (each.values, each.indices)),
        *(tensor for attribute in attributes for tensor in (attribute.t, *attribute.tensors)),
    ]
    return [tensor for tensor in tensors if tensor.data_location == TensorProto.EXTERNAL]


def _nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for body in bodies_of(node):
            yield from _nested(body.node)


def _called(nodes: Iterable[NodeProto], functions: Iterable[FunctionProto]) -> list[FunctionProto]:
    defined = {(each.domain, each.name, each.overload): each for each in functions}
    called = set()
    pending = list(_nested(nodes)) if defined else []
    while pending:
        node = pending.pop()
        key = node.domain, node.op_type, node.overload
        if key in defined and key not in called:
            called.add(key)
            pending += _nested(defined[key].node)
    return [function for key, function in defined.items() if key in called]


def _in_running_order(nodes: list[NodeProto]) -> list[NodeProto]:
    """ONNX demands this order, but ONNX Runtime also runs models that lack it."""
    writer = {name: at for at, node in enumerate(nodes) for name in node.output}
    needs = {
        at: [writer[name] for name in reads_of(node) if name in writer]
        for at, node in enumerate(nodes)
    }
    if all(earlier < at for at, its in needs.items() for earlier in its):
        return nodes
    try:
        return [nodes[at] for at in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise InputError("The model's graph has a cycle.", "Export the model again.") from error
