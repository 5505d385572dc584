"""Works out the arguments, types and shapes that a module's forward takes, by trying it."""

import inspect
import itertools
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from shardc.capture.feeds import Call, Feed, batch_of, names_in
from shardc.capture.model import Model, Result
from shardc.capture.places import place_of, summary_of
from shardc.capture.stillness import HeldStill
from shardc.capture.watcher import Watcher
from shardc.errors import Error, quoted, suggest
from shardc.job import Entries, Section
from shardc.pytorch import torch

STATE_THEM = (
    "`example` states an input's type and shape, as in example={'user': torch.ones(2, 1).long()}"
)
OTHER_TYPES = {
    torch.float32: (torch.int64, torch.bool),
    torch.int64: (torch.float32, torch.bool),
    torch.bool: (torch.float32, torch.int64),
}


def unusual_rows(model: Model, others: set[int]) -> int:
    """Returns a batch size that nothing else in the model is likely to have."""
    sizes = others.union(*(tensor.shape for tensor in model.originals.values()))
    primes = (n for n in itertools.count(23) if all(n % factor for factor in range(2, n)))
    return next(rows for rows in primes if rows not in sizes)


def argument_names(model: Model) -> list[str]:
    parameters = inspect.signature(model.module.forward).parameters.values()
    return [
        each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def conventions(model: Model, inputs: Mapping[str, Any]) -> list[Call]:
    """Returns the ways in which forward could take these inputs, the likeliest first."""
    signature = inspect.signature(model.module.forward)
    calls = []
    for call in (
        Call((), named=inputs),
        *([Call((), positional=tuple(inputs.values()))] * (len(inputs) == 1)),
        Call((), positional=(dict(inputs),)),
    ):
        try:
            signature.bind(*call.positional, **call.named)
        except TypeError:
            continue
        if call.named:
            return [call]
        calls.append(call)
    if calls:
        return calls
    known = argument_names(model)
    if unknown := [name for name in inputs if name not in known]:
        raise Error("inputs", f"forward has no argument '{unknown[0]}'", suggest(unknown[0], known))
    lacking = [name for name in known if name not in inputs]
    raise Error("inputs", f"forward also takes {quoted(lacking)}", "give each its columns")


def _item_type(kind: Any) -> Any:
    while pa.types.is_dictionary(kind) or (
        pa.types.is_nested(kind) and hasattr(kind, "value_type")
    ):
        kind = kind.value_type
    return kind


def _first_type(entry: Section, columns: list[Any]) -> torch.dtype:
    kinds = [_item_type(column.type) for column in columns]
    has_fraction = any(
        isinstance(entry.get(key), float) and entry[key] % 1 for key in ("missing", "pad")
    )
    if entry.get("transform", "none") != "none" or "positive" in entry or has_fraction:
        return torch.float32
    if kinds and all(map(pa.types.is_boolean, kinds)):
        return torch.bool
    is_whole = entry.get("hash") or (kinds and all(map(pa.types.is_integer, kinds)))
    return torch.int64 if is_whole else torch.float32


@dataclass(frozen=True)
class _Guess:
    types: dict[str, torch.dtype]
    # Whether one column is a matrix, for integers, for floats and for labels.
    as_matrix: tuple[bool, ...]
    exceptions: frozenset[str] = frozenset()


@dataclass
class _Trial:
    call: Call
    watcher: Watcher
    result: Result | None = None
    error: Exception | None = None

    def progress(self) -> tuple[bool, int]:
        return (False, self.watcher.calls) if self.error else (True, -self.watcher.pairings)


class Inference:
    """`table` is the training frame, or None for files."""

    def __init__(
        self, model: Model, entries: Entries, label: Any, table: Any, example: Mapping[str, Any]
    ) -> None:
        self._model, self._label, self._labels = model, label, set(names_in(label))
        self._entries = entries.by_name
        self._feeds: dict[str, Feed] = {}
        # The inputs of one column, which may be a vector or a matrix.
        self._open: set[str] = set()
        if unknown := example.keys() - self._entries.keys():
            name = min(unknown)
            raise Error("example", f"'{name}' is not an input", suggest(name, self._entries))
        self._stated = set(example)
        by_name = {name.lower(): name for name in table.column_names} if table is not None else {}
        self._negatives = entries.negatives
        self._sampled = {name: of for name in self._entries if (of := entries.sampled_from(name))}
        for name, entry in self._entries.items():
            if name in self._sampled and name not in example:
                self._feeds[name] = Feed(name, torch.float32)
                self._stated.add(name)
                continue
            self._sampled.pop(name, None)
            columns = [
                table[column if column in table.column_names else by_name[column.lower()]]
                for column in entry.get("columns", [])
                if table is not None
            ]
            self._feeds[name] = self._first_guess(name, entry, columns, example.get(name))
            if name in example or self._feeds[name].shape != (1,) or "max_length" in entry:
                continue
            # A label's shape is the loss's business, however it was given.
            if name in entries.scalars and name not in self._labels:
                self._feeds[name] = replace(self._feeds[name], shape=())
            else:
                self._open.add(name)
        self.rows = unusual_rows(
            model, {size for feed in self._feeds.values() for size in feed.shape}
        )

    def _first_guess(self, name: str, entry: Section, columns: list[Any], example: Any) -> Feed:
        if (of := entry.get("offsets_of")) is not None:
            if of not in self._entries:
                cause = f"'{name}' has the offsets of '{of}', which is not an input"
                raise Error("inputs", cause, suggest(of, self._entries))
            return Feed(
                name, torch.int64, offsets_of=of, has_last_offset=self._model.has_last_offsets()
            )
        is_label = name in self._labels
        dtype = torch.float32 if is_label else _first_type(entry, columns)
        if example is not None:
            dtype = torch.float32 if example.is_floating_point() else example.dtype
        with_offsets = {each.get("offsets_of") for each in self._entries.values()} - {None}
        is_list = "split" in entry or any(pa.types.is_nested(column.type) for column in columns)
        sizes = {getattr(column.type, "list_size", None) for column in columns}
        if len(sizes) == 1 and None not in sizes and name not in with_offsets:
            entry.setdefault("max_length", sizes.pop())
        length = entry.get("max_length")
        if name in with_offsets or (with_offsets and is_list and not length):
            return Feed(name, dtype, is_flat=True)
        count = len(entry.get("columns", ()))
        if example is not None:
            return Feed(name, dtype, tuple(example.shape[1:]), is_label=is_label)
        if is_list and not length:
            cause = f"'{name}' has lists, and nothing says how long they are"
            raise Error(
                "inputs", cause, "set `max_length`, or give another input their `offsets_of`"
            )
        shape = ((count, length) if count > 1 else (length,)) if length else (count,)
        return Feed(name, dtype, shape, is_label=is_label, columns=tuple(entry["columns"]))

    def _feeds_of(self, guess: _Guess) -> tuple[Feed, ...]:
        feeds = {}
        for name, feed in self._feeds.items():
            dtype = guess.types[name]
            usual = guess.as_matrix[2 if feed.is_label else int(dtype.is_floating_point)]
            shape = (
                (1,) * (usual != (name in guess.exceptions)) if name in self._open else feed.shape
            )
            feeds[name] = replace(feed, dtype=dtype, shape=shape)
        for name, source in self._sampled.items():
            feeds[name] = self._sampled_like(name, feeds[source])
        return tuple(feeds.values())

    def _sampled_like(self, name: str, source: Feed) -> Feed:
        if "negatives_of" in self._entries[name]:
            return Feed(name, source.dtype, (self._negatives, *source.shape))
        is_of_negatives = "negatives_of" in self._entries[source.name]
        return Feed(name, torch.float32, (self._negatives,) * is_of_negatives)

    def _try(self, call: Call, guess: _Guess) -> _Trial:
        call = replace(call, feeds=self._feeds_of(guess), label=self._label)
        batch, weights = batch_of(call.feeds, self.rows), self._model.weights()
        trial = _Trial(call, Watcher(self._model, weights, batch))
        with self._model.installed(weights), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.default_generator.manual_seed(0)
            try:
                with HeldStill(lambda: trial.watcher.last_name), trial.watcher:
                    self._model.set_mode(training=True)
                    trial.result = self._model.forward(call, batch.tensors, with_loss=True)
            except Error:
                raise
            except Exception as error:
                trial.error = error
        return trial

    def _neighbours(self, trial: _Trial, guess: _Guess) -> Iterator[_Guess]:
        """Changes the feeds that a failing call was given, or those that may pair examples."""
        suspects = trial.watcher.last_arguments if trial.error else []
        for name in sorted(self._open & trial.watcher.pairing.union(*suspects)):
            yield replace(guess, exceptions=guess.exceptions ^ {name})
        for names in dict.fromkeys(suspects):
            own = [name for name in names - self._stated if not self._feeds[name].offsets_of]
            for choice in range(2 if own else 0):
                others = {name: OTHER_TYPES[guess.types[name]][choice] for name in own}
                yield replace(guess, types=guess.types | others)

    def _settle(self, call: Call, as_matrix: tuple[bool, ...]) -> _Trial:
        """Changes the guess for as long as that gets further."""
        guess = _Guess({name: feed.dtype for name, feed in self._feeds.items()}, as_matrix)
        trial = self._try(call, guess)
        while True:
            others = ((each, self._try(call, each)) for each in self._neighbours(trial, guess))
            better = next((each for each in others if each[1].progress() > trial.progress()), None)
            if better is None:
                return trial
            guess, trial = better

    def _oddness(self, trial: _Trial) -> tuple[bool, int, int, int]:
        """A wrong shape that runs at all loses the batch, pairs examples or leaves an axis over."""
        outputs = trial.result.outputs.values() if trial.result else ()
        has_batch = any(each.shape[:1] == (self.rows,) for each in outputs)
        size = sum(each.numel() for each in outputs)
        retyped = sum(feed.dtype != self._feeds[feed.name].dtype for feed in trial.call.feeds)
        return not has_batch, trial.watcher.pairings, size, retyped

    def infer(self, inputs: Mapping[str, Any]) -> tuple[Call, Result]:
        has_open = bool(self._open - self._labels)
        choices: list[tuple[bool, ...]] = [(False, True)] * 2 if has_open else [(False,)] * 2
        choices.append((False, True) if self._open & self._labels else (False,))
        trials = []
        for call in conventions(self._model, inputs):
            trials += [self._settle(call, as_matrix) for as_matrix in itertools.product(*choices)]
            if any(trial.error is None for trial in trials):
                break
        working = sorted((trial for trial in trials if trial.error is None), key=self._oddness)
        if not working or working[0].result is None:
            raise _failure(max(trials, key=_Trial.progress))
        for other in working[1:]:
            if self._oddness(other) == self._oddness(working[0]):
                _check_agree(working[0], other)
        return working[0].call, working[0].result


def _failure(trial: _Trial) -> Error:
    assert trial.error is not None
    given = ", ".join(map(str, trial.call.feeds[:12])) + " and more" * (len(trial.call.feeds) > 12)
    form = (
        " in one dict"
        if trial.call.positional and isinstance(trial.call.positional[0], dict)
        else ""
    )
    failure = Error(
        place_of(trial.error),
        f"the module or its loss fails when given {given}{form}. {summary_of(trial.error)}",
        f"check the columns of `inputs` against forward; {STATE_THEM}",
    )
    failure.__cause__ = trial.error
    return failure


def _check_agree(one: _Trial, other: _Trial) -> None:
    def values(trial: _Trial) -> torch.Tensor:
        assert trial.result is not None
        found = [*trial.result.outputs.values(), trial.result.objective]
        return torch.cat(
            [each.flatten().float() for each in found if isinstance(each, torch.Tensor)]
        )

    first, second = values(one), values(other)
    if first.shape == second.shape and torch.allclose(first, second, 1e-3, 1e-5, equal_nan=True):
        return
    pairs = zip(one.call.feeds, other.call.feeds, strict=True)
    mine, theirs = next((pair for pair in pairs if pair[0] != pair[1]), (None, None))
    raise Error(
        "inputs",
        f"the module runs with {mine} and with {theirs}, but gives different results",
        f"for a vector, give the column's name without a list; {STATE_THEM}",
    )
