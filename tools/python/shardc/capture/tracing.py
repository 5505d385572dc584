"""Exports one mode of a module, with what PyTorch's exporters would drop written as plain ops."""

import contextlib
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from shardc.capture.feeds import Batch, Call
from shardc.capture.functions import Scalings, wrapped
from shardc.capture.interception import Function, Interceptor
from shardc.capture.model import Model, Result
from shardc.capture.places import place_in_trace, place_of, summary_of
from shardc.capture.rewrites import OPSET, exportable
from shardc.capture.sizes import KEEP_IT_A_SYMBOL, assume_selections_fit, symbolic_sizes
from shardc.errors import Error
from shardc.pytorch import tensors_in, torch, tree_map_only


class _Tracer(Interceptor):
    def __init__(self, model: Model, scalings: Scalings, places: Mapping[int, list[int]]) -> None:
        super().__init__(model)
        self._places = places
        self._scalings = {kind: iter(calls) for kind, calls in scalings.items()}
        self._obeys_no_grad = True

    def intercept(self, function: Function, args: Any, kwargs: Any) -> Any:
        assume_selections_fit(tensors_in((args, kwargs)))
        result = exportable(function, args, kwargs, self._places)
        if torch.is_grad_enabled() or not self._obeys_no_grad:
            return result
        given = {id(tensor) for tensor in tensors_in((args, kwargs))}
        return tree_map_only(
            torch.Tensor,
            lambda each: (
                each.detach() if each.is_floating_point() and id(each) not in given else each
            ),
            result,
        )

    def with_its_gradient(
        self, kind: Any, forward: Callable[[], Any], args: tuple[Any, ...]
    ) -> Any:
        result, scaling = forward(), next(self._scalings[kind])
        if scaling is None:
            return result
        given = args[scaling.argument]
        self._obeys_no_grad = False
        result = result.detach() + scaling.factor * (given - given.detach())
        self._obeys_no_grad = True
        return result


class _Exported(torch.nn.Module):
    """Holds no state, so the graph takes the weights as inputs, in an order that is known."""

    def __init__(self, run: Callable[[list[Any], list[Any]], list[Any]]) -> None:
        super().__init__()
        self.run = run

    def forward(self, inputs: list[Any], weights: list[Any]) -> list[Any]:
        return self.run(inputs, weights)


@dataclass
class Trace:
    """The program takes the feeds and the weights, and gives the outputs and any objective."""

    program: Any
    outputs: list[str]
    # The lines that would take another branch for a batch of one row.
    lone_row_branches: set[str]

    def is_like(self, other: "Trace") -> bool:
        codes = [each.program.graph_module.print_readable(False) for each in (self, other)]
        mine, theirs = self.program.constants, other.program.constants
        return (
            self.outputs == other.outputs
            and codes[0] == codes[1]
            and all(torch.equal(value, theirs[name]) for name, value in mine.items())
        )


@contextlib.contextmanager
def _exporting(program: Any = None) -> Iterator[None]:
    """Silences the exporters, and turns their failures into an Error."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    except Error:
        raise
    except Exception as error:
        raise _export_failure(error, program) from error
    finally:
        logging.disable(level)


def _export_failure(error: Exception, program: Any) -> Error:
    summary = summary_of(error)
    if "DataDependent" in summary or "data-dependent" in summary:
        cause = "a branch or a size here depends on a tensor's values, so it cannot be exported"
        return Error(
            place_of(error), cause, "compute all cases, and choose with torch.where or a mask"
        )
    if "specialized" in str(error):
        return Error("module", "forward turns the batch's size into a constant", KEEP_IT_A_SYMBOL)
    fix = "rewrite that part with the ops that docs/reference/onnx-ops.md lists"
    if program is not None and (op := re.search(r"No ONNX function.*?op='(aten\.\w+)'", summary)):
        nodes = (node for node in program.graph.nodes if str(node.target).startswith(op[1]))
        place = place_in_trace(next((node.meta.get("stack_trace", "") for node in nodes), ""))
        return Error(place, f"the op {op[1]} has no form in ONNX", fix)
    return Error(place_of(error), f"PyTorch cannot export the module. {summary}", fix)


def _is_said_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
    return is_causal is True


def trace(
    model: Model,
    call: Call,
    batch: Batch,
    scalings: Scalings,
    *,
    training: bool,
    with_loss: bool,
) -> Trace:
    weights, places, names = model.weights(), model.places_in_masks(), list[str]()
    branches: set[str] = set()

    def run(inputs: list[Any], tensors: list[Any]) -> list[Any]:
        tracer = _Tracer(model, scalings, places)
        with model.installed(dict(zip(weights, tensors, strict=True))), tracer:
            model.set_mode(training)
            for layer in model.module.modules():
                if "num_batches_tracked" in layer._buffers:
                    layer.num_batches_tracked = None
            with (
                wrapped(scalings, tracer.with_its_gradient),
                symbolic_sizes(batch.rows, branches),
                # Left to itself, it compares the mask's values with a causal one's.
                patch.object(
                    torch.nn.modules.transformer, "_detect_is_causal_mask", _is_said_causal
                ),
            ):
                result: Result = model.forward(
                    call, dict(zip(batch.tensors, inputs, strict=True)), with_loss
                )
        names[:] = result.outputs
        objective = [] if result.objective is None else [result.objective.reshape(())]
        return [*result.outputs.values(), *objective]

    sizes = {0: torch.export.Dim.DYNAMIC}
    with _exporting():
        program = torch.export.export(
            _Exported(run),
            ([*batch.tensors.values()], [*weights.values()]),
            dynamic_shapes=([sizes] * len(batch.tensors), [None] * len(weights)),
            strict=False,
        )
    return Trace(program, names, branches)


def to_onnx(traced: Trace) -> Any:
    with _exporting(traced.program):
        exported = torch.onnx.export(
            traced.program, dynamo=True, optimize=False, verbose=False, opset_version=OPSET
        )
        return exported.model_proto
