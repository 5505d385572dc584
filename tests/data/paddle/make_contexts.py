"""Writes contexts/: what Paddle's own three builders give for each sample. See README.md."""

import functools
import importlib
import itertools
import json
import multiprocessing
from pathlib import Path
from types import SimpleNamespace

from paddle.distributed import fleet
from paddle.incubate.distributed.fleet.parameter_server.ir import public

from samples import paddle_sample as sample
from samples.ctr_dnn import build as ctr_dnn

FOLDER = Path("tests/data/paddle/contexts")
MODES = {"sync": 0, "async": 1, "geo": 3}
BUILDERS = [
    ("trainer-send", "merged"),
    *itertools.product(("the-one-send", "the-one-trainer-send"), ("merged", "split-dense")),
]
FIELDS = [
    "var_name",
    "split_varnames",
    "split_endpoints",
    "sections",
    "origin_varnames",
    "trainer_id",
    "aggregate",
    "is_sparse",
    "is_distributed",
    "table_id",
    "is_tensor_table",
]


class RecordedContext:
    """Paddle's C++ CommContext refuses the ten arguments that `trainer-send` gives it."""

    def __init__(self, *arguments):
        values = arguments[:11] if len(arguments) > 10 else (*arguments[:9], -1, False)
        self.fields = dict(zip(FIELDS, values, strict=True))

    def __getattr__(self, name):
        return lambda: self.fields[name]


def cases():
    """Every builder in every mode and layout, and more clusters for the one that slices."""
    for mode, (builder, layout) in itertools.product(MODES, BUILDERS):
        yield mode, 3, 2, 2, layout, builder
    yield "sync", 1, 0, 1, "merged", "trainer-send"
    yield "sync", 2, 0, 7, "merged", "trainer-send"
    yield "geo", 2, 1, 3, "merged", "trainer-send"
    yield "async", 2, 1, 3, "merged", "the-one-send"


def run_case(case):
    mode, trainers, trainer_id, servers, layout, builder = case
    endpoints = [f"127.0.0.1:{7000 + index}" for index in range(servers)]
    role = fleet.UserDefinedRoleMaker(
        current_id=trainer_id,
        role=fleet.Role.WORKER,
        worker_num=trainers,
        server_endpoints=endpoints,
    )
    strategy = SimpleNamespace(get_trainer_runtime_config=lambda: SimpleNamespace(mode=MODES[mode]))
    role._generate_role()
    compiled = public.CompileTimeStrategy(*programs, strategy, role)
    split = layout == "split-dense"
    if builder == "trainer-send":
        contexts = compiled.get_trainer_send_context()
    elif builder == "the-one-send":
        contexts = compiled.get_the_one_send_context(split, ep_list=endpoints)
    elif mode == "geo" and not compiled.merged_sparse_pairs:
        return None  # Paddle raises an error.
    else:
        contexts = compiled.get_the_one_trainer_send_context(split)
    header = {
        "model": model,
        "mode": mode,
        "trainers": trainers,
        "trainer_id": trainer_id,
        "endpoints": endpoints,
        "layout": layout,
        "builder": builder,
    }
    compact = functools.partial(json.dumps, separators=(",", ":"))
    lines = [f" {compact(name)}:{compact(context.fields)}" for name, context in contexts.items()]
    return compact(header)[:-1] + ',"contexts":{\n' + ",\n".join(lines) + "\n}}"


public.core.CommContext = RecordedContext
FOLDER.mkdir(exist_ok=True)
models = {
    name: (
        f"samples/{name}/main.pdmodel",
        sample.programs(importlib.import_module(f"samples.{name}.build").build),
    )
    for name in ("ctr_dnn", "wide_deep", "deepfm", "mmoe", "word2vec")
}
# Its middle layers are cut into two and up to five blocks.
large = sample.programs(functools.partial(ctr_dnn.build, hidden=(401, 409, 1001)))
models["ctr_dnn_large"] = (str(FOLDER / "ctr_dnn_large.pdmodel"), large)
sample.save_program(large[0], FOLDER / "ctr_dnn_large.pdmodel")

for name in models:
    model, programs = models[name]
    # CompileTimeStrategy is a singleton, so each case gets a new process.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        results = [text for text in pool.map(run_case, cases(), chunksize=1) if text]
        pool.close()
        pool.join()
    (FOLDER / f"{name}.json").write_text("[\n" + ",\n".join(results) + "\n]\n")
