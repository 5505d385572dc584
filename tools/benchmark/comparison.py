"""Measures shardc beside its peers, and holds the figures against the targets."""

from collections.abc import Collection
from statistics import geometric_mean

from tools.benchmark import targets
from tools.benchmark.contenders import CONTENDERS
from tools.benchmark.inputs import Inputs
from tools.benchmark.peers import TORCH, find_openblas, is_installed, variable_of
from tools.benchmark.report import code, hardware, mebibytes, span, table, verdict
from tools.benchmark.rounds import Entry, run_rounds
from tools.benchmark.targets import Target, matches
from tools.benchmark.workloads import WITHOUT_EXPORTER, Task


def label(entry: Entry) -> str:
    return entry.contender.label.format_map(entry.first)


def figures_row(entry: Entry) -> list[str]:
    loss = entry.first.get("train_loss")
    return [
        str(entry.task),
        label(entry),
        f"{entry.rate:,.0f}",
        span(entry.rates, ",.0f"),
        "" if loss is None else mebibytes(entry.peak_bytes),
        "" if loss is None else f"{loss:.4f}",
    ]


def pairing(target: Target, ours: Entry, rival: Entry) -> list[str]:
    note = " (a stand-in)" if rival.contender.name == target.stand_in else ""
    return [str(ours.task), label(ours), label(rival) + note]


def ratio_cells(ours: Entry, rival: Entry) -> list[str]:
    by_round = [mine / theirs for mine, theirs in zip(ours.rates, rival.rates, strict=False)]
    return [f"{ours.rate / rival.rate:.2f}", span(by_round, ".2f")]


def headline_row(_: Target, ours: Entry, rival: Entry) -> list[str]:
    rates = f"{ours.rate:,.0f}", label(rival), f"{rival.rate:,.0f}"
    return [str(ours.task), *rates, *ratio_cells(ours, rival)]


def speed_row(target: Target, ours: Entry, rival: Entry) -> list[str]:
    least = target.least
    held = "" if least is None else verdict(least, ours.rate / rival.rate >= least)
    return [*pairing(target, ours, rival), *ratio_cells(ours, rival), held]


def geometric_mean_rows(entries: list[Entry]) -> list[list[str]]:
    """A mean of fewer than the six models would be another figure, so it has no row."""
    found = matches(targets.AGAINST_EAGER, [each for each in entries if each.task.is_usual])
    if [target for target, _, _ in found] != targets.AGAINST_EAGER:
        return []
    mean = geometric_mean(ours.rate / rival.rate for _, ours, rival in found)
    least = targets.LEAST_GEOMETRIC_MEAN
    names = "geometric mean of the six", *pairing(*found[0])[1:]
    return [[*names, f"{mean:.2f}", "", verdict(least, mean >= least)]]


def memory_row(target: Target, ours: Entry, rival: Entry) -> list[str]:
    ratio, limit = ours.peak_bytes / rival.peak_bytes, targets.MEMORY_LIMIT
    return [*pairing(target, ours, rival), f"{ratio:.2f}", verdict(limit, ratio <= limit)]


def loss_paragraphs(entries: list[Entry]) -> list[str]:
    """A run that reaches another loss did other work, and its speed means nothing."""
    losses = {(each.task, each.contender.name): each.first.get("train_loss") for each in entries}
    gaps = [
        (abs(entry.first["train_loss"] - expected), entry)
        for entry in entries
        if entry.first and (expected := losses.get((entry.task, entry.contender.same_loss_as)))
    ]
    limit = targets.LOSS_TOLERANCE
    astray = [
        f"**`{entry.contender.name}` reached another loss on the {entry.task}**: its mean is "
        f"{gap:.4f} from that of `{entry.contender.same_loss_as}`, where {limit} is allowed."
        for gap, entry in gaps
        if not gap <= limit  # Which a NaN is not.
    ]
    if astray or not gaps:
        return astray
    widest = max(gap for gap, _ in gaps)
    return [
        f"From the same weights, {len(gaps)} runs reach shardc's mean loss within {widest:.6f}."
    ]


def render(entries: list[Entry], with_clusters: bool = True) -> list[str]:
    """Returns paragraphs of Markdown."""
    names = ["workload", "run", "against"]
    speeds = [*names, "speed ratio", "range", "at least"]
    cluster_targets = targets.CLUSTER_TARGETS if with_clusters else []
    tables = [
        (
            [
                "workload",
                "shardc, examples/s",
                "fastest peer that ran",
                "examples/s",
                "speed ratio",
                "range",
            ],
            [headline_row(*match) for match in matches(targets.HEADLINES, entries)],
        ),
        (
            speeds,
            geometric_mean_rows(entries)
            + [speed_row(*match) for match in matches(targets.SPEED_TARGETS, entries)],
        ),
        (speeds, [speed_row(*match) for match in matches(cluster_targets, entries)]),
        (
            [*names, "memory ratio", "at most"],
            [memory_row(*match) for match in matches(targets.PADDLE_TARGETS, entries)],
        ),
        (
            ["workload", "run", "examples/s", "range", "peak memory", "mean loss"],
            [figures_row(entry) for entry in entries if entry.rates],
        ),
    ]
    failures = [
        f"`{entry.contender.name}` {'failed' if entry.contender.package else 'was refused'} on the "
        f"{entry.task}: {code(entry.failure)}"
        for entry in entries
        if entry.failure
    ]
    return [table(*parts) for parts in tables if parts[1]] + loss_paragraphs(entries) + failures


def compare(
    inputs: Inputs, names: dict[Task, Collection[str]], rounds: int, with_clusters: bool
) -> str:
    """Runs each task with the contenders that `names` gives it, and returns Markdown."""
    tasks = [
        task for task in names if task.workload.name in WITHOUT_EXPORTER or is_installed(TORCH)
    ]
    wanted = [
        Entry(contender, task)
        for task in tasks
        for contender in CONTENDERS.values()
        if contender.name in names[task] and task.workload.name in contender.workloads
    ]
    packages = {entry.contender.package for entry in wanted} - {""}
    absent = sorted(package for package in packages if not is_installed(package))
    entries = [entry for entry in wanted if entry.contender.package not in absent]
    skipped = [
        f"Skipped for want of `{name}`: set {variable_of(name)} to a Python that has it."
        for name in absent
    ]
    if any(entry.contender.preloads_openblas for entry in entries) and not find_openblas():
        entries = [entry for entry in entries if not entry.contender.preloads_openblas]
        skipped.append("PyTorch on OpenBLAS was skipped: install `libopenblas0-serial`.")
    inputs.write_models(task.workload for task in tasks)
    for task in tasks:  # One at a time, since its peers stay in memory until its last round.
        run_rounds([entry for entry in entries if entry.task == task], inputs, rounds)
    setting = f"{hardware()}. Medians of interleaved rounds: {rounds}. Rows: " + ", ".join(
        f"{task} {task.examples:,}" for task in tasks
    )
    if unexported := ", ".join(str(task) for task in names if task not in tasks):
        skipped.append(f"Skipped for want of PyTorch's exporter: {unexported}.")
    return "\n\n".join(
        [*([setting + "."] if tasks else []), *render(entries, with_clusters), *skipped]
    )
