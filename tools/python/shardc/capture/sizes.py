"""Keeps the batch size a symbol while a module is exported, or says which line does not."""

import builtins
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from shardc.capture.places import is_users
from shardc.errors import Error
from shardc.pytorch import torch

TRIED_SIZES = (*range(2, 18), 100, 512, 1000, 4097, 1 << 24)
KEEP_IT_A_SYMBOL = "use x.size(0) only in tensor ops and shapes, since batches differ in size"


def _callers_place() -> str | None:
    """Returns the line that called the caller, if the user wrote it."""
    frame = sys._getframe(2)
    file = frame.f_code.co_filename
    return f"{file}:{frame.f_lineno}" if is_users(file) else None


def _follows_values(size: Any) -> bool:
    """Whether a size or a condition comes from a tensor's values, as that of x[mask] does."""
    if not isinstance(size, torch.SymInt | torch.SymBool):
        return False
    return any(map(size.node.shape_env.is_unbacked_symint, size.node.expr.free_symbols))


def assume_selections_fit(tensors: Iterable[torch.Tensor]) -> None:
    """The exporter must know that one call's selections are as long as each other, and not empty.

    shardc checks that they have one mask, and computes the same ops for any length.
    """
    lengths = [each.size(0) for each in tensors if each.dim() and _follows_values(each.size(0))]
    for length in lengths:
        torch._check(length > 0)
        torch._check(length == lengths[0])


def _outcome_at(condition: Any, traced_rows: int, rows: int) -> bool:
    """A size is the batch's, one more for closed offsets, or a flat list's."""
    hints = condition.node.shape_env.backed_var_to_val
    sizes = {
        symbol: rows + hints[symbol] - traced_rows if hints[symbol] <= traced_rows + 1 else 3 * rows
        for symbol in condition.node.expr.free_symbols
    }
    return bool(condition.node.expr.subs(sizes))


@contextmanager
def symbolic_sizes(rows: int, lone_row_branches: set[str]) -> Iterator[None]:
    """Adds the lines that take another branch only for a batch of one row."""
    own_len, own_bool, own_int = len, torch.SymBool.__bool__, torch.SymInt.__int__

    def length(value: Any) -> Any:
        is_batch = isinstance(value, torch.Tensor) and _callers_place() and value.dim()
        return value.size(0) if is_batch else own_len(value)

    def truth(condition: Any) -> bool:
        place = _callers_place()
        if place and _follows_values(condition):
            cause = "this branch depends on a tensor's values, so it cannot be exported"
            raise Error(place, cause, "remove it; a sum or a mean of no elements is 0 in shardc")
        outcome: bool = own_bool(condition)
        if place:
            if any(_outcome_at(condition, rows, size) != outcome for size in TRIED_SIZES):
                raise Error(place, "this branch depends on the size of the batch", KEEP_IT_A_SYMBOL)
            if _outcome_at(condition, rows, 1) != outcome:
                lone_row_branches.add(place)
        return outcome

    def number(size: Any) -> int:
        if (place := _callers_place()) and size.node.expr.free_symbols:
            raise Error(place, "this makes a Python number of the batch's size", KEEP_IT_A_SYMBOL)
        return int(own_int(size))

    with (
        patch.object(builtins, "len", length),
        patch.object(torch.SymBool, "__bool__", truth),
        patch.object(torch.SymInt, "__int__", number),
        patch.object(torch.SymInt, "__index__", number),
    ):
        yield
