"""Counts the CPU time and the bytes of a step, on clusters of processes."""

import json
import sys
from dataclasses import astuple, dataclass, replace
from statistics import median

from tools.benchmark.inputs import Inputs
from tools.benchmark.process import Command, on_cores, on_one_core, on_own_network, output_of
from tools.benchmark.workloads import FM, Task

# Its step is little but messages, so that what further roles add to it stands out.
LINK_TASK = Task(FM.resized(rows=1000), 80_000, batch=1)
SECONDS = 1.0


@dataclass(frozen=True)
class Shape:
    mode: str
    trainers: int
    servers: int = 0
    # If set, the roles share memory and this many cores. Else they use TCP on one core.
    sharing_cores: int = 0
    # If set, the tables are hashed, and the first epoch, which makes their rows, is not counted.
    hashed: bool = False

    def __str__(self) -> str:
        return f"`{self.mode}`, {self.trainers}" + (f" + {self.servers}" if self.servers else "")


@dataclass(frozen=True)
class Costs:
    """Of one step: the CPU time of a trainer and of all servers, and all bytes sent."""

    trainer_seconds: float
    server_seconds: float
    bytes: float = 0
    # Of server 0's first thread, which polls while another has work left.
    first_thread_seconds: float = 0

    def total(self, shape: Shape) -> float:
        return shape.trainers * self.trainer_seconds + self.server_seconds


def increase(before: Costs, after: Costs, count: float) -> Costs:
    """What each of `count` further roles costs."""
    pairs = zip(astuple(before), astuple(after), strict=True)
    return Costs(*(max(late - early, 0) / count for early, late in pairs))


class CostMeter:
    """Measures each cluster once, as the medians of its rounds."""

    def __init__(self, inputs: Inputs, rounds: int, divisor: int) -> None:
        self.inputs, self.rounds, self.divisor = inputs, rounds, divisor
        self.known: dict[tuple[Task, Shape], Costs] = {}

    def of(self, task: Task, shape: Shape) -> Costs:
        if (task, shape) not in self.known:
            print(f"costs of a step: {task}, {shape}", file=sys.stderr)
            watcher: Command = [sys.executable, "-m", "tools.benchmark.role_costs"]
            watcher = [*watcher, "--servers-first"] if shape.sharing_cores else watcher
            watcher = [*watcher, "--warm-up", task.steps] if shape.hashed else watcher
            command = [*watcher, str(SECONDS / self.divisor), *self.training(task, shape)]
            self.known[task, shape] = self.medians(on_own_network(command))
        return self.known[task, shape]

    def of_messages(self, kind: str, shape: Shape) -> Costs:
        """Of a request and a reply of 200 bytes on each link, and nothing else."""
        sizes = shape.trainers, shape.servers, 10_000 // self.divisor
        return self.medians(
            on_own_network(on_one_core([self.inputs.programs / "link_costs", kind, *sizes]))
        )

    def training(self, task: Task, shape: Shape) -> Command:
        job = self.inputs.job(replace(task, epochs=1_000_000), shape.trainers)
        files = self.inputs.csv_parts(task, shape.trainers)
        command: Command = [
            *(self.inputs.programs / "shardc", "run", job, "--train"),
            *files,
            *('--set=data.shard="files"', "--input-workers", 0),
            *("--mode", shape.mode, "--trainers", shape.trainers),
            *(("--servers", shape.servers) if shape.servers else ()),
        ]
        hashed = '{kind = "hashed", init = {kind = "normal", std = 0.01}}'
        for name in task.workload.tables if shape.hashed else ():
            command = [*command, f'--set=tables."{name}.weight"={hashed}']
        if shape.sharing_cores:
            return on_cores(shape.sharing_cores, [*command, "--threads", 1])
        return on_one_core([*command, "--transport", "tcp"])

    def medians(self, command: Command) -> Costs:
        rounds = [astuple(Costs(**json.loads(output_of(command)))) for _ in range(self.rounds)]
        return Costs(*map(median, zip(*rounds, strict=True)))


def milliseconds(*seconds: float) -> list[str]:
    return [f"{1000 * value:.2f}" for value in seconds]
