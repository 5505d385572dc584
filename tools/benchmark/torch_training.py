"""What all the ways of training in PyTorch share: batches, weights, optimizers and the clock."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import torch
from torch import nn

from tools.benchmark.torch_models import make_model
from tools.benchmark.workloads import LEARNING_RATES, TURN_SECONDS, Workload

Batch = tuple[torch.Tensor, ...]  # The model's arguments, and then the label.
Loss = Callable[..., torch.Tensor]  # Of a batch's tensors.
Step = Callable[[Batch], torch.Tensor]  # Trains on a batch, and returns its loss.


def batch_of(workload: Workload, rows: torch.Tensor) -> Batch:
    header = [*workload.id_columns, *workload.dense_columns, "label"]

    def read(columns: list[str]) -> torch.Tensor:
        cells = rows.narrow(1, header.index(columns[0]), len(columns))
        return cells.long() if columns[0] in workload.id_columns else cells.contiguous()

    return tuple(map(read, workload.inputs.values()))


def load_batches(workload: Workload, path: Path, batch: int, device: str) -> list[Batch]:
    cells = torch.from_file(str(path), size=path.stat().st_size // 4).to(device)
    rows = cells.view(-1, len(workload.id_columns) + len(workload.dense_columns) + 1)
    return [batch_of(workload, part) for part in rows.split(batch)]


def load_model(workload: Workload, folder: Path, sparse: bool) -> nn.Module:
    """Adagrad leaves a row without a gradient alone, so `sparse` changes only the speed."""
    model = make_model(workload)
    for name, parameter in model.named_parameters():
        values = torch.from_file(str(folder / f"{name}.f32"), size=parameter.numel())
        parameter.data.copy_(values.view_as(parameter))
    for table in tables_of(model):
        table.sparse = sparse
    return model


def tables_of(model: nn.Module) -> list[nn.Embedding | nn.EmbeddingBag]:
    return [part for part in model.modules() if isinstance(part, nn.Embedding | nn.EmbeddingBag)]


def make_optimizers(
    workload: Workload, model: nn.Module, capturable: bool = False
) -> list[torch.optim.Optimizer]:
    def adagrad(weights: list[torch.Tensor], sparse: bool = False) -> torch.optim.Optimizer:
        # The fused kernel takes no sparse gradients, and PyTorch 2.11 has none for CUDA.
        fuses = not sparse and weights[0].device.type == "cpu"
        return torch.optim.Adagrad(weights, LEARNING_RATES["adagrad"], fused=fuses or None)

    def adam(weights: list[torch.Tensor]) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, LEARNING_RATES["adam"], fused=True, capturable=capturable)

    tables = tables_of(model)
    rows: list[torch.Tensor] = [table.weight for table in tables]
    others: list[torch.Tensor] = [
        weight for weight in model.parameters() if all(weight is not table for table in rows)
    ]
    dense = adam(others) if workload.dense_optimizer == "adam" else adagrad(others)
    return [adagrad(rows, tables[0].sparse), dense] if tables else [dense]


def loss_of(workload: Workload, model: Callable[..., torch.Tensor]) -> Loss:
    def loss(*batch: torch.Tensor) -> torch.Tensor:
        output, label = model(*batch[:-1]), batch[-1]
        if workload.loss == "softmax_cross_entropy":
            return nn.functional.cross_entropy(output, label.squeeze(1))
        return nn.functional.binary_cross_entropy_with_logits(output, label)

    return loss


def compiled(loss: Loss) -> Loss:
    torch._dynamo.config.allow_rnn = True  # Otherwise nn.GRU runs eagerly.
    result: Loss = torch.compile(loss, dynamic=False)
    return result


def make_step(loss: Loss, optimizers: list[torch.optim.Optimizer]) -> Step:
    def step(batch: Batch) -> torch.Tensor:
        value = loss(*batch)
        torch.autograd.backward(value)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
        return value.detach()

    return step


def replayed(step: Step) -> Step:
    """Takes a few steps eagerly, as a capture needs, and then replays one as a CUDA graph."""
    eager_steps = 3
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    inputs: list[torch.Tensor] = []
    losses: list[torch.Tensor] = []

    def replay(batch: Batch) -> torch.Tensor:
        if len(losses) < eager_steps:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                losses.append(step(batch))
            torch.cuda.current_stream().wait_stream(side)
            return losses[-1]
        if not inputs:
            inputs.extend(tensor.clone() for tensor in batch)
            with torch.cuda.graph(graph):
                losses.append(step(tuple(inputs)))
        for captured, tensor in zip(inputs, batch, strict=True):
            captured.copy_(tensor)
        graph.replay()
        return losses[-1].clone()

    return replay


def train(step: Step, batches: Iterable[Batch]) -> tuple[list[float], float]:
    """Returns the batches' losses and the steps a second. Only the end waits for a GPU."""
    start = time.perf_counter()
    losses: list[float] = torch.stack([step(batch) for batch in batches]).tolist()
    return losses, len(losses) / (time.perf_counter() - start)


def for_a_turn(step: Step, batches: Iterator[Batch]) -> float:
    """Returns the steps a second. The first step is not timed, because it refills the caches."""
    step(next(batches))
    end = time.perf_counter() + TURN_SECONDS
    return train(step, takewhile(lambda _: time.perf_counter() < end, batches))[1]
