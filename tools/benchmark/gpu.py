"""Measures shardc beside eager PyTorch on one GPU, and prints Markdown."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from tools.benchmark.contenders import is_installed, shardc_command, torch_command
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import BenchmarkError, Command, Result, output_of
from tools.benchmark.report import table
from tools.benchmark.workloads import BATCH_PER_TRAINER, DNN, FM, WARM_UP_STEPS, Task, Workload

BATCHES = (BATCH_PER_TRAINER, 8192)
STEPS = 2400  # Of the smaller batch.
TRIAL_STEPS = 24


def result_of(command: Command, device: str) -> Result:
    result: Result = json.loads(output_of([*command, "--device", device]))
    return result


def shardc_result(command: Command, device: str) -> Result:
    """Leaves the first steps out of the rate, as the PyTorch trainer does."""
    first, whole = (
        result_of([*command, "--steps", WARM_UP_STEPS], device),
        result_of(command, device),
    )
    rate = (whole["examples"] - first["examples"]) / (whole["seconds"] - first["seconds"])
    return {**whole, "examples_per_second": rate}


def print_row(workload: Workload, batch: int, who: str, result: Result, ours: Result) -> None:
    rate = result["examples_per_second"]
    cells = f"{rate:,.0f} | {ours['examples_per_second'] / rate:.2f} | {result['train_loss']:.5f}"
    # At once, so that a later failure or the time limit loses no figure.
    print(f"| {workload.name} | {batch:,} | {who} | {cells} |", flush=True)


def report(programs: Path, is_trial: bool) -> None:
    has_torch = is_installed("torch")
    cases = [(each, batch) for each in (DNN, FM) for batch in BATCHES]
    steps, device = (TRIAL_STEPS, "cpu") if is_trial else (STEPS, "cuda")
    names = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    print("A trial on the CPU, too short to quote." if is_trial else output_of(names).strip())
    print(
        "shardc's time includes reading its CSV. PyTorch has its batches on the device.\n"
        if has_torch
        else "PyTorch is skipped: set PYTHON to a Python that can import torch.\n"
    )
    print(table(["workload", "batch", "run", "examples/s", "shardc ÷ this", "mean loss"], []))
    with tempfile.TemporaryDirectory(prefix="shardc-benchmark-") as folder:
        inputs = Inputs(programs, Path(folder))
        for workload, batch in cases[:1] if is_trial else cases:
            task = Task(workload, steps * BATCH_PER_TRAINER // batch, batch)
            ours = shardc_result(shardc_command(inputs, task, trainers=1), device)
            print_row(workload, batch, "shardc", ours, ours)
            if has_torch:
                command = torch_command(inputs, task)
                print_row(workload, batch, "PyTorch", result_of(command, device), ours)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of shardc")
    parser.add_argument("--trial-on-cpu", action="store_true", help="only show that it works")
    arguments = parser.parse_args()
    try:
        report(arguments.programs.resolve(), arguments.trial_on_cpu)
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
