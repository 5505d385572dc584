"""Modules that draw random numbers pass the proof, and draw alike on any cluster."""

import numpy as np
import onnxruntime
import pytest
import torch
from support import IDS, Net, arguments, assert_same_state, fit, frame, refusal
from torch import nn
from torch.nn import functional

import shardc


class Sampling(Net):
    """Noise, negatives for each example, and negatives that the batch shares."""

    def __init__(self):
        super().__init__(lambda net, x: x + 0.3 * torch.randn_like(x) * torch.rand(len(x), 1))
        self.own, self.shared = nn.Embedding(IDS, 3), nn.Embedding(IDS, 3)

    def forward(self, ids, dense):
        user = self.table(ids[:, 0])
        own = (self.own(torch.randint(1, IDS, (len(ids), 2))) * user[:, None]).mean((1, 2))
        shared = (user @ self.shared(torch.randint(IDS, (4,))).T).mean(1)
        return super().forward(ids, dense) - (own + shared)[:, None]


def test_sampled_negatives_and_noise_train_alike_on_a_cluster():
    alone, spread, reseeded = Sampling(), Sampling(), Sampling()
    fit(alone), fit(spread, trainers=3, servers=2), fit(reseeded, seed=2)
    assert_same_state(spread, alone)
    assert not torch.allclose(reseeded.own.weight, alone.own.weight, atol=1e-3)


def test_every_form_of_a_draw_passes_the_proof():
    def middle(net, x):
        draws = [
            torch.empty_like(x).uniform_(-1, 2),
            torch.empty_like(x).normal_(1, 2),
            torch.empty_like(x).bernoulli_(0.3),
            torch.bernoulli(x.detach().sigmoid()),
            torch.normal(x.detach(), 2.0),
            torch.randint_like(x, -3, 4),
            torch.randn(6),
            torch.rand_like(x).topk(2).indices[:, :1],
            x[torch.randint(len(x), (len(x),))],
            torch.distributions.Normal(x, 0.5, validate_args=False).rsample(),
            functional.gumbel_softmax(x),
            functional.dropout1d(x.reshape(-1, 2, 3), 0.4, net.training).flatten(1),
            functional.alpha_dropout(x, 0.4, net.training),
        ]
        return x * sum(draws) / len(draws)

    module = Net(middle)
    fit(module)
    assert not torch.equal(module.low.weight, Net().low.weight)


def test_the_proof_refuses_a_draw_that_the_export_changes():
    def middle(net, x):
        return x * torch.empty_like(x).normal_(0, 2 if torch.compiler.is_exporting() else 1)

    assert "differs from PyTorch's" in refusal(Net(middle)).cause


def test_a_table_that_only_drawn_ids_read_may_be_on_the_meta_device():
    module = Net(
        lambda net, x: x * net.large(torch.randint(10_000, (len(x),)) + 1),
        large=nn.Embedding(10_001, 6, device="meta"),
    )
    with pytest.warns(shardc.ShardcWarning, match="cannot hold the trained rows"):
        run = fit(module, tables={"large.weight": {"init": {"kind": "zeros"}}}, servers=2)
    moved = np.any(run.rows("large.weight", np.arange(10_001)), axis=1)
    # 96 draws among so many rows hardly ever meet.
    assert 90 <= moved.sum() <= 96
    assert not moved[0]


def test_predictions_and_the_export_draw_from_all_of_a_large_range(tmp_path):
    low, high = 50_000_001, 50_000_004

    class Drawing(Net):
        def forward(self, ids, dense):
            return {
                "logit": super().forward(ids, dense),
                "narrow": torch.randint(low, high, (len(ids),)),
                "wide": torch.randint(1 << 40, (len(ids),)),
                "noise": torch.randn(len(ids)) * 2 + 1,
            }

    rows = frame(4000)
    run = fit(Drawing(), loss=lambda out, label: functional.mse_loss(out["logit"], label))
    run.export(tmp_path / "served.onnx")
    onnxruntime.set_seed(1)
    session = onnxruntime.InferenceSession(tmp_path / "served.onnx")
    names = ["narrow", "wide", "noise"]
    served = session.run(names, {name: each.numpy() for name, each in arguments(rows).items()})
    predicted = run.predict(rows)
    assert predicted.equals(run.predict(rows))
    for narrow, wide, noise in (served, [predicted[name].to_numpy() for name in names]):
        assert set(narrow) == set(range(low, high))
        # Each bound is over four standard deviations.
        assert (wide % 2).mean() == pytest.approx(0.5, abs=0.04)
        assert (wide / (1 << 40)).mean() == pytest.approx(0.5, abs=0.02)
        assert (noise.mean(), noise.std()) == pytest.approx((1, 2), abs=0.15)
