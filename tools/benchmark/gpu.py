"""Measures shardc beside eager PyTorch on one GPU, and prints Markdown."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from tools.benchmark.contenders import Contenders, can_import_torch
from tools.benchmark.process import BenchmarkError, output_of
from tools.benchmark.report import table
from tools.benchmark.workloads import BATCH_PER_TRAINER, DNN, WORKLOADS, Workload

BATCHES = (BATCH_PER_TRAINER, 8192)
STEPS = 2400  # Of the smaller batch.
TRIAL_STEPS = 8


def compare(
    contenders: Contenders, workload: Workload, steps: int, batch: int, device: str, has_torch: bool
) -> list[str]:
    print(f"{workload.name}, batches of {batch}", file=sys.stderr)
    commands = [contenders.shardc_command(workload, steps, batch)]
    if has_torch:
        commands.append([*contenders.torch_command(workload, steps), "--batch", batch])
    results = [json.loads(output_of([*command, "--device", device])) for command in commands]
    rates = [result["examples_per_second"] for result in results]
    return [
        workload.name,
        f"{batch:,}",
        " / ".join(f"{rate:,.0f}" for rate in rates),
        f"{rates[0] / rates[1]:.2f}" if has_torch else "",
        " / ".join(f"{result['train_loss']:.5f}" for result in results),
    ]


def report(programs: Path, is_trial: bool) -> str:
    has_torch = can_import_torch()
    cases = [(each, STEPS, batch, "cuda") for each in WORKLOADS.values() for batch in BATCHES]
    if is_trial:
        cases = [(DNN, TRIAL_STEPS, BATCH_PER_TRAINER, "cpu")]
    with tempfile.TemporaryDirectory(prefix="shardc-benchmark-") as folder:
        contenders = Contenders(programs, Path(folder))
        rows = [compare(contenders, *case, has_torch) for case in cases]
    who = "shardc / PyTorch" if has_torch else "shardc"
    names = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return "\n\n".join(
        [
            "A trial on the CPU, too short to quote." if is_trial else output_of(names).strip(),
            table(["workload", "batch", f"examples/s, {who}", "ratio", "mean loss"], rows),
            "shardc's time includes reading its CSV. PyTorch has its batches on the device."
            if has_torch
            else "PyTorch was skipped: set PYTHON to a Python that can import torch.",
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of shardc")
    parser.add_argument("--trial-on-cpu", action="store_true", help="only show that it works")
    arguments = parser.parse_args()
    try:
        print(report(arguments.programs.resolve(), arguments.trial_on_cpu))
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
