"""Times a perceptron's matmuls in a library that is not ours, as matmul_ceiling.cpp does in ours.

It prints the speed as a line of JSON, and again for each line of its input.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any

from tools.benchmark.workloads import TURN_SECONDS

Step = Callable[[], None]


def products_step(
    batch: int, widths: list[int], draw: Callable[[int, int], Any], multiply: Callable[..., object]
) -> Step:
    values = [draw(batch, width) for width in widths]
    gradients = [draw(batch, width) for width in widths]
    weights = [draw(out, into) / 5 for into, out in pairwise(widths)]
    weight_gradients = [draw(out, into) for into, out in pairwise(widths)]

    def step() -> None:
        for layer, weight in enumerate(weights):
            multiply(values[layer], weight.T, out=values[layer + 1])
        for layer, weight in reversed(list(enumerate(weights))):
            multiply(gradients[layer + 1].T, values[layer], out=weight_gradients[layer])
            multiply(gradients[layer + 1], weight, out=gradients[layer])

    return step


def in_numpy(batch: int, widths: list[int]) -> Step:
    import numpy as np

    generator = np.random.default_rng(1)
    return products_step(
        batch, widths, lambda *shape: generator.random(shape, np.float32) - 0.5, np.matmul
    )


def in_torch(batch: int, widths: list[int]) -> Step:
    import torch

    return products_step(batch, widths, lambda *shape: torch.rand(shape) - 0.5, torch.mm)


def in_onednn(batch: int, widths: list[int]) -> Step:
    import torch

    values = [(torch.rand(batch, width) - 0.5).to_mkldnn() for width in widths]
    weights = [torch.rand(out, into) - 0.5 for into, out in pairwise(widths)]
    own_weights = [weight.to_mkldnn() for weight in weights]

    def step() -> None:
        for layer, weight in enumerate(own_weights):
            torch.ops.aten.mkldnn_linear(values[layer], weight)
        for layer, weight in reversed(list(enumerate(weights))):
            operands = values[layer], values[layer + 1], weight
            torch.ops.aten.mkldnn_linear_backward(*operands, [True, True, False])  # No bias.

    return step


LIBRARIES = {"numpy": in_numpy, "torch": in_torch, "onednn": in_onednn}


def steps_per_second(step: Step) -> float:
    step()
    steps, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < TURN_SECONDS:
        step()
        steps += 1
    return steps / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("batch", type=int)
    parser.add_argument("widths", type=int, nargs="+")
    arguments = parser.parse_args()
    step = LIBRARIES[arguments.library](arguments.batch, arguments.widths)
    for _turn in chain([""], sys.stdin):
        rate = arguments.batch * steps_per_second(step)
        print(json.dumps({"examples_per_second": rate}), flush=True)


if __name__ == "__main__":
    main()
