"""Generated rows, small modules, and plain PyTorch training to compare with."""

import copy

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

import shardc

ROWS, BATCH, IDS = 96, 16, 12
INPUTS = {"ids": ["user", "item"], "dense": ["age", "price"]}


def frame(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": rng.integers(0, IDS, rows),
            "item": rng.integers(0, IDS, rows),
            "age": rng.normal(size=rows).astype("float32"),
            "price": rng.normal(size=rows).astype("float32"),
            "seen": [rng.integers(1, IDS, rng.integers(0, 4)).tolist() for _ in range(rows)],
            "click": rng.integers(0, 2, rows),
            "buy": rng.integers(0, 2, rows),
        }
    )


def arguments(rows):
    return {name: torch.tensor(rows[columns].to_numpy()) for name, columns in INPUTS.items()}


def clicks(rows):
    return torch.tensor(rows[["click"]].to_numpy(), dtype=torch.float32)


class Net(nn.Module):
    """`middle(net, x)` acts between the two layers. `layers` become attributes."""

    def __init__(self, middle=lambda net, x: x, table=None, **layers):
        super().__init__()
        torch.manual_seed(0)
        self.table = nn.Embedding(IDS, 3) if table is None else table
        self.low, self.top, self.middle = nn.Linear(8, 6), nn.Linear(6, 1), middle
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, ids, dense):
        x = torch.tanh(self.low(torch.cat([self.table(ids).flatten(1), dense], 1)))
        return self.top(self.middle(self, x))


def sgd(module):
    return torch.optim.SGD(module.parameters(), 0.3)


def fit(module, rows=None, **keywords):
    usual = {"inputs": INPUTS, "label": "click", "batch": BATCH, "shuffle": False}
    keywords = usual | {"progress": False, "optimizer": sgd(module)} | keywords
    return shardc.fit(module, frame() if rows is None else rows, **keywords)


def default_step(module, rows):
    return functional.binary_cross_entropy_with_logits(module(**arguments(rows)), clicks(rows))


def trained_by_pytorch(module, make=sgd, loss_of=default_step, rows=None):
    rows, twin = frame() if rows is None else rows, copy.deepcopy(module)
    if not twin.training:
        twin.train()
    made = make(twin)
    optimizers = made if isinstance(made, list) else [made]
    for first in range(0, len(rows), BATCH):
        twin.zero_grad()
        loss_of(twin, rows[first : first + BATCH]).backward()
        for optimizer in optimizers:
            optimizer.step()
    return twin


def assert_same_state(module, expected, tolerance=1e-5):
    torch.testing.assert_close(module.state_dict(), expected.state_dict(), atol=tolerance, rtol=0)


def assert_trains_as_pytorch(module, make=sgd, loss_of=default_step, rows=None, **keywords):
    expected = trained_by_pytorch(module, make, loss_of, rows)
    run = fit(module, rows, optimizer=make(module), **keywords)
    assert_same_state(module, expected)
    return run


def assert_predicts_as_pytorch(run, module, arguments_of=arguments):
    rows = frame(seed=1)
    expected = module.eval()(**arguments_of(rows)).detach().reshape(len(rows), -1)
    np.testing.assert_allclose(run.predict(rows).to_numpy(), expected, atol=1e-5)


def refusal(module, rows=None, **keywords):
    """Returns the error, once it is known to be whole and to have left the module as it was."""
    before, modes = copy.deepcopy(module.state_dict()), [each.training for each in module.modules()]
    try:
        fit(module, rows, **keywords)
    except shardc.Error as error:
        assert error.place and error.cause and error.fix
        torch.testing.assert_close(module.state_dict(), before, atol=0, rtol=0)
        assert modes == [each.training for each in module.modules()]
        return error
    raise AssertionError("the module was accepted")
