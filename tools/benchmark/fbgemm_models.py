"""The workloads on FBGEMM's tables, which apply Adagrad during the backward pass."""

from functools import partial

import torch
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import BoundsCheckMode, EmbeddingLocation
from fbgemm_gpu.split_table_batched_embeddings_ops_training import (
    ComputeDevice,
    SplitTableBatchedEmbeddingBagsCodegen,
)
from torch import nn

from tools.benchmark import torch_models as models
from tools.benchmark import torch_training as training
from tools.benchmark.torch_training import Batch, Step
from tools.benchmark.workloads import DLRM_BAGS, LEARNING_RATES, Workload

WIDTH_MULTIPLE = 4
ADAGRAD_EPSILON = 1e-10  # PyTorch's.


def fused_tables(weights: list[torch.Tensor]) -> nn.Module:
    padded = [nn.functional.pad(rows, (0, -rows.size(1) % WIDTH_MULTIPLE)) for rows in weights]
    tables = SplitTableBatchedEmbeddingBagsCodegen(
        [(*rows.shape, EmbeddingLocation.HOST, ComputeDevice.CPU) for rows in padded],
        optimizer=EmbOptimType.EXACT_ADAGRAD,
        learning_rate=LEARNING_RATES["adagrad"],
        eps=ADAGRAD_EPSILON,
        bounds_check_mode=BoundsCheckMode.NONE,
    )
    for own, rows in zip(tables.split_embedding_weights(), padded, strict=True):
        own.copy_(rows)
    module: nn.Module = tables
    return module


def bags_of(model: nn.Module, batch: Batch) -> torch.Tensor:
    """The ids as FBGEMM takes them: table by table, with a row for each bag."""
    ids = batch[0]
    if isinstance(model, models.Dlrm):
        return ids.view(len(ids), DLRM_BAGS, -1).transpose(0, 1).flatten(0, 1)
    if isinstance(model, models.ItemSoftmax):
        return ids
    if isinstance(model, models.Din | models.Transformer | models.SasRec | models.Gru):
        ids = torch.cat(batch[:2], dim=1)  # Two lookups would be two steps of Adagrad.
    return ids.reshape(-1, 1)


def score(
    model: nn.Module, width: int, pooled: torch.Tensor, *arguments: torch.Tensor
) -> torch.Tensor:
    """The rest of the model, from the sums of the bags and the model's arguments."""
    ids, last = arguments[0], arguments[-1]
    match model:
        case models.Dnn() | models.Dcn() | models.DcnMix() | models.AutoInt():
            return model.score(pooled.view(*ids.shape, -1)[:, :, :width], last)
        case models.Dlrm():
            return model.score(pooled.view(len(ids), DLRM_BAGS, -1)[:, :, :width], last)
        case models.Fm() | models.XDeepFm():
            sizes = [width, 1, pooled.size(1) - width - 1]
            factors, linear, _ = pooled.view(*ids.shape, -1).split_with_sizes(sizes, dim=2)
            return model.score(factors, linear, last)
        case models.ItemSoftmax():
            return model.score(pooled[:, :width] / ids.size(1))
        case models.Narm():
            return model.score(pooled.view(*ids.shape, -1)[:, :, :width])
    rows = pooled.view(len(ids), ids.size(1) + 1, -1)[:, :, :width]
    items, item = rows.split_with_sizes([ids.size(1), 1], dim=1)
    if isinstance(model, models.Din):
        return model.score(items, item, ids)
    assert isinstance(model, models.Transformer | models.SasRec | models.Gru)
    return model.score(items, item)


def fused_step(
    workload: Workload, model: nn.Module, batches: list[Batch], compiles: bool
) -> tuple[Step, list[Batch]]:
    """Also returns the batches that the step takes, which start with the ids of all bags."""
    weights = [table.weight.detach() for table in training.tables_of(model)]
    # Tables that read the same ids are fastest side by side in one.
    tables = fused_tables(weights if isinstance(model, models.Dlrm) else [torch.cat(weights, 1)])
    bags = bags_of(model, batches[0])
    offsets = torch.arange(0, bags.numel() + 1, bags.size(1), dtype=torch.int32)
    for name in {name.partition(".")[0] for name in workload.tables}:
        delattr(model, name)
    loss = training.loss_of(workload, partial(score, model, workload.sizes["width"]))
    if compiles:
        loss = training.compiled(loss)
    optimizers = training.make_optimizers(workload, model)
    step = training.make_step(lambda ids, *rest: loss(tables(ids, offsets), *rest), optimizers)
    return step, [(bags_of(model, batch).flatten().int(), *batch) for batch in batches]
