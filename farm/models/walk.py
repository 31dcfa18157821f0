"""Finds a model's nodes and tensors, also those inside subgraphs and local functions."""

from collections.abc import Iterable, Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto


def weight_names(graph: GraphProto) -> set[str]:
    sparse = {each.values.name for each in graph.sparse_initializer}
    return {tensor.name for tensor in graph.initializer} | sparse


def bodies_of(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(model: ModelProto) -> Iterator[NodeProto]:
    """With those of subgraphs and local functions."""
    yield from nested_nodes(model.graph.node)
    for function in model.functions:
        yield from nested_nodes(function.node)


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


def nested_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for body in bodies_of(node):
            yield from nested_nodes(body.node)
