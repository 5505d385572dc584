"""Measures shardc beside its peers, and holds the figures against the targets."""

from tools.benchmark import targets
from tools.benchmark.contenders import Contender, is_installed
from tools.benchmark.inputs import Inputs
from tools.benchmark.report import code, hardware, mebibytes, span, table
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.targets import Target
from tools.benchmark.workloads import DLRM, DNN, FM, Task

TASKS = {task.workload.name: task for task in (Task(DNN, 200), Task(FM, 600), Task(DLRM, 240))}


def label(entry: Entry) -> str:
    return entry.contender.label.format_map(entry.first)


def figures_row(entry: Entry) -> list[str]:
    loss = entry.first.get("train_loss")
    return [
        entry.task.workload.name,
        label(entry),
        f"{entry.rate:,.0f}",
        span(entry.rates, ",.0f"),
        "" if loss is None else mebibytes(entry.peak_bytes),
        "" if loss is None else f"{loss:.4f}",
    ]


def pairing(target: Target, ours: Entry, rival: Entry) -> list[str]:
    note = " (a stand-in)" if rival.contender.name == target.stand_in else ""
    return [target.workload, label(ours), label(rival) + note]


def verdict(limit: float, is_met: bool) -> str:
    return f"{limit:g}: {'met' if is_met else '**missed**'}"


def speed_row(target: Target, ours: Entry, rival: Entry) -> list[str]:
    ratio = ours.rate / rival.rate
    by_round = [mine / theirs for mine, theirs in zip(ours.rates, rival.rates, strict=False)]
    return [
        *pairing(target, ours, rival),
        f"{ratio:.2f}",
        span(by_round, ".2f"),
        "" if target.least is None else verdict(target.least, ratio >= target.least),
    ]


def memory_row(target: Target, ours: Entry, rival: Entry) -> list[str]:
    ratio, limit = ours.peak_bytes / rival.peak_bytes, targets.MEMORY_LIMIT
    return [*pairing(target, ours, rival), f"{ratio:.2f}", verdict(limit, ratio <= limit)]


def matches(wanted: list[Target], entries: list[Entry]) -> list[tuple[Target, Entry, Entry]]:
    return [(target, *pair) for target in wanted if (pair := targets.match(target, entries))]


def render(entries: list[Entry]) -> list[str]:
    """Returns paragraphs of Markdown."""
    names = ["workload", "run", "against"]
    tables = [
        (
            ["workload", "run", "examples/s", "range", "peak memory", "mean loss"],
            [figures_row(entry) for entry in entries if entry.rates],
        ),
        (
            [*names, "speed ratio", "by round", "at least"],
            [speed_row(*match) for match in matches(targets.SPEED_TARGETS, entries)],
        ),
        (
            [*names, "memory ratio", "at most"],
            [memory_row(*match) for match in matches(targets.PADDLE_TARGETS, entries)],
        ),
    ]
    return [table(header, rows) for header, rows in tables if rows] + [
        f"`{entry.contender.name}` failed on the {entry.task.workload.name}: {code(entry.failure)}"
        for entry in entries
        if entry.failure
    ]


def rows_sentence(task: Task) -> str:
    return f"The {task.workload.name} trains on {task.examples:,} rows."


def compare(inputs: Inputs, tasks: list[Task], contenders: list[Contender], rounds: int) -> str:
    """Returns Markdown."""
    packages = {contender.package for contender in contenders if contender.package}
    absent = sorted(package for package in packages if not is_installed(package))
    entries = [
        Entry(contender, task)
        for task in tasks
        for contender in contenders
        if task.workload in contender.workloads and contender.package not in absent
    ]
    run_rounds(entries, inputs, rounds)
    repeats = inputs.repeated_ids[inputs.csv(tasks[0])]
    setting = (
        f"{hardware()}. Medians of interleaved rounds: {rounds}. A trainer takes {tasks[0].batch} "
        f"examples a step, and {repeats:.0%} of their ids are repeats. "
        + " ".join(map(rows_sentence, tasks))
    )
    skipped = [f"Skipped for want of `{name}`: set PYTHON to one that has it." for name in absent]
    return "\n\n".join([setting, *render(entries), *skipped])
