"""Measures what ten times the data, the batch and the tables cost."""

from dataclasses import replace

from tools.benchmark.contenders import CONTENDERS
from tools.benchmark.inputs import Inputs
from tools.benchmark.report import hardware, mebibytes, table
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.workloads import DNN, FM, Task

FACTOR = 10
# The FM's short data already fills a shuffle window of 65,536 rows. The DNN's would not.
CASES = [
    (Task(DNN, 30), "local"),
    (Task(FM, 260, shuffle=True), "local"),
    (Task(FM, 260, shuffle=True), "sync"),
]


def variants(base: Task) -> dict[str, Task]:
    return {
        "none": base,
        "data": base.longer(FACTOR),
        "batch and data": replace(base, batch=FACTOR * base.batch),
        "tables": replace(base, table_factor=FACTOR),
    }


def row(grown: str, entry: Entry, base: Entry) -> list[str]:
    return [
        f"{entry.task.workload.name}, `{entry.contender.name}`",
        grown,
        f"{entry.task.examples:,}",
        f"{1e6 / entry.rate:.2f}",
        f"{base.rate / entry.rate:.2f}",
        mebibytes(entry.peak_bytes),
        f"{entry.peak_bytes / base.peak_bytes:.2f}",
    ]


def measure_scaling(inputs: Inputs, rounds: int, divisor: int) -> str:
    """Returns Markdown."""
    groups = [
        {
            grown: Entry(CONTENDERS[name], task)
            for grown, task in variants(base.shorter(divisor)).items()
        }
        for base, name in CASES
    ]
    run_rounds([entry for group in groups for entry in group.values()], inputs, rounds)
    return (
        f"shardc at {FACTOR} times the size, on {hardware()}. Medians of interleaved rounds: "
        f"{rounds}. The FM's rows are shuffled.\n\n"
    ) + table(
        ["run", f"{FACTOR} times", "rows", "µs an example", "ratio", "peak memory", "ratio"],
        [row(grown, entry, group["none"]) for group in groups for grown, entry in group.items()],
    )
