"""MMoE: two tasks that mix three experts through their own gates, and momentum with L2."""

import random
from pathlib import Path

import paddle
from paddle import nn, static

from samples import paddle_sample as sample

FEATURES = 6
EXPERTS = 3
EXPERT_SIZE = 8
TOWER_SIZE = 6
TASKS = ("income", "married")


def build() -> paddle.Tensor:
    x = static.data("x", [None, FEATURES], "float32")
    labels = [static.data(task, [None, 1], "int64") for task in TASKS]

    outputs = [nn.functional.relu(nn.Linear(FEATURES, EXPERT_SIZE)(x)) for _ in range(EXPERTS)]
    experts = paddle.reshape(paddle.concat(outputs, axis=1), [-1, EXPERTS, EXPERT_SIZE])

    losses = []
    for label in labels:
        gate = nn.functional.softmax(nn.Linear(FEATURES, EXPERTS)(x))
        mixed = paddle.sum(experts * paddle.reshape(gate, [-1, EXPERTS, 1]), axis=1)
        tower = nn.functional.relu(nn.Linear(EXPERT_SIZE, TOWER_SIZE)(mixed))
        classes = nn.functional.softmax(nn.Linear(TOWER_SIZE, 2)(tower))
        classes = paddle.clip(classes, min=1e-15, max=1 - 1e-15)
        static.auc(input=classes, label=label, slide_steps=0)
        positive = paddle.slice(classes, axes=[1], starts=[1], ends=[2])
        losses.append(paddle.mean(nn.functional.log_loss(positive, paddle.cast(label, "float32"))))

    loss = losses[0] + losses[1]
    decay = paddle.regularizer.L2Decay(0.002)
    paddle.optimizer.Momentum(learning_rate=0.05, momentum=0.9, weight_decay=decay).minimize(loss)
    return loss


def example(rng: random.Random) -> sample.Example:
    x = sample.measurements(rng, FEATURES)
    shared = 2 * x[0] - x[1]
    return {
        "x": x,
        "income": [sample.coin(rng, shared + 2 * abs(x[2]) - 1.5)],
        "married": [sample.coin(rng, 2 * x[3] + x[4] * x[5] - shared)],
    }


if __name__ == "__main__":
    sample.write_sample(Path(__file__).parent, build, example, sample.as_csv, ".csv")
