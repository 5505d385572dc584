"""Writes initializers.pdmodel: a startup program with each of Paddle's initializers."""

from pathlib import Path

import numpy as np
import paddle
from paddle.nn import initializer

from samples import paddle_sample as sample

PARAMETERS = {
    "constant": ([3], initializer.Constant(0.1)),
    "uniform": ([2, 3], initializer.Uniform(-0.5, 0.25)),
    "normal": ([2, 3], initializer.Normal(1.0, 0.5)),
    "truncated": ([2, 3], initializer.TruncatedNormal(-1.0, 0.25)),
    "xavier": ([10, 14], initializer.XavierUniform()),
    "kaiming": ([8, 3], initializer.KaimingNormal()),
    "assigned": ([2, 2], initializer.Assign(np.array([[1, 2], [3, 4.5]], "float32"))),
    "dirac": ([2, 2, 3], initializer.Dirac()),
    "tall": ([5, 3], initializer.Orthogonal()),
    "wide": ([3, 5], initializer.Orthogonal(gain=2.0)),
}


def build():
    for name, (shape, init) in PARAMETERS.items():
        paddle.static.create_parameter(shape, "float32", name=name, default_initializer=init)


paddle.enable_static()
sample.save_program(sample.programs(build)[1], Path("tests/data/paddle/initializers.pdmodel"))
