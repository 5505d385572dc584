"""Ranking metrics, retrieval and sampled negatives from Python, against NumPy."""

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from support import IDS, Net, fit, frame
from torch import nn
from torch.nn import functional

import shardc

NEGATIVES = 5
ITEMS = pd.DataFrame({"item": range(IDS), "price": np.linspace(-1, 1, IDS, dtype="float32")})
INPUTS = {
    "user": "user",
    "item": "item",
    "price": ["price"],
    "others": {"negatives_of": "item"},
    "other_prices": {"negatives_of": "price"},
    "log_q": {"log_probability_of": "item"},
    "other_log_q": {"log_probability_of": "others"},
}
RETRIEVAL = {
    "query": "user_vector",
    "item": "item_vector",
    "items": ITEMS,
    "key": "item",
    "group_by": "user",
    "exclude_seen": True,
    "k": [3],
    "negatives": {"count": NEGATIVES, "by": "frequency"},
}


class Towers(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.users, self.items = nn.Embedding(IDS, 4), nn.Embedding(IDS, 4)
        self.priced = nn.Linear(1, 4)

    def item_vector(self, item, price):
        return self.items(item) + self.priced(price)

    def forward(self, user, item, price, others, other_prices, log_q, other_log_q):
        query, own = self.users(user), self.item_vector(item, price)
        right = (query * own).sum(1) - log_q
        wrong = (query[:, None] * self.item_vector(others, other_prices)).sum(2) - other_log_q
        loss = -functional.log_softmax(torch.cat([right[:, None], wrong], 1), 1)[:, 0]
        return {"loss": loss, "user_vector": query, "item_vector": own}


def interactions(rows, seed):
    return frame(rows, seed)[["user", "item"]].merge(ITEMS)


TRAIN, TEST = interactions(48, 0), interactions(40, 1)


def fit_towers(module, **keywords):
    usual = {"loss": {"kind": "model", "output": "loss"}, "label": None, "retrieval": RETRIEVAL}
    return fit(module, TRAIN, inputs=INPUTS, test=TEST, **usual | keywords)


@pytest.fixture(scope="module")
def trained():
    module = Towers()
    return module, fit_towers(module, trainers=2, servers=1)


def vectors_of(module):
    items = module.item_vector(torch.arange(IDS), torch.tensor(ITEMS[["price"]].to_numpy()))
    return module.users.weight.detach().numpy(), items.detach().numpy()


def test_recall_is_that_of_a_full_sort_also_in_a_run_that_is_opened_later(trained):
    module, run = trained
    users, items = vectors_of(module)
    scores = users @ items.T
    scores[TRAIN.user, TRAIN.item] = -np.inf
    top = np.argsort(-scores, kind="stable")[:, :3]
    right = TEST.groupby("user").item.agg(set)
    expected = np.mean([len(own & set(top[user])) / len(own) for user, own in right.items()])
    assert run.metrics["test"]["recall@3"] == pytest.approx(expected)
    assert shardc.Run(run.folder).evaluate(TEST)["recall@3"] == pytest.approx(expected)
    with pytest.raises(shardc.Error, match="unknown candidate"):
        run.evaluate(TEST, items=ITEMS[:4])


def test_a_cluster_trains_on_the_negatives_of_one_process(trained):
    fit_towers(alone := Towers())
    torch.testing.assert_close(alone.state_dict(), trained[0].state_dict(), atol=1e-5, rtol=0)
    assert not torch.equal(alone.items.weight, Towers().items.weight)


def test_one_tower_is_scored_and_served_alone(trained, tmp_path):
    module, run = trained
    users, items = vectors_of(module)
    scored = run.predict(ITEMS, keep="item", outputs="item_vector")
    np.testing.assert_allclose(scored.set_index("item"), items, atol=1e-6)
    run.export(tmp_path / "users.onnx", outputs="user_vector")
    served = onnxruntime.InferenceSession(tmp_path / "users.onnx")
    np.testing.assert_allclose(served.run(None, {"user": np.arange(IDS)})[0], users)


def test_gauc_is_the_mean_of_the_users_aucs():
    rows = frame(seed=1).assign(session=lambda each: "s" + each.user.astype(str))
    run = fit(Net(), test=rows, group_by="session")
    areas, sizes = [], []
    for _, own in rows.assign(score=run.predict(rows).output).groupby("session"):
        gaps = np.subtract.outer(*(own.score[own.click == c].to_numpy() for c in (1, 0)))
        if gaps.size:
            areas.append(np.mean(np.sign(gaps) / 2 + 0.5))
            sizes.append(len(own))
    expected = np.average(areas, weights=sizes)
    assert run.metrics["test"]["gauc"] == pytest.approx(expected)
    assert run.evaluate(rows)["gauc"] == pytest.approx(expected)


def test_columns_that_are_kept_from_parquet_keep_their_values(tmp_path):
    kept = {
        "name": pa.array([" 007", "", None]),
        "small": pa.array([-1, None, 3], pa.int16()),
        "large": pa.array([2**64 - 1, 0, 1], pa.uint64()),
        "flag": pa.array([True, False, None]),
        "share": pa.array([0.1, 1e300, -2.0]),
        "time": pa.array([1_700_000_000_123, -5, None], pa.timestamp("ms", "Asia/Tokyo")),
        "seen": pa.array([[1, None], [], [3]]),
    }
    table = pa.table(frame(3).drop(columns="seen").to_dict("list") | kept)
    pq.write_table(table, tmp_path / "rows.parquet")
    scored = fit(Net()).predict(tmp_path / "rows.parquet", keep=list(kept))
    pd.testing.assert_frame_equal(scored[list(kept)], pa.table(kept).to_pandas())
