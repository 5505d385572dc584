"""Writes one_batch_norm.onnx, and batch_norm_twice with what PyTorch reaches in float64.

Usage: make_batch_norm_cases.py, with torch, onnx and safetensors installed.
"""

import csv
import json
from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import nn

HERE = Path(__file__).parent
ROWS, BATCH, EPOCHS, EXAMPLES = 12, 8, 3, 26

JOB = """[model]
file = "model.onnx"

[loss]
kind = "model"

[optimizer]
rule = "sgd"
lr = 0.1

[data]
train = ["rows.csv"]
test = ["rows.csv"]

[data.inputs]
ids = { columns = ["a", "b"] }
target = { columns = ["target"] }
mask = { columns = ["mask"] }

[train]
batch = 8
epochs = 3
shuffle = false
"""


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(ROWS, 3)
        self.norm = nn.BatchNorm1d(2, eps=0.01, momentum=0.25)
        self.head = nn.Linear(6, 1)

    def forward(self, ids, target, mask):
        hidden = self.norm(torch.tanh(self.norm(self.table(ids))))
        error = self.head(hidden.flatten(1)) - target
        return (error * error * mask).sum() / mask.sum()


def track_as_onnx_does(norm):
    """PyTorch's running variance is unbiased, and ONNX's is not. Gives the tensor to keep."""
    variance = norm.running_var.clone()

    def track(_, inputs):
        if norm.training:
            variance.lerp_(inputs[0].detach().var((0, 2), unbiased=False), norm.momentum)

    norm.register_forward_pre_hook(track)
    return variance


def export(model, inputs, path):
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["out"],
        dynamic_axes={name: {0: "batch"} for name in inputs},
        dynamo=False,
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
    )


def export_fresh(make, inputs, path):
    """Tracing runs the model, which moves its statistics. So this puts the first ones back."""
    model = make()
    first = {name: value.clone() for name, value in model.state_dict().items()}
    export(model, inputs, path)
    model.load_state_dict(first)
    stored = onnx.load(path)
    for tensor in stored.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(first[tensor.name].numpy(), tensor.name))
    onnx.save(stored, path)
    return model


def write_twice(folder):
    torch.manual_seed(1)
    folder.mkdir(exist_ok=True)
    ids = torch.randint(ROWS, (EXAMPLES, 2))
    target = torch.randn(EXAMPLES, 1).mul(8).round().div(8)
    mask = (torch.arange(EXAMPLES)[:, None] % 3 != 1).float()
    with (folder / "rows.csv").open("w", newline="") as file:
        cells = zip(ids.tolist(), target.tolist(), mask.tolist(), strict=True)
        rows = [["a", "b", "target", "mask"], *(a + b + c for a, b, c in cells)]
        csv.writer(file, lineterminator="\n").writerows(rows)
    (folder / "job.toml").write_text(JOB)
    inputs = {"ids": ids, "target": target, "mask": mask}
    model = export_fresh(Model, inputs, folder / "model.onnx").double()

    variance = track_as_onnx_does(model.norm)
    batches = torch.arange(EXAMPLES).split(BATCH)

    def loss_on(rows):
        return model(ids[rows], target[rows].double(), mask[rows].double())

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(EPOCHS):
        total = 0.0
        for rows in batches:
            optimizer.zero_grad()
            loss = loss_on(rows)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(rows)

    model.eval().norm.running_var.copy_(variance)
    tested = sum(loss_on(rows).item() * len(rows) for rows in batches) / EXAMPLES
    expected = {
        "steps": EPOCHS * len(batches),
        "train_loss": total / EXAMPLES,
        "test": {"examples": EXAMPLES, "loss": tested},
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    weights = model.float().state_dict()
    del weights["norm.num_batches_tracked"]
    save_file(weights, folder / "expected.safetensors")


export_fresh(lambda: nn.BatchNorm1d(1), {"x": torch.rand(4, 1)}, HERE / "one_batch_norm.onnx")
write_twice(HERE / "batch_norm_twice")
