"""The models of torch_models.py, for Paddle's static graph."""

from itertools import pairwise

import paddle
from paddle import nn
from paddle.static import Variable

from tools.benchmark import workloads
from tools.benchmark.workloads import Workload


def uniform(bound: float, name: str | None = None) -> paddle.ParamAttr:
    return paddle.ParamAttr(name=name, initializer=nn.initializer.Uniform(-bound, bound))


def embedding(workload: Workload, name: str, width: int, ids: Variable) -> Variable:
    weights = uniform(workloads.TABLE_BOUND, name)
    return nn.Embedding(workload.table_rows, width, sparse=True, weight_attr=weights)(ids)


def linear(value: Variable, inputs: int, outputs: int) -> Variable:
    return nn.Linear(inputs, outputs, uniform(inputs**-0.5), uniform(inputs**-0.5))(value)


def dnn(workload: Workload, ids: Variable, dense: Variable) -> Variable:
    rows = embedding(workload, "table", workload.sizes["width"], ids)
    value = paddle.concat([rows.flatten(1), dense], axis=1)
    for index, sides in enumerate(pairwise(workloads.dnn_widths(**workload.sizes))):
        value = linear(nn.functional.relu(value) if index > 0 else value, *sides)
    return value


def fm(workload: Workload, ids: Variable, dense: Variable) -> Variable:
    factors = embedding(workload, "factors", workload.sizes["width"], ids)
    pairs = 0.5 * (factors.sum(1).square() - factors.square().sum(1)).sum(1, keepdim=True)
    sparse = embedding(workload, "linear", 1, ids).sum(1) + pairs
    return sparse + linear(dense, workloads.DENSE_INPUTS, 1)


MODELS = {"DNN": dnn, "FM": fm}
