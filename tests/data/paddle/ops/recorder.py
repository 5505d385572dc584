"""Runs a small Paddle program once, and stores it with its inputs, outputs and gradients."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle.base.layer_helper import LayerHelper
from paddle.base.proto import framework_pb2

Tensor = Any
ROWS = 3


class Case:
    """Makes a program's inputs and parameters, and keeps their values."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.feeds: dict[str, Any] = {}
        self.inputs: dict[str, list[float]] = {}
        self.weights: dict[str, Any] = {}

    def draw(self, shape: list[int], low: float = -1, high: float = 1) -> Any:
        return self.random.uniform(low, high, shape).round(2).astype("float32")

    def data(self, values: Any, dtype: str = "float32", lengths: list[int] | None = None) -> Tensor:
        name, array = f"in{len(self.feeds)}", np.array(values, dtype)
        self.inputs[name] = array.ravel().tolist()
        self.feeds[name] = array
        if lengths:
            self.inputs[f"{name}.lengths"] = list(lengths)
            self.feeds[name] = paddle.base.create_lod_tensor(array, [lengths], paddle.CPUPlace())
        return paddle.static.data(name, [-1, *array.shape[1:]], dtype, lod_level=int(bool(lengths)))

    def parameter(self, shape: list[int], values: Any = None) -> Tensor:
        parameter = paddle.static.create_parameter(shape, "float32")
        if values is not None:
            self.weights[parameter.name] = np.array(values, "float32").reshape(shape)
        return parameter

    def trained(self, shape: list[int], low: float = -1, high: float = 1) -> Tensor:
        """A value by example, whose gradient reaches a parameter."""
        scale = self.parameter(shape, self.draw(shape, 0.5, 1))
        return self.data(self.draw([ROWS, *shape], low, high)) * scale


def raw(kind: str, inputs: dict[str, Any], outputs: str = "Out", **attributes: Any) -> Tensor:
    """An op that 2.6 runs, but that its API no longer emits in this form."""
    helper = LayerHelper(kind)
    made = {slot: helper.create_variable_for_type_inference("float32") for slot in outputs.split()}
    helper.append_op(type=kind, inputs=inputs, outputs=made, attrs=attributes)
    return next(iter(made.values()))


def serialized(program: Any, outputs: list[Tensor]) -> bytes:
    block = program.global_block()
    holder = block.create_var(
        name="fetch", type=paddle.base.core.VarDesc.VarType.FETCH_LIST, persistable=True
    )
    for column, output in enumerate(outputs):
        block.append_op(
            type="fetch", inputs={"X": output}, outputs={"Out": holder}, attrs={"col": column}
        )
    message = framework_pb2.ProgramDesc.FromString(program.desc.serialize_to_string())
    noise = ("op_callstack", "op_namescope", "op_device", "with_quant_attr")
    for op in message.blocks[0].ops:
        kept = [attribute for attribute in op.attrs if attribute.name not in noise]
        del op.attrs[:]
        op.attrs.extend(kept)
    return bytes(message.SerializeToString())


def listed(array: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in np.array(array, "float64").ravel()]


def record(build: Callable[[Case], list[Tensor]], folder: Path) -> None:
    main, startup, case = paddle.static.Program(), paddle.static.Program(), Case()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        outputs = build(case)
        # The sine gives each element a slope of its own.
        loss = paddle.add_n([paddle.sum(paddle.sin(output)) for output in outputs])
        pairs = paddle.static.append_backward(loss)

    scope, executor = paddle.static.Scope(), paddle.static.Executor(paddle.CPUPlace())
    for parameter in main.all_parameters():
        values = case.weights.setdefault(parameter.name, case.draw(list(parameter.shape)))
        scope.var(parameter.name).get_tensor().set(values, paddle.CPUPlace())
    fetches = [*outputs, *(gradient for _, gradient in pairs)]
    results = executor.run(main, case.feeds, fetches, scope=scope, return_numpy=False)

    expected = {
        "inputs": {name: listed(values) for name, values in case.inputs.items()},
        "parameters": {name: listed(values) for name, values in case.weights.items()},
        "outputs": {
            output.name: {"shape": result.shape(), "values": listed(result)}
            for output, result in zip(outputs, results, strict=False)
        },
        "gradients": {
            parameter.name: listed(result)
            for (parameter, _), result in zip(pairs, results[len(outputs) :], strict=True)
        },
    }
    (folder / f"{build.__name__}.json").write_text(json.dumps(expected) + "\n")
    (folder / f"{build.__name__}.pdmodel").write_bytes(serialized(main, outputs))
