"""Measures shardc beside PyTorch on one GPU, and prints Markdown."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tools.benchmark.contenders import shardc_command, torch_command
from tools.benchmark.inputs import Inputs
from tools.benchmark.peers import TORCH, is_installed
from tools.benchmark.process import BenchmarkError, Command, Result, output_of
from tools.benchmark.report import table
from tools.benchmark.workloads import BATCH_PER_TRAINER, DLRM, DNN, FM, Task

STEPS = {BATCH_PER_TRAINER: 768, 8192: 144, 65536: 18}  # Of an epoch, by batch.
TRIAL_STEPS = {BATCH_PER_TRAINER: 2}
EPOCHS = 4  # The first loads the kernels and captures the graphs, and is not timed.
SECONDS_OF_A_RUN = 45


def result_of(command: Command, device: str) -> Result:
    limit: Command = ["timeout", "--foreground", "--verbose", "--kill-after=2", SECONDS_OF_A_RUN]
    result: Result = json.loads(output_of([*limit, *command, "--device", device]))
    return result


def rate_after_first_epoch(metrics: str) -> float:
    """In examples a second, by the clock of the run that wrote this metrics.jsonl."""
    lines = [line for line in map(json.loads, metrics.splitlines()) if "epoch" in line]
    warm, last = [line for line in lines if line["epoch"] == 1][-1], lines[-1]
    return float((last["examples"] - warm["examples"]) / (last["seconds"] - warm["seconds"]))


def shardc_result(inputs: Inputs, task: Task, device: str) -> Result:
    with tempfile.TemporaryDirectory(dir=inputs.folder) as out:
        result = result_of([*shardc_command(inputs, task, trainers=1), "--out", out], device)
        metrics = Path(out, "metrics.jsonl").read_text()
    return {**result, "examples_per_second": rate_after_first_epoch(metrics)}


def print_rows(task: Task, runs: dict[str, Callable[[Task], Result]]) -> bool:
    """Prints each row at once and goes on after a failure, so that no figure is lost."""
    rates: dict[str, float] = {}
    for who, run in runs.items():
        try:
            result = run(task)
        except BenchmarkError as error:
            print(f"error: {error}", file=sys.stderr)
            cells = "failed | | "
        else:
            rate = rates[who] = result["examples_per_second"]
            ratio = f"{rates['shardc'] / rate:.2f}" if "shardc" in rates else ""
            cells = f"{rate:,.0f} | {ratio} | {result['train_loss']:.5f}"
        print(f"| {task.workload.name} | {task.batch:,} | {who} | {cells} |", flush=True)
    return len(rates) == len(runs)


def report(inputs: Inputs, is_trial: bool) -> bool:
    """Returns whether every run succeeded."""
    steps, device = (TRIAL_STEPS, "cpu") if is_trial else (STEPS, "cuda")
    names = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    print("A trial on the CPU, too short to quote." if is_trial else output_of(names).strip())
    runs: dict[str, Callable[[Task], Result]] = {
        "shardc": lambda task: shardc_result(inputs, task, device)
    }
    if is_installed(TORCH):
        runs["eager PyTorch"] = lambda task: result_of(torch_command(inputs, task), device)
        if not is_trial:
            runs["PyTorch with CUDA graphs"] = lambda task: result_of(
                [*torch_command(inputs, task), "--cuda-graph"], device
            )
        print("shardc's time includes reading its CSV. PyTorch has its batches on the device.\n")
    else:
        print("PyTorch is skipped: set PYTHON to a Python that can import torch.\n")
    columns = ["workload", "batch", "run", "examples/s", "shardc ÷ this", "last epoch's loss"]
    print(table(columns, []), flush=True)
    tasks = [
        Task(workload, count, batch, epochs=EPOCHS)
        for workload in (FM, DLRM, DNN)
        for batch, count in steps.items()
    ]
    failed = [task for task in tasks if not print_rows(task, runs)]
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of shardc")
    parser.add_argument("--trial-on-cpu", action="store_true", help="only show that it works")
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="shardc-benchmark-") as folder:
            inputs = Inputs(arguments.programs.resolve(), Path(folder))
            return 0 if report(inputs, arguments.trial_on_cpu) else 1
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
