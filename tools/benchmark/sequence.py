"""Measures what a longer sequence costs the GRU."""

from tools.benchmark.contenders import CONTENDERS
from tools.benchmark.inputs import Inputs
from tools.benchmark.peers import TORCH, is_installed
from tools.benchmark.report import mebibytes, table, verdict
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.workloads import GRU, Task

FACTOR = 4
LIMIT = 5
STEPS = 24
TABLE_ROWS = 4000  # A large table would hide the growth of the rest of the memory.


def render(short: Entry, long: Entry) -> str:
    def row(cost: str, cells: list[str], ratio: float) -> list[str]:
        return [cost, *cells, f"{ratio:.2f}", verdict(LIMIT, ratio <= LIMIT)]

    both = short, long
    lengths = [f"{entry.task.workload.sizes['length']} items" for entry in both]
    times = [f"{1e6 / entry.rate:.1f}" for entry in both]
    peaks = [mebibytes(entry.peak_bytes) for entry in both]
    return table(
        ["the GRU on one thread", *lengths, "ratio", "at most"],
        [
            row("µs an example", times, short.rate / long.rate),
            row("peak memory", peaks, long.peak_bytes / short.peak_bytes),
        ],
    )


def measure_sequence(inputs: Inputs, rounds: int, divisor: int) -> str:
    """Returns Markdown."""
    if not is_installed(TORCH):
        return "The longer GRU was skipped for want of PyTorch's exporter."
    length = GRU.sizes["length"]
    models = [GRU.resized(rows=TABLE_ROWS, length=items) for items in (length, FACTOR * length)]
    inputs.write_models(models)
    short, long = (
        Entry(CONTENDERS["local"], Task(each, STEPS).shorter(divisor)) for each in models
    )
    run_rounds([short, long], inputs, rounds)
    return render(short, long)
