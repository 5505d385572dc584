"""Usage: python -m tools.benchmark.python_fit [ROWS]

Times `shardc.fit` on a frame against the command on the same rows in a file. Needs the package.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import torch

import shardc
from shardc.command import run_command
from shardc.frames import table_of, write_table
from tools.benchmark import workloads
from tools.benchmark.report import hardware, span, table
from tools.benchmark.torch_models import make_model

ROUNDS = 3
IDS = [f"C{index}" for index in range(26)]
DENSE = [f"I{index}" for index in range(workloads.DENSE_INPUTS)]


def frame_of(rows: int) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    # Log-uniform, so that a few ids are frequent and most are rare.
    ids = {name: (workloads.FM.table_rows ** generator.random(rows)).astype(int) for name in IDS}
    dense = {name: generator.random(rows, np.float32) for name in DENSE}
    return pd.DataFrame(ids | dense | {"click": generator.integers(0, 2, rows)}, copy=False)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(rows: str = "10000000") -> None:
    frame, module = frame_of(int(rows)), make_model(workloads.FM)
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=0.01)
    optimizer = torch.optim.Adagrad(module.parameters())
    job: dict[str, Any] = {
        "inputs": {"ids": IDS, "dense": DENSE},
        "label": "click",
        "optimizer": optimizer,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        saved = shardc.save_job(module, frame, folder / "job", **job)
        write_table(table_of(frame, None, "train"), folder / "train.arrow")

        def command(file: Path) -> None:
            with tempfile.TemporaryDirectory() as out:
                run_command("run", saved, "--train", file, "--out", out)

        def capture() -> None:
            with tempfile.TemporaryDirectory() as out:
                shardc.save_job(module, frame[:100], out, **job)

        works: dict[str, Callable[[], object]] = {
            "the command, on Parquet": lambda: command(folder / "job/train.parquet"),
            "the command, on Arrow": lambda: command(folder / "train.arrow"),
            "`fit`, on a pandas frame": lambda: shardc.fit(module, frame, progress=False, **job),
            "of which the capture and the proof": capture,
        }
        rounds = [[seconds_of(work) for work in works.values()] for _ in range(ROUNDS)]
    lines = [
        [label, f"{median(times):.1f}", span(list(times), ".1f")]
        for label, times in zip(works, zip(*rounds, strict=True), strict=True)
    ]
    print(f"{int(rows):,} rows on {hardware()}.\n\n{table(['run', 'seconds', 'range'], lines)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
