"""Times `--mode auto` beside each placement for all tables, on a grid of small jobs."""

import json
from collections import Counter
from itertools import product

from tools.benchmark.contenders import Contender, shardc_command
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import Command, output_of
from tools.benchmark.report import hardware, table, verdict
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.workloads import DLRM, DNN, FM, Task

LEAST_RATIO = 0.85
PLACEMENTS = ("replicated", "sharded", "servers")
CLUSTERS = ((2, 0), (2, 1), (3, 0))  # Trainers and servers.
# The workloads, with the local batches of a run at each local batch size.
GRID = (
    (FM.resized(rows=1000), {32: 2400, 2048: 240}),
    (FM, {32: 2400, 2048: 120}),
    (DLRM.resized(rows=1000), {32: 900, 2048: 60}),
    (DLRM, {32: 900, 2048: 60}),
    (DNN, {32: 360, 2048: 24}),
)


def cluster_flags(trainers: int, servers: int) -> Command:
    flags: Command = ["--mode", "auto", "--trainers", trainers]
    return [*flags, "--servers", servers] if servers else flags


def contender(placement: str, trainers: int, servers: int) -> Contender:
    def command(inputs: Inputs, task: Task) -> Command:
        tables = task.workload.tables if placement != "auto" else ()
        keys = [f'--set=tables."{name}.weight".placement="{placement}"' for name in tables]
        return [*shardc_command(inputs, task, trainers), *cluster_flags(trainers, servers), *keys]

    return Contender(placement, placement, command)


def choice_of(inputs: Inputs, task: Task, trainers: int, servers: int) -> str:
    rows = f"--set=data.train={json.dumps(str(inputs.csv(task)))}"
    explain: Command = [inputs.programs / "shardc", "explain", inputs.job(task, trainers), rows]
    found = json.loads(output_of([*explain, *cluster_flags(trainers, servers), "--json"]))
    chosen = Counter(each["placement"] for each in found["placements"])
    return ", ".join(name if len(chosen) == 1 else f"{n} {name}" for name, n in chosen.items())


def row_of(entries: list[Entry], cluster: str, choice: str) -> list[str]:
    *fixed, auto = entries
    rates = {entry.contender.name: f"{entry.rate:,.0f}" for entry in fixed}
    ratio = auto.rate / max(entry.rate for entry in fixed)
    cells = [*(rates.get(name, "") for name in PLACEMENTS), f"{auto.rate:,.0f}", choice]
    held = verdict(LEAST_RATIO, ratio >= LEAST_RATIO)
    return [str(auto.task), cluster, *cells, f"{ratio:.2f}", held]


def measure_placements(inputs: Inputs, rounds: int, divisor: int) -> str:
    """Returns Markdown."""
    rows = []
    for (workload, sizes), (trainers, servers) in product(GRID, CLUSTERS):
        for batch, steps in sizes.items():
            task = Task(workload, max(steps // divisor, trainers), batch)
            names = [*(name for name in PLACEMENTS if servers or name != "servers"), "auto"]
            entries = [Entry(contender(name, trainers, servers), task) for name in names]
            run_rounds(entries, inputs, rounds)
            choice = choice_of(inputs, task, trainers, servers)
            rows.append(row_of(entries, f"{trainers} + {servers}", choice))
    header = ["job", "trainers + servers", *PLACEMENTS, "auto", "its choice", "÷ the best", "least"]
    title = f"Examples a second on {hardware()}. Medians of rounds: {rounds}."
    return f"{title}\n\n{table(header, rows)}"
