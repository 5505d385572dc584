"""Reads the feeds of a module from one batch of its arguments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardc.capture.feeds import Batch, Call, Feed
from shardc.capture.model import Model
from shardc.capture.places import running_users_code
from shardc.capture.signature import argument_names, conventions
from shardc.capture.watcher import Bag, Watcher
from shardc.errors import Error
from shardc.pytorch import torch


def _with_names(value: Any, name: str, tensors: dict[str, torch.Tensor]) -> Any:
    """Returns the tree with names in place of its tensors, which it adds to `tensors`."""
    if isinstance(value, Mapping):
        return {key: _with_names(item, f"{name}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_names(item, f"{name}.{index}", tensors) for index, item in enumerate(value)]
    if not isinstance(value, torch.Tensor) or value.dim() == 0:
        cause = f"'{name}' is not a tensor with the batch as its first axis"
        raise Error("example", cause, "give the argument a default, and leave it out")
    tensors[name] = value.detach().cpu()
    return name


def _bags_in(model: Model, call: Call, batch: Batch) -> list[Bag]:
    watcher = Watcher(model, weights := model.weights(), batch)
    with (
        running_users_code("the module fails on the example", "give arguments that forward takes"),
        model.installed(weights),
        watcher,
    ):
        model.set_mode(training=False)
        model.forward(call, {name: each.clone() for name, each in batch.tensors.items()}, False)
    return [bag for bag in watcher.bags if len(bag.offsets) == 1 and not bag.offsets & bag.lists]


def call_of(model: Model, example: Any) -> tuple[Call, Batch]:
    if not isinstance(example, Mapping):
        values = example if isinstance(example, tuple) else (example,)
        names = [*argument_names(model), *(f"input_{index}" for index in range(len(values)))]
        is_one_dict = len(values) == 1 and isinstance(values[0], Mapping)
        example = values[0] if is_one_dict else dict(zip(names, values, strict=False))
    tensors: dict[str, torch.Tensor] = {}
    inputs = {name: _with_names(value, name, tensors) for name, value in example.items()}
    if clashes := tensors.keys() & model.originals.keys():
        raise Error("example", f"'{min(clashes)}' also names a parameter", "rename the argument")
    # A dict that names no argument of forward is itself the argument.
    call = conventions(model, inputs)[-1]
    feeds = {name: Feed(name, each.dtype, tuple(each.shape[1:])) for name, each in tensors.items()}
    lengths = {}
    for bag in _bags_in(model, call, Batch(0, tensors, {})):
        (offsets,) = bag.offsets
        ends = tensors[offsets].tolist()
        for name in bag.lists:
            bounds = ends if model.has_last_offsets() else [*ends, len(tensors[name])]
            lengths[name] = torch.tensor(bounds).diff().tolist()
            feeds[name] = replace(feeds[name], is_flat=True)
        ids = min(name for name in bag.lists if not tensors[name].is_floating_point())
        feeds[offsets] = replace(
            feeds[offsets], offsets_of=ids, has_last_offset=model.has_last_offsets()
        )
    counts = {
        len(lengths.get(name, tensors[name])) for name, feed in feeds.items() if not feed.offsets_of
    }
    if len(counts) != 1 or min(counts) < 2:
        cause = f"the inputs have {sorted(counts)} rows, where they need the same number, 2 or more"
        raise Error("example", cause, "give one batch, with the batch as each tensor's first axis")
    return replace(call, feeds=tuple(feeds.values())), Batch(counts.pop(), tensors, lengths)
