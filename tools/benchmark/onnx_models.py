"""The models of torch_models.py, node for node as PyTorch exports them."""

import math
import random
from array import array
from itertools import pairwise
from pathlib import Path

from tools.benchmark import workloads
from tools.benchmark.onnx_writer import FLOAT, INT64, Graph

TABLE_BOUND = 0.01


class Layers(Graph):
    """Also saves each parameter's initial values as NAME.f32, for the peers to start from."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.random = random.Random(1)
        self.ids = self.input("ids", INT64, workloads.SLOTS)
        self.dense = self.input("dense", FLOAT, workloads.DENSE_INPUTS)

    def uniform(self, name: str, shape: list[int], bound: float) -> str:
        draw = self.random.random
        data = array("f", (bound * (2 * draw() - 1) for _ in range(math.prod(shape)))).tobytes()
        (self.folder / f"{name}.f32").write_bytes(data)
        return self.parameter(name, shape, data)

    def embedding(self, name: str, width: int) -> str:
        table = self.uniform(f"{name}.weight", [workloads.TABLE_ROWS, width], TABLE_BOUND)
        return self.node("Gather", table, self.ids)

    def linear(self, name: str, value: str, inputs: int, outputs: int) -> str:
        weight = self.uniform(f"{name}.weight", [outputs, inputs], inputs**-0.5)
        bias = self.uniform(f"{name}.bias", [outputs], inputs**-0.5)
        return self.node("Gemm", value, weight, bias, alpha=1.0, beta=1.0, transB=1)

    def sum(self, value: str, keepdim: bool = False) -> str:
        return self.node("ReduceSum", value, self.axes(1), keepdims=int(keepdim))


def dnn(graph: Layers) -> str:
    rows = graph.node("Flatten", graph.embedding("table", workloads.DNN_TABLE_WIDTH), axis=1)
    value = graph.node("Concat", rows, graph.dense, axis=1)
    for index, (inputs, outputs) in enumerate(pairwise(workloads.DNN_WIDTHS)):
        if index > 0:
            value = graph.node("Relu", value)
        value = graph.linear(f"layers.{index}", value, inputs, outputs)
    return value


def fm(graph: Layers) -> str:
    factors = graph.embedding("factors", workloads.FM_TABLE_WIDTH)
    total = graph.sum(factors)
    square_of_sum = graph.node("Mul", total, total)
    sum_of_squares = graph.sum(graph.node("Mul", factors, factors))
    twice_pairs = graph.sum(graph.node("Sub", square_of_sum, sum_of_squares), keepdim=True)
    pairs = graph.node("Mul", twice_pairs, graph.scalar(0.5))
    sparse = graph.node("Add", graph.sum(graph.embedding("linear", 1)), pairs)
    return graph.node("Add", sparse, graph.linear("dense", graph.dense, workloads.DENSE_INPUTS, 1))


def write_model(workload: workloads.Workload, folder: Path) -> None:
    graph = Layers(folder)
    logit = {workloads.DNN: dnn, workloads.FM: fm}[workload](graph)
    (folder / "model.onnx").write_bytes(graph.model(logit))
