"""Holds randomness still for the proof, in PyTorch and in the ONNX file alike.

Dropout drops nothing, but scales as ever. Any other draw becomes a fixed pattern.
"""

import math
from collections.abc import Callable
from typing import Any

from onnx import TensorProto, helper

from shardc.pytorch import TorchDispatchMode, torch

aten = torch.ops.aten
# The pattern's uniform value at a flat position is (position * STRIDE + START) % PERIOD / PERIOD.
# START alone is odd, so no value is 0, whose logarithm a model may take.
STRIDE, START, PERIOD = 94, 77, 254
# Its normal value is uniform * SPREAD + LEAST.
SPREAD, LEAST = 3.0, -1.5
# These functions reach PyTorch's kernels as dropout does, but an export has draws for them.
DRAWN_MASKS = ("bernoulli_", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")


def _as_integers(uniform: torch.Tensor, low: int, high: int) -> torch.Tensor:
    first, last = torch.tensor([low, high], dtype=torch.float32)
    return (uniform * (last - first) + first).floor()


def _values_of(op: Any, given: dict[str, Any], uniform: torch.Tensor) -> torch.Tensor:
    """What the op's export computes from the pattern."""
    name = op.overloadpacket.__name__.removesuffix("_like").removesuffix("_")
    if name in ("randn", "normal"):
        mean, deviation = given.get("mean", 0.0), given.get("std", 1.0)
        return torch.as_tensor((uniform * SPREAD + LEAST) * deviation + mean)
    if name == "randint":
        return _as_integers(uniform, given.get("low", 0), given["high"])
    if name == "bernoulli":
        return torch.lt(uniform, given.get("p", 0.5 if op._schema.is_mutable else given["self"]))
    if name == "exponential":
        return torch.as_tensor(-(-uniform).log1p() / given.get("lambd", 1.0))
    low, high = given.get("from", 0.0), given.get("to", 1.0)
    return torch.as_tensor(uniform * (high - low) + low)


DRAWS = (
    *(aten.rand, aten.rand_like, aten.uniform_, aten.randint, aten.randint_like),
    *(aten.randn, aten.randn_like, aten.normal, aten.normal_),
    *(aten.bernoulli, aten.bernoulli_, aten.exponential_),
)


class HeldStill(TorchDispatchMode):
    """`caller` names the function that the module is in. Unless `varies`, all draws are equal."""

    def __init__(self, caller: Callable[[], str], varies: bool = True) -> None:
        super().__init__()
        self._caller, self._varies = caller, varies
        self.has_dropped = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is aten.bernoulli_.float and self._caller() not in DRAWN_MASKS:
            self.has_dropped = True
            return args[0].fill_(1)
        if op is aten.native_dropout.default and args[2] is not False:
            self.has_dropped = True
            return args[0] / (1 - args[1]), torch.ones_like(args[0], dtype=torch.bool)
        result = op(*args, **(kwargs or {}))
        if op.overloadpacket not in DRAWS:
            return result
        names = (each.name for each in op._schema.arguments)
        given = dict(zip(names, args, strict=False)) | (kwargs or {})
        positions = torch.arange(math.prod(result.shape)).reshape(result.shape) * self._varies
        return result.copy_(_values_of(op, given, (positions * STRIDE + START) % PERIOD / PERIOD))


class _Nodes(list[Any]):
    """The nodes that take one node's place."""

    def __init__(self, node: Any) -> None:
        super().__init__()
        self._prefix = node.output[0]

    def add(self, op: str, *inputs: str | float, **attributes: Any) -> str:
        """A number among the inputs becomes a constant of its type."""
        names = [
            each
            if isinstance(each, str)
            else self.add("Constant", **{f"value_{type(each).__name__}": each})
            for each in inputs
        ]
        self.append(helper.make_node(op, names, [f"{self._prefix}:{len(self)}"], **attributes))
        return str(self[-1].output[0])


def _add_pattern(nodes: _Nodes, like: str, varies: bool) -> str:
    zeros = nodes.add("RandomUniformLike", like, high=0.0, dtype=TensorProto.FLOAT)
    if not varies:
        return nodes.add("Div", nodes.add("Add", zeros, float(START)), float(PERIOD))
    positions = nodes.add("Range", 0, nodes.add("Size", zeros), 1)
    steps = nodes.add("Mod", nodes.add("Add", nodes.add("Mul", positions, STRIDE), START), PERIOD)
    uniform = nodes.add("Div", nodes.add("Cast", steps, to=TensorProto.FLOAT), float(PERIOD))
    return nodes.add("Reshape", uniform, nodes.add("Shape", zeros))


def held_still(node: Any, varies: bool) -> list[Any]:
    """Returns the nodes that compute what `HeldStill` makes of the node."""
    if node.op_type not in ("Dropout", "Bernoulli", "RandomNormalLike", "RandomUniformLike"):
        return [node]
    nodes, given = _Nodes(node), {each.name: each.f for each in node.attribute}
    if node.op_type == "Dropout":
        same = nodes.add("Dropout", node.input[0], 0.0, name=node.name)
        nodes[-1].output.extend(node.output[1:])
        nodes.add("Div", same, nodes.add("Sub", 1.0, node.input[1]))
    elif node.op_type == "Bernoulli":
        is_one = nodes.add("Less", _add_pattern(nodes, node.input[0], varies), node.input[0])
        nodes.add("CastLike", is_one, node.input[0])
    elif node.op_type == "RandomNormalLike":
        spread = nodes.add("Mul", _add_pattern(nodes, node.input[0], varies), SPREAD)
        scaled = nodes.add("Mul", nodes.add("Add", spread, LEAST), given.get("scale", 1.0))
        nodes.add("Add", scaled, given.get("mean", 0.0))
    else:
        low, high = given.get("low", 0.0), given.get("high", 1.0)
        scaled = nodes.add("Mul", _add_pattern(nodes, node.input[0], varies), high - low)
        nodes.add("Add", scaled, low)
    nodes[-1].output[0] = node.output[0]
    return nodes
