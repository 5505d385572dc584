import warnings

import pytest
import torch
from support import BATCH, IDS, ROWS, Net, assert_trains_as_pytorch, fit, frame, refusal
from torch import nn, optim

import shardc


def touching_every_row():
    """PyTorch's dense optimizers then move no row that shardc leaves alone."""
    return frame().assign(user=[row % BATCH % IDS for row in range(ROWS)])


def dense_of(net):
    return [*net.low.parameters(), *net.top.parameters()]


@pytest.mark.filterwarnings("ignore::shardc.ShardcWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda net: optim.AdamW(
            [
                {"params": [net.low.weight, net.top.weight]},
                {"params": [net.low.bias, net.top.bias], "weight_decay": 0, "lr": 0.03},
                {"params": net.table.parameters(), "betas": (0.5, 0.9), "eps": 1e-4},
            ],
            lr=0.01,
            weight_decay=0.3,
        ),
        lambda net: [
            optim.SGD(net.low.parameters(), 0.1, momentum=0.8, nesterov=True, weight_decay=0.1),
            optim.Adam(net.top.parameters(), 0.01, weight_decay=0.1),
            optim.Adagrad(net.table.parameters(), 0.1, initial_accumulator_value=0.01),
        ],
        lambda net: optim.SGD(net.top.parameters(), 0.1, momentum=0.9),
    ],
)
def test_optimizers_and_their_groups_train_as_in_pytorch(make):
    assert_trains_as_pytorch(Net(), make, rows=touching_every_row(), trainers=2, servers=2)


@pytest.mark.filterwarnings("error::shardc.ShardcWarning")
def test_sparse_adam_is_the_same_on_untouched_rows_too():
    def make(net):
        return [optim.SparseAdam(net.table.parameters(), 0.05, eps=1e-4), optim.Adam(dense_of(net))]

    assert_trains_as_pytorch(Net(table=nn.Embedding(IDS, 3, sparse=True)), make)


@pytest.mark.parametrize(
    "make", [lambda net: optim.Adam(net.parameters()), lambda net: {"rule": "adam"}]
)
def test_rows_that_only_pytorch_would_move_are_mentioned_once(make):
    module = Net()
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        fit(module, optimizer=make(module), trainers=2, servers=1)
    (text,) = [str(each.message) for each in seen if each.category is shardc.ShardcWarning]
    assert "only the rows of 'table.weight'" in text


def scheduled(net):
    optimizer = optim.SGD(net.parameters(), 0.1)
    optim.lr_scheduler.StepLR(optimizer, 10)
    return optimizer


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda net: optim.RMSprop(net.parameters()), "RMSprop"),
        (lambda net: optim.Adam, "Adam is a class"),
        (lambda net: optim.Adam(net.parameters(), amsgrad=True), "`amsgrad`"),
        (lambda net: optim.Adagrad(net.parameters(), lr_decay=0.1), "`lr_decay`"),
        (lambda net: optim.SGD([nn.Parameter(torch.ones(1))], 0.1), "not one of the module's"),
        (lambda net: [optim.SGD(net.parameters()), optim.SGD(net.top.parameters())], "two optim"),
        (scheduled, "scheduler"),
        (lambda net: {"rule": "lion"}, "lion"),
    ],
)
def test_an_optimizer_that_we_lack_is_refused(make, named):
    module = Net()
    assert named in refusal(module, optimizer=make(module)).cause
