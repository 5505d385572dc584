"""The ratios that shardc is held to."""

from dataclasses import dataclass

from tools.benchmark.rounds import Entry
from tools.benchmark.workloads import SIX_MODELS, TASKS

LIBRARY_CEILINGS = ("numpy-ceiling", "torch-ceiling", "onednn-ceiling")
CEILINGS = ("ceiling", *LIBRARY_CEILINGS)
FBGEMM = ("fbgemm", "fbgemm-compile", "fbgemm-openblas", "fbgemm-compile-openblas")
ON_ONE_THREAD = ("torch", "torch-compile", "torch-openblas", "torch-compile-openblas", *FBGEMM)
TORCH_ON_BOTH_CORES = ("torch", "torch-2", "torch-2-wide", "ddp")

MEMORY_LIMIT = 0.5  # Of Paddle's.
LEAST_GEOMETRIC_MEAN = 2  # Of the ratios of AGAINST_EAGER.
# One gradient that rounds the other way is a whole first step of Adagrad, and such steps add up.
LOSS_TOLERANCE = 0.001


@dataclass(frozen=True)
class Target:
    workload: str
    ours: str
    rivals: tuple[str, ...]  # The fastest of them counts.
    least: float | None  # None for a ratio that is only shown.
    stand_in: str = ""  # Counts if no rival ran.


HEADLINES = [Target(name, "local", ON_ONE_THREAD, None) for name in TASKS]
AGAINST_EAGER = [Target(name, "local", ("torch",), 1.3) for name in SIX_MODELS]
SPEED_TARGETS = [
    *AGAINST_EAGER,
    *(Target(name, "local", ("torch-compile",), 1) for name in SIX_MODELS),
    Target("DNN", "local", CEILINGS, 0.88),
    Target("DNN", "local", LIBRARY_CEILINGS, None),
    Target("FM", "local", FBGEMM, 5),
    Target("DNN", "sync", ("local",), 1.75),
    Target("FM", "sync", ("local",), 1.2),
    *(Target(name, "local-2", ("local",), 1.7) for name in TASKS),
    Target("DNN", "bf16", ("local",), 1.5),
]
# Paddle's sync does all the work of its async, and waits besides.
PADDLE_TARGETS = [
    Target(workload, mode, (f"paddle-{mode}",), 2, "paddle-async" if mode == "sync" else "")
    for workload in ("DNN", "FM")
    for mode in ("sync", "async", "geo")
]
CLUSTER_TARGETS = [
    Target("DNN", "sync", TORCH_ON_BOTH_CORES, 1.4),
    Target("DNN", "sync-tcp", TORCH_ON_BOTH_CORES, None),
    Target("DNN", "allreduce", ("ddp",), None),
    Target("FM", "sync", TORCH_ON_BOTH_CORES, 5),
    Target("FM", "sync-tcp", TORCH_ON_BOTH_CORES, None),
    Target("FM", "allreduce", ("ddp",), None),
    Target("DLRM", "sync", TORCH_ON_BOTH_CORES, None),
    *PADDLE_TARGETS,
]

Match = tuple[Target, Entry, Entry]  # With our entry and its rival.


def contenders_for(workload: str) -> set[str]:
    """Those that the speed targets need, and for the headline the plainest and the best peers."""
    own = (target for target in SPEED_TARGETS if target.workload == workload)
    needed = {name for target in own for name in (target.ours, *target.rivals)}
    return needed | {"torch", "fbgemm-compile", "fbgemm-openblas", "fbgemm-compile-openblas"}


def matches(wanted: list[Target], entries: list[Entry]) -> list[Match]:
    """Pairs each entry that a target names with its rival on the same task, if both ran."""
    ran = {(entry.task, entry.contender.name): entry for entry in entries if entry.rates}
    found = []
    for target in wanted:
        for (task, name), ours in ran.items():
            if (task.workload.name, name) == (target.workload, target.ours):
                rivals = [ran[task, other] for other in target.rivals if (task, other) in ran]
                stand_in = ran.get((task, target.stand_in))
                if rival := max(rivals, key=lambda entry: entry.rate, default=stand_in):
                    found.append((target, ours, rival))
    return found
