"""Times the DNN's matmuls in PyTorch's library, as a second ceiling that is not ours."""

import argparse
import json
import time
from itertools import pairwise

import torch

from tools.benchmark.workloads import DNN_WIDTHS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int)
    parser.add_argument("batch", type=int)
    arguments = parser.parse_args()
    values = [torch.rand(arguments.batch, width) - 0.5 for width in DNN_WIDTHS]
    gradients = [value.clone() for value in values]
    weights = [(torch.rand(out, into) - 0.5) / 5 for into, out in pairwise(DNN_WIDTHS)]
    weight_gradients = [weight.clone() for weight in weights]

    def step() -> None:
        for layer, weight in enumerate(weights):
            torch.mm(values[layer], weight.T, out=values[layer + 1])
        for layer, weight in reversed(list(enumerate(weights))):
            torch.mm(gradients[layer + 1].T, values[layer], out=weight_gradients[layer])
            torch.mm(gradients[layer + 1], weight, out=gradients[layer])

    step()
    start = time.perf_counter()
    for _ in range(arguments.steps):
        step()
    rate = arguments.steps * arguments.batch / (time.perf_counter() - start)
    print(json.dumps({"examples_per_second": rate, "version": torch.__version__}))


if __name__ == "__main__":
    main()
