"""CTR-DNN: one distributed embedding table for three id slots and a ragged one, and lazy Adam."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path

import paddle
from paddle import nn, static

from samples import paddle_sample as sample

ID_SLOTS = ("user", "item", "site")
IDS_PER_SLOT = 30
ROWS = 4 * IDS_PER_SLOT + 1
WIDTH = 6
DENSE = 3


def table_attributes() -> paddle.ParamAttr:
    return paddle.ParamAttr("embedding", initializer=nn.initializer.Uniform(-0.1, 0.1))


def build(
    hidden: Sequence[int] = (32, 16),
    embedding: Callable[..., paddle.Tensor] = static.nn.sparse_embedding,
) -> paddle.Tensor:
    label = static.data("label", [None, 1], "int64")
    dense = static.data("dense", [None, DENSE], "float32")
    slots = [static.data(name, [None, 1], "int64") for name in ID_SLOTS]
    tags = static.data("tags", [None, 1], "int64", lod_level=1)

    if sample.IS_PADDLE_3:
        # Paddle 3 refuses static.nn.sparse_embedding and static.nn.sequence_pool.
        table = nn.Embedding(ROWS, WIDTH, sparse=True, weight_attr=table_attributes())
        table.weight.is_distributed = True
        fields = [paddle.reshape(table(ids), [-1, WIDTH]) for ids in slots]
        pooled = paddle.squeeze(paddle._C_ops.sequence_pool(table(tags), False, "SUM", 0.0), 1)
    else:

        def embed(ids: paddle.Tensor) -> paddle.Tensor:
            return embedding(input=ids, size=[ROWS, WIDTH], param_attr=table_attributes())

        fields = [paddle.reshape(embed(ids), [-1, WIDTH]) for ids in slots]
        pooled = static.nn.sequence_pool(embed(tags), "sum")
    x = paddle.concat([*fields, pooled, dense], axis=1)
    for size in hidden:
        x = nn.functional.relu(nn.Linear(x.shape[1], size)(x))
    logits = nn.Linear(x.shape[1], 2)(x)

    static.auc(input=nn.functional.softmax(logits), label=label, slide_steps=0)
    loss = paddle.mean(nn.functional.cross_entropy(logits, label, reduction="none"))
    paddle.optimizer.Adam(learning_rate=0.005, lazy_mode=True).minimize(loss)
    return loss


def example(rng: random.Random) -> sample.Example:
    def draw(slot: int) -> int:
        return 1 + slot * IDS_PER_SLOT + rng.randrange(IDS_PER_SLOT)

    ids = [draw(slot) for slot in range(len(ID_SLOTS))]
    tags = [draw(len(ID_SLOTS)) for _ in range(rng.randint(1, 5))]
    dense = sample.measurements(rng, DENSE)
    logit = sum(map(sample.effect, ids + tags)) + dense[0] - 0.5 * dense[1]
    return {
        "label": [sample.coin(rng, logit)],
        "dense": dense,
        **{name: [value] for name, value in zip(ID_SLOTS, ids, strict=True)},
        "tags": tags,
    }


if __name__ == "__main__":
    sample.write_sample(Path(__file__).parent, build, example, sample.as_multislot, ".txt")
