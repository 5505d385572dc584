"""The one place that imports PyTorch, which only the calls that take a module need."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shardc.errors import Error

try:
    import torch
    from torch.nn import functional
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves, tree_map_only
except ModuleNotFoundError as error:
    raise Error("shardc", "this call needs PyTorch", "pip install torch") from error

__all__ = ["TorchDispatchMode", "TorchFunctionMode", "functional", "torch", "tree_map_only"]


_CAPTURE_LOCK = threading.RLock()


@contextmanager
def capturing() -> Iterator[None]:
    """PyTorch's exporter has global state, and the caller may have turned gradients off."""
    with (
        _CAPTURE_LOCK,
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
    ):
        yield


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def plain_module(module: Any) -> torch.nn.Module:
    """Looks through the wrappers that only change how PyTorch runs a module."""
    if not isinstance(module, torch.nn.Module):
        raise Error(
            "module", f"a {type(module).__name__} is not an nn.Module", "give a module's instance"
        )
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return plain_module(module.module)
    return plain_module(module._orig_mod) if "_orig_mod" in module._modules else module


STANDARD_LOSSES = (
    ("bce_with_logits", torch.nn.BCEWithLogitsLoss, functional.binary_cross_entropy_with_logits),
    ("bce", torch.nn.BCELoss, functional.binary_cross_entropy),
    ("mse", torch.nn.MSELoss, functional.mse_loss),
)


def named_if_standard(loss: Any) -> Any:
    """The job's own losses are fused, and check their labels."""
    for kind, criterion, function in STANDARD_LOSSES:
        if loss is function:
            return kind
        if type(loss) is criterion and not any(True for _ in loss.buffers()):
            return {"kind": kind, "reduction": loss.reduction}
    return loss
