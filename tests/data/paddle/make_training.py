"""Writes training/: 20 steps of each sample in one process of Paddle. See README.md."""

import functools
import importlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import paddle
from paddle import static
from safetensors.numpy import save_file

from samples import paddle_sample as sample
from samples.ctr_dnn import build as ctr_dnn
from samples.wide_deep import build as wide_deep

FOLDER = Path("tests/data/paddle/training")
EPOCHS = 2
# The batch, and how the initial weights are saved. Of 290 rows, a batch of 32 leaves a last one of
# two, so that a third trainer's share is empty.
CASES = {
    "ctr_dnn": (32, "safetensors"),
    "wide_deep": (30, "single files"),
    "deepfm": (32, "single files"),
    "mmoe": (29, "combined parameters"),
    "word2vec": (32, "combined persistables"),
}


def plain_embedding(**arguments):
    """A distributed table's twin, which runs without servers."""
    rows = static.nn.embedding(is_sparse=True, **arguments)
    return paddle.reshape(rows, [-1, ctr_dnn.WIDTH])


def feed_of(program, rows):
    feed = {}
    for name in rows[0]:
        variable = program.global_block().var(name)
        dtype = "int64" if variable.dtype == paddle.int64 else "float32"
        lists = [row[name] or [wide_deep.PADDING_ID] for row in rows]
        if variable.lod_level == 0:
            feed[name] = np.array(lists, dtype)
        else:
            values = np.concatenate(lists).astype(dtype).reshape(-1, 1)
            lengths = [[len(each) for each in lists]]
            feed[name] = paddle.base.create_lod_tensor(values, lengths, paddle.CPUPlace())
    return feed


def weights_of(program):
    scope = static.global_scope()
    return {p.name: np.array(scope.find_var(p.name).get_tensor()) for p in program.all_parameters()}


def save_initial(executor, program, folder, form):
    parameters = program.all_parameters()
    if form == "safetensors":
        save_file(weights_of(program), folder / "initial.safetensors")
        return "initial.safetensors"
    if form == "single files":
        static.io.save_vars(executor, str(folder / "initial"), program, parameters)
        return "initial"
    name = "initial.pdiparams"
    if form == "combined parameters":
        static.io.save_vars(executor, str(folder), program, parameters, filename=name)
    else:
        paddle.distributed.io.save_persistables(executor, str(folder), program, filename=name)
    return name


def job_of(name, weights, batch):
    """The sample's job, on its test rows in file order."""
    source = f"../../../../../samples/{name}/"
    job = Path(f"samples/{name}/job.toml").read_text()
    job = job[job.index("[model]") : job.index("[train]")]
    job = re.sub(
        r'"(\w+\.(?:pdmodel|txt|csv))"', rf'"{source}\1"', job.replace('"train.', '"test.')
    )
    job = job.replace("\n\n[data]", f'\nweights = "{weights}"\n\n[data]')
    return f"{job}[train]\nbatch = {batch}\nepochs = {EPOCHS}\nshuffle = false\n"


def auc_of(scores, labels):
    gaps = scores[labels == 1][:, None] - scores[labels == 0][None, :]
    return float(np.mean((gaps > 0) + 0.5 * (gaps == 0)))


def evaluate(executor, program, loss, rows):
    scored = {op.input("Predict")[0] for op in program.global_block().ops if op.type == "auc"}
    mean, *scores = executor.run(program.clone(True), feed_of(program, rows), [loss, *scored])
    test = {"examples": len(rows), "loss": mean.item()}
    if len(scores) == 1:
        test["auc"] = auc_of(scores[0][:, 1], np.array([row["label"][0] for row in rows]))
    return test


def make_case(name, batch, form):
    module = importlib.import_module(f"samples.{name}.build")
    build = module.build
    if module is ctr_dnn:
        build = functools.partial(build, embedding=plain_embedding)
    built = []
    paddle.seed(1)
    main, startup = sample.programs(lambda: built.append(build()))
    loss = built[0].name
    folder = FOLDER / name
    folder.mkdir(parents=True)

    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    initial = weights_of(main)
    (folder / "job.toml").write_text(
        job_of(name, save_initial(executor, main, folder, form), batch)
    )

    rows = sample.examples(module.example, "test")
    batches = [rows[first : first + batch] for first in range(0, len(rows), batch)]
    losses = [executor.run(main, feed_of(main, b), [loss])[0].item() for b in batches * EPOCHS]
    final = weights_of(main)
    if module is wide_deep:
        # Paddle goes on updating the padding row, which nothing reads. shardc leaves it alone.
        final["embedding"][wide_deep.PADDING_ID] = initial["embedding"][wide_deep.PADDING_ID]
    for parameter, values in final.items():
        assert np.abs(values - initial[parameter]).max() > 0.005, f"{parameter} hardly moved"

    save_file(final, folder / "expected.safetensors")
    expected = {
        "steps": len(losses),
        "losses": losses,
        "train_loss": np.average(losses[-len(batches) :], weights=[len(b) for b in batches]),
        "test": evaluate(executor, main, loss, rows),
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


shutil.rmtree(FOLDER, ignore_errors=True)
for name, (batch, form) in CASES.items():
    with static.scope_guard(static.Scope()):
        make_case(name, batch, form)
