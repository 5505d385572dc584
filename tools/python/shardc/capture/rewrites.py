"""PyTorch's functions that its exporter refuses or gets wrong, written with ops that it keeps."""

import functools
import math
from collections.abc import Mapping
from typing import Any

from shardc.capture.interception import Function, arguments_of, name_of
from shardc.pytorch import functional, torch, tree_map_only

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


def _cross_entropy(arguments: dict[str, Any]) -> torch.Tensor:
    """The exporter drops `label_smoothing`."""
    logits, label, weight = (arguments[key] for key in ("input", "target", "weight"))
    smoothing, classes = arguments["label_smoothing"], logits.shape[1]
    plain = arguments | {"label_smoothing": 0.0}
    if smoothing == 0:
        return functional.cross_entropy(**plain)
    if label.is_floating_point():
        smoothed = label * (1 - smoothing) + smoothing / classes
        return functional.cross_entropy(**plain | {"target": smoothed})
    weight = torch.ones(classes) if weight is None else weight
    is_kept = label != arguments["ignore_index"]
    spread = -(logits.log_softmax(1).movedim(1, -1) * weight).sum(-1) * is_kept / classes
    if arguments["reduction"] != "none":
        is_mean = arguments["reduction"] == "mean"
        spread = spread.sum() / ((weight[label * is_kept] * is_kept).sum() if is_mean else 1)
    return functional.cross_entropy(**plain) * (1 - smoothing) + spread * smoothing


def _dropout(arguments: dict[str, Any]) -> torch.Tensor:
    if not arguments["training"]:
        return arguments["input"]
    return arguments["input"] * 0 if arguments["p"] == 1 else functional.dropout(**arguments)


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Where every key is masked, PyTorch gives zeros, and its exporter the values' mean."""
    if enable_gqa:
        key, value = (
            each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value)
        )
    scores = query @ key.transpose(-1, -2) * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:]).triu(1) > 0, -math.inf)
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:
        is_flags = attn_mask.dtype == torch.bool
        scores = scores.masked_fill(~attn_mask, -math.inf) if is_flags else scores + attn_mask
        is_empty = scores.detach().amax(-1, keepdim=True) == -math.inf
        weights = scores.masked_fill(is_empty, 0).softmax(-1).masked_fill(is_empty, 0)
    return (functional.dropout(weights, dropout_p) if dropout_p else weights) @ value


def _recurrent(function: Function, *args: Any) -> Any:
    """ONNX's recurrent ops have no dropout between their layers."""
    x, states, weights, has_biases, layers, rate, is_training, is_two_way, batch_first = args
    if layers == 1 or not rate or not is_training:
        return function(*args)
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


def _squeeze(function: Function, x: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    """PyTorch leaves an axis alone unless its size is 1, and the exporter does not."""
    result = function(x, *args, **kwargs)
    return x if result.dim() == x.dim() else result


def _uniform(x: torch.Tensor, *args: float, **kwargs: Any) -> torch.Tensor:
    given = dict(zip(("from", "to"), args, strict=False)) | kwargs
    low, high = given.get("from", 0.0), given.get("to", 1.0)
    return x.copy_(torch.rand_like(x) * (high - low) + low)


def _masked_select(
    masks: Mapping[int, list[int]], input: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    if id(mask) in masks and input.shape[input.dim() - mask.dim() :] == mask.shape:
        return input.flatten(-mask.dim())[..., torch.tensor(masks[id(mask)])].flatten()
    x, mask = torch.broadcast_tensors(input, mask)
    return x[mask]


BY_ARGUMENTS = {
    functional.batch_norm: _batch_norm,
    functional.binary_cross_entropy: _binary_cross_entropy,
    functional.cross_entropy: _cross_entropy,
    functional.dropout: _dropout,
}
AS_CALLED: dict[Any, Function] = {
    functional.scaled_dot_product_attention: _attention,
    torch.Tensor.uniform_: _uniform,
    **{function: functools.partial(_recurrent, function) for function in RECURRENT},
    **{each: functools.partial(_squeeze, each) for each in (torch.squeeze, torch.Tensor.squeeze)},
}


def exportable(function: Function, args: Any, kwargs: Any, masks: Mapping[int, list[int]]) -> Any:
    """Calls the function or its rewrite. `masks` has where each constant mask is true, by id."""
    if function in BY_ARGUMENTS:
        return BY_ARGUMENTS[function](arguments_of(function, args, kwargs))
    if function in AS_CALLED and (args or function is functional.scaled_dot_product_attention):
        return AS_CALLED[function](*args, **kwargs)
    if name_of(function) == "data.__get__":
        return args[0].detach()
    if name_of(function) == "masked_select":
        return _masked_select(masks, *args, **kwargs)
    return function(*args, **kwargs)
