"""The files that the contenders read. Each is made on first use, and only ever seen whole."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.benchmark import workloads
from tools.benchmark.onnx_models import write_model
from tools.benchmark.peers import TORCH, peer_command
from tools.benchmark.process import output_of
from tools.benchmark.workloads import LEARNING_RATES, SLOTS, Task, Workload


def job_text(task: Task, trainers: int) -> str:
    rule, bound = task.workload.dense_optimizer, workloads.TABLE_BOUND
    larger_tables = "".join(
        f'\n[tables."{name}.weight"]\nrows = {task.workload.table_rows * task.table_factor}\n'
        f'init = {{ kind = "uniform", low = {-bound}, high = {bound} }}\n'
        for name in (task.workload.tables if task.table_factor > 1 else ())
    )
    inputs = "".join(
        f"{name} = {{ columns = {columns} }}\n" for name, columns in task.workload.inputs.items()
    )
    return f"""\
[model]
file = "model.onnx"

[loss]
kind = "{task.workload.loss}"

[optimizer]
rule = "{rule}"
lr = {LEARNING_RATES[rule]}

[optimizer.tables]
rule = "adagrad"
lr = {LEARNING_RATES["adagrad"]}

[data.inputs]
{inputs}
[train]
batch = {task.batch * trainers}
epochs = {task.epochs}
shuffle = {str(task.shuffle).lower()}
{larger_tables}"""


class Inputs:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A folder whose contents move to `self.folder` unless the work fails or is stopped."""
        with TemporaryDirectory(dir=self.folder) as name:
            yield Path(name)
            for draft in list(Path(name).iterdir()):
                draft.rename(self.folder / draft.name)

    def model(self, task: Task) -> Path:
        """A folder with model.onnx, and each parameter's first values as NAME.f32."""
        self.write_models([task.workload])
        return self.folder / task.workload.full_name

    def write_models(self, wanted: Iterable[Workload]) -> None:
        """Loading PyTorch's exporter takes longer than an export, so one process does them all."""
        missing = {each for each in wanted if not (self.folder / each.full_name).exists()}
        with self.drafts() as drafts:
            exported = []
            for workload in missing:
                folder = drafts / workload.full_name
                folder.mkdir()
                if workload.name in workloads.WITHOUT_EXPORTER:
                    write_model(workload, folder)
                else:
                    exported.append(folder)
            if exported:
                output_of([*peer_command(TORCH, "torch_export", self.folder), *exported])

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
        slots, dense = len(task.workload.id_columns), len(task.workload.dense_columns)
        path = self.folder / f"{task.examples}-with-{slots}-of-{table_rows}-and-{dense}.csv"
        if not path.exists():
            sizes = task.examples, task.batch, slots, table_rows, dense
            output_of([self.programs / "make_benchmark_data", path, *sizes])
        return path

    def csv_parts(self, task: Task, count: int) -> list[Path]:
        """The CSV's rows, dealt to this many files."""
        folder = self.csv(task).with_suffix(f".{count}-parts")
        if not folder.exists():
            header, *rows = self.csv(task).read_bytes().splitlines(keepends=True)
            with self.drafts() as drafts:
                (drafts / folder.name).mkdir()
                for part in range(count):
                    text = b"".join([header, *rows[part::count]])
                    (drafts / folder.name / f"{part}.csv").write_bytes(text)
        return sorted(folder.iterdir())

    def floats(self, task: Task) -> Path:
        """The CSV's cells, parsed. Every id is small enough for a float to hold it exactly."""
        path = self.csv(task).with_suffix(".f32")
        if not path.exists():
            cells = array("f")
            with self.csv(task).open() as lines:
                next(lines)
                for line in lines:
                    cells.extend(map(float, line.split(",")))
            with self.drafts() as drafts:
                (drafts / path.name).write_bytes(cells)
        return path

    def multislot(self, task: Task) -> Path:
        """A folder with warm-up-T.txt and timed-T.txt for each trainer T, in Paddle's format."""
        folder = self.csv(task).with_suffix(f".batch-{task.batch}.multislot")
        if not folder.exists():
            with self.drafts() as drafts:
                write_multislot(self.csv(task), task.batch, drafts / folder.name)
        return folder


def write_multislot(csv: Path, batch: int, folder: Path) -> None:
    folder.mkdir()
    lines = csv.read_text().splitlines()[1:]
    for number, first in enumerate(range(0, len(lines), batch)):
        step, trainer = divmod(number, workloads.TRAINERS)
        part = "warm-up" if step < workloads.WARM_UP_STEPS else "timed"
        with (folder / f"{part}-{trainer}.txt").open("a") as file:
            file.writelines(map(multislot_line, lines[first : first + batch]))


def multislot_line(csv_line: str) -> str:
    cells = csv_line.split(",")
    inputs = cells[:SLOTS], cells[SLOTS:-1], cells[-1:]
    return " ".join(f"{len(values)} {' '.join(values)}" for values in inputs) + "\n"
