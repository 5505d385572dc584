"""Wide & Deep: an embedding table with a padding id, L2 on the deep weights, and Adagrad."""

import random
from pathlib import Path

import paddle
from paddle import nn, static

from samples import paddle_sample as sample

ID_SLOTS = ("user", "item", "site", "city")
IDS_PER_SLOT = 25
ROWS = len(ID_SLOTS) * IDS_PER_SLOT + 1
PADDING_ID = 0
WIDTH = 5
DENSE = 3


def build() -> paddle.Tensor:
    label = static.data("label", [None, 1], "int64")
    dense = static.data("dense", [None, DENSE], "float32")
    slots = [static.data(name, [None, 1], "int64") for name in ID_SLOTS]

    wide_weight = paddle.ParamAttr(initializer=nn.initializer.TruncatedNormal(std=DENSE**-0.5))
    wide = nn.Linear(DENSE, 1, weight_attr=wide_weight)(dense)

    table = paddle.ParamAttr("embedding", initializer=nn.initializer.Uniform(-0.1, 0.1))
    embed = nn.Embedding(ROWS, WIDTH, padding_idx=PADDING_ID, sparse=True, weight_attr=table)
    x = paddle.concat([*(paddle.reshape(embed(ids), [-1, WIDTH]) for ids in slots), dense], axis=1)
    for size in (32, 16):
        weight = paddle.ParamAttr(regularizer=paddle.regularizer.L2Decay(0.01))
        x = nn.functional.relu(nn.Linear(x.shape[1], size, weight_attr=weight)(x))
    click = nn.functional.sigmoid(wide + nn.Linear(x.shape[1], 1)(x))

    static.auc(input=paddle.concat([1 - click, click], axis=1), label=label, slide_steps=0)
    loss = paddle.mean(nn.functional.log_loss(click, paddle.cast(label, "float32")))
    paddle.optimizer.Adagrad(learning_rate=0.05).minimize(loss)
    return loss


def example(rng: random.Random) -> sample.Example:
    """One id slot in five is missing, and so reads as the padding id."""
    ids = {
        name: [1 + slot * IDS_PER_SLOT + rng.randrange(IDS_PER_SLOT)] if rng.random() < 0.8 else []
        for slot, name in enumerate(ID_SLOTS)
    }
    dense = sample.measurements(rng, DENSE)
    logit = 1.5 * sum(sample.effect(value) for slot in ids.values() for value in slot) + dense[0]
    return {"label": [sample.coin(rng, logit)], "dense": dense, **ids}


if __name__ == "__main__":
    sample.write_sample(Path(__file__).parent, build, example, sample.as_slot_value, ".txt")
