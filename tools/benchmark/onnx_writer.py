"""Just enough of ONNX's wire format to write a model without the onnx package.

The field numbers are those of onnx.proto.
"""

import struct
from collections.abc import Sequence

FLOAT, INT64 = 1, 7
IR_VERSION, OPSET = 9, 20

Attribute = int | float | list[int] | bytes  # Bytes stand for a tensor.


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)


def field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    payload = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def repeated(number: int, values: Sequence[int | str | bytes]) -> bytes:
    return b"".join(field(number, value) for value in values)


def tensor(name: str, dtype: int, shape: Sequence[int], data: bytes) -> bytes:
    return repeated(1, shape) + field(2, dtype) + field(8, name) + field(9, data)


def attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, list):
        return field(1, name) + repeated(8, value) + field(20, 7)
    number, kind = {float: (2, 1), int: (3, 2), bytes: (5, 4)}[type(value)]
    return field(1, name) + field(number, value) + field(20, kind)


def batch_of(name: str, dtype: int, width: int) -> bytes:
    shape = repeated(1, [field(2, "batch"), field(1, width)])
    return field(1, name) + field(2, field(1, field(1, dtype) + field(2, shape)))


class Graph:
    """Each method returns the name of the value that it adds."""

    def __init__(self) -> None:
        self.inputs: list[bytes] = []
        self.nodes: list[bytes] = []
        self.initializers: list[bytes] = []

    def input(self, name: str, dtype: int, width: int) -> str:
        self.inputs.append(batch_of(name, dtype, width))
        return name

    def parameter(self, name: str, shape: Sequence[int], data: bytes) -> str:
        self.initializers.append(tensor(name, FLOAT, shape, data))
        return name

    def node(self, op: str, *inputs: str, **attributes: Attribute) -> str:
        name = f"/{op}_{len(self.nodes)}"
        output = f"{name}_output_0"
        described = [attribute(key, value) for key, value in attributes.items()]
        self.nodes.append(
            repeated(1, inputs)
            + field(2, output)
            + field(3, name)
            + field(4, op)
            + repeated(5, described)
        )
        return output

    def scalar(self, value: float) -> str:
        return self.node("Constant", value=tensor("", FLOAT, [], struct.pack("<f", value)))

    def integers(self, values: int | Sequence[int]) -> str:
        shape, flat = ([], [values]) if isinstance(values, int) else ([len(values)], values)
        data = struct.pack(f"<{len(flat)}q", *flat)
        return self.node("Constant", value=tensor("", INT64, shape, data))

    def model(self, logit: str) -> bytes:
        graph = (
            repeated(1, self.nodes)
            + field(2, "main_graph")
            + repeated(5, self.initializers)
            + repeated(11, self.inputs)
            + field(12, batch_of(logit, FLOAT, 1))
        )
        return field(1, IR_VERSION) + field(7, graph) + field(8, field(2, OPSET))
