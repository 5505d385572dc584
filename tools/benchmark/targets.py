"""The ratios that shardc is held to."""

from dataclasses import dataclass

from tools.benchmark.rounds import Entry

TORCH_ON_BOTH_CORES = ("torch", "torch-2", "torch-2-wide", "ddp")
MEMORY_LIMIT = 0.5


@dataclass(frozen=True)
class Target:
    workload: str
    ours: str
    rivals: tuple[str, ...]  # The fastest of them counts.
    least: float | None  # None for a ratio that is only shown.
    stand_in: str = ""  # Counts if no rival ran.


# Paddle's sync does all the work of its async, and waits besides.
PADDLE_TARGETS = [
    Target(workload, mode, (f"paddle-{mode}",), 2, "paddle-async" if mode == "sync" else "")
    for workload in ("DNN", "FM")
    for mode in ("sync", "async", "geo")
]
SPEED_TARGETS = [
    Target("DNN", "local", ("ceiling", "torch-ceiling"), 0.85),
    Target("DNN", "local", ("torch",), None),
    Target("DNN", "sync", TORCH_ON_BOTH_CORES, 1.4),
    Target("DNN", "sync-tcp", TORCH_ON_BOTH_CORES, None),
    Target("DNN", "allreduce", ("ddp",), None),
    Target("FM", "local", ("torch",), 8),
    Target("FM", "sync", TORCH_ON_BOTH_CORES, 5),
    Target("FM", "sync-tcp", TORCH_ON_BOTH_CORES, None),
    Target("FM", "allreduce", ("ddp",), None),
    *PADDLE_TARGETS,
    Target("DLRM", "local", ("torch",), None),
    Target("DLRM", "sync", TORCH_ON_BOTH_CORES, None),
]


def match(target: Target, entries: list[Entry]) -> tuple[Entry, Entry] | None:
    """Returns our entry and its rival, if both ran."""
    ran = {
        entry.contender.name: entry
        for entry in entries
        if entry.task.workload.name == target.workload and entry.rates
    }
    rivals = [ran[name] for name in target.rivals if name in ran]
    rival = max(rivals, key=lambda entry: entry.rate, default=ran.get(target.stand_in))
    return (ran[target.ours], rival) if rival and target.ours in ran else None
