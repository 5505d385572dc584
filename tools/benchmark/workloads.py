"""The sizes and settings that every contender trains with."""

from dataclasses import dataclass, replace

SLOTS = 26
DENSE_INPUTS = 13
COLUMNS = SLOTS + DENSE_INPUTS + 1
BATCH_PER_TRAINER = 512
TRAINERS = 2
WARM_UP_STEPS = 5  # The peers train on these, but do not time them.
GEO_STEPS = 100

TABLE_BOUND = 0.01  # Rows start uniform within it.
LEARNING_RATES = {"adam": 0.001, "adagrad": 0.02}

DNN_TABLE_WIDTH = 10
DNN_WIDTHS = (SLOTS * DNN_TABLE_WIDTH + DENSE_INPUTS, 400, 400, 400, 1)
FM_TABLE_WIDTH = 16
DLRM_BAGS = SLOTS // 2
DLRM_TABLE_WIDTH = 16
# The lower triangle's indices in the flattened dot products of the bags and the dense vector.
DLRM_PAIRS = [
    row * (DLRM_BAGS + 1) + column for row in range(DLRM_BAGS + 1) for column in range(row)
]
DLRM_BOTTOM_WIDTHS = (DENSE_INPUTS, 64, DLRM_TABLE_WIDTH)
DLRM_TOP_WIDTHS = (DLRM_TABLE_WIDTH + len(DLRM_PAIRS), 256, 1)


@dataclass(frozen=True)
class Workload:
    name: str
    dense_optimizer: str  # Tables always use Adagrad.
    tables: tuple[str, ...]
    table_rows: int


DNN = Workload("DNN", "adam", ("table",), 1_000_001)
FM = Workload("FM", "adagrad", ("factors", "linear"), 1_000_001)
DLRM = Workload("DLRM", "adam", tuple(f"bags.{index}" for index in range(DLRM_BAGS)), 100_000)
WORKLOADS = {workload.name: workload for workload in (DNN, FM, DLRM)}


@dataclass(frozen=True)
class Task:
    """Passes over `steps` batches, which are split among the trainers."""

    workload: Workload
    steps: int
    batch: int = BATCH_PER_TRAINER
    shuffle: bool = False
    table_factor: int = 1
    epochs: int = 1

    @property
    def examples(self) -> int:
        return self.steps * self.batch

    def longer(self, factor: int) -> "Task":
        return replace(self, steps=self.steps * factor)

    def shorter(self, divisor: int) -> "Task":
        """Leaves every trainer whole steps, and some after its warm-up."""
        return replace(
            self, steps=TRAINERS * max(self.steps // divisor // TRAINERS, 2 * WARM_UP_STEPS)
        )
