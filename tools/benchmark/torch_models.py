"""The workloads as their author would write them. onnx_models.py mirrors the first three.

`forward` looks up the rows and `score` does the rest, so that FBGEMM's tables can take its place.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn

from tools.benchmark import workloads
from tools.benchmark.workloads import DENSE_INPUTS, DLRM_PAIRS, Workload


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    layers = [(nn.Linear(*sides), nn.ReLU(inplace=True)) for sides in pairwise(widths)]
    return nn.Sequential(*[layer for pair in layers for layer in pair][:-1])


class Dnn(nn.Module):
    def __init__(self, rows: int, width: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.layers = perceptron(workloads.dnn_widths(width, hidden, layers))

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(ids), dense)

    def score(self, rows: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        logit: torch.Tensor = self.layers(torch.cat([rows.flatten(1), dense], dim=1))
        return logit


class Fm(nn.Module):
    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.factors = nn.Embedding(rows, width, sparse=True)
        self.linear = nn.Embedding(rows, 1, sparse=True)
        self.dense = nn.Linear(DENSE_INPUTS, 1)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return self.score(self.factors(ids), self.linear(ids), dense)

    def score(
        self, factors: torch.Tensor, linear: torch.Tensor, dense: torch.Tensor
    ) -> torch.Tensor:
        total = factors.sum(1)
        pairs = 0.5 * (total * total - (factors * factors).sum(1)).sum(1, keepdim=True)
        logit: torch.Tensor = linear.sum(1) + pairs + self.dense(dense)
        return logit


class Dlrm(nn.Module):
    """A summing bag of two ids for each table, and then the dot products of all pairs."""

    def __init__(self, rows: int, width: int, bottom: int, hidden: int) -> None:
        super().__init__()
        self.bags = nn.ModuleList(
            nn.EmbeddingBag(rows, width, mode="sum", sparse=True) for _ in workloads.DLRM.tables
        )
        self.bottom = perceptron([DENSE_INPUTS, bottom, width])
        self.top = perceptron([width + len(DLRM_PAIRS), hidden, 1])
        self.pairs = nn.Buffer(torch.tensor(DLRM_PAIRS), persistent=False)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        bags = [bag(own) for bag, own in zip(self.bags, ids.split(2, dim=1), strict=True)]
        return self.score(torch.stack(bags, dim=1), dense)

    def score(self, bags: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        bottom = self.bottom(dense)
        stack = torch.cat([bottom.unsqueeze(1), bags], dim=1)
        pairs = torch.bmm(stack, stack.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        logit: torch.Tensor = self.top(torch.cat([bottom, pairs], dim=1))
        return logit


class Dcn(nn.Module):
    """DCN-v2, with the deep network stacked on the cross network."""

    def __init__(self, rows: int, slots: int, width: int, layers: int, hidden: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.cross = nn.ModuleList(nn.Linear(slots * width, slots * width) for _ in range(layers))
        self.deep = perceptron([slots * width + DENSE_INPUTS, hidden, 1])

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(ids), dense)

    def score(self, rows: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        first = value = rows.flatten(1)
        for layer in self.cross:
            value = first * layer(value) + value
        logit: torch.Tensor = self.deep(torch.cat([value, dense], dim=1))
        return logit


class Din(nn.Module):
    """Target attention: scores each item of the history against the target. Id 0 is padding."""

    def __init__(self, rows: int, length: int, width: int, hidden: int) -> None:
        super().__init__()
        self.length = length
        self.table = nn.Embedding(rows, width, sparse=True)
        self.attention = perceptron([4 * width, hidden, 1])
        self.top = perceptron([2 * width, hidden, 1])

    def forward(self, history: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(history), self.table(target), history)

    def score(self, keys: torch.Tensor, item: torch.Tensor, history: torch.Tensor) -> torch.Tensor:
        query = item.expand(-1, self.length, -1)
        scores = self.attention(torch.cat([query, keys, query - keys, query * keys], dim=2))
        weights = scores.squeeze(2).masked_fill(history == 0, -1e9).softmax(1)
        interest = (weights.unsqueeze(2) * keys).sum(1)
        logit: torch.Tensor = self.top(torch.cat([interest, item.squeeze(1)], dim=1))
        return logit


class Transformer(nn.Module):
    """Encodes the history, and scores its mean with the target."""

    def __init__(
        self, rows: int, length: int, width: int, heads: int, hidden: int, layers: int
    ) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.positions = nn.Parameter(0.02 * torch.randn(length, width))
        self.layers = nn.Sequential()
        for _ in range(layers):
            # No dropout, since shardc and PyTorch would draw different masks.
            self.layers.append(
                nn.TransformerEncoderLayer(width, heads, hidden, dropout=0.0, batch_first=True)
            )
        self.top = perceptron([2 * width, width, 1])

    def forward(self, history: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(history), self.table(target))

    def score(self, items: torch.Tensor, item: torch.Tensor) -> torch.Tensor:
        interest = self.layers(items + self.positions).mean(1)
        logit: torch.Tensor = self.top(torch.cat([interest, item.squeeze(1)], dim=1))
        return logit


class Gru(nn.Module):
    """Scores the state after the history's last item with the target."""

    kind: type[nn.GRU | nn.LSTM] = nn.GRU

    def __init__(self, rows: int, length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.recurrent = self.kind(width, width, batch_first=True)
        self.top = perceptron([2 * width, width, 1])

    def forward(self, history: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(history), self.table(target))

    def score(self, items: torch.Tensor, item: torch.Tensor) -> torch.Tensor:
        states, _ = self.recurrent(items)
        logit: torch.Tensor = self.top(torch.cat([states[:, -1], item.squeeze(1)], dim=1))
        return logit


class Lstm(Gru):
    kind = nn.LSTM


class XDeepFm(nn.Module):
    """Each layer of its compressed interaction network is a 1 x 1 convolution of outer products."""

    def __init__(
        self, rows: int, slots: int, width: int, maps: int, layers: int, hidden: int
    ) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.linear = nn.Embedding(rows, 1, sparse=True)
        self.cin = nn.ModuleList(
            nn.Conv1d(slots * (maps if layer else slots), maps, 1) for layer in range(layers)
        )
        self.cin_top = nn.Linear(layers * maps, 1)
        self.deep = perceptron([slots * width + DENSE_INPUTS, hidden, 1])

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(ids), self.linear(ids), dense)

    def score(self, first: torch.Tensor, linear: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        value, pooled = first, []
        for layer in self.cin:
            value = layer((value.unsqueeze(2) * first.unsqueeze(1)).flatten(1, 2)).relu()
            pooled.append(value.sum(2))
        deep = self.deep(torch.cat([first.flatten(1), dense], dim=1))
        logit: torch.Tensor = linear.sum(1) + self.cin_top(torch.cat(pooled, dim=1)) + deep
        return logit


class ItemSoftmax(nn.Module):
    """Scores every item as the next one, from the mean of the history."""

    def __init__(self, rows: int, length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.layers = perceptron([width, width, rows])

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(history).mean(1))

    def score(self, interest: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(interest)
        return logits


class DcnMix(nn.Module):
    """DCN-v2 whose cross layers are gated mixtures of low-rank experts."""

    def __init__(
        self, rows: int, slots: int, width: int, layers: int, experts: int, rank: int
    ) -> None:
        super().__init__()
        size = slots * width

        def expert() -> nn.Module:
            down, middle = nn.Linear(size, rank, bias=False), nn.Linear(rank, rank, bias=False)
            return nn.Sequential(down, nn.Tanh(), middle, nn.Tanh(), nn.Linear(rank, size))

        self.table = nn.Embedding(rows, width, sparse=True)
        self.gates = nn.ModuleList(nn.Linear(size, experts) for _ in range(layers))
        self.experts = nn.ModuleList(expert() for _ in range(layers * experts))
        self.top = nn.Linear(size + DENSE_INPUTS, 1)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(ids), dense)

    def score(self, rows: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        first = value = rows.flatten(1)
        count = len(self.experts) // len(self.gates)
        for layer, gate in enumerate(self.gates):
            opinions = [self.experts[layer * count + index](value) for index in range(count)]
            weights = gate(value).softmax(1).unsqueeze(2)
            value = first * (torch.stack(opinions, dim=1) * weights).sum(1) + value
        logit: torch.Tensor = self.top(torch.cat([value, dense], dim=1))
        return logit


class AutoInt(nn.Module):
    """Self-attention among the slots, written out as products and a softmax."""

    def __init__(self, rows: int, slots: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.heads = heads
        self.table = nn.Embedding(rows, width, sparse=True)
        self.projections = nn.ModuleList(nn.Linear(width, 4 * width) for _ in range(layers))
        self.top = nn.Linear(slots * width + DENSE_INPUTS, 1)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(ids), dense)

    def score(self, rows: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        for projection in self.projections:
            *parts, residual = projection(rows).chunk(4, dim=2)
            query, key, value = (x.unflatten(2, (self.heads, -1)).transpose(1, 2) for x in parts)
            weights = (query @ key.transpose(2, 3)).softmax(3)
            rows = ((weights @ value).transpose(1, 2).flatten(2) + residual).relu()
        logit: torch.Tensor = self.top(torch.cat([rows.flatten(1), dense], dim=1))
        return logit


class CausalBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.after = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, items: torch.Tensor) -> torch.Tensor:
        parts = self.before(items).chunk(3, dim=2)
        query, key, value = (x.unflatten(2, (self.heads, -1)).transpose(1, 2) for x in parts)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        items = items + self.after(attended.transpose(1, 2).flatten(2))
        result: torch.Tensor = items + self.feed_forward(items)
        return result


class SasRec(nn.Module):
    """Causal attention with GELU. The score is the last position's dot product with the target."""

    def __init__(self, rows: int, length: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.positions = nn.Parameter(0.02 * torch.randn(length, width))
        self.blocks = nn.Sequential(*(CausalBlock(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)

    def forward(self, history: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(history), self.table(target))

    def score(self, items: torch.Tensor, item: torch.Tensor) -> torch.Tensor:
        interest: torch.Tensor = self.norm(self.blocks(items + self.positions)[:, -1])
        return (interest * item.squeeze(1)).sum(1, keepdim=True)


class Narm(nn.Module):
    """A GRU, additive attention over its states, and a score for every item as the next one."""

    def __init__(self, rows: int, length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width, sparse=True)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.of_each = nn.Linear(width, width, bias=False)
        self.of_last = nn.Linear(width, width, bias=False)
        self.weigh = nn.Linear(width, 1, bias=False)
        self.top = nn.Linear(2 * width, rows)

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        return self.score(self.table(history))

    def score(self, items: torch.Tensor) -> torch.Tensor:
        states, _ = self.gru(items)
        last = states[:, -1]
        weights = self.weigh((self.of_each(states) + self.of_last(last).unsqueeze(1)).sigmoid())
        logits: torch.Tensor = self.top(torch.cat([(weights * states).sum(1), last], dim=1))
        return logits


MODELS: dict[str, type[nn.Module]] = {
    workloads.DNN.name: Dnn,
    workloads.FM.name: Fm,
    workloads.DLRM.name: Dlrm,
    workloads.DCN.name: Dcn,
    workloads.DIN.name: Din,
    workloads.TRANSFORMER.name: Transformer,
    workloads.GRU.name: Gru,
    workloads.XDEEPFM.name: XDeepFm,
    workloads.SOFTMAX.name: ItemSoftmax,
    workloads.DCN_MIX.name: DcnMix,
    workloads.AUTOINT.name: AutoInt,
    workloads.SASREC.name: SasRec,
    workloads.LSTM.name: Lstm,
    workloads.NARM.name: Narm,
}


def make_model(workload: Workload) -> nn.Module:
    return MODELS[workload.name](**workload.sizes)
