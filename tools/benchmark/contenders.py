"""Who is measured, and how each is started."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tools.benchmark import workloads
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import Command, on_one_core, on_own_network
from tools.benchmark.workloads import DNN, FM, TRAINERS, Task, Workload

# Huge pages for the tables, and a heap that keeps its memory from one step to the next.
TORCH_SETTINGS = [
    "GLOO_SOCKET_IFNAME=lo",
    "THP_MEM_ALLOC_ENABLE=1",
    f"MALLOC_MMAP_THRESHOLD_={32 << 20}",
    f"MALLOC_TRIM_THRESHOLD_={1 << 30}",
]
PADDLE_SETTINGS = [
    "GLOG_minloglevel=2",  # In geo the server otherwise logs every row.
    # In tens of milliseconds. A geo trainer whose step takes longer exchanges after every step.
    "FLAGS_communicator_send_wait_times=50",
    "FLAGS_LAUNCH_BARRIER=0",  # It waits for the server in naps of 3 s. Ours is quicker.
]
SHAPE = f"{TRAINERS} trainers and 1 server"


@dataclass(frozen=True)
class Contender:
    """A contender's command prints `examples_per_second` as JSON, and `train_loss` if it trains."""

    name: str
    label: str  # With {fields} of that JSON.
    command: Callable[[Inputs, Task], Command]
    package: str = ""  # What Python must have, for a peer.
    workloads: tuple[Workload, ...] = tuple(workloads.WORKLOADS.values())


def is_installed(package: str) -> bool:
    return find_spec(package) is not None


def shardc_command(inputs: Inputs, task: Task, trainers: int) -> Command:
    job, rows = inputs.job(task, trainers), inputs.csv(task)
    return [inputs.programs / "shardc", "run", job, "--train", rows, "--json"]


def has_bytecode(package: str) -> bool:
    spec = find_spec(package)
    return spec is not None and spec.cached is not None and Path(spec.cached).exists()


def peer_command(inputs: Inputs, module: str, threads: int, settings: list[str]) -> Command:
    """The module's name starts with that of its package."""
    # Where a package was installed without bytecode, compiling it would take longer than the run.
    # A cache of our own avoids that, but would hide the bytecode of a package that has it.
    cache = sys.pycache_prefix or inputs.folder / "bytecode"
    bytecode = (
        ["PYTHONDONTWRITEBYTECODE=1"]
        if has_bytecode(module.partition("_")[0])
        else ["PYTHONDONTWRITEBYTECODE=", f"PYTHONPYCACHEPREFIX={cache}"]
    )
    variables = [f"OMP_NUM_THREADS={threads}", *bytecode, *settings]
    return ["env", *variables, sys.executable, "-m", f"tools.benchmark.{module}"]


def torch_command(inputs: Inputs, task: Task, threads: int = 1, batches: int = 1) -> Command:
    trainer = peer_command(inputs, "torch_trainer", threads, TORCH_SETTINGS)
    files = inputs.model(task), inputs.floats(task)
    sizes: Command = ["--batch", batches * task.batch, "--epochs", task.epochs]
    return [*trainer, task.workload.name, *files, *sizes]


def local(inputs: Inputs, task: Task) -> Command:
    return on_one_core([*shardc_command(inputs, task, 1), "--mode", "local", "--threads", 1])


def ceiling(inputs: Inputs, task: Task) -> Command:
    program = inputs.programs / "matmul_ceiling"
    return on_one_core([program, task.steps, task.batch, *workloads.DNN_WIDTHS])


def torch_ceiling(inputs: Inputs, task: Task) -> Command:
    program = peer_command(inputs, "torch_matmuls", 1, TORCH_SETTINGS)
    return on_one_core([*program, task.steps, task.batch])


def shardc_cluster(name: str, mode: str, shape: str, *flags: str | int) -> Contender:
    cluster: Command = ["--mode", mode, "--trainers", TRAINERS, "--threads", 1, *flags]
    return Contender(
        name,
        f"shardc `{mode}`, {shape}",
        lambda inputs, task: [*shardc_command(inputs, task, TRAINERS), *cluster],
    )


def torch(name: str, shape: str, command: Callable[[Inputs, Task], Command]) -> Contender:
    return Contender(name, f"PyTorch {{version}}, {shape}", command, "torch")


def paddle(mode: str) -> Contender:
    def command(inputs: Inputs, task: Task) -> Command:
        cluster = peer_command(inputs, "paddle_cluster", 1, PADDLE_SETTINGS)
        # Each trainer listens at the address of the host's name, whatever its endpoint says.
        return on_own_network([*cluster, task.workload.name, mode, inputs.multislot(task)])

    label = f"Paddle {{version}} {mode}, {SHAPE}"
    return Contender(f"paddle-{mode}", label, command, "paddle", (DNN, FM))


# In the order of a round, which keeps those that are compared close in time.
CONTENDERS = {
    contender.name: contender
    for contender in (
        Contender("ceiling", "its matmuls alone, shardc's ({kernel})", ceiling, workloads=(DNN,)),
        Contender("torch-ceiling", "its matmuls alone, PyTorch's", torch_ceiling, "torch", (DNN,)),
        Contender("local", "shardc `local`, one thread", local),
        torch("torch", "one thread", lambda *job: on_one_core(torch_command(*job))),
        torch("torch-2", "two threads", partial(torch_command, threads=2)),
        torch(
            "torch-2-wide",
            "two threads, twice the batch",
            partial(torch_command, threads=2, batches=TRAINERS),
        ),
        shardc_cluster("sync", "sync", SHAPE, "--servers", 1),
        shardc_cluster("sync-tcp", "sync", "over TCP", "--servers", 1, "--transport", "tcp"),
        torch("ddp", "DDP, 2 ranks", lambda *job: [*torch_command(*job), "--ranks", TRAINERS]),
        shardc_cluster("allreduce", "allreduce", f"{TRAINERS} trainers"),
        paddle("sync"),
        shardc_cluster("async", "async", SHAPE, "--servers", 1),
        paddle("async"),
        shardc_cluster("geo", "geo", SHAPE, "--servers", 1, "--geo-steps", workloads.GEO_STEPS),
        paddle("geo"),
    )
}
# Two threads do better with twice the batch, which is also the global batch of two trainers.
USUAL_CONTENDERS = [name for name in CONTENDERS if name != "torch-2"]
