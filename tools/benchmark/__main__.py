"""Measures shardc beside PyTorch, Paddle's parameter server and the matmul ceiling, and
prints Markdown. With no part named, it runs the DNN, the FM, --transpile, --growth and --parse."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.benchmark import transpile
from tools.benchmark.comparison import TASKS, compare
from tools.benchmark.contenders import CONTENDERS, USUAL_CONTENDERS
from tools.benchmark.growth import measure_growth
from tools.benchmark.inputs import Inputs
from tools.benchmark.large_table import measure_large_table
from tools.benchmark.pipeline import measure_pipeline
from tools.benchmark.process import BenchmarkError, on_one_core, output_of
from tools.benchmark.projection import measure_projection
from tools.benchmark.report import hardware
from tools.benchmark.scaling import measure_scaling

QUICK_DIVISOR = 10
PARSED_MEGABYTES = 200
PARTS = {
    "--scaling": "ten times the data, the batch and the tables",
    "--projection": "a step's CPU time and bytes, projected to 32 and 256 machines",
    "--transpile": "the compiler's time",
    "--growth": "compiling, explain and start-up at ten times the layers, tables and columns",
    "--parse": "the data parsers' speed",
    "--pipeline": "Parquet beside Arrow alone, an input worker's gain, and memory",
    "--large-table": "100 million hashed rows, which take 10 GB of memory and 9 GB of disk",
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tools/benchmark.sh", description=__doc__)
    parser.add_argument(
        "--quick",
        action="store_true",
        help="one round on a tenth of the data: shows that all works, but is too short to quote",
    )
    parser.add_argument("--rounds", type=int, help="timed runs of each contender (default 3)")
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        metavar="NAME",
        help=f"who runs the workloads, of {', '.join(CONTENDERS)} (default all but torch-2)",
    )
    parser.add_argument("--keep", type=Path, help="a new folder for the models, jobs and data")
    parser.add_argument(
        "--programs", type=Path, required=True, help="a build's bin folder, so that none is built"
    )
    parts = parser.add_argument_group("parts")
    parts.add_argument("--workload", nargs="+", choices=TASKS, help="shardc beside its peers")
    for flag, what in PARTS.items():
        parts.add_argument(flag, action="store_true", help=what)
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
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
    named = [getattr(arguments, flag[2:].replace("-", "_")) for flag in ("--workload", *PARTS)]
    if not any(named):
        arguments.workload = ["DNN", "FM"]
        arguments.transpile = arguments.growth = arguments.parse = not arguments.contenders
    if arguments.contenders and not arguments.workload:
        parser.error("--contenders chooses who runs the workloads: add --workload")
    return arguments


def report_transpile(inputs: Inputs, rounds: int) -> str:
    model = transpile.find_model()
    if not model:
        return f"`transpile` was skipped: {transpile.ABSENT}."
    return transpile.measure_transpile(inputs.programs / "shardc", model, inputs.folder, rounds)


def report_parsing(inputs: Inputs, rounds: int, megabytes: int) -> str:
    program = inputs.programs / "parse_speed"
    speeds = output_of(on_one_core([program, inputs.folder / "rows.txt", megabytes, rounds]))
    return (
        f"Reading {megabytes} MB of text into batches on one core of {hardware()}, in CPU time. "
        f"Medians of rounds: {rounds}. The target is 300 MB/s.\n\n{speeds.rstrip()}"
    )


def make_reports(arguments: argparse.Namespace, inputs: Inputs) -> Iterator[str]:
    rounds, divisor = arguments.rounds, QUICK_DIVISOR if arguments.quick else 1
    if arguments.workload:
        tasks = [TASKS[name].shorter(divisor) for name in TASKS if name in arguments.workload]
        names = arguments.contenders or USUAL_CONTENDERS
        contenders = [CONTENDERS[name] for name in CONTENDERS if name in names]
        yield compare(inputs, tasks, contenders, rounds)
    if arguments.scaling:
        yield measure_scaling(inputs, rounds, divisor)
    if arguments.projection:
        yield measure_projection(inputs, rounds, divisor)
    if arguments.transpile:
        yield report_transpile(inputs, rounds)
    if arguments.growth:
        yield measure_growth(inputs.programs / "shardc", inputs.folder, rounds, divisor)
    if arguments.parse:
        yield report_parsing(inputs, rounds, PARSED_MEGABYTES // divisor)
    if arguments.pipeline:
        yield measure_pipeline(inputs, rounds, divisor)
    if arguments.large_table:
        yield measure_large_table(inputs.programs, inputs.folder, divisor)


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="shardc-benchmark-") as temporary:
            folder = (arguments.keep or Path(temporary)).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            for report in make_reports(arguments, Inputs(arguments.programs.resolve(), folder)):
                # At once, so that a later failure loses no figure.
                print(report, end="\n\n", flush=True)
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
