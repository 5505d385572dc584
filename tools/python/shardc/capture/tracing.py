"""Exports one mode of a module, with what PyTorch's exporters would drop written as plain ops."""

import contextlib
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from shardc.capture.feeds import Batch, Call
from shardc.capture.functions import Scalings, wrapped
from shardc.capture.interception import Function, Interceptor, arguments_of, name_of
from shardc.capture.model import Model, Result
from shardc.capture.places import place_in_trace, place_of, summary_of
from shardc.errors import Error
from shardc.pytorch import functional, tensors_in, torch, tree_map_only

OPSET = 18
RECURRENT = (torch.gru, torch.lstm, torch.rnn_tanh, torch.rnn_relu)


def _batch_norm(arguments: dict[str, Any]) -> torch.Tensor:
    x, mean, variance = (arguments[key] for key in ("input", "running_mean", "running_var"))
    channels = x.shape[1]
    scale = torch.ones(channels) if arguments["weight"] is None else arguments["weight"]
    shift = torch.zeros(channels) if arguments["bias"] is None else arguments["bias"]
    if mean is not None:
        return torch.onnx.ops.symbolic(
            "BatchNormalization",
            (x, scale, shift, mean, variance),
            {
                "epsilon": float(arguments["eps"]),
                "momentum": 1.0 - arguments["momentum"],
                "training_mode": int(arguments["training"]),
            },
            dtype=x.dtype,
            shape=x.shape,
            version=OPSET,
        )
    axes, each = [0, *range(2, x.dim())], (channels,) + (1,) * (x.dim() - 2)
    centred = x - x.mean(axes, keepdim=True)
    deviation = ((centred * centred).mean(axes, keepdim=True) + arguments["eps"]).sqrt()
    return centred / deviation * scale.reshape(each) + shift.reshape(each)


def _binary_cross_entropy(arguments: dict[str, Any]) -> torch.Tensor:
    """PyTorch's own gradient stays finite at 0 and 1, where that of its formula does not."""
    given, label = arguments["input"], arguments["target"]
    chance = given.detach()
    slope = (chance - label.detach()) / (chance * (1 - chance)).clamp(min=1e-12)
    value = label * chance.log().clamp(min=-100) + (1 - label) * (1 - chance).log().clamp(min=-100)
    terms = slope * (given - chance) - value
    if arguments["weight"] is not None:
        terms = terms * arguments["weight"]
    if arguments["reduction"] == "none":
        return terms
    return terms.mean() if arguments["reduction"] == "mean" else terms.sum()


def _layer_by_layer(function: Function, *args: Any) -> Any:
    """ONNX's recurrent ops have no dropout between their layers."""
    x, states, weights, has_biases, layers, rate, _, is_two_way, batch_first = args
    count, ways = len(weights) // layers, 1 + is_two_way
    finals = []
    for layer in range(layers):
        x = functional.dropout(x, rate) if layer else x
        own = tree_map_only(
            torch.Tensor, lambda each, at=layer * ways: each[at : at + ways], states
        )
        its = weights[layer * count : (layer + 1) * count]
        x, *final = function(x, own, its, has_biases, 1, 0.0, True, is_two_way, batch_first)
        finals.append(final)
    return x, *(torch.cat(parts) for parts in zip(*finals, strict=True))


def _attention_with_one_head(*args: Any, **kwargs: Any) -> torch.Tensor:
    """The exporter takes only attention that has an axis for the heads."""
    args, kwargs = tree_map_only(torch.Tensor, lambda each: each.unsqueeze(-3), (args, kwargs))
    return functional.scaled_dot_product_attention(*args, **kwargs).squeeze(1)


class _Tracer(Interceptor):
    def __init__(self, model: Model, scalings: Scalings, places: Mapping[int, list[int]]) -> None:
        super().__init__(model)
        self._places = places
        self._scalings = {kind: iter(calls) for kind, calls in scalings.items()}
        self._obeys_no_grad = True

    def intercept(self, function: Function, args: Any, kwargs: Any) -> Any:
        result = self._exportable(function, args, kwargs)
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

    def _exportable(self, function: Function, args: Any, kwargs: Any) -> Any:
        if name_of(function) == "data.__get__":
            return args[0].detach()
        if name_of(function) == "squeeze" and len(args) + len(kwargs) == 2:
            # PyTorch leaves an axis alone unless its size is 1, and the exporter does not.
            result = function(*args, **kwargs)
            return args[0] if args and result.dim() == args[0].dim() else result
        if name_of(function) == "masked_select" and id(args[-1]) in self._places:
            x, mask = args
            if x.shape[x.dim() - mask.dim() :] == mask.shape:
                return x.flatten(-mask.dim())[..., torch.tensor(self._places[id(mask)])].flatten()
        if function is functional.binary_cross_entropy:
            return _binary_cross_entropy(arguments_of(function, args, kwargs))
        if function is functional.batch_norm:
            return _batch_norm(arguments_of(function, args, kwargs))
        if function is functional.dropout and not arguments_of(function, args, kwargs)["training"]:
            return args[0]
        if (
            function in RECURRENT
            and isinstance(args[3], bool)
            and args[4] > 1
            and args[5]
            and args[6]
        ):
            return _layer_by_layer(function, *args)
        if (
            function is functional.scaled_dot_product_attention
            and tensors_in((args, kwargs))[0].dim() == 3
        ):
            return _attention_with_one_head(*args, **kwargs)
        return function(*args, **kwargs)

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
    fix = "rewrite that part with the ops that docs/reference/onnx-ops.md lists"
    if program is not None and (op := re.search(r"No ONNX function.*?op='(aten\.\w+)'", summary)):
        nodes = (node for node in program.graph.nodes if str(node.target).startswith(op[1]))
        place = place_in_trace(next((node.meta.get("stack_trace", "") for node in nodes), ""))
        return Error(place, f"the op {op[1]} has no form in ONNX", fix)
    return Error(place_of(error), f"PyTorch cannot export the module. {summary}", fix)


def trace(
    model: Model,
    call: Call,
    batch: Batch,
    scalings: Scalings,
    *,
    training: bool,
    with_loss: bool,
    is_fixed: bool,
) -> Trace:
    weights, places, names = model.weights(), model.places_in_masks(), list[str]()

    def run(inputs: list[Any], tensors: list[Any]) -> list[Any]:
        tracer = _Tracer(model, scalings, places)
        with model.installed(dict(zip(weights, tensors, strict=True))), tracer:
            model.set_mode(training)
            for layer in model.module.modules():
                if "num_batches_tracked" in layer._buffers:
                    layer.num_batches_tracked = None
            with wrapped(scalings, tracer.with_its_gradient):
                result: Result = model.forward(
                    call, dict(zip(batch.tensors, inputs, strict=True)), with_loss
                )
        names[:] = result.outputs
        objective = [] if result.objective is None else [result.objective.reshape(())]
        return [*result.outputs.values(), *objective]

    sizes = None if is_fixed else {0: torch.export.Dim.DYNAMIC}
    with _exporting():
        program = torch.export.export(
            _Exported(run),
            ([*batch.tensors.values()], [*weights.values()]),
            dynamic_shapes=([sizes] * len(batch.tensors), [None] * len(weights)),
            strict=False,
        )
    return Trace(program, names)


def to_onnx(traced: Trace) -> Any:
    with _exporting(traced.program):
        exported = torch.onnx.export(
            traced.program, dynamo=True, optimize=False, verbose=False, opset_version=OPSET
        )
        return exported.model_proto
