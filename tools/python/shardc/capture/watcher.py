"""Watches an eager run, and refuses by name whatever an export would silently lose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shardc.capture.feeds import Batch
from shardc.capture.interception import Function, Interceptor, arguments_of, name_of
from shardc.capture.model import Model, Weights
from shardc.capture.places import place_of
from shardc.errors import Error
from shardc.pytorch import functional, tensors_in, torch

LOOKUPS = (functional.embedding, functional.embedding_bag)
IN_PLACE = {f"__i{op}__" for op in ("add", "sub", "mul", "truediv", "pow")}
IN_PLACE |= {"__setitem__", "data.__set__"}
# These take a tensor only for its type or its size.
IGNORE_VALUES = ("new_zeros", "new_ones", "new_full", "new_empty", "new_tensor", "type_as", "to")
DRAWS = {f"{op}{form}" for op in ("rand", "randn", "randint") for form in ("", "_like")}
DRAWS |= {"uniform_", "normal_", "bernoulli_"}
BROADCASTING_LOSSES = (
    "mse_loss",
    "l1_loss",
    "smooth_l1_loss",
    "huber_loss",
    "poisson_nll_loss",
    "kl_div",
)

# Gives the rows of a table for distinct ids, and is told which id is padding.
RowSource = Callable[[torch.Tensor, int | None], torch.Tensor]


def _is_mean_of_nothing(name: str, tensors: list[torch.Tensor]) -> bool:
    """PyTorch gives NaN where a mask selects no element to average, and shardc 0."""
    is_mean = name in ("mean", "kl_div") or name.endswith("_loss") or "cross_entropy" in name
    return is_mean and tensors[0].numel() == 0


@dataclass(frozen=True)
class Bag:
    """The feeds that reach one embedding bag's arguments."""

    offsets: frozenset[str]
    lists: frozenset[str]


