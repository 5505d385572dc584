"""Usage: check_libraries.py [NAME...]

Trains the unchanged models of torch-rechub and DeepCTR-Torch for ten steps, with `fit` and with
PyTorch, and prints how far apart they land. Needs: pip install torch-rechub deepctr-torch
"""

import copy
import sys
import types
import warnings

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

import shardc

STEPS, BATCH, IDS, WIDTH, LENGTH = 10, 40, 20, 8, 5
TOLERANCE = 1e-4
SPARSE, DENSE = ["user", "item", "city"], ["age", "price"]


def make_rows():
    rng, count = np.random.default_rng(0), STEPS * BATCH
    rows = pd.DataFrame({name: rng.integers(1, IDS, count) for name in SPARSE})
    rows[DENSE] = rng.normal(size=(count, 2)).astype("float32")
    rows["length"] = rng.integers(1, LENGTH + 1, count)
    for name in ("history", "negatives"):
        ids = rng.integers(1, IDS, (count, LENGTH)) * (np.arange(LENGTH) < rows[["length"]].values)
        rows[name] = ids.tolist()
        rows[[f"{name}{index}" for index in range(LENGTH)]] = ids
    rows["click"], rows["buy"] = (rows.user + rows.item) % 2, (rows.price > 0).astype(int)
    return rows.assign(first=0)


ROWS = make_rows()


def tensor_of(rows, columns):
    values = rows[columns["columns"] if isinstance(columns, dict) else columns]
    tensor = torch.tensor(np.array(values.to_numpy().tolist()))
    return tensor.float() if tensor.is_floating_point() else tensor


def compare(module, inputs, call, loss, label="click"):
    """`call(module, rows)` runs it. Returns the largest difference, and the largest change."""
    start, twin = copy.deepcopy(module.state_dict()), copy.deepcopy(module).train()
    optimizer = torch.optim.SGD(twin.parameters(), 0.05)
    for step in range(STEPS):
        rows = ROWS[step * BATCH : (step + 1) * BATCH]
        optimizer.zero_grad()
        loss(call(twin, rows), tensor_of(rows, label)).backward()
        optimizer.step()
    optimizer = torch.optim.SGD(module.parameters(), 0.05)
    keywords = {"batch": BATCH, "shuffle": False, "trainers": 2, "servers": 2, "progress": False}
    shardc.fit(module, ROWS, inputs=inputs, label=label, loss=loss, optimizer=optimizer, **keywords)
    expected = twin.state_dict()
    return [
        max(
            float((state[name] - each).abs().max())
            for name, each in expected.items()
            if each.is_floating_point() and each.numel()
        )
        for state in (module.state_dict(), start)
    ]


def bce(output, label):
    return functional.binary_cross_entropy(output, label.float().reshape(output.shape))


def first_wins(output, label):
    return functional.cross_entropy(output, label)


def rechub_cases():
    from torch_rechub.basic.features import DenseFeature, SequenceFeature, SparseFeature
    from torch_rechub.basic.initializers import RandomNormal
    from torch_rechub.models import matching, multi_task, ranking

    start = RandomNormal(0, 0.3)

    def sparse(*names, rows=IDS):
        return [SparseFeature(name, rows, WIDTH, initializer=start) for name in names or SPARSE]

    def listed(name, pooling="concat"):
        return [SequenceFeature(name, IDS, WIDTH, pooling, shared_with="item", padding_idx=0)]

    def dense():
        return [DenseFeature(name) for name in DENSE]

    def mlp():
        return {"dims": [16, 8], "activation": "relu"}

    def both():
        return sparse() + dense()

    tasks = ["classification"] * 2
    towers = [mlp(), mlp()]
    ranking_models = {
        "WideDeep": lambda: ranking.WideDeep(dense(), sparse(), mlp()),
        "DeepFM": lambda: ranking.DeepFM(both(), sparse(), mlp()),
        "DCN": lambda: ranking.DCN(both(), 2, mlp()),
        "DCNv2": lambda: ranking.DCNv2(both(), 2, mlp(), low_rank=4, num_experts=2),
        "EDCN": lambda: ranking.EDCN(sparse(), 2, mlp()),
        "AFM": lambda: ranking.AFM(sparse(), WIDTH, 8),
        "FiBiNet": lambda: ranking.FiBiNet(sparse(), mlp()),
        "AutoInt": lambda: ranking.AutoInt(sparse(), dense(), 2, mlp_params=mlp()),
        "DeepFFM": lambda: ranking.DeepFFM(sparse(), sparse(rows=IDS * 3), WIDTH, mlp()),
        "DIN": lambda: ranking.DIN(
            sparse("user"), listed("history"), sparse("item"), {"dims": [8]}, {"dims": [8]}
        ),
        "BST": lambda: ranking.BST(
            sparse("user"), listed("history"), sparse("item"), mlp(), 2, 0.0
        ),
        "DSSM": lambda: matching.DSSM(sparse("user", "city"), sparse("item"), mlp(), mlp()),
    }
    two_tasks = {
        "SharedBottom": lambda: multi_task.SharedBottom(both(), tasks, mlp(), towers),
        "MMOE": lambda: multi_task.MMOE(both(), tasks, 2, mlp(), towers),
        "PLE": lambda: multi_task.PLE(both(), tasks, 1, 1, 1, mlp(), towers),
        "AITM": lambda: multi_task.AITM(both(), 2, mlp(), towers),
    }
    user, item = sparse("user"), sparse("item")
    retrieval = {
        "YoutubeDNN": lambda: matching.YoutubeDNN(
            user + listed("history", "mean"), item, listed("negatives"), mlp()
        ),
        "GRU4Rec": lambda: matching.GRU4Rec(
            user, listed("history"), item, listed("negatives"), mlp()
        ),
        "ComirecSA": lambda: matching.ComirecSA(user, listed("history"), item, listed("negatives")),
    }
    inputs = {name: name for name in SPARSE + DENSE}
    inputs |= {name: {"columns": name, "max_length": LENGTH} for name in ("history", "negatives")}

    def call(module, rows):
        return module({name: tensor_of(rows, columns) for name, columns in inputs.items()})

    for models, loss, label in [
        (ranking_models, bce, "click"),
        (two_tasks, bce, ["click", "buy"]),
        (retrieval, first_wins, "first"),
    ]:
        for name, make in models.items():
            yield f"rechub.{name}", (make, inputs, call, loss, label)


