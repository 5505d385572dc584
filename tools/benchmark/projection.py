"""Projects three modes to many machines, from the CPU time and the bytes of steps on this one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import log2

from tools.benchmark.links import server_link_cost, trainer_link_cost
from tools.benchmark.report import hardware, table
from tools.benchmark.step_costs import LINK_TASK, CostMeter, Costs, Shape, increase, milliseconds
from tools.benchmark.workloads import BATCH_PER_TRAINER, DNN, FM, Task

MODES = ("sync", "hybrid", "sharded")
MACHINES = (32, 256)
GIGABITS = 25
HOP_SECONDS = 50e-6
TASKS = (Task(DNN, 800), Task(FM, 1600))
# Trainers and servers. In `sharded`, all are trainers.
CHECKS = ((3, 1), (4, 4), (8, 8))
# A server pays for a link to each trainer, but for a trainer's rows only its share. So the step
# that prices its links has one row.
ONE_ROW_TASK = replace(LINK_TASK, workload=LINK_TASK.workload.resized(slots=1))


@dataclass(frozen=True)
class Messages:
    """The CPU seconds of a step that do not depend on the model."""

    # At a trainer for each server, and at a server for each trainer.
    trainer_link: float = 0
    server_link: float = 0
    # At each server, beside its links.
    server: float = 0
    # At a trainer, for each doubling of an all-reduce, and for each peer in the all-to-alls.
    doubling: float = 0
    peer: float = 0


@dataclass(frozen=True)
class Step:
    """A step's parts in seconds. None is assumed to overlap another."""

    shape: Shape
    trainer: float
    server: float
    network: float

    @property
    def seconds(self) -> float:
        return self.trainer + self.server + self.network

    @property
    def cpu_seconds(self) -> float:
        return self.shape.trainers * self.trainer + self.shape.servers * self.server


@dataclass(frozen=True)
class Model:
    mode: str
    # Measured with one and with two trainers, and one server if the mode has any.
    one: Costs
    two: Costs
    # Measured with one trainer and two servers, which makes both sides partition rows.
    split: Costs
    messages: Messages

    def step(self, trainers: int, servers: int) -> Step:
        one, each, others = self.one, self.messages, trainers - 1
        second = increase(one, self.two, 1)
        doublings = 0 if self.mode == "sync" else log2(trainers)
        # A collective's bytes for each trainer: 1 with two trainers, and nearly 2 with many.
        spread = 0 if self.mode == "sync" else 2 * others / trainers
        peers = others if self.mode == "sharded" else 0
        trainer = one.trainer_seconds + doublings * each.doubling + peers * each.peer
        first_messages = each.doubling + (each.peer if peers else 0)
        trainer += spread * max(second.trainer_seconds - first_messages, 0)
        sent = spread * max(self.two.bytes / 2 - one.bytes, 0)
        hops = 2 * doublings + (4 if peers else 0)
        server = 0.0
        if servers:
            trainer += (servers - 1) * each.trainer_link
            work = one.server_seconds - each.server - each.server_link
            work += others * (second.server_seconds - each.server_link)
            if servers > 1:
                splitting = increase(one, self.split, 1)
                trainer += max(splitting.trainer_seconds - each.trainer_link, 0)
                work += trainers * max(splitting.server_seconds - each.server - each.server_link, 0)
            server = work / servers + each.server + trainers * each.server_link
            # A server's link is the busiest. A push and a pull go together, and a reply returns.
            sent += trainers * one.bytes / servers
            hops += 2
        network = 8 * sent / (GIGABITS * 1e9) + hops * HOP_SECONDS
        return Step(Shape(self.mode, trainers, servers), trainer, server, network)

    def fastest(self, machines: int) -> Step:
        counts = [0] if self.mode == "sharded" else range(1, machines + 1)
        return min((self.step(machines, each) for each in counts), key=lambda step: step.seconds)


def shape_of(mode: str, trainers: int, servers: int = 1) -> Shape:
    return Shape(mode, trainers, 0 if mode == "sharded" else servers)


