"""A selection by a mask trains as in PyTorch where a sum or a mean ends it, or is refused."""

import pytest
import torch
from support import (
    Net,
    arguments,
    assert_predicts_as_pytorch,
    assert_trains_as_pytorch,
    clicks,
    refusal,
)
from torch import nn
from torch.nn import functional


class Scored(Net):
    """`score(net, x, ids, dense)` is the loss of the hidden layer `x`."""

    def __init__(self, score):
        super().__init__(head=nn.Linear(6, 12), norm=nn.LayerNorm(6))
        self.score = score

    def forward(self, ids, dense):
        x = torch.tanh(self.low(torch.cat([self.table(ids).flatten(1), dense], 1)))
        return self.score(self, x, ids, dense)


def assert_scores_as_pytorch(score):
    assert_trains_as_pytorch(
        Scored(score),
        loss_of=lambda module, rows: module(**arguments(rows)),
        loss=lambda output: output,
        label=None,
        trainers=3,
        servers=2,
    )


def test_sums_and_means_of_selected_elements():
    def score(net, x, ids, dense):
        rows = x[ids[:, 0] > 4]
        terms = [
            x[x > 0].mean(),
            rows.sum() / 9,
            rows.mean(0).square().sum(),
            rows.sum(1).square().mean(),
            rows[:, 1:3].reshape(-1).exp().mean(),
            (rows - rows.mean()).square().sum() / len(rows),
            torch.masked_select(x, dense[:, :1] > 0).abs().mean(),
            x[torch.where(dense[:, 1] > 0)[0]].norm(),
            (x[:, 0, None] - x[None, :, 0])[ids[:, 1, None] > ids[None, :, 1]].sigmoid().mean(),
        ]
        return sum(terms) / 3

    assert_scores_as_pytorch(score)


def test_losses_of_selected_rows():
    def score(net, x, ids, dense):
        mask, logit = ids[:, 0] > 4, net.top(x)[:, 0]
        # Outside the mask, these are no classes.
        classes = torch.where(mask, ids[:, 1], 99)
        return (
            functional.cross_entropy(net.head(net.norm(x[mask])), classes[mask])
            + functional.mse_loss(logit[dense[:, 0] > 0], dense[:, 1][dense[:, 0] > 0])
            + functional.binary_cross_entropy(logit[mask].sigmoid(), (dense[mask, 0] > 0).float())
        )

    assert_scores_as_pytorch(score)


def test_a_loss_function_may_select():
    def loss(logit, label):
        hard = (logit.detach() - label).abs() > 0.3
        return functional.binary_cross_entropy_with_logits(logit[hard], label[hard])

    module = Net()
    run = assert_trains_as_pytorch(
        module, loss_of=lambda net, rows: loss(net(**arguments(rows)), clicks(rows)), loss=loss
    )
    assert_predicts_as_pytorch(run, module)


def test_what_a_mask_leaves_out_may_be_anything_or_everything():
    def score(net, x, ids, dense):
        mask, never = dense[:, 0] > 0, ids[:, 0] > 99
        logs = dense[:, 0].log()[mask] * net.top.bias
        ratios = (net.top.bias / (2 + x[mask])).mean() + (x[mask] + 2).log().mean()
        nothing = x[never].mean() + functional.cross_entropy(x[never], ids[:, 1][never])
        return logs.mean() + ratios + nothing

    assert_scores_as_pytorch(score)


def test_assignments_to_slices_of_each_example():
    class Assigning(Net):
        def forward(self, ids, dense):
            ids, dense = ids.clone(), dense.clone()
            ids[:, -1] = (ids[:, 0] + ids[:, 1]) % 12
            dense[torch.arange(len(ids)), ids[:, 0] % 2] = 0.5
            return super().forward(ids, dense)

    def middle(net, x):
        x = x.clone()
        x[:, 1:4] = x[:, :3] * 2
        x[x > 0.9] = 0
        return x

    module = Assigning(middle)
    assert_predicts_as_pytorch(assert_trains_as_pytorch(module, trainers=2), module)


@pytest.mark.parametrize(
    ("middle", "cause"),
    [
        (lambda net, x: x * x[x > 0].max(), "is no sum or mean"),
        (lambda net, x: x * (x[x > 0] * x[-x < 0]).sum(), "two different masks"),
        (lambda net, x: x * x[x > 0].cumsum(0).sum(), "needs the places of the rows"),
    ],
)
def test_any_other_use_of_a_selection_is_refused(middle, cause):
    assert cause in refusal(Net(middle)).cause


def test_a_branch_on_the_length_of_a_selection_is_refused_at_its_line():
    error = refusal(Net(lambda net, x: x * x[x > 0].sum() if len(x[x > 0] + 1) > 0 else x))
    assert "this branch depends on a tensor's values" in error.cause
    assert "test_selection.py:" in error.place
