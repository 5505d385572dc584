"""The files that the contenders read. Each is made on first use."""

import json
from array import array
from pathlib import Path

from tools.benchmark import workloads
from tools.benchmark.onnx_models import write_model
from tools.benchmark.process import output_of
from tools.benchmark.workloads import DENSE_INPUTS, LEARNING_RATES, SLOTS, Task


def job_text(task: Task, trainers: int) -> str:
    rule, bound = task.workload.dense_optimizer, workloads.TABLE_BOUND
    larger_tables = "".join(
        f'\n[tables."{name}.weight"]\nrows = {task.workload.table_rows * task.table_factor}\n'
        f'init = {{ kind = "uniform", low = {-bound}, high = {bound} }}\n'
        for name in (task.workload.tables if task.table_factor > 1 else ())
    )
    return f"""\
[model]
file = "model.onnx"

[loss]
kind = "bce_with_logits"

[optimizer]
rule = "{rule}"
lr = {LEARNING_RATES[rule]}

[optimizer.tables]
rule = "adagrad"
lr = {LEARNING_RATES["adagrad"]}

[data.inputs]
ids = {{ columns = {[f"id{slot}" for slot in range(SLOTS)]} }}
dense = {{ columns = {[f"x{index}" for index in range(DENSE_INPUTS)]} }}
label = {{ columns = ["label"] }}

[train]
batch = {task.batch * trainers}
epochs = {task.epochs}
shuffle = {str(task.shuffle).lower()}
{larger_tables}"""


class Inputs:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.repeated_ids: dict[Path, float] = {}  # The fraction of repeats, for each CSV file.

    def model(self, task: Task) -> Path:
        """A folder with model.onnx, and each parameter's first values as NAME.f32."""
        folder = self.folder / task.workload.name
        if not folder.exists():
            folder.mkdir()
            write_model(task.workload, folder)
        return folder

    def job(self, task: Task, trainers: int) -> Path:
        name = f"batch-{task.batch * trainers}"
        name += f"-epochs-{task.epochs}" if task.epochs > 1 else ""
        name += "-shuffled" if task.shuffle else ""
        name += f"-tables-x{task.table_factor}" if task.table_factor > 1 else ""
        path = self.model(task) / f"{name}.toml"
        path.write_text(job_text(task, trainers))
        return path

    def csv(self, task: Task) -> Path:
        table_rows = task.workload.table_rows * task.table_factor
        path = self.folder / f"{task.examples}-of-{table_rows}.csv"
        if not path.exists():
            sizes = task.examples, task.batch, SLOTS, table_rows, DENSE_INPUTS
            made = output_of([self.programs / "make_benchmark_data", path, *sizes])
            self.repeated_ids[path] = json.loads(made)["repeats"]
        return path

    def floats(self, task: Task) -> Path:
        """The CSV's cells, parsed. Every id is small enough for a float to hold it exactly."""
        path = self.csv(task).with_suffix(".f32")
        if not path.exists():
            cells = array("f")
            with self.csv(task).open() as lines:
                next(lines)
                for line in lines:
                    cells.extend(map(float, line.split(",")))
            path.write_bytes(cells)
        return path

    def multislot(self, task: Task) -> Path:
        """A folder with warm-up-T.txt and timed-T.txt for each trainer T, in Paddle's format."""
        folder = self.csv(task).with_suffix(".multislot")
        if not folder.exists():
            folder.mkdir()
            lines = self.csv(task).read_text().splitlines()[1:]
            for number, first in enumerate(range(0, len(lines), task.batch)):
                step, trainer = divmod(number, workloads.TRAINERS)
                part = "warm-up" if step < workloads.WARM_UP_STEPS else "timed"
                with (folder / f"{part}-{trainer}.txt").open("a") as file:
                    file.writelines(map(multislot_line, lines[first : first + task.batch]))
        return folder


def multislot_line(csv_line: str) -> str:
    cells = csv_line.split(",")
    inputs = cells[:SLOTS], cells[SLOTS:-1], cells[-1:]
    return " ".join(f"{len(values)} {' '.join(values)}" for values in inputs) + "\n"
