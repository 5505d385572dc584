"""Times compiling, `explain` and start-up at ten times the layers, tables or columns."""

import json
import random
import resource
import shutil
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tools.benchmark.onnx_writer import FLOAT, INT64, Graph
from tools.benchmark.process import Command, output_of
from tools.benchmark.report import hardware, table

MOST_RATIO = 15
WIDTH, TABLE_ROWS, BATCH = 4, 50, 8
SERVED = ["--trainers", "2", "--servers", "2"]
CLUSTERS = {
    "local": [],
    "sync": SERVED,
    "sync, sliced": [*SERVED, "--layout", "sliced"],
    "async": ["--mode", "async", *SERVED],
    "geo": ["--mode", "geo", *SERVED],
    "allreduce": ["--mode", "allreduce", "--trainers", "2"],
    "hybrid": ["--mode", "hybrid", *SERVED],
    "staged": ["--mode", "staged", "--trainers", "2"],
}

JOB = """\
[model]
file = "model.onnx"

[loss]
kind = "bce_with_logits"

[optimizer]
rule = "adam"
clip_global_norm = 1.0

[train]
batch = {batch}

[[stage]]
name = "body"
rank = 1
outputs = ["{cut}"]

[[stage]]
name = "head"
rank = 0

[data]
train = ["train.csv"]

[data.inputs]
label = {{ columns = ["label"] }}
"""


class Model(Graph):
    """Also collects the columns and the lines of the job that feed it."""

    def __init__(self) -> None:
        super().__init__()
        self.random = random.Random(1)
        self.columns: list[str] = []
        self.entries: list[str] = []
        self.sections: list[str] = []

    def feed(self, name: str, dtype: int, width: int) -> str:
        columns = [f"{name}_{index}" for index in range(width)]
        self.columns += columns
        transform = ', transform = "standardize"' if dtype == FLOAT else ""
        self.entries.append(f"{name} = {{ columns = {json.dumps(columns)}{transform} }}\n")
        return self.input(name, dtype, width)

    def weights(self, name: str, rows: int, width: int) -> str:
        values = array("f", (self.random.uniform(-0.5, 0.5) for _ in range(rows * width)))
        return self.parameter(name, [rows, width], values.tobytes())

    def linear(self, name: str, value: str, inputs: int, outputs: int) -> str:
        weight = self.weights(f"{name}.weight", outputs, inputs)
        bias = self.parameter(f"{name}.bias", [outputs], bytes(4 * outputs))
        return self.node("Gemm", value, weight, bias, transB=1)


def with_layers(model: Model, count: int) -> str:
    value = model.feed("x", FLOAT, WIDTH)
    for index in range(count):
        value = model.node("Relu", model.linear(f"layers.{index}", value, WIDTH, WIDTH))
    return value


def with_tables(model: Model, count: int) -> str:
    """Each table has an input and a section of its own."""
    rows = []
    for index in range(count):
        name = model.weights(f"tables.{index}.weight", TABLE_ROWS, WIDTH)
        model.sections.append(f'[tables."{name}"]\npadding_id = 0\n')
        rows.append(model.node("Gather", name, model.feed(f"id{index}", INT64, 1)))
    joined = model.node("Flatten", model.node("Concat", *rows, axis=1), axis=1)
    return model.linear("top", joined, count * WIDTH, WIDTH)


def with_columns(model: Model, count: int) -> str:
    return model.linear("top", model.feed("x", FLOAT, count), count, WIDTH)


@dataclass(frozen=True)
class Series:
    """`body` adds `count` things to a model, and gives a value of WIDTH for each example."""

    things: str
    body: Callable[[Model, int], str]
    count: int


SERIES = [
    Series("layers", with_layers, 100),
    Series("tables", with_tables, 100),
    Series("columns", with_columns, 2000),
]


def write_job(series: Series, count: int, parent: Path) -> Path:
    folder = parent / f"{series.things}-{count}"
    folder.mkdir(exist_ok=True)
    model = Model()
    cut = series.body(model, count)
    (folder / "model.onnx").write_bytes(model.model(model.linear("head", cut, WIDTH, 1)))
    lines = [["label", *model.columns]]
    for row in range(BATCH):
        lines.append([str(row % 2), *(str(model.random.randrange(10)) for _ in model.columns)])
    (folder / "train.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    job = folder / "job.toml"
    job.write_text(JOB.format(batch=BATCH, cut=cut) + "".join(model.entries + model.sections))
    return job


def commands_for(job: Path) -> Iterator[tuple[str, str, Command]]:
    """Yields each command's label, mode and arguments."""
    out = job.parent / "out"
    yield "`explain`", "all", ["explain", job, *SERVED]
    for mode, flags in CLUSTERS.items():
        yield "`transpile`", mode, ["transpile", job, *flags, "-o", job.parent / "plan", "--force"]
    for mode, flags in CLUSTERS.items():
        yield "one step", mode, ["run", job, *flags, "--steps", "1", "--threads", "1", "--out", out]


def cpu_seconds(command: Command) -> float:
    """The CPU time of all the command's processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows_of(series: Series, count: int, shardc: Path, folder: Path, rounds: int) -> list[list[str]]:
    """For each command, the mode in which it grows most."""
    jobs = [write_job(series, size, folder) for size in (count, 10 * count)]
    worst: dict[str, tuple[float, list[str]]] = {}
    for pair in zip(*map(commands_for, jobs), strict=True):
        seconds: list[list[float]] = [[], []]
        for _ in range(rounds):
            for job, (_, _, arguments), times in zip(jobs, pair, seconds, strict=True):
                times.append(cpu_seconds([shardc, *arguments]))
                shutil.rmtree(job.parent / "out", ignore_errors=True)
        what, mode, _ = pair[0]
        small, large = map(median, seconds)
        ratio = large / small
        verdict = f"{ratio:.1f}" + (" **missed**" if ratio > MOST_RATIO else "")
        sizes = f"{count:,} to {10 * count:,} {series.things}"
        row = [sizes, what, mode, f"{small:.2f}", f"{large:.2f}", verdict]
        worst[what] = max(worst.get(what, (0.0, [])), (ratio, row))
    return [row for _, row in worst.values()]


def measure_growth(shardc: Path, folder: Path, rounds: int, divisor: int) -> str:
    """Returns Markdown."""
    rows = [
        row
        for series in SERIES
        for row in rows_of(series, series.count // divisor, shardc, folder, rounds)
    ]
    return (
        f"CPU seconds of all processes on {hardware()}, in the mode whose ratio is the largest. "
        f"Medians of interleaved rounds: {rounds}. The target is at most {MOST_RATIO}.\n\n"
    ) + table(["model", "command", "mode", "small", "large", "ratio"], rows)
