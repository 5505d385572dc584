"""The workloads as their author would write them. onnx_models.py mirrors these."""

from itertools import pairwise

import torch
from torch import nn

from tools.benchmark import workloads


class Dnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(workloads.TABLE_ROWS, workloads.DNN_TABLE_WIDTH, sparse=True)
        self.layers = nn.ModuleList(nn.Linear(*sides) for sides in pairwise(workloads.DNN_WIDTHS))

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        value = torch.cat([self.table(ids).flatten(1), dense], dim=1)
        for index, layer in enumerate(self.layers):
            value = layer(value.relu_() if index > 0 else value)
        return value


class Fm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.factors = nn.Embedding(workloads.TABLE_ROWS, workloads.FM_TABLE_WIDTH, sparse=True)
        self.linear = nn.Embedding(workloads.TABLE_ROWS, 1, sparse=True)
        self.dense = nn.Linear(workloads.DENSE_INPUTS, 1)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        factors = self.factors(ids)
        total = factors.sum(1)
        pairs = 0.5 * (total * total - (factors * factors).sum(1)).sum(1, keepdim=True)
        logit: torch.Tensor = self.linear(ids).sum(1) + pairs + self.dense(dense)
        return logit


MODELS: dict[workloads.Workload, type[nn.Module]] = {workloads.DNN: Dnn, workloads.FM: Fm}
