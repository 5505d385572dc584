"""What the Paddle samples share: saving programs, and generating and writing examples."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import paddle
from paddle.base.proto import framework_pb2

# The values of each of a model's inputs, in the order that the model declares them.
Example = dict[str, Sequence[float]]
MakeExample = Callable[[random.Random], Example]
Format = Callable[[list[Example]], list[str]]

IS_PADDLE_3 = int(paddle.version.major) >= 3
ROWS = {"train": 1200, "test": 290}


def programs(build: Callable[[], object]) -> tuple[paddle.static.Program, paddle.static.Program]:
    """The main and startup programs that `build` fills."""
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.utils.unique_name.guard(), paddle.static.program_guard(main, startup):
        build()
    return main, startup


def save_program(program: paddle.static.Program, file: Path) -> None:
    """Leaves out the Python stack traces, which are most of a file and name local paths."""
    message = framework_pb2.ProgramDesc.FromString(program.desc.serialize_to_string())
    for block in message.blocks:
        for op in block.ops:
            kept = sorted((a for a in op.attrs if a.name != "op_callstack"), key=lambda a: a.name)
            del op.attrs[:]
            op.attrs.extend(kept)
    file.write_bytes(message.SerializeToString())


def examples(make: MakeExample, part: str) -> list[Example]:
    rng = random.Random(part)
    return [make(rng) for _ in range(ROWS[part])]


def write_sample(
    folder: Path, build: Callable[[], object], make: MakeExample, lines: Format, suffix: str
) -> None:
    main, startup = programs(build)
    for name, program in (("main", main), ("startup", startup)):
        if IS_PADDLE_3:
            paddle.save(program, str(folder / f"{name}.json"))
        else:
            save_program(program, folder / f"{name}.pdmodel")
    for part in ROWS:
        (folder / (part + suffix)).write_text("\n".join(lines(examples(make, part))) + "\n")


def effect(value: int) -> float:
    """An id's hidden pull on the label, which a model has to find."""
    return random.Random(value).gauss(0, 1)


def coin(rng: random.Random, logit: float) -> int:
    return int(rng.random() < 1 / (1 + math.exp(-logit)))


def measurements(rng: random.Random, count: int) -> list[float]:
    return [round(rng.gauss(0, 1), 2) for _ in range(count)]


def as_multislot(rows: list[Example]) -> list[str]:
    return [" ".join(str(x) for v in row.values() for x in (len(v), *v)) for row in rows]


def as_slot_value(rows: list[Example]) -> list[str]:
    return [" ".join(f"{slot}:{x}" for slot, v in row.items() for x in v) for row in rows]


def as_value_slot(rows: list[Example]) -> list[str]:
    """Numbers the slots from 0, as logs in this order do."""
    return [" ".join(f"{x}:{i}" for i, v in enumerate(row.values()) for x in v) for row in rows]


def as_csv(rows: list[Example]) -> list[str]:
    header = [
        name if len(v) == 1 else f"{name}{i}" for name, v in rows[0].items() for i in range(len(v))
    ]
    return [",".join(header), *(",".join(str(x) for v in row.values() for x in v) for row in rows)]
