"""Writes the folders that pair each loss with an update rule, and what PyTorch reaches in float64.

Usage: make_rule_cases.py, with torch, onnx, onnxscript and safetensors installed.
"""

import csv
import json
from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

ROWS, BATCH, EPOCHS, EXAMPLES = 12, 8, 3, 27

JOB = """[model]
file = "model.onnx"

[loss]
{loss}

[optimizer]
{optimizer}

[data]
train = ["rows.csv"]
test = ["rows.csv"]

[data.inputs]
ids = {{ columns = ["a", "b"] }}
dense = {{ columns = ["x", "y"] }}
label = {{ columns = {labels} }}

[train]
batch = 8
epochs = 3
shuffle = false
"""


class Model(nn.Module):
    def __init__(self, outputs, last, padding):
        super().__init__()
        self.table = nn.Embedding(ROWS, 3, padding_idx=padding)
        self.hidden = nn.Linear(8, 5)
        self.head = nn.Linear(5, outputs)
        self.last = last

    def forward(self, ids, dense):
        x = torch.cat([self.table(ids).flatten(1), dense], 1)
        return self.last(self.head(torch.tanh(self.hidden(x))))


CASES = {
    "detach_and_padding": {
        "outputs": 1,
        "last": lambda out: out * torch.sigmoid(out).detach(),
        "padding": 2,
        "dynamo": True,
        "loss": 'kind = "mse"',
        "optimizer": 'rule = "sgd"\nlr = 0.3',
        "labels": lambda: torch.randn(EXAMPLES, 1).mul(8).round().div(8).double(),
        "criterion": functional.mse_loss,
        "make": lambda weights: torch.optim.SGD(weights, lr=0.3),
    },
    "softmax_momentum": {
        "outputs": 3,
        "loss": 'kind = "softmax_cross_entropy"',
        "optimizer": 'rule = "momentum"\nlr = 0.1\nmomentum = 0.8\nweight_decay = 0.05',
        "labels": lambda: torch.randint(3, (EXAMPLES, 1)),
        "criterion": lambda out, label: functional.cross_entropy(out, label[:, 0]),
        "make": lambda weights: torch.optim.SGD(weights, lr=0.1, momentum=0.8, weight_decay=0.05),
    },
    "mse_adam": {
        "outputs": 2,
        "loss": 'kind = "mse"\nweight = 2',
        "optimizer": 'rule = "adam"\nlr = 0.02\nbeta1 = 0.8\nbeta2 = 0.95\nweight_decay = 0.1\n'
        "clip_global_norm = 0.5",
        "clip": 0.5,
        "labels": lambda: torch.randn(EXAMPLES, 2).mul(8).round().div(8).double(),
        "criterion": lambda out, label: 2 * functional.mse_loss(out, label),
        "make": lambda weights: torch.optim.Adam(weights, 0.02, (0.8, 0.95), weight_decay=0.1),
    },
    "bce_adagrad": {
        "outputs": 1,
        "last": torch.sigmoid,
        "loss": 'kind = "bce"\nreduction = "sum"',
        "optimizer": 'rule = "adagrad"',
        "summed": True,
        "labels": lambda: torch.randint(2, (EXAMPLES, 1)).double(),
        "criterion": lambda out, label: functional.binary_cross_entropy(
            out, label, reduction="sum"
        ),
        "make": torch.optim.Adagrad,
    },
}


def step_touched_rows(optimizer, table, ids):
    """Takes PyTorch's dense step, then puts back the rows that the batch did not touch."""
    idle = torch.ones(ROWS, dtype=torch.bool)
    idle[ids.flatten()] = False

    def tensors():
        state = {k: v for k, v in optimizer.state[table].items() if v.shape == table.shape}
        return {"weight": table.data, **state}

    before = {name: value.clone() for name, value in tensors().items()}
    optimizer.step()
    for name, value in tensors().items():
        value[idle] = before[name][idle] if name in before else 0


def metrics(name, out, label):
    if name in ("mse_adam", "detach_and_padding"):
        return {"rmse": functional.mse_loss(out, label).sqrt().item()}
    if name == "softmax_momentum":
        return {"accuracy": (out.argmax(1) == label[:, 0]).double().mean().item()}
    ordered = out[label == 1][:, None] > out[label == 0][None, :]
    accuracy = ((out > 0.5) == (label == 1)).double().mean().item()
    return {"auc": ordered.double().mean().item(), "accuracy": accuracy}


def export(model, inputs, path, dynamo):
    batch = {"ids": {0: "batch"}, "dense": {0: "batch"}}
    options = {"dynamic_shapes": batch, "optimize": False} if dynamo else {"dynamic_axes": batch}
    torch.onnx.export(
        model,
        inputs,
        path,
        input_names=list(batch),
        output_names=["out"],
        dynamo=dynamo,
        external_data=False,
        **options,
    )
    stored = onnx.load(path)
    for node in stored.graph.node:  # Stack traces hold the paths of whoever ran this.
        kept = [entry for entry in node.metadata_props if "stack_trace" not in entry.key]
        del node.metadata_props[:]
        node.metadata_props.extend(kept)
    onnx.save(stored, path)


def write_case(name, case):
    torch.manual_seed(1)
    folder = Path(__file__).parent / name
    folder.mkdir(exist_ok=True)
    ids = torch.randint(ROWS, (EXAMPLES, 2))
    dense = torch.randn(EXAMPLES, 2).mul(8).round().div(8)
    labels = case["labels"]()
    names = [f"label{index}" for index in range(labels.shape[1])]
    with (folder / "rows.csv").open("w", newline="") as file:
        rows = [
            a + b + c for a, b, c in zip(ids.tolist(), dense.tolist(), labels.tolist(), strict=True)
        ]
        csv.writer(file, lineterminator="\n").writerows([["a", "b", "x", "y", *names], *rows])
    (folder / "job.toml").write_text(JOB.format(**{**case, "labels": json.dumps(names)}))

    model = Model(case["outputs"], case.get("last", nn.Identity()), case.get("padding"))
    export(model, (ids, dense), folder / "model.onnx", "dynamo" in case)

    model, dense = model.double(), dense.double()
    optimizer = case["make"](model.parameters())
    for _ in range(EPOCHS):
        total = 0.0
        for rows in torch.arange(EXAMPLES).split(BATCH):
            optimizer.zero_grad()
            loss = case["criterion"](model(ids[rows], dense[rows]), labels[rows])
            loss.backward()
            total += loss.item() * (1 if "summed" in case else len(rows))
            if "clip" in case:
                nn.utils.clip_grad_norm_(model.parameters(), case["clip"])
            step_touched_rows(optimizer, model.table.weight, ids[rows])

    out = model(ids, dense).detach()
    loss = case["criterion"](out, labels).item() / (EXAMPLES if "summed" in case else 1)
    test = {"examples": EXAMPLES, "loss": loss, **metrics(name, out, labels)}
    steps = EPOCHS * -(-EXAMPLES // BATCH)
    expected = {"steps": steps, "train_loss": total / EXAMPLES, "test": test}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    save_file(model.float().state_dict(), folder / "expected.safetensors")


for case_name, settings in CASES.items():
    write_case(case_name, settings)
