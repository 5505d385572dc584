"""How each contender is started, and the files that it reads."""

import subprocess
import sys
from pathlib import Path

from tools.benchmark import workloads
from tools.benchmark.onnx_models import write_model
from tools.benchmark.process import Result, measure
from tools.benchmark.workloads import BATCH_PER_TRAINER, LEARNING_RATES, Workload

# Huge pages for the tables, and a heap that keeps its memory from one step to the next.
TORCH_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}


def can_import_torch() -> bool:
    command = [sys.executable, "-c", "import torch"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def job_text(workload: Workload, trainers: int, shuffle: bool) -> str:
    return f"""\
[model]
file = "model.onnx"

[loss]
kind = "bce_with_logits"

[optimizer]
rule = "{workload.dense_rule}"
lr = {LEARNING_RATES[workload.dense_rule]}

[optimizer.tables]
rule = "adagrad"
lr = {LEARNING_RATES["adagrad"]}

[data.inputs]
ids = {{ columns = {[f"id{slot}" for slot in range(workloads.SLOTS)]} }}
dense = {{ columns = {[f"x{index}" for index in range(workloads.DENSE_INPUTS)]} }}
label = {{ columns = ["label"] }}

[train]
batch = {trainers * BATCH_PER_TRAINER}
shuffle = {str(shuffle).lower()}
"""


class Contenders:
    """Models and data are made on first use. `steps` is the data's length in local batches."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.repeated_ids = 0.0

    def local(self, workload: Workload, steps: int, shuffle: bool = False) -> Result:
        command = self._shardc(workload, steps, trainers=1, shuffle=shuffle)
        return measure([*command, "--mode", "local", "--threads", 1], one_core=True)

    def sync(self, workload: Workload, steps: int) -> Result:
        command = self._shardc(workload, steps, trainers=2, shuffle=False)
        return measure([*command, "--mode", "sync", "--servers", 1], one_core=False)

    def ceiling(self, steps: int) -> Result:
        program = self.programs / "matmul_ceiling"
        return measure([program, steps, BATCH_PER_TRAINER, *workloads.DNN_WIDTHS], one_core=True)

    def torch(self, workload: Workload, steps: int) -> Result:
        trainer = [sys.executable, "-m", "tools.benchmark.torch_trainer"]
        return measure(
            [*trainer, workload.name, self._model(workload), self._data(steps)],
            one_core=True,
            environment=TORCH_ENVIRONMENT,
        )

    def _shardc(
        self, workload: Workload, steps: int, trainers: int, shuffle: bool
    ) -> list[str | int | Path]:
        job = self._model(workload) / f"trainers-{trainers}{'-shuffled' if shuffle else ''}.toml"
        job.write_text(job_text(workload, trainers, shuffle))
        shardc = self.programs / "shardc"
        return [shardc, "run", job, "--train", self._data(steps), "--trainers", trainers, "--json"]

    def _model(self, workload: Workload) -> Path:
        folder = self.folder / workload.name
        if not folder.exists():
            folder.mkdir()
            write_model(workload, folder)
        return folder

    def _data(self, steps: int) -> Path:
        examples = steps * BATCH_PER_TRAINER
        path = self.folder / f"{examples}.csv"
        if not path.exists():
            program = self.programs / "make_benchmark_data"
            sizes = workloads.SLOTS, workloads.TABLE_ROWS, workloads.DENSE_INPUTS
            made = measure([program, path, examples, BATCH_PER_TRAINER, *sizes], one_core=False)
            self.repeated_ids = made["repeats"]
        return path
