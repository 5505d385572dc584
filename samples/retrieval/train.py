"""Usage: train.py FOLDER

Trains two towers on FOLDER/train.csv, which has a user and an item in each row. Prints the metrics
of FOLDER/test.csv, and writes each user's best unseen items to FOLDER/recommendations.csv.
"""

import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

import shardc

WIDTH, BATCH, EPOCHS, TOP = 256, 256, 40, 20


class TwoTowers(nn.Module):
    """A user is the sum of the items seen. Training hides some, and learns to find them again.

    Items are numbered from 1, and 0 pads the lists.
    """

    def __init__(self, items: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(items + 1, WIDTH) * 0.05)
        self.bias = nn.Parameter(torch.zeros(items + 1))
        self.hide = nn.Dropout(0.4)
        self.register_buffer("is_item", (torch.arange(items + 1) > 0).float())

    def multi_hot(self, numbers: Tensor) -> Tensor:
        zeros = torch.zeros(numbers.size(0), len(self.is_item))
        return zeros.scatter_add(1, numbers, (numbers > 0).float())

    def forward(self, seen: Tensor, liked: Tensor, number: Tensor) -> dict[str, Tensor]:
        shown = (self.hide(self.multi_hot(seen)) > 0).float()
        user = 4 * functional.normalize(shown @ self.vectors, dim=1)
        scores = user @ self.vectors.T + self.bias - 1e4 * (shown + 1 - self.is_item)
        wanted = self.multi_hot(liked) * (1 - shown)
        loss = -(wanted * scores.log_softmax(1)).sum(1) / wanted.sum(1).clamp(min=1).sqrt()
        # The bias is one more dimension, so that a score is a plain dot product.
        return {
            "loss": loss,
            "user_vector": functional.pad(user, (0, 1), value=1.0),
            "item_vector": torch.cat([self.vectors[number], self.bias[number][:, None]], 1),
        }


def by_user(log: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    lists = log.drop_duplicates().merge(items).groupby("user").agg(list)
    return lists.rename(columns={"number": "liked"})


def recommend(run: shardc.Run, users: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Scores every pair. A large catalog would go into a nearest-neighbour index instead."""
    user_vectors = run.predict(users, outputs="user_vector").to_numpy()
    scores = user_vectors @ run.predict(items, outputs="item_vector").to_numpy().T
    for own, seen in zip(scores, users.seen, strict=True):
        own[np.array(seen) - 1] = -np.inf
    best = np.argsort(-scores, kind="stable")[:, :TOP]
    return pd.DataFrame(items.item.to_numpy()[best], users.user, range(1, best.shape[1] + 1))


def main(name: str) -> None:
    folder = Path(name)
    logs = [pd.read_csv(folder / file, dtype=str) for file in ("train.csv", "test.csv")]
    items = pd.DataFrame({"item": sorted(set(pd.concat(logs).item))})
    items["number"] = items.index + 1
    train, test = (by_user(log[["user", "item"]], items) for log in logs)
    train["seen"] = train.liked
    test["seen"] = [train.seen.get(user, []) for user in test.index]
    train, test = train.reset_index(), test.reset_index()
    longest = max(map(len, [*train.liked, *test.liked]))

    torch.manual_seed(0)
    run = shardc.fit(
        TwoTowers(len(items)),
        train,
        test=test,
        inputs={
            "seen": {"max_length": longest},
            "liked": {"max_length": longest},
            "number": "number",
        },
        loss={"kind": "model", "output": "loss"},
        optimizer={
            "rule": "adamw",
            "lr": 0.01,
            "weight_decay": 0.8,
            "group": [{"match": "bias", "weight_decay": 0}],
        },
        schedule={"kind": "warmup_cosine", "total_steps": EPOCHS * math.ceil(len(train) / BATCH)},
        retrieval={
            "query": "user_vector",
            "item": "item_vector",
            "items": items,
            "key": "item",
            "group_by": "user",
            "exclude_seen": True,
            "k": [TOP, 50],
        },
        batch=BATCH,
        epochs=EPOCHS,
        trainers=2,
        servers=1,
    )
    print(run.metrics["test"])
    recommend(run, train, items).to_csv(folder / "recommendations.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
