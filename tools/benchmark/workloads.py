"""The sizes and settings that every contender trains with."""

from dataclasses import dataclass, field, replace

SLOTS = 26
DENSE_INPUTS = 13
BATCH_PER_TRAINER = 512
TRAINERS = 2
WARM_UP_STEPS = 5  # The peers train on these, but do not time them.
FEWEST_STEPS = TRAINERS * (WARM_UP_STEPS + 1)
TURN_SECONDS = 1.0  # Of a peer that stays between its turns.
GEO_STEPS = 100

TABLE_BOUND = 0.01  # Rows start uniform within it.
MOST_TABLE_ROWS = 2**24  # The peers read their ids from floats.
LEARNING_RATES = {"adam": 0.001, "adagrad": 0.02}

DLRM_BAGS = SLOTS // 2
# The lower triangle's indices in the flattened dot products of the bags and the dense vector.
DLRM_PAIRS = [
    row * (DLRM_BAGS + 1) + column for row in range(DLRM_BAGS + 1) for column in range(row)
]


@dataclass(frozen=True)
class Workload:
    """A model with a `length` reads a history of items. Any other reads slots and dense inputs."""

    name: str
    sizes: dict[str, int] = field(hash=False)  # The arguments of its PyTorch module.
    tables: tuple[str, ...] = ("table",)
    dense_optimizer: str = "adam"  # Tables always use Adagrad.
    loss: str = "bce_with_logits"

    def __str__(self) -> str:
        """The name, and the sizes that are not the usual ones, as `parse_task` reads them."""
        usual = TASKS[self.name].workload.sizes
        changed = ",".join(
            f"{key}={size}" for key, size in self.sizes.items() if size != usual.get(key)
        )
        return f"{self.name}:{changed}" if changed else self.name

    @property
    def full_name(self) -> str:
        """With every size, so that a kept model is never taken for one of other sizes."""
        return f"{self.name}:" + ",".join(f"{key}={size}" for key, size in self.sizes.items())

    def resized(self, **sizes: int) -> "Workload":
        return replace(self, sizes=self.sizes | sizes)

    @property
    def table_rows(self) -> int:
        return self.sizes["rows"]

    @property
    def id_columns(self) -> list[str]:
        count = (
            self.sizes["length"] + 1 if "length" in self.sizes else self.sizes.get("slots", SLOTS)
        )
        return [f"id{index}" for index in range(count)]

    @property
    def dense_columns(self) -> list[str]:
        # make_benchmark_data writes at least one, which a model of a history does not read.
        return [f"x{index}" for index in range(1 if "length" in self.sizes else DENSE_INPUTS)]

    @property
    def inputs(self) -> dict[str, list[str]]:
        """The columns of each of the model's arguments in order, and then of the label."""
        ids = self.id_columns
        if "length" not in self.sizes:
            return {"ids": ids, "dense": self.dense_columns, "label": ["label"]}
        if self.loss == "softmax_cross_entropy":
            return {"history": ids[1:], "label": ids[:1]}
        return {"history": ids[1:], "target": ids[:1], "label": ["label"]}


DNN = Workload("DNN", {"rows": 1_000_001, "width": 10, "hidden": 400, "layers": 3})
FM = Workload("FM", {"rows": 1_000_001, "width": 16}, ("factors", "linear"), "adagrad")
DLRM = Workload(
    "DLRM",
    {"rows": 100_000, "width": 16, "bottom": 64, "hidden": 256},
    tuple(f"bags.{index}" for index in range(DLRM_BAGS)),
)
DCN = Workload(
    "DCN-v2", {"rows": 1_000_001, "slots": SLOTS, "width": 16, "layers": 3, "hidden": 256}
)
DIN = Workload("DIN", {"rows": 100_000, "length": 50, "width": 32, "hidden": 64})
TRANSFORMER = Workload(
    "Transformer",
    {"rows": 100_000, "length": 50, "width": 64, "heads": 4, "hidden": 256, "layers": 1},
)
GRU = Workload("GRU", {"rows": 100_000, "length": 30, "width": 64})
XDEEPFM = Workload(
    "xDeepFM",
    {"rows": 1_000_001, "slots": SLOTS, "width": 16, "maps": 64, "layers": 1, "hidden": 128},
    ("table", "linear"),
)
SOFTMAX = Workload(
    "Softmax", {"rows": 3000, "length": 20, "width": 64}, loss="softmax_cross_entropy"
)

# Relatives of those six, which show whether their speed carries over.
DCN_MIX = Workload(
    "DCN-Mix",
    {"rows": 100_000, "slots": SLOTS, "width": 16, "layers": 2, "experts": 4, "rank": 32},
)
AUTOINT = Workload(
    "AutoInt", {"rows": 100_000, "slots": SLOTS, "width": 32, "heads": 2, "layers": 2}
)
SASREC = Workload("SASRec", {"rows": 100_000, "length": 30, "width": 48, "heads": 2, "layers": 2})
LSTM = Workload("LSTM", {"rows": 100_000, "length": 20, "width": 48})
NARM = Workload("NARM", {"rows": 5000, "length": 15, "width": 50}, loss="softmax_cross_entropy")