class Watcher(Interceptor):
    def __init__(
        self,
        model: Model,
        weights: Weights,
        batch: Batch,
        sources: Mapping[str, RowSource] | None = None,
    ) -> None:
        super().__init__(model)
        self._rows, self._row_sources = batch.rows, sources or {}
        self._weights = {id(tensor): name for name, tensor in weights.items()}
        # The tensors whose memory is the user's own.
        shared = [*model.attributes(), *model.module.named_parameters()]
        self._shared = {
            tensor.untyped_storage().data_ptr(): name
            for name, tensor in shared
            if isinstance(tensor, torch.Tensor)
            and tensor.numel()
            and not tensor.is_sparse
            and name not in model.buffer_names
        }
        # The feeds that each tensor was computed from, with no weight involved. Holding the tensor
        # keeps its id from being used again.
        self._feeds = {id(each): (each, frozenset([name])) for name, each in batch.tensors.items()}
        # The tensors that follow from draws for each example, with no weight involved.
        self._drawn: dict[int, torch.Tensor] = {}
        self.calls, self.last_name = 0, ""
        # The feeds in each argument of the last call.
        self.last_arguments: list[frozenset[str]] = []
        self.looked_up: set[str] = set()
        self.read_whole: set[str] = set()
        self.bags: list[Bag] = []
        # How many calls pair every example with every other, and the feeds that those calls took.
        self.pairings, self.pairing = 0, frozenset[str]()
        self.has_id_out_of_range = False

    def _feeds_of(self, tree: Any) -> frozenset[str]:
        known = [self._feeds.get(id(tensor)) for tensor in tensors_in(tree)]
        return frozenset().union(*(each[1] for each in known if each))

    def intercept(self, function: Function, args: Any, kwargs: Any) -> Any:
        name, tensors = name_of(function), tensors_in((args, kwargs))
        self._check(name, tensors, kwargs)
        self.calls, self.last_name = self.calls + 1, name
        self.last_arguments = [self._feeds_of(each) for each in (*args, *kwargs.values())]
        if function in LOOKUPS:
            return self._look_up(function, arguments_of(function, args, kwargs))
        result = function(*args, **kwargs)
        if _is_mean_of_nothing(name, tensors):
            result = result.nan_to_num(0)
        made = tensors_in(result)
        self._follow_draws(name, tensors, made)
        read = [self._weights[id(each)] for each in tensors if id(each) in self._weights]
        if made and name not in IGNORE_VALUES:
            self.read_whole.update(read)
        feeds = self._feeds_of(tensors)
        for tensor in made:
            if feeds and not tensor.requires_grad:
                self._feeds[id(tensor)] = (tensor, feeds)
        shapes = [tensor.shape for tensor in made]
        # A loss that broadcasts a column against a vector shows the pairs only in its arguments.
        if name in BROADCASTING_LOSSES:
            shapes.append(torch.broadcast_shapes(*(each.shape for each in tensors[:2])))
        if any(list(shape).count(self._rows) > 1 for shape in shapes):
            self.pairings, self.pairing = self.pairings + 1, self.pairing | feeds
        return result

    def _follow_draws(self, name: str, given: list[torch.Tensor], made: list[torch.Tensor]) -> None:
        takes_draws = any(id(each) in self._drawn for each in given)
        for tensor in made:
            is_by_row = self._rows > 0 and any(size % self._rows == 0 for size in tensor.shape)
            if is_by_row and (takes_draws or name in DRAWS) and not tensor.requires_grad:
                self._drawn[id(tensor)] = tensor

    def _check(self, name: str, tensors: list[torch.Tensor], kwargs: Any) -> None:
        if name == "_pack_padded_sequence":
            cause = "the size of a packed sequence depends on the data, so it cannot be exported"
            raise Error(
                place_of(), cause, "run the layer on the padded rows, and gather each last step"
            )
        if name == "register_hook":
            fix = "remove it; to scale a gradient by c, write c * x + (1 - c) * x.detach()"
            raise Error(place_of(), "shardc cannot call a hook from `register_hook`", fix)
        is_in_place = name in IN_PLACE or (name.endswith("_") and not name.endswith("__"))
        is_in_place |= bool(kwargs.get("inplace"))
        target = kwargs.get("out", tensors[0] if is_in_place and tensors else None)
        if not isinstance(target, torch.Tensor) or name == "requires_grad_" or target.is_sparse:
            return
        if own := self._shared.get(target.untyped_storage().data_ptr()):
            cause = f"`{name}` changes '{own}' in place, which shardc would not do"
            raise Error(place_of(), cause, "compute a new tensor from it instead")
        if target.requires_grad and not torch.is_grad_enabled():
            cause = f"`{name}` changes a tensor under no_grad, which hides it from the gradient"
            raise Error(place_of(), cause, "write x + (changed - x).detach() instead")

    def _look_up(self, function: Function, arguments: dict[str, Any]) -> torch.Tensor:
        ids, table = arguments["input"], arguments["weight"]
        name = self._weights.get(id(table))
        for option in ("max_norm", "scale_grad_by_freq"):
            if arguments[option]:
                cause = f"the lookup in '{name or 'a table'}' has `{option}`, which shardc lacks"
                fix = "remove it" + "; F.normalize bounds the looked-up rows" * (
                    option == "max_norm"
                )
                raise Error(place_of(), cause, fix)
        if name is not None:
            is_by_example = self._feeds_of(ids) or id(ids) in self._drawn
            (self.looked_up if is_by_example else self.read_whole).add(name)
        if arguments.get("offsets") is not None:
            lists = self._feeds_of([ids, arguments["per_sample_weights"]])
            self.bags.append(Bag(self._feeds_of(arguments["offsets"]), lists))
        if ids.dtype not in (torch.int64, torch.int32):
            raise TypeError(f"the indices of an embedding are {ids.dtype}")

        # Only the distinct rows take part, so that no gradient is as large as a table.
        padding = arguments["padding_idx"]
        padding = None if padding is None else padding % len(table)
        if name is not None and name in self._row_sources:
            distinct, places = ids.unique(return_inverse=True)
            rows = self._row_sources[name](distinct, padding)
            found = distinct.tolist().index(padding) if padding in distinct.tolist() else None
            arguments |= {"input": places, "weight": rows, "padding_idx": found, "sparse": False}
        else:
            # The executable reports such an id, with its row.
            self.has_id_out_of_range |= bool(((ids < 0) | (ids >= len(table))).any())
            arguments |= {"input": ids % len(table), "sparse": False}
        return function(**arguments)
