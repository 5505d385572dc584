"""Trains one workload in PyTorch, and prints its speed and its last epoch's loss as JSON.

With one rank it then trains on for a second at each line of its input, and prints that speed.
OMP_NUM_THREADS gives the threads of each rank.
"""

import argparse
import json
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from statistics import mean

import torch
from torch import distributed, nn

from tools.benchmark import torch_training as training
from tools.benchmark.torch_training import Batch, Step
from tools.benchmark.workloads import BATCH_PER_TRAINER, WARM_UP_STEPS, Workload, parse_task


def wants_sparse_gradients(workload: Workload, batch: int) -> bool:
    """Updating every row is cheaper than sorting the ids, unless the rows far outnumber them."""
    return workload.table_rows * len(workload.tables) > 8 * batch * len(workload.id_columns)


def eager_step(workload: Workload, model: nn.Module, ranks: int) -> Step:
    optimizers = training.make_optimizers(workload, model)
    if ranks > 1:
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    return training.make_step(training.loss_of(workload, model), optimizers)


def compiled_step(workload: Workload, model: nn.Module) -> Step:
    for table in training.tables_of(model):
        if table.sparse:  # Inductor has no sparse gradients.
            table.forward = torch.compiler.disable(table.forward)
    loss = training.compiled(training.loss_of(workload, model))
    return training.make_step(loss, training.make_optimizers(workload, model))


def graph_step(workload: Workload, model: nn.Module) -> Step:
    optimizers = training.make_optimizers(workload, model, capturable=True)
    return training.replayed(training.make_step(training.loss_of(workload, model), optimizers))


def prepare(arguments: argparse.Namespace, rank: int) -> tuple[Step, list[Batch]]:
    workload, ranks = arguments.task.workload, arguments.ranks
    # A sparse gradient has a size that only the GPU knows, so no graph can hold it.
    sparse = not arguments.cuda_graph and wants_sparse_gradients(workload, arguments.batch)
    model = training.load_model(workload, arguments.weights, sparse).to(arguments.device)
    batches = training.load_batches(workload, arguments.data, arguments.batch, arguments.device)
    batches = batches[rank::ranks]
    if arguments.fbgemm:
        from tools.benchmark.fbgemm_models import fused_step

        return fused_step(workload, model, batches, arguments.compile)
    if arguments.compile:
        return compiled_step(workload, model), batches
    if arguments.cuda_graph:
        return graph_step(workload, model), batches
    return eager_step(workload, model, ranks), batches


def run_rank(rank: int, arguments: argparse.Namespace, rendezvous_file: str) -> None:
    ranks = arguments.ranks
    torch.set_num_interop_threads(1)
    torch.set_flush_denormal(True)
    torch.sparse.check_sparse_tensor_invariants.disable()
    if ranks > 1:
        distributed.init_process_group(
            "gloo", f"file://{rendezvous_file}", rank=rank, world_size=ranks
        )
    step, batches = prepare(arguments, rank)
    steps = batches * arguments.epochs
    untimed = len(batches) if arguments.epochs > 1 else WARM_UP_STEPS
    first_losses, _ = training.train(step, steps[:untimed])
    losses, rate = training.train(step, steps[untimed:])
    mean_loss = torch.tensor(mean((first_losses + losses)[-len(batches) :]) / ranks)
    if ranks > 1:
        distributed.all_reduce(mean_loss)
        distributed.destroy_process_group()
    result = {
        "examples_per_second": rate * arguments.batch * ranks,
        "train_loss": float(mean_loss),
        "version": torch.__version__.partition("+")[0],
    }
    if rank == 0:
        print(json.dumps(result), flush=True)
    if ranks == 1:
        again = cycle(batches)
        for _line in sys.stdin:
            rate = training.for_a_turn(step, again)
            print(json.dumps({"examples_per_second": rate * arguments.batch}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=parse_task, help="a workload, with any other sizes")
    parser.add_argument("weights", type=Path, help="a folder of NAME.f32 files")
    parser.add_argument("data", type=Path, help="the CSV's cells, as floats")
    parser.add_argument("--batch", type=int, default=BATCH_PER_TRAINER, help="of a rank")
    parser.add_argument("--epochs", type=int, default=1, help="the first of several is not timed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--cuda-graph", action="store_true", help="replay each step as one")
    parser.add_argument("--fbgemm", action="store_true", help="use FBGEMM's fused tables")
    parser.add_argument("--ranks", type=int, default=1, help="more than one use DDP over Gloo")
    arguments = parser.parse_args()
    is_plain = not (arguments.compile or arguments.fbgemm or arguments.ranks > 1)
    if arguments.cuda_graph and not (is_plain and arguments.device.startswith("cuda")):
        parser.error("--cuda-graph needs --device cuda, without --compile, --fbgemm or --ranks")
    if arguments.ranks == 1:
        run_rank(0, arguments, "")
        return
    if arguments.compile or arguments.fbgemm:
        parser.error("DDP runs eagerly: leave out --compile and --fbgemm")
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(
            run_rank, (arguments, f"{folder}/ranks"), arguments.ranks, start_method="fork"
        )


if __name__ == "__main__":
    main()
