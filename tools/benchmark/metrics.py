"""Usage: python3 -m tools.benchmark.metrics SHARDC

Measures the time and the peak memory of `shardc eval`, as rows, groups and candidates grow tenfold.
"""

import random
import sys
import tempfile
from pathlib import Path

from tools.benchmark.process import output_of, usage_of
from tools.benchmark.report import hardware, table

IDS, WIDTH = 1000, 64
MODEL = f"""shardc 2
parameter users : f32[{IDS},{WIDTH}] init normal {{std = 0.1}}
parameter items : f32[{IDS},{WIDTH}] init normal {{std = 0.1}}
program @model.forward(%user: i64[B], %item: i64[B]) {{
  %users = read {{parameter = users}} : f32[{IDS},{WIDTH}]
  %items = read {{parameter = items}} : f32[{IDS},{WIDTH}]
  %u = lookup %users, %user : f32[B,{WIDTH}]
  %v = lookup %items, %item : f32[B,{WIDTH}]
  %uv = mul %u, %v : f32[B,{WIDTH}]
  %score = reduce_sum %uv {{axes = [1]}} : f32[B]
  return %score, %u, %v
}}
"""
JOB = """model.file = "model.ir"
loss = { kind = "bce_with_logits", output = "score" }
optimizer.rule = "sgd"
data.train = "rows.csv"
data.test = "rows.csv"
[data.inputs]
user = { columns = "user", hash = true }
item = { columns = "item", hash = true }
label.columns = "label"
"""
SECTIONS = {
    "`auc`": "train.seed = 1",
    "`gauc`": "eval.group_by = 'user'",
    "`recall@20`": "retrieval = { query = 'u', item = 'v', items = 'items.csv', key = 'item', "
    "group_by = 'user', k = 20 }",
}
# The metric, and the rows, groups and candidates.
CASES = [
    ("`auc`", 1_000_000, 100_000, 1000),
    ("`auc`", 10_000_000, 1_000_000, 1000),
    ("`gauc`", 1_000_000, 100_000, 1000),
    ("`gauc`", 10_000_000, 1_000_000, 1000),
    ("`recall@20`", 100_000, 10_000, 100_000),
    ("`recall@20`", 100_000, 10_000, 1_000_000),
    ("`recall@20`", 1_000_000, 100_000, 100_000),
]


def write_data(folder: Path, rows: int, groups: int, candidates: int) -> None:
    chance = random.Random(1)
    with (folder / "rows.csv").open("w") as file:
        file.write("user,item,label\n")
        file.writelines(
            f"{row % groups},{int(chance.random() * candidates)},{chance.getrandbits(1)}\n"
            for row in range(rows)
        )
    (folder / "items.csv").write_text("\n".join(["item", *map(str, range(candidates)), ""]))


def main(shardc: str) -> None:
    lines = []
    for metric, *sizes in CASES:
        with tempfile.TemporaryDirectory() as name:
            job, run = Path(name, "job.toml"), Path(name, "run")
            job.write_text(JOB)
            Path(name, "model.ir").write_text(MODEL)
            write_data(Path(name), *sizes)
            output_of([shardc, "run", job, "--steps=1", "--out", run, "--set=data.test=[]"])
            usage = usage_of([shardc, "eval", job, "--from", run, "--set", SECTIONS[metric]])
        figures = [f"{usage.seconds:.1f}", f"{usage.peak_bytes / 2**20:.0f}"]
        lines.append([metric, *(f"{size:,}" for size in sizes), *figures])
    headings = ["metric", "rows", "groups", "candidates", "seconds", "peak MiB"]
    print(f"On {hardware()}.\n\n{table(headings, lines)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
