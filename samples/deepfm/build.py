"""DeepFM: two embedding tables on the same ids, lazy Adam, and clipping by global norm."""

import random
from pathlib import Path

import paddle
from paddle import nn, static

from samples import paddle_sample as sample

FIELDS = 4
IDS_PER_FIELD = 25
ROWS = FIELDS * IDS_PER_FIELD
WIDTH = 4
DENSE = 3


def build() -> paddle.Tensor:
    label = static.data("label", [None, 1], "int64")
    ids = static.data("ids", [None, FIELDS], "int64")
    dense = static.data("dense", [None, DENSE], "float32")

    def small(name: str) -> paddle.ParamAttr:
        return paddle.ParamAttr(name, initializer=nn.initializer.TruncatedNormal(std=0.1))

    id_weights = nn.Embedding(ROWS, 1, sparse=True, weight_attr=small("id_weights"))
    dense_weights = paddle.create_parameter([DENSE], "float32", attr=small("dense_weights"))
    first_order = paddle.sum(id_weights(ids), 1) + paddle.sum(
        paddle.unsqueeze(dense * dense_weights, 2), 1
    )

    id_factors = nn.Embedding(ROWS, WIDTH, sparse=True, weight_attr=small("id_factors"))
    dense_factors = paddle.create_parameter(
        [1, DENSE, WIDTH], "float32", attr=small("dense_factors")
    )
    factors = paddle.concat([id_factors(ids), paddle.unsqueeze(dense, 2) * dense_factors], 1)
    pairs = paddle.square(paddle.sum(factors, 1)) - paddle.sum(paddle.square(factors), 1)
    second_order = 0.5 * paddle.sum(pairs, 1, keepdim=True)

    x = paddle.reshape(factors, [-1, (FIELDS + DENSE) * WIDTH])
    x = nn.functional.relu(nn.Linear(x.shape[1], 24)(x))
    click = nn.functional.sigmoid(first_order + second_order + nn.Linear(x.shape[1], 1)(x))

    static.auc(input=paddle.concat([1 - click, click], axis=1), label=label, slide_steps=0)
    loss = paddle.mean(nn.functional.log_loss(click, paddle.cast(label, "float32")))
    clip = nn.ClipGradByGlobalNorm(0.4)
    paddle.optimizer.Adam(learning_rate=0.01, lazy_mode=True, grad_clip=clip).minimize(loss)
    return loss


def example(rng: random.Random) -> sample.Example:
    ids = [field * IDS_PER_FIELD + rng.randrange(IDS_PER_FIELD) for field in range(FIELDS)]
    dense = sample.measurements(rng, DENSE)
    logit = sum(map(sample.effect, ids)) + dense[0] + dense[1] * dense[2]
    return {"label": [sample.coin(rng, logit)], "ids": ids, "dense": dense}


if __name__ == "__main__":
    sample.write_sample(Path(__file__).parent, build, example, sample.as_csv, ".csv")
