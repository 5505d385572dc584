"""Runs a user's module on stand-ins for its tensors, so that the module itself never changes."""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from shardc.capture.feeds import Call, filled
from shardc.errors import Error
from shardc.pytorch import tensors_in, torch, tree_map_only

Weights = Mapping[str, torch.Tensor]
MOST_MASK_VALUES = 1 << 20
# A longer list or dict on a layer is a vocabulary or the like, and no state.
MOST_ITEMS = 1000


@dataclass
class Result:
    outputs: dict[str, torch.Tensor]
    # What the loss function gave, if there is one.
    objective: torch.Tensor | None = None


def _outputs_in(value: Any, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name or "output", value
        return
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _outputs_in(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _outputs_in(item, f"{name or 'output'}_{index}")


def _check_usable(name: str, tensor: torch.Tensor) -> None:
    if torch.nn.parameter.is_lazy(tensor):
        raise Error("module", f"'{name}' has no shape yet", "run one batch through the module")
    if tensor.requires_grad and tensor.dtype != torch.float32:
        cause = f"'{name}' is {tensor.dtype}, and shardc trains in float32"
        raise Error("module", cause, "call module.float()")
    if tensor._backward_hooks or getattr(tensor, "_post_accumulate_grad_hooks", None):
        cause = f"'{name}' has a gradient hook, which shardc cannot call"
        raise Error("module", cause, "remove the hook; `clip_global_norm` clips gradients")


def _check_apart(tensors: Weights) -> None:
    """Tensors that share memory move together in PyTorch, but would be two parameters here."""
    spans = sorted(
        (
            each.data_ptr(),
            sum((size - 1) * step for size, step in zip(each.shape, each.stride(), strict=True))
            + 1,
            name,
        )
        for name, each in tensors.items()
        if each.numel() and not each.is_meta and not each.is_sparse
    )
    for (start, count, one), (later, _, other) in itertools.pairwise(spans):
        is_trained = tensors[one].requires_grad or tensors[other].requires_grad
        if is_trained and later < start + count * tensors[one].element_size():
            fix = "tie them, as in b.weight = a.weight, or give each a clone()"
            raise Error("module", f"'{one}' and '{other}' are two tensors in the same memory", fix)


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_meta:
        return torch.zeros((1, *tensor.shape[1:])).expand(tensor.shape)
    is_shared = isinstance(tensor, torch.nn.Parameter)
    return tensor.detach().to("cpu", copy=not is_shared)


class Model:
    """A module with its loss function, if it has one. A tied tensor goes by its first name."""

    def __init__(
        self,
        module: torch.nn.Module,
        loss: Callable[..., Any] | None = None,
        optimized: Collection[str] | None = None,
    ) -> None:
        self.module, self.loss = module, loss
        self.originals = {**dict(module.named_parameters()), **dict(module.named_buffers())}
        self._names = {id(tensor): name for name, tensor in self.originals.items()}
        self.first_names = {
            name: self._names[id(tensor)]
            for listing in (module.named_parameters, module.named_buffers)
            for name, tensor in listing(remove_duplicate=False)
        }
        self.buffer_names = dict(module.named_buffers(remove_duplicate=False)).keys()
        self.on_meta = {name for name, tensor in self.originals.items() if tensor.is_meta}
        self._check()
        self._stand_ins = {name: _stand_in(tensor) for name, tensor in self.originals.items()}
        self._installed: Weights = {}
        # A layer in evaluation mode inside a module in training mode was put there on purpose.
        self.kept_in_evaluation = {
            name: layer
            for name, layer in module.named_modules()
            if module.training and not layer.training
        }
        self.trainable = {name for name, each in module.named_parameters() if each.requires_grad}
        if optimized is not None:
            self.trainable &= set(optimized)
        # An override of train() may freeze parameters.
        with self.installed(weights := self.weights()):
            self.set_mode(training=True)
            self.trainable = {name for name in self.trainable if weights[name].requires_grad}

    def _check(self) -> None:
        tables = {
            id(layer.weight)
            for layer in self.module.modules()
            if isinstance(layer, torch.nn.Embedding | torch.nn.EmbeddingBag)
        }
        for name, tensor in self.originals.items():
            _check_usable(name, tensor)
            if tensor.is_meta and id(tensor) not in tables:
                cause = f"'{name}' is on the meta device, where only an embedding table may be"
                raise Error("module", cause, "create that layer on the CPU")
        _check_apart(self.originals)
        if isinstance(self.loss, torch.nn.Module):
            for name, each in self.loss.named_parameters():
                if each.requires_grad and id(each) not in self._names:
                    cause = f"the loss has a parameter of its own, '{name}', which would not train"
                    raise Error("loss", cause, "make the loss an attribute of the module")
        for name, layer in self.module.named_modules():
            where = f"'{name}'" if name else "the module"
            if layer._backward_hooks or layer._backward_pre_hooks:
                cause = f"{where} has a backward hook, which shardc cannot call"
                raise Error("module", cause, "remove the hook")
            if isinstance(layer, torch.jit.ScriptModule):
                cause = f"{where} is TorchScript, which PyTorch cannot export"
                raise Error("module", cause, "give the module from before torch.jit")
            if getattr(layer, "track_running_stats", False) and layer.momentum is None:
                cause = f"{where} has momentum=None, and shardc keeps no cumulative average"
                raise Error("module", cause, "give it a momentum, such as 0.1")

    def weights(self) -> dict[str, torch.Tensor]:
        """Returns new leaves for the float32 tensors, which copy only what batch norm moves."""
        moving = set(self.statistics())
        return {
            name: (tensor.clone() if name in moving else tensor)
            .detach()
            .requires_grad_(name in self.trainable)
            for name, tensor in self._stand_ins.items()
            if tensor.dtype == torch.float32
        }

    def statistics(self) -> list[str]:
        """Returns the names of the buffers that batch norm moves."""
        return [
            self._names[id(buffer)]
            for layer in self.module.modules()
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm)
            for buffer in (layer.running_mean, layer.running_var, layer.num_batches_tracked)
            if id(buffer) in self._names
        ]

    def places_in_masks(self) -> dict[int, list[int]]:
        """Returns where each constant mask is true, by its id. An export cannot look at values."""
        return {
            id(mask): mask.flatten().nonzero().flatten().tolist()
            for mask in self._stand_ins.values()
            if mask.dtype == torch.bool and mask.numel() <= MOST_MASK_VALUES
        }

    def has_last_offsets(self) -> bool:
        return any(getattr(layer, "include_last_offset", False) for layer in self.module.modules())

    @contextmanager
    def installed(self, weights: Weights) -> Iterator[None]:
        """Whatever forward assigns to a layer, or adds to a layer's list or dict, is undone."""
        layers = [*self.module.modules()]
        containers = [vars(layer) for layer in layers]
        containers += [
            value
            for each in containers
            for value in each.values()
            if isinstance(value, list | dict)
        ]
        saved = [copy.copy(container) for container in containers]
        self._installed = {**self._stand_ins, **weights}
        try:
            for layer in layers:
                for tensors in (layer._parameters, layer._buffers):
                    tensors.update(self.substituted(dict(tensors)))
            with torch.random.fork_rng([]):
                yield
        finally:
            self._installed = {}
            for container, contents in zip(containers, saved, strict=True):
                container.clear()
                (container.extend if isinstance(container, list) else container.update)(contents)

    def substituted(self, tree: Any) -> Any:
        """Code may hold a parameter itself, as a regularizer's list does."""
        if not any(id(tensor) in self._names for tensor in tensors_in(tree)):
            return tree
        return tree_map_only(
            torch.Tensor,
            lambda each: self._installed.get(self._names.get(id(each), ""), each),
            tree,
        )

    def attributes(self) -> Iterator[tuple[str, Any]]:
        """Yields all that the layers keep besides parameters and layers, and its items."""
        for prefix, layer in self.module.named_modules():
            for key, value in (vars(layer) | layer._buffers).items():
                if key in ("_parameters", "_buffers", "_modules"):
                    continue
                name = f"{prefix}.{key}" if prefix else key
                yield name, value
                if isinstance(value, list | dict) and len(value) <= MOST_ITEMS:
                    items = value.items() if isinstance(value, dict) else enumerate(value)
                    yield from ((f"{name}[{at!r}]", item) for at, item in items)

    def set_mode(self, training: bool) -> None:
        self.module.train(training)
        for layer in self.kept_in_evaluation.values():
            layer.training = False

    def forward(self, call: Call, tensors: Weights, with_loss: bool) -> Result:
        value = self.module(*filled(call.positional, tensors), **filled(call.named, tensors))
        result = Result(dict(_outputs_in(value)))
        if not result.outputs:
            cause = f"forward returns a {type(value).__name__} with no tensor in it"
            raise Error("module", cause, "return a tensor, or a tuple or a dict of tensors")
        if self.loss is not None and with_loss:
            labels = [] if call.label is None else [filled(call.label, tensors)]
            result.objective = self.loss(value, *labels)
        return result
