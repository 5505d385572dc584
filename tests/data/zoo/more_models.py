"""Recommender models that lean on the ops which those of export_zoo.py do not use."""

import torch
from export_zoo import DENSE, ROWS, SLOTS, WIDTH, history, ids, ragged, tabular
from torch import nn
from torch.nn import functional


class Sasrec(nn.Module):
    """A causal transformer, whose state at the last real item scores all items."""

    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(ROWS, WIDTH, padding_idx=0)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 8, dropout=0.1, batch_first=True)
        self.head = nn.Linear(WIDTH, ROWS)

    def forward(self, history, target):
        length = history.shape[1]
        future = torch.triu(torch.ones(length, length, dtype=torch.bool), 1)
        states = self.layer(self.items(history), src_mask=future, is_causal=False)
        last = ((history != 0).sum(1) - 1).view(-1, 1, 1).expand(-1, 1, WIDTH)
        scores = self.head(states.gather(1, last).squeeze(1))
        return functional.cross_entropy(scores, target % 4, ignore_index=0)


class Dien(nn.Module):
    """Recurrent layers over the history, then attention that returns its weights."""

    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(ROWS, WIDTH, padding_idx=0)
        self.gru = nn.GRU(WIDTH, 4, batch_first=True)
        self.lstm = nn.LSTM(4, 2, batch_first=True, bidirectional=True)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.head = nn.Linear(8, 1)

    def forward(self, history):
        states, final = self.gru(self.items(history))
        states, _ = self.lstm(states)
        mixed, _ = self.attention(states, states, states)
        last = (history > 0).long().sum(1) - 1
        return self.head(torch.cat([mixed[torch.arange(history.shape[0]), last], final[0]], 1))


class Xdeepfm(nn.Module):
    """Quotient and remainder tables, a convolution over outer products, and a top-2 gate."""

    def __init__(self):
        super().__init__()
        self.quotients, self.remainders = nn.Embedding(8, WIDTH), nn.Embedding(7, WIDTH)
        self.compress = nn.Conv1d(SLOTS * SLOTS, 4, 1)
        self.gate = nn.Linear(DENSE, 4)
        self.head = nn.Linear(14, 1)

    def forward(self, ids, dense):
        x = self.quotients(ids // 7) * self.remainders(ids.clamp(max=40) % 7)
        maps = functional.silu(self.compress(torch.einsum("bhd,bmd->bhmd", x, x).flatten(1, 2)))
        best, places = self.gate(dense).topk(2)
        gates = torch.zeros_like(dense).scatter(1, places, best.softmax(1))
        first, second, third = x.unbind(1)
        left, right = functional.leaky_relu(first, 0.1).chunk(2, 1)
        features = [
            maps.amax(2) * gates,
            functional.pad(functional.softplus(left) * functional.elu(right), (1, 0))
            .cumsum(1)
            .log_softmax(1),
            functional.cosine_similarity(second, third).unsqueeze(1),
            third.var(1, keepdim=True),
            functional.one_hot(ids[:, 0] % 3, 3).float(),
        ]
        return self.head(torch.cat(features, 1))


class FixedBags(nn.Module):
    def __init__(self, **options):
        super().__init__()
        modes = ["sum", "mean", "max"]
        self.bags = nn.ModuleList(nn.EmbeddingBag(ROWS, 2, mode=m, **options) for m in modes)

    def forward(self, history):
        return torch.cat([bag(history) for bag in self.bags], 1)


class MaxBag(nn.Module):
    def __init__(self):
        super().__init__()
        self.bag = nn.EmbeddingBag(ROWS, WIDTH, mode="max")
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, ids, offsets):
        return self.head(self.bag(ids, offsets))


class ClosedBag(nn.Module):
    """Its offsets end with the total, as TorchRec's do."""

    def __init__(self):
        super().__init__()
        self.bag = nn.EmbeddingBag(ROWS, 2, mode="sum", include_last_offset=True)

    def forward(self, ids, offsets):
        return self.bag(ids % 40, offsets)


class Pairwise(nn.Module):
    """Positive and negative items pass through one tower as a batch of twice the size."""

    def __init__(self):
        super().__init__()
        self.users, self.items = nn.Embedding(ROWS, 2), nn.Embedding(ROWS, 2)
        self.tower = nn.Linear(2, 2, bias=False)

    def forward(self, user, liked, other):
        users = self.users(user)
        first, second = self.tower(self.items(torch.cat([liked, other]))).chunk(2)
        penalty = users.norm().pow(2) / user.shape[0]
        return 0.01 * penalty - functional.logsigmoid((users * (first - second)).sum(1)).mean()


class Contrastive(nn.Module):
    """Softmaxes over both axes of the batch's scores, and each row's hardest negative."""

    def __init__(self):
        super().__init__()
        self.users, self.items = nn.Embedding(ROWS, 4), nn.Embedding(ROWS, 4)

    def forward(self, user, item):
        scores = self.users(user) @ self.items(item).T
        count = user.shape[0]
        hardest = scores.masked_fill(torch.eye(count).bool(), -9).amax(1)
        mirrored = functional.cross_entropy(scores, count - 1 - torch.arange(count))
        return (scores.logsumexp(0) - scores.diagonal() + hardest.tanh()).mean() + 0.1 * mirrored


def single_ids(*names):
    return lambda batch, _: {name: ids(batch) for name in names}


def histories(batch, length):
    return {"history": history(batch, length)}


MODELS = {
    "sasrec": (Sasrec, lambda b, n: histories(b, n) | {"target": ids(b)}, ["loss"]),
    "dien": (Dien, histories, ["logit"]),
    "xdeepfm": (Xdeepfm, tabular, ["logit"]),
    "bags_fixed": (FixedBags, histories, ["pooled"]),
    "bags_padded": (lambda: FixedBags(padding_idx=0), histories, ["pooled"]),
    "bag_max": (MaxBag, ragged, ["logit"]),
    "bag_closed": (ClosedBag, ragged, ["pooled"]),
    "pairwise": (Pairwise, single_ids("user", "liked", "other"), ["loss"]),
    "contrastive": (Contrastive, single_ids("user", "item"), ["loss"]),
}
