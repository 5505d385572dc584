"""How columns become forward's arguments, and its results the losses."""

import collections

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from support import (
    IDS,
    INPUTS,
    Net,
    arguments,
    assert_predicts_as_pytorch,
    assert_same_state,
    assert_trains_as_pytorch,
    clicks,
    fit,
    frame,
    refusal,
    trained_by_pytorch,
)
from torch import nn
from torch.nn import functional

from shardc.frames import write_table

bce = functional.binary_cross_entropy_with_logits


def column(rows, name, dtype=None):
    return torch.tensor(rows[name].to_numpy(), dtype=dtype)


def test_every_kind_of_data_gives_the_same_weights(tmp_path):
    rows, folder = frame(), tmp_path / "odd [1]"
    expected = trained_by_pytorch(Net())
    folder.mkdir()
    rows.drop(columns="seen").to_csv(folder / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    table = pa.Table.from_pandas(rows)
    for data, kind in [
        (pl.from_arrow(table), pl.DataFrame),
        (pl.from_arrow(table).lazy(), pl.DataFrame),
        (table, pa.Table),
        (folder / "rows.csv", pd.DataFrame),
        (str(tmp_path / "*.parquet"), pd.DataFrame),
    ]:
        run = fit(module := Net(), data)
        assert_same_state(module, expected)
        assert isinstance(run.predict(data), kind)
        assert len(run.predict(data)) == len(rows)


def test_a_frames_values_reach_the_file_as_they_are(tmp_path):
    edges = [0, 127, 128, -128, -129, 2**15, 2**31 - 1, 2**31, -(2**63), None]
    columns = {str(edge): pa.array([edge, 1], pa.int64()) for edge in edges}
    columns["chunks"] = pa.chunked_array([pa.array([each]).dictionary_encode() for each in "ab"])
    write_table(pa.table(columns), tmp_path / "rows.arrow")
    found = pa.ipc.open_file(tmp_path / "rows.arrow").read_all()
    assert found.to_pydict() == pa.table(columns).to_pydict()


def test_forward_may_take_a_dict_and_gets_the_types_and_shapes_that_it_needs():
    class ByName(nn.Module):
        def __init__(self):
            super().__init__()
            self.users, self.top = nn.Embedding(IDS, 3), nn.Linear(4, 1)
            self.counted = nn.Linear(2, 1)

        def forward(self, x):
            logit = self.top(torch.cat([self.users(x["user"]), x["price"]], 1))
            return (logit + self.counted(x["counts"])).squeeze(1)

    def arguments_of(rows):
        counts = column(rows, ["item", "buy"], torch.float32)
        return {
            "x": {"user": column(rows, "user"), "price": column(rows, ["price"]), "counts": counts}
        }

    module = ByName()
    run = assert_trains_as_pytorch(
        module,
        loss_of=lambda net, rows: bce(net(**arguments_of(rows)), clicks(rows)[:, 0]),
        inputs={"user": ["user"], "price": ["price"], "counts": ["item", "buy"]},
    )
    assert_predicts_as_pytorch(run, module, arguments_of)


def test_a_shape_that_could_be_either_is_refused_until_it_is_stated():
    class Normalized(nn.Module):
        def __init__(self):
            super().__init__()
            self.users, self.top = nn.Embedding(IDS, 3), nn.Linear(3, 1)

        def forward(self, user):
            return self.top(functional.normalize(self.users(user), dim=1))

    assert "gives different results" in refusal(Normalized(), inputs={"user": ["user"]}).cause
    assert_trains_as_pytorch(
        Normalized(),
        loss_of=lambda net, rows: bce(net(column(rows, ["user"]))[:, 0], clicks(rows)),
        inputs={"user": ["user"]},
        example={"user": torch.ones(2, 1).long()},
    )


@pytest.mark.parametrize("has_last_offset", [False, True])
def test_lists_are_padded_or_flat(has_last_offset):
    class Lists(nn.Module):
        def __init__(self):
            super().__init__()
            self.padded = nn.Embedding(IDS, 1, padding_idx=0)
            self.bag = nn.EmbeddingBag(IDS, 1, mode="mean", include_last_offset=has_last_offset)

        def forward(self, seen, flat, offsets):
            return self.padded(seen).sum(1) + self.bag(flat, offsets) * (1 + self.training)

    def arguments_of(rows):
        ends = torch.tensor([0, *rows.seen.map(len)]).cumsum(0)
        return {
            "seen": torch.tensor([[*each[-2:], 0, 0][:2] for each in rows.seen]),
            "flat": torch.tensor([item for each in rows.seen for item in each]),
            "offsets": ends if has_last_offset else ends[:-1],
        }

    module = Lists()
    run = assert_trains_as_pytorch(
        module,
        loss_of=lambda net, rows: bce(net(**arguments_of(rows)), clicks(rows)),
        inputs={"seen": {"max_length": 2}, "flat": "seen", "offsets": {"offsets_of": "flat"}},
        trainers=2,
    )
    assert_predicts_as_pytorch(run, module, arguments_of)


def test_a_column_may_hold_vectors():
    rows = frame()
    rows["vector"] = list(rows[["age", "price"]].to_numpy())
    inputs = INPUTS | {"dense": {"columns": "vector", "max_length": 2}}
    assert_trains_as_pytorch(Net(), rows=rows, inputs=inputs)
    fit(
        module := Net(),
        arguments(rows) | {"click": rows.click},
        inputs={"ids": "ids", "dense": "dense"},
    )
    assert_same_state(module, trained_by_pytorch(Net()))


class TwoTasks(Net):
    def __init__(self, pack):
        super().__init__(other=nn.Linear(2, 1))
        self.pack = pack

    def forward(self, ids, dense):
        return self.pack(super().forward(ids, dense), self.other(dense)[:, 0])


def two_losses(net, rows):
    result = net(**arguments(rows))
    click, buy = result.values() if isinstance(result, dict) else result
    return bce(click, clicks(rows)) + bce(buy, column(rows, "buy", torch.float32))


@pytest.mark.parametrize(
    ("pack", "label", "names"),
    [
        (lambda *both: both, ["click", "buy"], ["output_0", "output_1"]),
        (lambda a, b: {"c": a, "b": b}, {"b": "buy", "c": "click"}, ["c", "b"]),
        (collections.namedtuple("Pair", "click buy"), ["click", "buy"], ["click", "buy"]),
    ],
)
def test_each_of_several_outputs_gets_its_label(pack, label, names):
    run = assert_trains_as_pytorch(TwoTasks(pack), loss_of=two_losses, label=label)
    assert list(run.predict(frame())) == names


def test_a_loss_function_may_take_several_labels_and_the_parameters():
    module = TwoTasks(lambda a, b: {"click": a, "price": b})
    penalized = [module.low.weight]

    def loss(outputs, labels, weights=penalized):
        first = bce(outputs["click"], labels["y"], pos_weight=torch.tensor([2.0]))
        second = functional.huber_loss(outputs["price"], labels["price"])
        return first + second + 0.01 * sum(each.square().sum() for each in weights)

    def loss_of(net, rows):
        labels = {"y": clicks(rows), "price": column(rows, "price")}
        return loss(net(**arguments(rows)), labels, [net.low.weight])

    label = {"y": "click", "price": "price"}
    run = assert_trains_as_pytorch(
        module, loss_of=loss_of, loss=loss, label=label, servers=2, trainers=2
    )
    assert list(run.predict(frame()[["user", "item", "age", "price"]])) == ["click", "price"]


@pytest.mark.parametrize(
    "options",
    [{}, {"label_smoothing": 0.1, "ignore_index": 3, "weight": torch.linspace(1, 2, IDS)}],
)
def test_classes_get_integer_labels_and_an_accuracy(options):
    module, rows = Net(), frame(seed=1)
    module.top = nn.Linear(6, IDS)
    criterion = nn.CrossEntropyLoss(**options)
    run = assert_trains_as_pytorch(
        module,
        loss_of=lambda net, rows: criterion(net(**arguments(rows)), column(rows, "item")),
        loss=criterion,
        label="item",
        test=rows,
    )
    hits = module(**arguments(rows)).argmax(1) == column(rows, "item")
    assert run.metrics["test"]["accuracy"] == pytest.approx(hits.float().mean().item())


def test_a_probability_of_one_keeps_a_finite_gradient():
    def loss(output, label):
        return functional.binary_cross_entropy((output * 300).sigmoid(), label) / 300

    def loss_of(net, rows):
        return loss(net(**arguments(rows)), clicks(rows))

    module = Net()
    module.top.bias.data.fill_(9)
    assert_trains_as_pytorch(module, loss_of=loss_of, loss=loss)


def test_a_label_is_never_broadcast_against_the_output():
    def squared(output, label):
        return ((output - label) ** 2).mean()

    assert_trains_as_pytorch(
        Net(), loss_of=lambda net, rows: squared(net(**arguments(rows)), clicks(rows)), loss=squared
    )


def test_a_module_may_return_its_own_loss():
    class OwnLoss(Net):
        def forward(self, ids, dense, label):
            return bce(super().forward(ids, dense), label)

    assert_trains_as_pytorch(
        OwnLoss(),
        loss_of=lambda net, rows: net(**arguments(rows), label=clicks(rows)),
        inputs=INPUTS | {"label": ["click"]},
        label=None,
        loss="model",
    )


def with_cell(name, value):
    rows = frame()
    rows[name] = rows[name].astype(object if isinstance(value, str) else type(value))
    rows.loc[40, name] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "keywords", "place", "cause"),
    [
        (frame().drop(columns="price"), {}, "train", "no column 'price'"),
        (frame(), {"valid": frame().drop(columns="click")}, "valid", "no column 'click'"),
        (frame().assign(age="old"), {}, "train:1", "'age'"),
        (with_cell("user", "u1"), {}, "train", "'user' does not hold values of one type"),
        (with_cell("price", np.nan), {}, "train:41", "'price'"),
        (with_cell("item", 99), {}, "train:41", "99"),
        (frame().assign(item=99), {}, "train:1", "99"),
        (frame()[:0], {}, "train", "no rows"),
        (np.zeros((4, 4)), {}, "train", "ndarray"),
        (frame(), {"inputs": {"id": ["user"], "dense": ["age"]}}, "inputs", "no argument 'id'"),
        (frame(), {"inputs": INPUTS | {"ids": "seen"}}, "inputs", "nothing says how long"),
        (
            frame(),
            {"inputs": INPUTS | {"dense": ["age"]}},
            "support.py",
            "dense: float32[batch, 1]",
        ),
        (frame(), {"inputs": INPUTS | {"seen": {"max_length": -1}}}, "inputs", "`max_length` -1"),
        (frame(), {"example": torch.ones(2, 2)}, "example", "a dict of tensors"),
        (frame(), {"loss": nn.MSELoss(), "reduction": "sum"}, "reduction", "says otherwise"),
        (frame(), {"out": 3}, "out", "not a path"),
        (frame(), {"label": None}, "label", "needs a label"),
        (frame(), {"loss": "hinge"}, "loss", "hinge"),
        (frame(), {"loss": lambda out, y: out - y}, "loss", "where one number"),
        (frame(), {"batch_size": 4}, "batch_size", "no such keyword"),
        (frame(), {"batch": 0}, "[train]", "batch"),
        (frame(), {"trainers": 0}, "shardc run", "--trainers"),
    ],
)
def test_bad_input_is_refused_with_its_place(rows, keywords, place, cause):
    error = refusal(Net(), rows, **keywords)
    assert place in error.place
    assert cause in error.cause
    assert "/tmp/shardc-" not in str(error)
