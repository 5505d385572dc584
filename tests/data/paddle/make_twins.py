"""Writes twins/: small programs of the kinds that Paddle's users have saved. See README.md."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import paddle
from paddle import nn, static

from samples import paddle_sample as sample

FOLDER = Path("tests/data/paddle/twins")


def export(name, build):
    """Saves an inference program and its combined weights."""
    ends = []
    main, startup = sample.programs(lambda: ends.extend(build()))
    executor.run(startup)
    folder = FOLDER / name
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary:
        prefix = f"{temporary}/model"
        static.save_inference_model(prefix, *ends, executor, program=main, clip_extra=False)
        program = static.deserialize_program(Path(f"{prefix}.pdmodel").read_bytes())
        sample.save_program(program, folder / "model.pdmodel")
        shutil.copy(f"{prefix}.pdiparams", folder)
    return folder, main, ends[1]


def save_with_backward(name, build):
    """Saves a program with a loss and its gradients, but no optimizer."""
    main, startup = sample.programs(lambda: static.append_backward(build()))
    folder = FOLDER / name
    folder.mkdir(parents=True)
    sample.save_program(main, folder / "main_program")
    sample.save_program(startup, folder / "startup_program")


def housing():
    x = static.data("x", [None, 13], "float32")
    return [x], [static.nn.fc(x, 1, bias_attr=nn.initializer.Constant(22.5))]


def convolution():
    x = static.data("x", [None, 3, 7, 7], "float32")
    pooled = nn.functional.adaptive_avg_pool2d(nn.Conv2D(3, 4, 3)(x), 1)
    return [x], [nn.Linear(4, 1)(paddle.reshape(pooled, [-1, 4]))]


def slots():
    inputs = [static.data(str(slot), [None, 1], "int64", lod_level=1) for slot in range(2, 6)]
    table = {"size": [1000, 9], "is_sparse": True, "param_attr": "embedding"}
    pooled = [static.nn.sequence_pool(static.nn.embedding(x, **table), "sum") for x in inputs]
    hidden = static.nn.fc(paddle.concat(pooled, axis=2), 16, activation="relu")
    return inputs, [nn.functional.sigmoid(paddle.clip(static.nn.fc(hidden, 1), -15.0, 15.0))]


def line():
    x, y = static.data("x", [None, 13], "float32"), static.data("y", [None, 1], "float32")
    return paddle.mean(nn.functional.square_error_cost(static.nn.fc(x, 1), y))


def tower():
    x = static.data("cvm_input", [None, 12], "float32")
    label = static.data("label_ctr", [None, 1], "float32")
    weight = static.data("ins_weight", [None, 1], "float32")
    hidden = static.nn.fc(static.nn.data_norm(x, name="norm"), 16, activation="relu")
    click = nn.functional.sigmoid(paddle.clip(static.nn.fc(hidden, 1), -15.0, 15.0))
    return paddle.mean(nn.functional.log_loss(click, label) * weight)


shutil.rmtree(FOLDER, ignore_errors=True)
paddle.enable_static()
paddle.seed(1)
executor = static.Executor(paddle.CPUPlace())

folder, main, outputs = export("housing", housing)
static.io.save_vars(executor, str(folder), main, main.all_parameters())
rows = np.random.default_rng(1).normal(size=(5, 13)).round(2).astype("float32")
header = ",".join([*(f"x{index}" for index in range(13)), "paddle"])
table = np.hstack([rows, executor.run(main, {"x": rows}, outputs)[0]])
np.savetxt(folder / "rows.csv", table, fmt="%.7g", delimiter=",", header=header, comments="")

export("convolution", convolution)
(export("slots", slots)[0] / "model.pdiparams").unlink()
save_with_backward("line", line)
save_with_backward("tower", tower)
