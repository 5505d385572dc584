"""The tensors that a module is called with."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from shardc.pytorch import torch


@dataclass(frozen=True)
class Feed:
    """One input of the model, which one entry of [data.inputs] fills."""

    name: str
    dtype: torch.dtype
    # Without the first axis.
    shape: tuple[int, ...] = ()
    # Whether it has all examples' lists end to end.
    is_flat: bool = False
    offsets_of: str | None = None
    # Whether the offsets end with the total, as `include_last_offset` wants.
    has_last_offset: bool = False
    is_label: bool = False
    columns: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        sizes = ", ".join(["total" if self.is_flat else "batch", *map(str, self.shape)])
        return f"{self.name}: {str(self.dtype).removeprefix('torch.')}[{sizes}]"


@dataclass(frozen=True)
class Call:
    """The arguments of forward and the loss's label, as trees whose leaves name feeds."""

    feeds: tuple[Feed, ...]
    positional: tuple[Any, ...] = ()
    named: Mapping[str, Any] = field(default_factory=dict)
    label: Any = None


@dataclass
class Batch:
    rows: int
    tensors: dict[str, torch.Tensor]
    # Each example's count of values, for the flat feeds.
    lengths: dict[str, list[int]]


def names_in(tree: Any) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif tree is not None:
        for branch in tree.values() if isinstance(tree, Mapping) else tree:
            yield from names_in(branch)


def filled(tree: Any, tensors: Mapping[str, torch.Tensor]) -> Any:
    if isinstance(tree, str):
        return tensors[tree]
    if isinstance(tree, Mapping):
        return {key: filled(branch, tensors) for key, branch in tree.items()}
    return type(tree)(filled(branch, tensors) for branch in tree)


def _made_up(feed: Feed, count: int) -> torch.Tensor:
    """1 is a valid id, length and mask almost anywhere. A float truncates to it."""
    if not feed.dtype.is_floating_point:
        return torch.ones((count, *feed.shape), dtype=feed.dtype)
    generator = torch.Generator().manual_seed(zlib.crc32(feed.name.encode()))
    values = torch.rand((count, *feed.shape), generator=generator) * 0.9
    return values if feed.is_label else values + 1


def batch_of(
    feeds: tuple[Feed, ...],
    rows: int,
    values: Mapping[str, torch.Tensor] | None = None,
    lengths: Mapping[str, list[int]] | None = None,
) -> Batch:
    """Makes up whatever `values` and `lengths` lack."""
    counts = {
        feed.name: (lengths or {}).get(feed.name, [2 + row % 2 for row in range(rows)])
        for feed in feeds
        if feed.is_flat
    }
    tensors = {}
    for feed in feeds:
        count = sum(counts[feed.name]) if feed.is_flat else rows
        if feed.offsets_of is not None:
            ends = torch.tensor([0, *counts[feed.offsets_of]]).cumsum(0)
            tensors[feed.name] = ends if feed.has_last_offset else ends[:-1].clone()
        elif values and feed.name in values:
            tensors[feed.name] = values[feed.name].reshape(count, *feed.shape).to(feed.dtype)
        else:
            tensors[feed.name] = _made_up(feed, count)
    return Batch(rows, tensors, counts)
