"""Projects `sync` to many machines, from the CPU time and the bytes of a step on this one."""

import json
import sys
from dataclasses import astuple, dataclass
from statistics import median

from tools.benchmark.contenders import shardc_command
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import Command, on_own_network, output_of
from tools.benchmark.report import hardware, table
from tools.benchmark.workloads import BATCH_PER_TRAINER, DNN, FM, WARM_UP_STEPS, Task

MACHINES = (32, 256)
GIGABITS = 25
ROUND_TRIP_SECONDS = 100e-6

TASKS = (Task(DNN, 100), Task(FM, 600))
# Its step is little but messages, so that what further servers add to it stands out.
LINK_TASK = Task(FM, 1500, batch=4)
LINK_SERVERS = 4


@dataclass(frozen=True)
class Costs:
    """One step's costs. The servers' time is their total, and the bytes go both ways."""

    trainer_seconds: float
    server_seconds: float
    bytes: float


@dataclass(frozen=True)
class Step:
    """A step's parts in seconds. None is assumed to overlap another."""

    servers: int
    trainer: float
    server: float
    network: float

    @property
    def seconds(self) -> float:
        return self.trainer + self.server + self.network


def increase(before: Costs, after: Costs, count: int) -> Costs:
    """What each of `count` further steps or servers costs."""
    pairs = zip(astuple(before), astuple(after), strict=True)
    return Costs(*(max(late - early, 0) / count for early, late in pairs))


def project(step: Costs, link: Costs, trainers: int, servers: int) -> Step:
    """`step` is of one trainer with one server, and `link` is what a further server adds."""

    def at_a_server(whole: float, of_link: float) -> float:
        return trainers * (whole + (servers - 1) * of_link) / servers

    return Step(
        servers,
        trainer=step.trainer_seconds + (servers - 1) * link.trainer_seconds,
        server=at_a_server(step.server_seconds, link.server_seconds),
        # A server's link is the busiest. One round trip pulls, and one pushes.
        network=8 * at_a_server(step.bytes, link.bytes) / (GIGABITS * 1e9) + 2 * ROUND_TRIP_SECONDS,
    )


def fastest(step: Costs, link: Costs, machines: int) -> Step:
    choices = (project(step, link, machines, servers) for servers in range(1, machines + 1))
    return min(choices, key=lambda choice: choice.seconds)


def run_costs(inputs: Inputs, task: Task, servers: int, steps: int) -> Costs:
    flags: Command = ["--mode", "sync", "--transport", "tcp", "--threads", 1, "--steps", steps]
    roles: Command = [sys.executable, "-m", "tools.benchmark.role_costs", servers]
    output = output_of(on_own_network([*roles, *shardc_command(inputs, task, 1), *flags]))
    return Costs(**json.loads(output))


def step_costs(inputs: Inputs, task: Task, servers: int, rounds: int) -> Costs:
    """A short run is taken from a long one, which leaves out what starting costs."""
    print(f"costs of a step: {task.workload.name}, batch {task.batch}", file=sys.stderr)

    def once() -> Costs:
        short, long = (run_costs(inputs, task, servers, n) for n in (WARM_UP_STEPS, task.steps))
        return increase(short, long, task.steps - WARM_UP_STEPS)

    return Costs(*map(median, zip(*(astuple(once()) for _ in range(rounds)), strict=True)))


def milliseconds(*seconds: float) -> list[str]:
    return [f"{1000 * value:.2f}" for value in seconds]


def costs_row(name: str, costs: Costs) -> list[str]:
    return [name, *milliseconds(costs.trainer_seconds, costs.server_seconds), f"{costs.bytes:,.0f}"]


def projected_row(name: str, step: Costs, link: Costs, machines: int) -> list[str]:
    best = fastest(step, link, machines)
    return [
        name,
        str(machines),
        str(best.servers),
        *milliseconds(best.trainer, best.server, best.network),
        f"{round(machines * BATCH_PER_TRAINER / best.seconds, -4):,.0f}",
        f"{project(step, link, 1, 1).seconds / best.seconds:.2f}",
    ]


def measure_projection(inputs: Inputs, rounds: int, divisor: int) -> str:
    """Returns Markdown."""
    steps = {
        task.workload.name: step_costs(inputs, task.shorter(divisor), 1, rounds) for task in TASKS
    }
    one, several = (
        step_costs(inputs, LINK_TASK.shorter(divisor), servers, rounds)
        for servers in (1, LINK_SERVERS)
    )
    link = increase(one, several, LINK_SERVERS - 1)
    paragraphs = [
        f"A `sync` step of one trainer and one server over TCP, measured on {hardware()}. "
        f"Medians of rounds: {rounds}.",
        table(
            ["a step of", "trainer's CPU, ms", "servers' CPU, ms", "bytes"],
            [costs_row(*pair) for pair in {**steps, "each further server": link}.items()],
        ),
        "**A projection, not a measurement.** Every machine runs a trainer and some also a server, "
        f"each on one such core. Links carry {GIGABITS} Gbit/s each way, a round trip takes "
        f"{1e6 * ROUND_TRIP_SECONDS:.0f} µs, no machine lags, and nothing overlaps. Efficiency is "
        "a machine's speed over that of one alone.",
        table(
            [
                *("workload", "machines", "servers"),
                *("trainer, ms", "server, ms", "network, ms"),
                *("examples/s", "efficiency"),
            ],
            [projected_row(name, step, link, n) for name, step in steps.items() for n in MACHINES],
        ),
    ]
    return "\n\n".join(paragraphs)
