"""Skip-gram word2vec with negative samples, and a lower learning rate for one embedding table."""

import random
from pathlib import Path

import paddle
from paddle import nn, static

from samples import paddle_sample as sample

TOPICS = 8
WORDS_PER_TOPIC = 10
WORDS = TOPICS * WORDS_PER_TOPIC
WIDTH = 8
NEGATIVES = 3


def build() -> paddle.Tensor:
    word = static.data("word", [None, 1], "int64")
    context = static.data("context", [None, 1], "int64")
    negatives = static.data("negatives", [None, NEGATIVES], "int64")

    def table(name: str, width: int, bound: float, rate: float = 1.0) -> nn.Embedding:
        weight = paddle.ParamAttr(name, nn.initializer.Uniform(-bound, bound), learning_rate=rate)
        return nn.Embedding(WORDS, width, sparse=True, weight_attr=weight)

    vectors = table("vectors", WIDTH, 0.3)
    context_vectors = table("context_vectors", WIDTH, 0.3)
    context_biases = table("context_biases", 1, 0.01, rate=0.25)

    vector = vectors(word)
    true_logits = paddle.sum(
        paddle.squeeze(vector, 1) * paddle.squeeze(context_vectors(context), 1), 1, keepdim=True
    ) + paddle.squeeze(context_biases(context), 1)
    products = paddle.matmul(vector, context_vectors(negatives), transpose_y=True)
    false_logits = paddle.reshape(products, [-1, NEGATIVES]) + paddle.reshape(
        context_biases(negatives), [-1, NEGATIVES]
    )

    def cost(logits: paddle.Tensor, target: float) -> paddle.Tensor:
        targets = paddle.full([paddle.shape(logits)[0], logits.shape[1]], target, "float32")
        chances = nn.functional.sigmoid(logits)
        return paddle.sum(nn.functional.binary_cross_entropy(chances, targets, reduction="none"), 1)

    loss = paddle.mean(cost(true_logits, 1.0) + cost(false_logits, 0.0))
    paddle.optimizer.SGD(learning_rate=4.0).minimize(loss)
    return loss


def example(rng: random.Random) -> sample.Example:
    """A word's context is of its own topic."""
    first = rng.randrange(TOPICS) * WORDS_PER_TOPIC
    return {
        "word": [first + rng.randrange(WORDS_PER_TOPIC)],
        "context": [first + rng.randrange(WORDS_PER_TOPIC)],
        "negatives": [rng.randrange(WORDS) for _ in range(NEGATIVES)],
    }


if __name__ == "__main__":
    sample.write_sample(Path(__file__).parent, build, example, sample.as_value_slot, ".txt")
