"""Keeps the gradient of an autograd.Function, of which an export has only the forward."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from shardc.errors import Error
from shardc.pytorch import tensors_in, torch

# Takes the class, its own forward with the arguments bound, and those arguments.
Wrapper = Callable[[Any, Callable[[], Any], tuple[Any, ...]], Any]


@dataclass(frozen=True)
class Scaling:
    """A call whose backward multiplies the gradient by a constant, for one of its arguments."""

    argument: int
    factor: float


# For each class, what each of its calls in a forward pass does. None where no gradient flows.
Scalings = dict[Any, list[Scaling | None]]


def _nodes_behind(tensors: Iterable[torch.Tensor]) -> set[Any]:
    nodes = [tensor.grad_fn for tensor in tensors]
    seen = set()
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            nodes += [earlier for earlier, _ in node.next_functions]
    return seen


def functions_behind(tensors: Iterable[torch.Tensor]) -> set[Any]:
    return {node._forward_cls for node in _nodes_behind(tensors) if hasattr(node, "_forward_cls")}


def leaves_behind(tensors: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    return [node.variable for node in _nodes_behind(tensors) if hasattr(node, "variable")]


@contextmanager
def wrapped(classes: Iterable[Any], wrapper: Wrapper) -> Iterator[None]:
    """Patches `forward`, since code often keeps `apply` under a name of its own."""

    def patched(kind: Any) -> Any:
        forward = kind.forward

        @functools.wraps(forward)
        def outer(*args: Any) -> Any:
            own = tuple(
                each for each in args if not isinstance(each, torch.autograd.function.FunctionCtx)
            )
            return wrapper(kind, lambda: forward(*args), own)

        return patch.object(kind, "forward", staticmethod(outer))

    with ExitStack() as stack:
        for kind in classes:
            stack.enter_context(patched(kind))
        yield


def _factor_of(kind: Any, args: tuple[Any, ...], index: int) -> float | None:
    """Inputs and gradients of all sizes expose a backward that masks, clips or looks at them."""
    generator = torch.Generator().manual_seed(0)
    shape = args[index].shape
    factors = []
    for scale in (1e-4, 1.0, 1e4):
        given, upstream = (torch.randn(shape, generator=generator) * scale for _ in range(2))
        result = kind.apply(*args[:index], given.requires_grad_(), *args[index + 1 :])
        if not isinstance(result, torch.Tensor) or result.shape != shape:
            return None
        (gradient,) = torch.autograd.grad(result, given, upstream, materialize_grads=True)
        factors.append((gradient / upstream).flatten())
    found = torch.cat(factors)
    return float(found.median()) if torch.allclose(found, found.median(), 1e-5, 0) else None


def scaling_of(kind: Any, args: tuple[Any, ...]) -> Scaling | None:
    trained = [
        index for index, each in enumerate(args) if any(t.requires_grad for t in tensors_in(each))
    ]
    if not trained:
        return None
    factor = _factor_of(kind, args, trained[0]) if len(trained) == 1 else None
    if factor is None:
        raise Error(
            "module",
            f"the autograd.Function {kind.__name__} has a backward of its own, and shardc follows "
            "only one that multiplies the gradient by a constant",
            "write it with ordinary ops, and detach() where the gradient should not flow",
        )
    return Scaling(trained[0], factor)