SIX_MODELS = tuple(workload.name for workload in (DCN, DIN, TRANSFORMER, GRU, XDEEPFM, SOFTMAX))
# onnx_models.py writes these. The others need PyTorch's exporter.
WITHOUT_EXPORTER = (DNN.name, FM.name, DLRM.name)


def dnn_widths(width: int, hidden: int, layers: int, **_: int) -> list[int]:
    return [SLOTS * width + DENSE_INPUTS, *[hidden] * layers, 1]


@dataclass(frozen=True)
class Task:
    """Passes over `steps` batches, which are split among the trainers."""

    workload: Workload
    steps: int
    batch: int = BATCH_PER_TRAINER
    shuffle: bool = False
    table_factor: int = 1
    epochs: int = 1

    def __str__(self) -> str:
        batch = "" if self.batch == BATCH_PER_TRAINER else f", batch {self.batch:,}"
        return f"{self.workload}{batch}"

    @property
    def is_usual(self) -> bool:
        """Whether the model and the batch have the sizes that the targets are for."""
        usual = TASKS[self.workload.name]
        return (self.workload, self.batch) == (usual.workload, usual.batch)

    @property
    def examples(self) -> int:
        return self.steps * self.batch

    def longer(self, factor: int) -> "Task":
        return replace(self, steps=self.steps * factor)

    def shorter(self, divisor: int) -> "Task":
        """Leaves every trainer whole steps, and some after its warm-up."""
        return replace(self, steps=max(self.steps // divisor // TRAINERS * TRAINERS, FEWEST_STEPS))


# Each takes shardc a second or two on one thread, so that its cold first step matters little.
TASKS = {
    task.workload.name: task
    for task in (
        Task(DNN, 240),
        Task(FM, 1600),
        Task(DLRM, 600),
        Task(DCN, 120),
        Task(DIN, 160),
        Task(TRANSFORMER, 24),
        Task(GRU, 70),
        Task(XDEEPFM, 100),
        Task(SOFTMAX, 200),
        Task(DCN_MIX, 120),
        Task(AUTOINT, 40),
        Task(SASREC, 24),
        Task(LSTM, 100),
        Task(NARM, 60),
    )
}


def parse_task(text: str) -> Task:
    """Reads NAME or NAME:KEY=COUNT,... Raises ValueError, with the cause and the fix."""
    name, _, settings = text.partition(":")
    if name not in TASKS:
        raise ValueError(f"there is no workload '{name}'; choose from {', '.join(TASKS)}")
    task = TASKS[name]
    counts = {**task.workload.sizes, "steps": task.steps, "batch": task.batch}
    for setting in filter(None, settings.split(",")):
        key, _, count = setting.partition("=")
        if key not in counts or not count.isdecimal() or int(count) < 1:
            raise ValueError(f"cannot set '{setting}'; give 1 or more for {', '.join(counts)}")
        counts[key] = int(count)
    if counts["rows"] > MOST_TABLE_ROWS:
        raise ValueError(f"the peers cannot read such ids; give at most {MOST_TABLE_ROWS} rows")
    steps, batch = counts.pop("steps"), counts.pop("batch")
    if steps < FEWEST_STEPS or steps % TRAINERS:
        raise ValueError(
            f"{TRAINERS} trainers cannot share {steps} steps after a warm-up; "
            f"give a multiple of {TRAINERS} from {FEWEST_STEPS}"
        )
    workload = task.workload.resized(**counts)
    if workload.table_rows < (slots := len(workload.id_columns)):
        raise ValueError(f"each column of ids needs a row of its own; give {slots} rows or more")
    if counts["width"] % counts.get("heads", 1):
        raise ValueError("the heads share the width; give a width that is a multiple of them")
    return Task(workload, steps, batch)


USUAL_TASKS = [TASKS[name] for name in (*WITHOUT_EXPORTER, *SIX_MODELS)]
# Each of the six at sizes that are not round or have other proportions, and then their relatives.
OTHER_TASKS = [
    *map(
        parse_task,
        (
            "DCN-v2:rows=100000,slots=39,width=10,layers=2,hidden=100",
            "DIN:length=100,width=18,hidden=36,steps=80",
            "Transformer:length=20,width=128,heads=8,hidden=512,layers=2,steps=12",
            "GRU:length=10,width=200,steps=30",
            "xDeepFM:rows=100000,width=10,maps=100,layers=2,steps=20",
            "Softmax:rows=20000,width=32,steps=40",
        ),
    ),
    *(task for task in TASKS.values() if task not in USUAL_TASKS),
]
