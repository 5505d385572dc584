"""How each contender is started, and the files that it reads."""

import json
import subprocess
import sys
from pathlib import Path

from tools.benchmark import workloads
from tools.benchmark.onnx_models import write_model
from tools.benchmark.process import Result, measure, output_of
from tools.benchmark.workloads import BATCH_PER_TRAINER, LEARNING_RATES, Workload

# Huge pages for the tables, and a heap that keeps its memory from one step to the next.
TORCH_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}

Command = list[str | int | Path]


def can_import_torch() -> bool:
    command = [sys.executable, "-c", "import torch"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def job_text(workload: Workload, batch: int, shuffle: bool) -> str:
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
batch = {batch}
shuffle = {str(shuffle).lower()}
"""


class Contenders:
    """Models and data are made on first use. `steps` is the data's length in local batches."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.repeated_ids = 0.0

    def local(self, workload: Workload, steps: int, shuffle: bool = False) -> Result:
        command = self.shardc_command(workload, steps, BATCH_PER_TRAINER, shuffle)
        return measure([*command, "--mode", "local", "--threads", 1], one_core=True)

    def sync(self, workload: Workload, steps: int) -> Result:
        command = self.shardc_command(workload, steps, 2 * BATCH_PER_TRAINER)
        return measure(
            [*command, "--mode", "sync", "--trainers", 2, "--servers", 1], one_core=False
        )

    def allreduce(self, workload: Workload, steps: int) -> Result:
        command = self.shardc_command(workload, steps, 2 * BATCH_PER_TRAINER)
        flags: Command = ["--mode", "allreduce", "--trainers", 2, "--threads", 1]
        return measure([*command, *flags], one_core=False)

    def ceiling(self, steps: int) -> Result:
        program = self.programs / "matmul_ceiling"
        return measure([program, steps, BATCH_PER_TRAINER, *workloads.DNN_WIDTHS], one_core=True)

    def torch(self, workload: Workload, steps: int) -> Result:
        command = self.torch_command(workload, steps)
        return measure(command, one_core=True, environment=TORCH_ENVIRONMENT)

    def ddp(self, workload: Workload, steps: int) -> Result:
        command: Command = [*self.torch_command(workload, steps), "--ranks", 2]
        return measure(command, one_core=False, environment=TORCH_ENVIRONMENT)

    def torch_command(self, workload: Workload, steps: int) -> Command:
        trainer = [sys.executable, "-m", "tools.benchmark.torch_trainer"]
        return [*trainer, workload.name, self._model(workload), self._data(steps)]

    def shardc_command(
        self, workload: Workload, steps: int, batch: int, shuffle: bool = False
    ) -> Command:
        job = self._model(workload) / f"batch-{batch}{'-shuffled' if shuffle else ''}.toml"
        job.write_text(job_text(workload, batch, shuffle))
        return [self.programs / "shardc", "run", job, "--train", self._data(steps), "--json"]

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
            made = json.loads(output_of([program, path, examples, BATCH_PER_TRAINER, *sizes]))
            self.repeated_ids = made["repeats"]
        return path
