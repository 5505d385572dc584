"""Measures shardc beside PyTorch, FBGEMM, Paddle's parameter server and the matmul ceiling, and
prints Markdown. With no part named, it runs the DNN, the FM, --transpile, --growth and --parse."""

import argparse
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from tools.benchmark import targets, transpile
from tools.benchmark.census import measure_census
from tools.benchmark.comparison import compare
from tools.benchmark.contenders import CONTENDERS, USUAL_CONTENDERS
from tools.benchmark.growth import measure_growth
from tools.benchmark.inputs import Inputs
from tools.benchmark.large_table import measure_large_table
from tools.benchmark.links import measure_links
from tools.benchmark.pipeline import measure_pipeline
from tools.benchmark.placements import measure_placements
from tools.benchmark.process import BenchmarkError, on_one_core, output_of
from tools.benchmark.projection import measure_projection
from tools.benchmark.report import hardware
from tools.benchmark.scaling import measure_scaling
from tools.benchmark.sequence import measure_sequence
from tools.benchmark.step_costs import CostMeter
from tools.benchmark.workloads import OTHER_TASKS, TASKS, USUAL_TASKS, Task, parse_task

QUICK_DIVISOR = 10
PARSED_MEGABYTES = 200
PARTS = {
    "--targets": "nine workloads beside their best peers, each speed target, --sequence and "
    "--census; with --workload, only the targets of those",
    "--others": "other sizes of the six exported models, and five relatives, beside eager PyTorch",
    "--sequence": "the GRU's time and memory at four times the length",
    "--census": "the test AUC in f32 and in bf16",
    "--placements": "--mode auto beside each placement, on a grid of small jobs",
    "--scaling": "ten times the data, the batch and the tables",
    "--links": "the cost of a further link and of more trainers, and a server's second thread",
    "--projection": "a step's CPU time and bytes, projected to 32 and 256 machines",
    "--transpile": "the compiler's time",
    "--growth": "compiling, explain and start-up at ten times the layers, tables and columns",
    "--parse": "the data parsers' speed",
    "--pipeline": "Parquet beside Arrow alone, an input worker's gain, and memory",
    "--large-table": "100 million hashed rows, which take 10 GB of memory and 9 GB of disk",
}


def task_argument(text: str) -> Task:
    try:
        return parse_task(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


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
    parser.add_argument(
        "--keep",
        type=Path,
        help="a folder for the models, the data and torch.compile's cache, which later runs reuse",
    )
    parser.add_argument(
        "--programs", type=Path, required=True, help="a build's bin folder, so that none is built"
    )
    parts = parser.add_argument_group("parts")
    parts.add_argument(
        "--workload",
        nargs="+",
        type=task_argument,
        metavar="NAME[:KEY=N,...]",
        help=f"shardc beside its peers, on {', '.join(TASKS)}. The keys are a model's sizes, steps "
        "and batch, as in GRU:length=120,steps=20",
    )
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
    if arguments.transpile and not transpile.find_model():
        parser.error(f"{transpile.ABSENT}; set it to a folder that does")
    named = [getattr(arguments, flag[2:].replace("-", "_")) for flag in ("--workload", *PARTS)]
    if not any(named):
        arguments.workload = [TASKS["DNN"], TASKS["FM"]]
        arguments.transpile = arguments.growth = arguments.parse = not arguments.contenders
    if arguments.targets and arguments.contenders:
        parser.error("--targets chooses its own contenders: leave out one of the two flags")
    if arguments.targets and not arguments.workload:
        arguments.workload = USUAL_TASKS
        arguments.sequence = arguments.census = True
    if arguments.contenders and not (arguments.workload or arguments.others):
        parser.error("--contenders chooses who runs the workloads: add --workload or --others")
    return arguments


def report_transpile(shardc: Path, scratch: Path, rounds: int) -> str:
    model = transpile.find_model()
    if not model:
        return f"`transpile` was skipped: {transpile.ABSENT}."
    return transpile.measure_transpile(shardc, model, scratch, rounds)


def report_parsing(program: Path, scratch: Path, rounds: int, megabytes: int) -> str:
    speeds = output_of(on_one_core([program, scratch / "rows.txt", megabytes, rounds]))
    return (
        f"Reading {megabytes} MB of text into batches on one core of {hardware()}, in CPU time. "
        f"Medians of rounds: {rounds}. The target is 300 MB/s.\n\n{speeds.rstrip()}"
    )


def contenders_of(task: Task, arguments: argparse.Namespace) -> Collection[str]:
    if arguments.targets:
        return targets.contenders_for(task.workload.name)
    return arguments.contenders or USUAL_CONTENDERS


def make_reports(arguments: argparse.Namespace, inputs: Inputs, scratch: Path) -> Iterator[str]:
    shardc = inputs.programs / "shardc"
    rounds, divisor = arguments.rounds, QUICK_DIVISOR if arguments.quick else 1
    if arguments.workload:
        names = {
            task.shorter(divisor): contenders_of(task, arguments) for task in arguments.workload
        }
        yield compare(inputs, names, rounds, with_clusters=not arguments.targets)
    if arguments.others:
        chosen = arguments.contenders or ("torch", "local")
        names = {task.shorter(divisor): chosen for task in OTHER_TASKS}
        yield compare(inputs, names, rounds, with_clusters=False)
    if arguments.sequence:
        yield measure_sequence(inputs, rounds, divisor)
    if arguments.census:
        yield measure_census(shardc)
    if arguments.placements:
        yield measure_placements(inputs, rounds, divisor)
    if arguments.scaling:
        yield measure_scaling(inputs, rounds, divisor)
    meter = CostMeter(inputs, rounds, divisor)
    if arguments.links:
        yield measure_links(meter)
    if arguments.projection:
        yield measure_projection(meter)
    if arguments.transpile:
        yield report_transpile(shardc, scratch, rounds)
    if arguments.growth:
        yield measure_growth(shardc, scratch, rounds, divisor)
    if arguments.parse:
        yield report_parsing(
            inputs.programs / "parse_speed", scratch, rounds, PARSED_MEGABYTES // divisor
        )
    if arguments.pipeline:
        yield measure_pipeline(inputs, rounds, divisor)
    if arguments.large_table:
        yield measure_large_table(inputs.programs, scratch, divisor)


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="shardc-benchmark-") as temporary:
            folder = (arguments.keep or Path(temporary)).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            inputs = Inputs(arguments.programs.resolve(), folder)
            for report in make_reports(arguments, inputs, Path(temporary)):
                # At once, so that a later failure loses no figure.
                print(report, end="\n\n", flush=True)
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
