"""The DNN, FM and DLRM of torch_models.py, with the ops that PyTorch exports, but without PyTorch.

The DLRM's bags are the exception: they are a Gather and a ReduceSum, where PyTorch writes a Loop.
"""

import math
import random
from array import array
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from tools.benchmark import workloads
from tools.benchmark.onnx_writer import FLOAT, INT64, Graph


class Layers(Graph):
    """Also saves each parameter's initial values as NAME.f32, for the peers to start from."""

    def __init__(self, folder: Path, sizes: dict[str, int]) -> None:
        super().__init__()
        self.sizes = sizes
        self.folder = folder
        self.random = random.Random(1)
        self.ids = self.input("ids", INT64, sizes.get("slots", workloads.SLOTS))
        self.dense = self.input("dense", FLOAT, workloads.DENSE_INPUTS)

    def uniform(self, name: str, shape: list[int], bound: float) -> str:
        draw = self.random.random
        data = array("f", (bound * (2 * draw() - 1) for _ in range(math.prod(shape)))).tobytes()
        (self.folder / f"{name}.f32").write_bytes(data)
        return self.parameter(name, shape, data)

    def embedding(self, name: str, width: int, ids: str) -> str:
        table = self.uniform(f"{name}.weight", [self.sizes["rows"], width], workloads.TABLE_BOUND)
        return self.node("Gather", table, ids)

    def linear(self, name: str, value: str, inputs: int, outputs: int) -> str:
        weight = self.uniform(f"{name}.weight", [outputs, inputs], inputs**-0.5)
        bias = self.uniform(f"{name}.bias", [outputs], inputs**-0.5)
        return self.node("Gemm", value, weight, bias, alpha=1.0, beta=1.0, transB=1)

    def perceptron(self, name: str, value: str, widths: Sequence[int]) -> str:
        for index, sides in enumerate(pairwise(widths)):
            value = self.node("Relu", value) if index > 0 else value
            value = self.linear(f"{name}.{2 * index}", value, *sides)
        return value

    def sum(self, value: str, keepdim: bool = False) -> str:
        return self.node("ReduceSum", value, self.integers([1]), keepdims=int(keepdim))


def dnn(graph: Layers) -> str:
    rows = graph.embedding("table", graph.sizes["width"], graph.ids)
    value = graph.node("Concat", graph.node("Flatten", rows, axis=1), graph.dense, axis=1)
    return graph.perceptron("layers", value, workloads.dnn_widths(**graph.sizes))


def fm(graph: Layers) -> str:
    factors = graph.embedding("factors", graph.sizes["width"], graph.ids)
    total = graph.sum(factors)
    square_of_sum = graph.node("Mul", total, total)
    sum_of_squares = graph.sum(graph.node("Mul", factors, factors))
    twice_pairs = graph.sum(graph.node("Sub", square_of_sum, sum_of_squares), keepdim=True)
    pairs = graph.node("Mul", twice_pairs, graph.scalar(0.5))
    sparse = graph.node("Add", graph.sum(graph.embedding("linear", 1, graph.ids)), pairs)
    return graph.node("Add", sparse, graph.linear("dense", graph.dense, workloads.DENSE_INPUTS, 1))


def dlrm(graph: Layers) -> str:
    width = graph.sizes["width"]
    bottom_widths = workloads.DENSE_INPUTS, graph.sizes["bottom"], width
    bottom = graph.perceptron("bottom", graph.dense, bottom_widths)
    ids = graph.node("Reshape", graph.ids, graph.integers([-1, workloads.DLRM_BAGS, 2]))
    vectors = [bottom]
    for index, name in enumerate(workloads.DLRM.tables):
        bag = graph.node("Gather", ids, graph.integers(index), axis=1)
        vectors.append(graph.sum(graph.embedding(name, width, bag)))
    rows = [graph.node("Unsqueeze", vector, graph.integers([1])) for vector in vectors]
    stack = graph.node("Concat", *rows, axis=1)
    dots = graph.node("MatMul", stack, graph.node("Transpose", stack, perm=[0, 2, 1]))
    flat = graph.node("Flatten", dots, axis=1)
    pairs = graph.node("Gather", flat, graph.integers(workloads.DLRM_PAIRS), axis=1)
    value = graph.node("Concat", bottom, pairs, axis=1)
    return graph.perceptron(
        "top", value, (width + len(workloads.DLRM_PAIRS), graph.sizes["hidden"], 1)
    )


def write_model(workload: workloads.Workload, folder: Path) -> None:
    graph = Layers(folder, workload.sizes)
    logit = {"DNN": dnn, "FM": fm, "DLRM": dlrm}[workload.name](graph)
    (folder / "model.onnx").write_bytes(graph.model(logit))
