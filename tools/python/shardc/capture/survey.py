"""Runs a module eagerly in both modes, to learn what the export must be told or cannot hold."""

import pickle
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shardc.capture.feeds import Batch, Call
from shardc.capture.functions import Scalings, functions_behind, leaves_behind, scaling_of, wrapped
from shardc.capture.model import Model, Result
from shardc.capture.places import running_users_code
from shardc.capture.stillness import HeldStill
from shardc.capture.watcher import Watcher
from shardc.errors import Error, quoted
from shardc.pytorch import torch


@dataclass
class Survey:
    # The parameters that only lookups of the examples' ids, given or drawn, read.
    tables: set[str] = field(default_factory=set)
    scalings: Scalings = field(default_factory=dict)
    # What a step adds to each batch norm's `num_batches_tracked`.
    counters: dict[str, int] = field(default_factory=dict)
    # The shapes of the tensors that want a gradient, but are not among the module's parameters.
    strays: list[list[int]] = field(default_factory=list)
    # The float outputs of training mode, and whether each has values for each row.
    scorable: dict[str, bool] = field(default_factory=dict)
    # The outputs of evaluation mode that have values for each row, or one for the whole batch.
    predicted: list[str] = field(default_factory=list)
    # Whether the loss function takes what the module returns in evaluation mode too.
    scores_evaluation: bool = True


def _state_of(model: Model) -> dict[str, torch.Tensor]:
    state = {}
    for name, value in model.attributes():
        if isinstance(value, torch.Tensor):
            state[name] = value.detach().clone()
        elif isinstance(value, int | float | np.number):
            state[name] = torch.tensor(float(value), dtype=torch.float64)
    return state


def _generators_of(model: Model) -> bytes:
    kinds = (random.Random, np.random.Generator, np.random.RandomState)
    own = [value for _, value in model.attributes() if isinstance(value, kinds)]
    return pickle.dumps((random.getstate(), np.random.get_state(), own))


def _is_same(one: Any, other: Any) -> bool:
    return one.shape == other.shape and bool(((one == other) | other.isnan()).all())


def is_by_row(output: torch.Tensor, rows: int) -> bool:
    return output.shape[:1] == (rows,) and all(size % rows for size in output.shape[1:])


def nothing_to_train() -> Error:
    cause = "the loss depends on no parameter that is trained"
    return Error("loss", cause, "check requires_grad, detach() and the optimizer's parameters")


def _check_objective(objective: Any) -> None:
    if not isinstance(objective, torch.Tensor) or objective.numel() != 1:
        given = f"shape {list(objective.shape)}" if hasattr(objective, "shape") else repr(objective)
        cause = f"the loss function returns {given}, where one number in a tensor is needed"
        raise Error("loss", cause, "end it with mean() or sum()")
    if not objective.requires_grad:
        raise nothing_to_train()


class _Surveyor:
    def __init__(self, model: Model, call: Call, batch: Batch) -> None:
        self.model, self.call, self.batch, self.survey = model, call, batch, Survey()
        self.weights, self.statistics = model.weights(), model.statistics()
        self.watcher = Watcher(model, self.weights, batch)

    def run(self, training: bool, with_loss: bool) -> Result:
        torch.default_generator.manual_seed(0)
        generators = _generators_of(self.model)
        with HeldStill(lambda: self.watcher.last_name) as dropout, self.watcher:
            self.model.set_mode(training)
            tensors = {name: tensor.clone() for name, tensor in self.batch.tensors.items()}
            result = self.model.forward(self.call, tensors, with_loss)
        if generators != _generators_of(self.model):
            cause = (
                "forward draws from `random` or NumPy, and an export would keep one draw for good"
            )
            raise Error("module", cause, "draw those values beforehand, as a column of the data")
        if dropout.has_dropped and not training:
            cause = (
                "forward applies dropout in evaluation mode too, and shardc's predictions never do"
            )
            raise Error("module", cause, "pass training=self.training to F.dropout")
        return result

    def twice(self, training: bool, with_loss: bool) -> Result:
        """The first run may fill a cache, so only what the second changes is state."""
        first = self.run(training, with_loss)
        if self.model.loss is not None and training:
            _check_objective(first.objective)
        results = [*first.outputs.values(), *([] if first.objective is None else [first.objective])]
        calls: list[tuple[Any, tuple[Any, ...]]] = []

        def record(kind: Any, forward: Callable[[], Any], args: tuple[Any, ...]) -> Any:
            calls.append((kind, args))
            return forward()

        before = _state_of(self.model)
        with wrapped(functions_behind(results) if training else (), record):
            self.run(training, with_loss)
        after = _state_of(self.model)
        for kind, args in calls:
            self.survey.scalings.setdefault(kind, []).append(scaling_of(kind, args))
        self.check_state(before, after, training)
        own = {id(weight) for weight in self.weights.values()}
        if training and (
            strays := [each for each in leaves_behind(results) if id(each) not in own]
        ):
            self.survey.strays = [list(each.shape) for each in strays]
        return first

    def check_state(self, before: dict[str, Any], after: dict[str, Any], training: bool) -> None:
        changed = {
            self.model.first_names.get(name, name): name
            for name, value in after.items()
            if name in before and not _is_same(before[name], value)
        }
        for name in self.statistics if training else ():
            if (own := changed.pop(name, None)) and not after[own].is_floating_point():
                self.survey.counters[name] = int(after[own] - before[own])
        if changed:
            cause = f"forward changes {quoted(changed)} in every call, which shardc would not do"
            raise Error("module", cause, "keep no state in forward, other than batch norm's")

    def finish(self) -> Survey:
        with self.model.installed(self.weights):
            outputs = self.twice(training=True, with_loss=True).outputs
            self.survey.scorable = {
                name: each.numel() > 1
                for name, each in outputs.items()
                if each.requires_grad and (each.numel() == 1 or is_by_row(each, self.batch.rows))
            }
        with self.model.installed(self.weights):
            outputs = self.twice(training=False, with_loss=False).outputs
            self.survey.predicted = [
                name
                for name, each in outputs.items()
                if each.numel() == 1 or is_by_row(each, self.batch.rows)
            ]
            try:
                self.run(training=False, with_loss=True)
            except Exception:
                self.survey.scores_evaluation = False
        self.survey.tables = self.watcher.looked_up - self.watcher.read_whole
        return self.survey


def survey_of(model: Model, call: Call, batch: Batch) -> Survey:
    fix = "check that it runs on one batch, after module.train() and after module.eval()"
    with running_users_code("the module fails", fix):
        return _Surveyor(model, call, batch).finish()
