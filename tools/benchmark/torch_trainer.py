"""Trains one workload in PyTorch, and prints its speed and its last epoch's loss as JSON.

OMP_NUM_THREADS gives the threads of each rank.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch
from torch import distributed, nn

from tools.benchmark import workloads
from tools.benchmark.torch_models import MODELS
from tools.benchmark.workloads import WARM_UP_STEPS

Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def load_batches(path: Path, batch: int, device: str) -> list[Batch]:
    cells = torch.from_file(str(path), size=path.stat().st_size // 4)
    return [
        (
            rows[:, : workloads.SLOTS].long(),
            rows[:, workloads.SLOTS : -1].contiguous(),
            rows[:, -1:].contiguous(),
        )
        for rows in cells.view(-1, workloads.COLUMNS).to(device).split(batch)
    ]


def load_model(workload: workloads.Workload, folder: Path) -> nn.Module:
    model = MODELS[workload]()
    for name, parameter in model.named_parameters():
        values = torch.from_file(str(folder / f"{name}.f32"), size=parameter.numel())
        parameter.data.copy_(values.view_as(parameter))
    return model


def make_optimizers(workload: workloads.Workload, model: nn.Module) -> list[torch.optim.Optimizer]:
    tables = [model.get_parameter(f"{name}.weight") for name in workload.tables]
    dense = [weight for weight in model.parameters() if all(weight is not t for t in tables)]
    rule = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad}[workload.dense_optimizer]
    # Adagrad has no fused kernel for CUDA in PyTorch 2.11.
    fuses = workload.dense_optimizer == "adam" or dense[0].device.type == "cpu"
    return [
        # The fused kernels take no sparse gradients.
        torch.optim.Adagrad(tables, lr=workloads.LEARNING_RATES["adagrad"]),
        rule(dense, lr=workloads.LEARNING_RATES[workload.dense_optimizer], fused=fuses or None),
    ]


def train(
    model: nn.Module, optimizers: list[torch.optim.Optimizer], batches: list[Batch]
) -> list[float]:
    """Returns the batches' losses. Only that waits for a GPU."""
    losses = []
    for ids, dense, label in batches:
        loss = nn.functional.binary_cross_entropy_with_logits(model(ids, dense), label)
        torch.autograd.backward(loss)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
        losses.append(loss.detach())
    return [float(loss) for loss in torch.stack(losses).tolist()]


def run_rank(rank: int, arguments: argparse.Namespace, rendezvous_file: str) -> None:
    workload, ranks = workloads.WORKLOADS[arguments.workload], arguments.ranks
    torch.set_num_interop_threads(1)
    torch.set_flush_denormal(True)
    torch.sparse.check_sparse_tensor_invariants.disable()
    model = load_model(workload, arguments.weights).to(arguments.device)
    optimizers = make_optimizers(workload, model)
    if ranks > 1:
        distributed.init_process_group(
            "gloo", f"file://{rendezvous_file}", rank=rank, world_size=ranks
        )
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    batches = load_batches(arguments.data, arguments.batch, arguments.device)[rank::ranks]
    steps = batches * arguments.epochs
    untimed = len(batches) if arguments.epochs > 1 else WARM_UP_STEPS
    timed = steps[untimed:]

    losses = train(model, optimizers, steps[:untimed])
    start = time.perf_counter()
    losses += train(model, optimizers, timed)
    seconds = time.perf_counter() - start
    mean_loss = torch.tensor(sum(losses[-len(batches) :]) / len(batches) / ranks)
    if ranks > 1:
        distributed.all_reduce(mean_loss)
        distributed.destroy_process_group()
    result = {
        "examples_per_second": len(timed) * arguments.batch * ranks / seconds,
        "train_loss": float(mean_loss),
        "version": torch.__version__,
    }
    if rank == 0:
        print(json.dumps(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=workloads.WORKLOADS)
    parser.add_argument("weights", type=Path, help="a folder of NAME.f32 files")
    parser.add_argument("data", type=Path, help="the CSV's cells, as floats")
    parser.add_argument("--batch", type=int, default=workloads.BATCH_PER_TRAINER, help="of a rank")
    parser.add_argument("--epochs", type=int, default=1, help="the first of several is not timed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--ranks", type=int, default=1, help="more than one use DDP over Gloo")
    arguments = parser.parse_args()
    if arguments.ranks == 1:
        run_rank(0, arguments, "")
        return
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(
            run_rank, (arguments, f"{folder}/ranks"), arguments.ranks, start_method="fork"
        )


if __name__ == "__main__":
    main()
