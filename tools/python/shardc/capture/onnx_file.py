"""Joins the exported graphs into one ONNX file. docs/reference/formats.md describes it."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from shardc.capture.model import Weights
from shardc.capture.places import place_in_trace
from shardc.capture.stillness import held_still

PRODUCER, VERSION = "shardc.capture", 1
PARAMETER_KEY = "shardc.parameter"
# The importer reads `padding_idx` and detach() from this.
CALL_KEY = "pkg.torch.onnx.fx_node"
TRACE_KEY = "pkg.torch.onnx.stack_trace"
MOST_BYTES_INSIDE = 1 << 20
ALIGNMENT = 64


def _graphs_in(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs_in(attribute.g)


def _nodes_in(graph: Any) -> Iterator[Any]:
    return (node for each in _graphs_in(graph) for node in each.node)


def name_inputs(graph: Any, names: list[str], reserved: Collection[str]) -> None:
    """Renames the inputs in order, and whatever else has one of the reserved names."""
    given = {info.name: name for info, name in zip(graph.input, names, strict=True)}

    def renamed(name: str) -> str:
        return given.get(name, f"{name}'" if name in reserved else name)

    for each in _graphs_in(graph):
        for named in (*each.input, *each.output, *each.initializer):
            named.name = renamed(named.name)
        for node in each.node:
            node.input[:], node.output[:] = map(renamed, node.input), map(renamed, node.output)
        del each.value_info[:]


def take_rows_from(graph: Any, feature: str, labels: Collection[str]) -> None:
    """The exporter may ask a label for the batch size, but predictions have no label."""
    for node in _nodes_in(graph):
        is_rows = node.op_type == "Shape" and any(
            each.name == "end" and each.i == 1 for each in node.attribute
        )
        if is_rows and node.input[0] in labels:
            node.input[0] = feature


def part_of(graph: Any, name: str, inputs: Collection[str], outputs: Mapping[str, Any]) -> Any:
    """Returns what computes `outputs`, which gives each name the description of a value."""
    needed = {info.name for info in outputs.values()}
    nodes = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(
                read
                for inner in _nodes_in(helper.make_graph([node], "", [], []))
                for read in inner.input
            )
    copies = [
        helper.make_node("Identity", [info.name], [own], own) for own, info in outputs.items()
    ]
    return helper.make_graph(
        [*reversed(nodes), *copies],
        name,
        [
            helper.make_value_info(info.name, info.type)
            for info in graph.input
            if info.name in inputs
        ],
        [helper.make_value_info(own, info.type) for own, info in outputs.items()],
        [constant for constant in graph.initializer if constant.name in needed],
    )


class OnnxFile:
    def __init__(self, exported: Any, forward: Any, others: list[Any]) -> None:
        self._proto = helper.make_model(
            forward,
            producer_name=PRODUCER,
            model_version=VERSION,
            ir_version=exported.ir_version,
            opset_imports=[each for each in exported.opset_import if not each.domain],
        )
        for graph in others:
            self._proto.training_info.add().algorithm.CopyFrom(graph)
        # Where the user's code made each node, and the first node of each type.
        self._places: dict[str, str] = {}
        self.read: set[str] = set()
        self.read_to_predict = {name for node in _nodes_in(forward) for name in node.input}
        self._path = Path()
        for node in (node for graph in self._graphs(self._proto) for node in _nodes_in(graph)):
            self.read.update(node.input)
            metadata = {entry.key: entry.value for entry in node.metadata_props}
            for key in (f"'{node.name}'", node.op_type):
                self._places.setdefault(key, place_in_trace(metadata.get(TRACE_KEY, "")))
            del node.metadata_props[:]
            if re.search(r"aten\.(embedding|detach)\.", metadata.get(CALL_KEY, "")):
                node.metadata_props.add(key=CALL_KEY, value=metadata[CALL_KEY])

    @staticmethod
    def _graphs(proto: Any) -> list[Any]:
        return [proto.graph, *(info.algorithm for info in proto.training_info)]

    @property
    def selects(self) -> bool:
        """Whether a mask selects elements somewhere, as in x[mask]."""
        return "NonZero" in self._places

    def place_of(self, cause: str) -> str | None:
        """Returns the user's line for a node or an op that the executable's message names."""
        names = re.findall(r"'[^']+'", cause) + re.findall(r"\b[A-Z]\w+", cause)
        return next((self._places[name] for name in names if name in self._places), None)

    def write(self, path: Path, weights: Weights, without_values: Collection[str]) -> None:
        """Large weights go to PATH.data, straight from the module's memory."""
        self._path = path
        graph, data = self._proto.graph, path.with_name(f"{path.name}.data")
        for name, weight in weights.items():
            if name not in self.read:
                continue
            listing = graph.input if name in without_values else graph.value_info
            listing.append(
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, weight.shape)
            )
            kind = "trained" if weight.requires_grad else "frozen"
            listing[-1].metadata_props.add(key=PARAMETER_KEY, value=kind)
            if name not in without_values:
                graph.initializer.append(
                    _tensor_of(name, weight.detach().contiguous().numpy(), data)
                )
        path.write_bytes(self._proto.SerializeToString())

    def write_held_still(self, varies: bool) -> Path:
        """Writes the file again, beside itself, with its randomness held still."""
        proto = onnx.ModelProto()
        proto.CopyFrom(self._proto)
        for graph in [inner for each in self._graphs(proto) for inner in _graphs_in(each)]:
            nodes = [part for node in graph.node for part in held_still(node, varies)]
            del graph.node[:]
            graph.node.extend(nodes)
        path = self._path.with_name(f"still_{self._path.name}")
        path.write_bytes(proto.SerializeToString())
        return path


def _tensor_of(name: str, values: Any, data: Path) -> Any:
    if values.nbytes <= MOST_BYTES_INSIDE:
        return numpy_helper.from_array(values, name)
    with data.open("ab") as file:
        file.write(bytes(-file.tell() % ALIGNMENT))
        where = {"location": data.name, "offset": file.tell(), "length": values.nbytes}
        file.write(values)
    tensor = onnx.TensorProto(name=name, data_type=onnx.TensorProto.FLOAT, dims=values.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in where.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor
