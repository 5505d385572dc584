"""The sizes and settings that every contender trains with."""

from dataclasses import dataclass

SLOTS = 26
DENSE_INPUTS = 13
TABLE_ROWS = 1_000_001
BATCH_PER_TRAINER = 512
WARM_UP_STEPS = 5  # Trained on, but not timed.

DNN_TABLE_WIDTH = 10
DNN_WIDTHS = (SLOTS * DNN_TABLE_WIDTH + DENSE_INPUTS, 400, 400, 400, 1)
FM_TABLE_WIDTH = 16

LEARNING_RATES = {"adam": 0.001, "adagrad": 0.02}


@dataclass(frozen=True)
class Workload:
    name: str
    dense_rule: str  # Tables always use Adagrad.
    steps: int  # Of one trainer: enough for a timed run to last more than a second.


DNN = Workload("DNN", dense_rule="adam", steps=200)
FM = Workload("FM", dense_rule="adagrad", steps=800)
WORKLOADS = {workload.name: workload for workload in (DNN, FM)}
