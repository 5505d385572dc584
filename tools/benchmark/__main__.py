"""Measures shardc on the DNN and FM workloads, beside PyTorch and the matrix-product ceiling,
and times its compiler and its parsers."""

import argparse
import sys
import tempfile
from pathlib import Path

from tools.benchmark import transpile
from tools.benchmark.contenders import Contenders, can_import_torch
from tools.benchmark.large_table import measure_large_table
from tools.benchmark.process import BenchmarkError, run
from tools.benchmark.report import Measurements, hardware, render
from tools.benchmark.workloads import DNN, WORKLOADS, Workload

# The short data already fills a shuffle window of 65,536 rows, so the long should cost no more.
MEMORY_STEPS = (140, 1400)
QUICK_DIVISOR = 10
PARSED_MEGABYTES = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/benchmark.sh", description=__doc__)
    parser.add_argument(
        "--quick",
        action="store_true",
        help="one round on a tenth of the data: shows that all works, but is too short to quote",
    )
    parser.add_argument("--rounds", type=int, help="timed runs of each contender (default 3)")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--workload", choices=WORKLOADS, help="run only this one")
    only.add_argument("--transpile", action="store_true", help="time only the compiler")
    only.add_argument("--parse", action="store_true", help="time only the data parsers")
    only.add_argument(
        "--large-table",
        action="store_true",
        help="run only 100 million hashed rows, which take 10 GB of memory and 9 GB of disk",
    )
    parser.add_argument("--keep", type=Path, help="a new folder for the models, jobs and data")
    parser.add_argument(
        "--programs", type=Path, required=True, help="the build's bin folder; the script gives it"
    )
    arguments = parser.parse_args()
    if arguments.large_table and (arguments.rounds is not None or arguments.keep):
        parser.error("--large-table runs once and removes its files: leave out --rounds and --keep")
    if arguments.rounds is None:
        arguments.rounds = 1 if arguments.quick else 3
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists; give --keep a new folder")
    if arguments.transpile and not transpile.find_model():
        parser.error(f"{transpile.ABSENT}; set it to a folder that does")
    return arguments


def measure_all(
    contenders: Contenders, workloads: list[Workload], rounds: int, divisor: int
) -> list[Measurements]:
    has_torch = can_import_torch()
    measurements = {workload: Measurements(workload.name) for workload in workloads}
    # Taking turns spreads the machine's slow moments over all contenders.
    for number in range(1, rounds + 1):
        for workload, measured in measurements.items():
            print(f"{workload.name}: round {number} of {rounds}", file=sys.stderr)
            steps = workload.steps // divisor
            measured.local.append(contenders.local(workload, steps))
            if workload == DNN:
                measured.ceiling.append(contenders.ceiling(steps))
            if has_torch:
                measured.torch.append(contenders.torch(workload, steps))
            measured.sync.append(contenders.sync(workload, steps))
            measured.allreduce.append(contenders.allreduce(workload, steps))
            if has_torch:
                measured.ddp.append(contenders.ddp(workload, steps))
    for workload, measured in measurements.items():
        print(f"{workload.name}: peak memory", file=sys.stderr)
        for steps in MEMORY_STEPS:
            measured.by_length.append(contenders.local(workload, steps // divisor, shuffle=True))
    return list(measurements.values())


def report_training(arguments: argparse.Namespace, folder: Path) -> str:
    workloads = [each for name, each in WORKLOADS.items() if arguments.workload in (None, name)]
    divisor = QUICK_DIVISOR if arguments.quick else 1
    contenders = Contenders(arguments.programs.resolve(), folder)
    measurements = measure_all(contenders, workloads, arguments.rounds, divisor)
    return render(measurements, contenders.repeated_ids)


def report_transpile(arguments: argparse.Namespace, folder: Path) -> str:
    model = transpile.find_model()
    if not model:
        return f"`transpile` was skipped: {transpile.ABSENT}."
    shardc = arguments.programs.resolve() / "shardc"
    return transpile.measure_transpile(shardc, model, folder, arguments.rounds)


def report_parsing(arguments: argparse.Namespace, folder: Path) -> str:
    megabytes = PARSED_MEGABYTES // (QUICK_DIVISOR if arguments.quick else 1)
    program = arguments.programs.resolve() / "parse_speed"
    speeds, _, _ = run([program, folder / "rows.txt", megabytes, arguments.rounds], one_core=True)
    return (
        f"Reading {megabytes} MB of text into batches on one core of {hardware()}, in CPU time. "
        f"Medians of rounds: {arguments.rounds}. The target is 300 MB/s.\n\n{speeds.rstrip()}"
    )


def make_reports(arguments: argparse.Namespace, folder: Path) -> list[str]:
    if arguments.large_table:
        divisor = QUICK_DIVISOR if arguments.quick else 1
        return [measure_large_table(arguments.programs.resolve(), folder, divisor)]
    if arguments.parse:
        return [report_parsing(arguments, folder)]
    reports = []
    if not arguments.transpile:
        reports.append(report_training(arguments, folder))
    if not arguments.workload:
        reports.append(report_transpile(arguments, folder))
    if not arguments.workload and not arguments.transpile:
        reports.append(report_parsing(arguments, folder))
    return reports


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="shardc-benchmark-") as temporary:
            folder = arguments.keep or Path(temporary)
            folder.mkdir(parents=True, exist_ok=True)
            reports = make_reports(arguments, folder)
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print("\n\n".join(reports))
    return 0


if __name__ == "__main__":
    sys.exit(main())
