"""Turns the measurements into Markdown."""

import os
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from tools.benchmark.process import Result
from tools.benchmark.workloads import BATCH_PER_TRAINER


@dataclass
class Measurements:
    """Of one workload. Each contender has a result for each round, or none."""

    name: str
    local: list[Result] = field(default_factory=list)
    ceiling: list[Result] = field(default_factory=list)
    torch: list[Result] = field(default_factory=list)
    sync: list[Result] = field(default_factory=list)
    allreduce: list[Result] = field(default_factory=list)
    ddp: list[Result] = field(default_factory=list)
    by_length: list[Result] = field(default_factory=list)  # Short data, then long.


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB"


def rates(results: list[Result]) -> list[float]:
    return [result["examples_per_second"] for result in results]


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def speed_rows(measured: Measurements) -> list[list[str]]:
    def row(label: str, results: list[Result], ours: list[Result] | None = None) -> list[str]:
        rate, loss = median(rates(results)), results[0].get("train_loss")
        return [
            measured.name,
            label,
            f"{rate:,.0f}",
            f"{min(rates(results)):,.0f} to {max(rates(results)):,.0f}",
            f"{median(rates(ours)) / rate:.2f}" if ours else "",
            "" if loss is None else f"{loss:.5f}",
        ]

    rows = [row("shardc `local`, one core", measured.local)]
    if measured.ceiling:
        label = f"matrix products alone (OpenBLAS {measured.ceiling[0]['kernel']}), one core"
        rows.append(row(label, measured.ceiling, measured.local))
    if measured.torch:
        label = f"PyTorch {measured.torch[0]['version']}, one core"
        rows.append(row(label, measured.torch, measured.local))
    rows.append(row("shardc `sync`, 2 trainers and 1 server, all cores", measured.sync))
    rows.append(row("shardc `allreduce`, 2 trainers, a thread each", measured.allreduce))
    if measured.ddp:
        label = f"PyTorch {measured.ddp[0]['version']} DDP, 2 ranks, a thread each"
        rows.append(row(label, measured.ddp, measured.allreduce))
    return rows


def memory_row(measured: Measurements) -> list[str]:
    short, long = measured.by_length
    return [
        measured.name,
        *(f"{mebibytes(run['peak_bytes'])} for {run['examples']:,} rows" for run in (short, long)),
        f"{long['peak_bytes'] / short['peak_bytes']:.2f}",
    ]


def render(measurements: list[Measurements], repeated_ids: float) -> str:
    first = measurements[0]
    paragraphs = [
        f"{hardware()}. Medians of interleaved rounds: {len(first.local)}. A trainer takes "
        f"{BATCH_PER_TRAINER} examples a step, and {repeated_ids:.0%} of their ids are repeats.",
        table(
            ["workload", "run", "examples/s", "range", "shardc ÷ this", "mean loss"],
            [row for measured in measurements for row in speed_rows(measured)],
        ),
        "shardc's time includes reading its CSV. PyTorch has its batches in memory, and the same "
        "initial weights and order of rows. Two trainers have twice the global batch. DDP is "
        "compared with `allreduce`, and the others with `local`."
        if first.torch
        else "PyTorch was skipped: this Python cannot import torch. Set PYTHON to one that can.",
        table(
            ["peak RSS, `local`, shuffled", "short data", "long data", "ratio"],
            [memory_row(measured) for measured in measurements],
        ),
    ]
    return "\n\n".join(paragraphs)
