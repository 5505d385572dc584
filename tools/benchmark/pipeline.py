"""Measures the input pipeline: Parquet beside Arrow alone, a worker's gain, and memory."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import median

from tools.benchmark.contenders import Contender
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import Command, on_one_core, output_of
from tools.benchmark.report import hardware, mebibytes, span, table
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.workloads import FM, Task

SHORT = Task(FM, 600, shuffle=True)
FACTOR = 10
GROUP_ROWS = 122_880  # DuckDB's default.
FORMATS = ("CSV", "Parquet")


def parquet(inputs: Inputs, task: Task) -> Path:
    path = inputs.csv(task).with_suffix(".parquet")
    if not path.exists():
        output_of([inputs.programs / "parquet_speed", inputs.csv(task), path, GROUP_ROWS])
    return path


def fm_run(file_format: str, workers: int) -> Contender:
    def command(inputs: Inputs, task: Task) -> Command:
        rows = inputs.csv(task) if file_format == "CSV" else parquet(inputs, task)
        run: Command = [inputs.programs / "shardc", "run", inputs.job(task, 1), "--train", rows]
        return [*run, "--json", "--threads", 1, "--input-workers", workers]

    return Contender(f"{file_format}, {workers} workers", file_format, command)


def ratios(above: list[float], below: list[float]) -> list[str]:
    by_round = [high / low for high, low in zip(above, below, strict=True)]
    return [f"{median(above) / median(below):.2f}", span(by_round, ".2f")]


def decoding_table(inputs: Inputs, task: Task, rounds: int) -> str:
    program = inputs.programs / "parquet_speed"
    command = on_one_core([program, inputs.job(task, 1), parquet(inputs, task)])
    results = [json.loads(output_of(command)) for _ in range(rounds)]
    rates = {key: [result[key] for result in results] for key in results[0]}
    labels = {
        "arrow": "Arrow alone",
        "in_order": "shardc, in order",
        "shuffled": "shardc, shuffled",
    }
    return table(
        ["Parquet on one core", "rows/s", "÷ Arrow alone", "range"],
        [
            [label, f"{median(rates[key]):,.0f}", *ratios(rates[key], rates["arrow"])]
            for key, label in labels.items()
        ],
    )


def measure_pipeline(inputs: Inputs, rounds: int, divisor: int) -> str:
    """Returns Markdown."""
    short = SHORT.shorter(divisor)
    long = short.longer(FACTOR)
    pairs = [
        [Entry(fm_run(name, workers), replace(long, shuffle=shuffle)) for workers in (0, 1)]
        for name in FORMATS
        for shuffle in (False, True)
    ]
    shorter = [
        Entry(worker.contender, replace(short, shuffle=worker.task.shuffle)) for _, worker in pairs
    ]
    run_rounds([entry for pair in pairs for entry in pair], inputs, rounds)
    run_rounds(shorter, inputs, 1)
    training = table(
        ["the FM on", "examples/s", "with a worker", "ratio", "range", "peak memory", "at a tenth"],
        [
            [
                f"{worker.contender.label}, {'shuffled' if worker.task.shuffle else 'in order'}",
                f"{alone.rate:,.0f}",
                f"{worker.rate:,.0f}",
                *ratios(worker.rates, alone.rates),
                mebibytes(worker.peak_bytes),
                mebibytes(tenth.peak_bytes),
            ]
            for (alone, worker), tenth in zip(pairs, shorter, strict=True)
        ],
    )
    return (
        f"{long.examples:,} rows on {hardware()}. Medians of rounds: {rounds}.\n\n"
        f"{decoding_table(inputs, long, rounds)}\n\n{training}"
    )
