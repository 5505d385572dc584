"""Fills a hashed table on two servers, saves it, and trains on from it, with and without saving."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.benchmark.checkpoints import checkpoint_rows, checkpoint_table
from tools.benchmark.process import BenchmarkError, Result, output_of, usage_of
from tools.benchmark.report import hardware, mebibytes, table
from tools.benchmark.workloads import BATCH_PER_TRAINER, SLOTS

SMALL_ROWS, LARGE_ROWS = 1_000_000, 100_000_000
STEPS = 1000
WIDTH = 8
# The id, the weights and Adagrad's sums.
ROW_BYTES = 8 + 4 * WIDTH + 4 * WIDTH
MEMORY_TARGET, STEP_TARGET = 1.4, 2

MODEL = f"""\
shardc 1
parameter items : f32[1,{WIDTH}]
program @model.forward(%ids: i64[B,{SLOTS}]) {{
  %items = read {{parameter = items}} : f32[1,{WIDTH}]
  %rows = lookup %items, %ids : f32[B,{SLOTS},{WIDTH}]
  %logit = reduce_sum %rows {{axes = [1, 2]}} : f32[B]
  return %logit
}}
"""


def job_text(train: str, rate: float) -> str:
    return f"""\
model.file = "model.ir"
loss.kind = "bce_with_logits"
optimizer = {{ rule = "adagrad", lr = {rate} }}
tables.items = {{ kind = "hashed", init = {{ kind = "uniform", low = -0.05, high = 0.05 }} }}
train = {{ batch = {BATCH_PER_TRAINER}, shuffle = false }}

[data]
train = ["{train}"]
test = ["test.csv"]
inputs.ids.columns = {[f"id{slot}" for slot in range(SLOTS)]}
inputs.label.columns = ["label"]
"""


@dataclass(frozen=True)
class Run:
    what: str
    servers: int
    rows: int
    result: Result
    seconds: float
    peak_bytes: int

    @property
    def step_seconds(self) -> float:
        return float(self.result["seconds"] / self.result["steps"])


def saved_rows(out: Path) -> int:
    (manifest,) = out.glob("checkpoint-*/manifest.json")
    shards = json.loads(manifest.read_text())["shards"]
    return sum(piece["count"] for shard in shards for piece in shard["pieces"])


def measure_size(programs: Path, folder: Path, rows: int, steps: int) -> tuple[list[Run], str]:
    """Also gives a table of checkpoints, unless the size is small."""

    def train(what: str, job: str, servers: int, *flags: str | Path) -> Run:
        print(f"{rows:,} rows: {what} on {servers} servers", file=sys.stderr)
        cluster: list[str | int] = ["--servers", servers, "--threads", 1]
        command = [programs / "shardc", "run", folder / job, "--json", *cluster, *flags]
        usage = usage_of(command)
        return Run(what, servers, rows, json.loads(usage.output), usage.seconds, usage.peak_bytes)

    folder.mkdir()
    (folder / "model.ir").write_text(MODEL)
    (folder / "fill.toml").write_text(job_text("fill.csv", 0.02))
    # With a learning rate of 0 a step does all its work, and the test loss must not change.
    (folder / "visit.toml").write_text(job_text("visit.csv", 0))
    ids = SLOTS * BATCH_PER_TRAINER
    for name, count in {"fill": [], "visit": [steps * ids], "test": [10 * ids]}.items():
        output_of([programs / "make_table_data", folder / f"{name}.csv", SLOTS, rows, *count])

    out = folder / "out"
    runs = [train("fill and save", "fill.toml", 2, "--out", out)]
    if saved_rows(out) != rows:
        raise BenchmarkError(f"{out} holds {saved_rows(out):,} rows, and not {rows:,}")
    runs += [train("load and train", "visit.toml", count, "--init-from", out) for count in (2, 3)]
    losses = [each.result["test"]["loss"] for each in runs]
    if len(set(losses)) > 1:
        raise BenchmarkError(f"the table changed as it was loaded: the test losses are {losses}")

    def saving(what: str, every: str, last: int) -> list[list[str]]:
        later, trace = folder / "later", folder / f"{every}.json"
        flags = ["--checkpoint-every", every, "--keep-checkpoints", "9", "--steps", str(last)]
        paths: list[str | Path] = ["--init-from", out, "--out", later, "--trace", trace]
        run = train(what, "visit.toml", 2, "--set=train.epochs=1000", *flags, *paths)
        if run.result["test"]["loss"] != losses[0]:
            raise BenchmarkError("the table changed as it was saved")
        cells = checkpoint_rows(later, trace, run.peak_bytes / runs[1].peak_bytes)
        shutil.rmtree(later)
        return cells

    checkpoints = ""
    if steps * ids < rows:
        percent = rows // 100 // ids
        whole = saving("train through a checkpoint", f"{5 * steps}", 10 * steps - 1)[0]
        changes = saving("save each hundredth", f"{percent}", 2 * percent + 1)[1]
        checkpoints = checkpoint_table(whole, changes)
    shutil.rmtree(folder)
    return runs, checkpoints


def row(large: Run, small: Run) -> list[str]:
    memory = large.servers * large.peak_bytes
    return [
        large.what,
        str(large.servers),
        f"{large.seconds:.0f}",
        mebibytes(memory),
        f"{memory / (large.rows * ROW_BYTES):.2f}",
        f"{1000 * large.step_seconds:.2f}",
        f"{1000 * small.step_seconds:.2f}",
        f"{large.step_seconds / small.step_seconds:.2f}",
    ]


def measure_large_table(programs: Path, folder: Path, divisor: int) -> str:
    """Returns Markdown."""
    (small, _), (large, checkpoints) = (
        measure_size(programs, folder / f"table-{rows}", rows // divisor, max(STEPS // divisor, 1))
        for rows in (SMALL_ROWS, LARGE_ROWS)
    )
    title = (
        f"A hashed table of {large[0].rows:,} rows of width {WIDTH} with Adagrad, and one trainer, "
        f"on {hardware()}. Ids, rows and state take {mebibytes(large[0].rows * ROW_BYTES)}. Memory "
        "is the largest process's peak RSS times the servers. A step has "
        f"{SLOTS * BATCH_PER_TRAINER:,} ids: all new while filling, and then drawn uniformly from "
        f"the table. The targets are {MEMORY_TARGET} for memory and {STEP_TARGET} for a step."
    )
    runs = table(
        [
            "run",
            "servers",
            "seconds",
            "memory",
            "ratio",
            "ms a step",
            f"with {small[0].rows:,} rows",
            "ratio",
        ],
        [row(*pair) for pair in zip(large, small, strict=True)],
    )
    return f"{title}\n\n{runs}\n\n{checkpoints}"