def measure_messages(meter: CostMeter) -> Messages:
    small = partial(meter.of, LINK_TASK)
    one_row = partial(meter.of, ONE_ROW_TASK)
    trainer_link, server_link = trainer_link_cost(small), server_link_cost(one_row)
    # From 2 to 8 trainers are two doublings, and six further peers.
    reducing, exchanging = (
        increase(small(shape_of(mode, 2)), small(shape_of(mode, 8)), 1).trainer_seconds
        for mode in ("hybrid", "sharded")
    )
    server = max(one_row(Shape("sync", 1, 1)).server_seconds - server_link, 0)
    return Messages(
        trainer_link, server_link, server, reducing / 2, max(exchanging - reducing, 0) / 6
    )


def projected_rows(name: str, model: Model) -> Iterator[list[str]]:
    for machines in MACHINES:
        best = model.fastest(machines)
        yield [
            *(name, str(best.shape), *milliseconds(best.trainer, best.server, best.network)),
            f"{round(machines * BATCH_PER_TRAINER / best.seconds, -4):,.0f}",
            f"{model.fastest(1).seconds / best.seconds:.2f}",
        ]


def checked_row(meter: CostMeter, task: Task, model: Model) -> list[str]:
    cells = []
    for trainers, servers in CHECKS:
        shape = shape_of(
            model.mode, trainers + (servers if model.mode == "sharded" else 0), servers
        )
        projected = model.step(shape.trainers, shape.servers).cpu_seconds
        cells.append(f"{meter.of(task, shape).total(shape) / projected:.2f}")
    return [task.workload.name, f"`{model.mode}`", *cells]


def measure_projection(meter: CostMeter) -> str:
    """Returns Markdown."""
    messages = measure_messages(meter)
    steps, checked = [], []
    projected: list[list[str]] = []
    for task, mode in product(TASKS, MODES):
        one, two = (meter.of(task, shape_of(mode, trainers)) for trainers in (1, 2))
        split = meter.of(task, shape_of(mode, 1, servers=2))
        model, name = Model(mode, one, two, split, messages), task.workload.name
        times = [
            ", ".join(milliseconds(*(each.trainer_seconds for each in (one, two, split)))),
            ", ".join(milliseconds(*(each.server_seconds for each in (one, two, split)))),
        ]
        steps.append([name, f"`{mode}`", *times, f"{one.bytes:,.0f}, {two.bytes:,.0f}"])
        projected += projected_rows(name, model)
        checked.append(checked_row(meter, task, model))
    paragraphs = [
        f"Steps over TCP of one trainer, of two, and of one with two servers, measured on "
        f"{hardware()}. Medians of rounds: {meter.rounds}.",
        table(["workload", "mode", "a trainer's CPU, ms", "all servers', ms", "bytes"], steps),
        f"A link costs a trainer {1e6 * messages.trainer_link:.1f} µs and a server "
        f"{1e6 * messages.server_link:.1f} µs. "
        f"A doubling of an all-reduce costs each trainer {1e6 * messages.doubling:.0f} µs, and a "
        f"further peer in the all-to-alls {1e6 * messages.peer:.0f} µs.",
        "**A projection, not a measurement.** Every machine runs a trainer and some also a server, "
        f"each on one such core. Links carry {GIGABITS} Gbit/s each way, a message takes "
        f"{1e6 * HOP_SECONDS:.0f} µs, no machine lags, and nothing overlaps. Efficiency is "
        "a machine's speed over that of one alone.",
        table(
            [
                *("workload", "trainers + servers", "trainer, ms", "server, ms", "network, ms"),
                *("examples/s", "efficiency"),
            ],
            projected,
        ),
        "The CPU time of all roles in real runs, divided by what the projection gives for them:",
        table(["workload", "mode", *(f"{sum(each)} roles" for each in CHECKS)], checked),
    ]
    return "\n\n".join(paragraphs)
