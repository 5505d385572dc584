"""Who is measured, and how each is started."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tools.benchmark import workloads
from tools.benchmark.inputs import Inputs
from tools.benchmark.peers import FBGEMM, NUMPY, PADDLE, TORCH, find_openblas, peer_command
from tools.benchmark.process import Command, on_cores, on_one_core, on_own_network
from tools.benchmark.workloads import DNN, FM, TASKS, TRAINERS, Task, dnn_widths

SHAPE = f"{TRAINERS} trainers and 1 server"


@dataclass(frozen=True)
class Contender:
    """A contender's command prints `examples_per_second` as JSON, and `train_loss` if it trains."""

    name: str
    label: str  # With {fields} of that JSON.
    command: Callable[[Inputs, Task], Command]
    package: str = ""  # What Python must have, for a peer.
    workloads: tuple[str, ...] = tuple(TASKS)
    stays: bool = False  # Whether its program is a `Resident`.
    same_loss_as: str = ""  # A contender that takes the same steps from the same weights.
    may_be_refused: bool = False  # Whether shardc needs something of the processor for it.
    preloads_openblas: bool = False  # In place of MKL's matmul, which is slow on AMD's processors.


def shardc_command(inputs: Inputs, task: Task, trainers: int) -> Command:
    job, rows = inputs.job(task, trainers), inputs.csv(task)
    return [inputs.programs / "shardc", "run", job, "--train", rows, "--json"]


def local(name: str, shape: str, threads: int = 1, precision: str = "") -> Contender:
    flags: Command = ["--mode", "local", "--threads", threads]
    flags = [*flags, "--precision", precision] if precision else flags
    return Contender(
        name,
        f"shardc, {shape}",
        lambda inputs, task: on_cores(threads, [*shardc_command(inputs, task, 1), *flags]),
        same_loss_as="local" if threads > 1 else "",
        may_be_refused=bool(precision),
    )


def shardc_cluster(name: str, mode: str, shape: str, *flags: str | int) -> Contender:
    cluster: Command = ["--mode", mode, "--trainers", TRAINERS, "--threads", 1, *flags]
    return Contender(
        name,
        f"shardc `{mode}`, {shape}",
        lambda inputs, task: [*shardc_command(inputs, task, TRAINERS), *cluster],
    )


def own_ceiling(inputs: Inputs, task: Task) -> Command:
    program = inputs.programs / "matmul_ceiling"
    return on_one_core([program, task.steps, task.batch, *dnn_widths(**task.workload.sizes)])


def ceiling(library: str, label: str, package: str) -> Contender:
    def command(inputs: Inputs, task: Task) -> Command:
        program = peer_command(package, "matmuls", inputs.folder)
        return on_one_core([*program, library, task.batch, *dnn_widths(**task.workload.sizes)])

    name = f"{library}-ceiling"
    return Contender(name, f"matmuls alone, {label}", command, package, (DNN.name,), stays=True)


def torch_command(
    inputs: Inputs, task: Task, package: str = TORCH, threads: int = 1, batches: int = 1
) -> Command:
    trainer = peer_command(package, "torch_trainer", inputs.folder, threads)
    files = inputs.model(task), inputs.floats(task)
    sizes: Command = ["--batch", batches * task.batch, "--epochs", task.epochs]
    return [*trainer, str(task.workload), *files, *sizes]


def torch(
    name: str, shape: str, *flags: str, threads: int = 1, batches: int = 1, ranks: int = 1
) -> Contender:
    package = FBGEMM if "--fbgemm" in flags else TORCH

    def command(inputs: Inputs, task: Task) -> Command:
        trainer = torch_command(inputs, task, package, threads, batches)
        return on_cores(threads * ranks, [*trainer, "--ranks", ranks, *flags])

    return Contender(
        name,
        f"PyTorch {{version}}, {shape}",
        command,
        package,
        stays=ranks == 1,
        same_loss_as="sync" if batches * ranks > 1 else "local",
    )


def with_openblas(peer: Contender) -> Contender:
    def command(inputs: Inputs, task: Task) -> Command:
        return ["env", f"LD_PRELOAD={find_openblas()}", *peer.command(inputs, task)]

    name, label = f"{peer.name}-openblas", f"{peer.label}, on OpenBLAS"
    return replace(peer, name=name, label=label, command=command, preloads_openblas=True)


def paddle(mode: str) -> Contender:
    def command(inputs: Inputs, task: Task) -> Command:
        cluster = peer_command(PADDLE, "paddle_cluster", inputs.folder)
        # Each trainer listens at the address of the host's name, whatever its endpoint says.
        return on_own_network([*cluster, str(task.workload), mode, inputs.multislot(task)])

    label = f"Paddle {{version}} {mode}, {SHAPE}"
    return Contender(f"paddle-{mode}", label, command, PADDLE, (DNN.name, FM.name))


PEERS_ON_ONE_THREAD = (
    torch("fbgemm", "FBGEMM", "--fbgemm"),
    torch("fbgemm-compile", "FBGEMM and `torch.compile`", "--fbgemm", "--compile"),
    torch("torch-compile", "`torch.compile`", "--compile"),
    torch("torch", "eager"),
)
# In the order of a round, which keeps those that are compared close in time.
CONTENDERS = {
    contender.name: contender
    for contender in (
        ceiling("onednn", "oneDNN", TORCH),
        ceiling("torch", "PyTorch's BLAS", TORCH),
        ceiling("numpy", "NumPy's BLAS", NUMPY),
        Contender("ceiling", "matmuls alone, shardc's", own_ceiling, workloads=(DNN.name,)),
        *map(with_openblas, PEERS_ON_ONE_THREAD),
        *PEERS_ON_ONE_THREAD,
        local("local", "one thread"),
        local("local-2", "two threads", threads=2),
        local("bf16", "one thread, bf16", precision="bf16"),
        shardc_cluster("sync", "sync", SHAPE, "--servers", 1),
        torch("torch-2", "eager, two threads", threads=2),
        torch("torch-2-wide", "eager, two threads, twice the batch", threads=2, batches=TRAINERS),
        shardc_cluster("sync-tcp", "sync", "over TCP", "--servers", 1, "--transport", "tcp"),
        torch("ddp", f"DDP, {TRAINERS} ranks", ranks=TRAINERS),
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
