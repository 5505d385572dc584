"""What a further link, further trainers and a server's second thread cost or gain."""

from collections.abc import Callable
from functools import partial

from tools.benchmark.report import hardware, table, verdict
from tools.benchmark.step_costs import LINK_TASK, CostMeter, Costs, Shape, increase, milliseconds
from tools.benchmark.workloads import FM, Task

MOST_LINK_RATIO = 2
MOST_ALLREDUCE_RATIO = 9
LEAST_THREAD_RATIO = 1.6
LINKS = 16
# Large, so that the server's time goes to rows.
ROWS_TASK = Task(FM, 50, batch=16384)

CostsOf = Callable[[Shape], Costs]


def trainer_link_cost(costs_of: CostsOf) -> float:
    """A trainer's CPU time for a further server."""
    one, many = (costs_of(Shape("sync", 1, servers)) for servers in (1, LINKS))
    return increase(one, many, LINKS - 1).trainer_seconds


def server_link_cost(costs_of: CostsOf) -> float:
    """A server's CPU time for a further trainer."""
    one, many = (costs_of(Shape("sync", trainers, 1)) for trainers in (1, LINKS))
    return increase(one, many, LINKS - 1).server_seconds


def link_costs(costs_of: CostsOf) -> tuple[float, float]:
    return trainer_link_cost(costs_of), server_link_cost(costs_of)


def link_table(meter: CostMeter) -> str:
    costs = {
        "bare sockets": link_costs(partial(meter.of_messages, "bare")),
        "shardc, the same messages": link_costs(partial(meter.of_messages, "shardc")),
        "shardc, a step of the FM": link_costs(partial(meter.of, LINK_TASK)),
    }
    rows: list[list[str]] = []
    for name, ends in costs.items():
        ratio = sum(ends) / sum(costs["bare sockets"])
        held = verdict(MOST_LINK_RATIO, ratio <= MOST_LINK_RATIO) if rows else ""
        rows.append([name, *(f"{1e6 * each:.1f}" for each in ends), f"{ratio:.2f}", held])
    return table(
        ["a further link", "trainer's CPU, µs", "server's CPU, µs", "÷ bare", "most"], rows
    )


def allreduce_table(meter: CostMeter) -> str:
    shapes = [Shape("allreduce", trainers) for trainers in (4, 8, 16)]
    totals = [meter.of(LINK_TASK, shape).total(shape) for shape in shapes]
    ratio = totals[-1] / totals[0]
    held = verdict(MOST_ALLREDUCE_RATIO, ratio <= MOST_ALLREDUCE_RATIO)
    return table(
        [
            "all trainers' CPU, ms",
            *(f"{each.trainers} trainers" for each in shapes),
            "16 ÷ 4",
            "most",
        ],
        [["an `allreduce` step", *milliseconds(*totals), f"{ratio:.1f}", held]],
    )


def thread_table(meter: CostMeter) -> str:
    rows = []
    for kind in ("hashed", "fixed"):
        shapes = (Shape("sync", 2, 1, cores, hashed=kind == "hashed") for cores in (1, 2))
        one, two = (meter.of(ROWS_TASK, shape).first_thread_seconds for shape in shapes)
        held = verdict(LEAST_THREAD_RATIO, one / two >= LEAST_THREAD_RATIO)
        rows.append([f"{ROWS_TASK}, {kind}", *milliseconds(one, two), f"{one / two:.2f}", held])
    return table(["a server's time, ms", "one thread", "two threads", "ratio", "least"], rows)


def measure_links(meter: CostMeter) -> str:
    """Returns Markdown."""
    title = f"Steps on {hardware()}. Medians of rounds: {meter.rounds}."
    return "\n\n".join([title, link_table(meter), allreduce_table(meter), thread_table(meter)])