def deepctr_cases():
    # Its own version of this module asks PyPI for the latest release.
    sys.modules["deepctr_torch.utils"] = types.SimpleNamespace(check_version=lambda _: None)
    from deepctr_torch import models
    from deepctr_torch.inputs import DenseFeat, SparseFeat, VarLenSparseFeat

    sparse = [SparseFeat(name, IDS, WIDTH) for name in SPARSE]
    both = sparse + [DenseFeat(name, 1) for name in DENSE]
    history = VarLenSparseFeat(
        SparseFeat("hist_item", IDS, WIDTH, embedding_name="item"), LENGTH, length_name="length"
    )
    small = {"dnn_hidden_units": (16, 8), "init_std": 0.3}
    makers = {
        name: lambda name=name: getattr(models, name)(both, both, **small)
        for name in (
            "WDL",
            "DeepFM",
            "xDeepFM",
            "DCN",
            "DCNMix",
            "AutoInt",
            "FiBiNET",
            "NFM",
            "ONN",
            "IFM",
            "DIFM",
        )
    }
    makers |= {
        "AFM": lambda: models.AFM(both, sparse, init_std=0.3),
        "CCPM": lambda: models.CCPM(both, sparse, (3, 2), **small),
        "AFN": lambda: models.AFN(both, sparse, 8, (8,), init_std=0.3),
        "PNN": lambda: models.PNN(both, use_outter=True, **small),
        "MLR": lambda: models.MLR(both, both, init_std=0.3),
        "DIN": lambda: models.DIN([*both, history], ["item"], **small),
        "DIEN": lambda: models.DIEN([*both, history], ["item"], **small),
    }
    towers = {"tower_dnn_hidden_units": (8,), "init_std": 0.3}
    two_tasks = {
        name: lambda name=name: getattr(models, name)(both, **towers)
        for name in ("SharedBottom", "ESMM", "MMOE", "PLE")
    }
    for name, make in (makers | two_tasks).items():
        columns = SPARSE + DENSE
        if name in ("DIN", "DIEN"):
            columns = [*columns, *(f"history{index}" for index in range(LENGTH)), "length"]

        def call(module, rows, columns=columns):
            return module(tensor_of(rows, columns))

        label = ["click", "buy"] if name in two_tasks else "click"
        yield f"deepctr.{name}", (make, {"X": columns}, call, bce, label)


def report(cases, chosen):
    """Returns whether every model that was accepted matches."""
    warnings.simplefilter("ignore")
    counts = {"match": 0, "refused": 0, "DIFFER": 0}
    for name, (make, *rest) in cases:
        if chosen and name not in chosen:
            continue
        torch.manual_seed(0)
        try:
            apart, moved = compare(make(), *rest)
            outcome = "match" if apart <= TOLERANCE else "DIFFER"
            detail = f"{apart:.1e} apart, after moving {moved:.1e}"
        except shardc.Error as error:
            outcome, detail = "refused", f"{error.place}: {error.cause}"
        counts[outcome] += 1
        print(f"{name:24}{outcome:9}{detail}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return not counts["DIFFER"]


if __name__ == "__main__":
    sys.exit(not report([*rechub_cases(), *deepctr_cases()], sys.argv[1:]))
