"""Paddle programs, against the Paddle that is installed. These tests need no PyTorch."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import shardc
from shardc.command import run_command

paddle = pytest.importorskip("paddle", reason="Paddle is not installed")
static = paddle.static

BATCH, NAMES = 8, ("table", "w")
INPUTS = {"id": "item", "x": ["age", "price"], "label": "click"}
KEYWORDS = {"inputs": INPUTS, "batch": BATCH, "shuffle": False, "progress": False}
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "item": RNG.integers(0, 12, 48),
        "age": RNG.normal(size=48).astype("f4"),
        "price": RNG.normal(size=48).astype("f4"),
        "click": RNG.integers(0, 2, 48),
    }
)


@pytest.fixture(autouse=True)
def own_scope():
    paddle.enable_static()
    with static.scope_guard(static.Scope()):
        yield
    paddle.disable_static()


def build(rate=0.05):
    main, startup = static.Program(), static.Program()
    with paddle.utils.unique_name.guard(), static.program_guard(main, startup):
        ids, x = static.data("id", [-1, 1], "int64"), static.data("x", [-1, 2], "float32")
        label = static.data("label", [-1, 1], "float32")
        table = paddle.nn.Embedding(12, 2, weight_attr=paddle.ParamAttr(name="table"))
        layer = paddle.nn.Linear(2, 1, paddle.ParamAttr(name="w"), bias_attr=False)
        output = layer(paddle.tanh(x + paddle.reshape(table(ids), [-1, 2])))
        paddle.optimizer.Adam(rate).minimize(paddle.mean(paddle.square(output - label)))
    return main, startup


def start(startup):
    static.Executor(paddle.CPUPlace()).run(startup)
    rng = np.random.default_rng(1)
    for name, values in weights().items():
        tensor = static.global_scope().find_var(name).get_tensor()
        tensor.set(rng.normal(size=values.shape).astype("f4"), paddle.CPUPlace())


def train_in_paddle(main, rows):
    executor = static.Executor(paddle.CPUPlace())
    for first in range(0, len(rows), BATCH):
        batch = rows[first : first + BATCH]
        feed = {
            "id": batch[["item"]].to_numpy(),
            "x": np.ascontiguousarray(batch[["age", "price"]]),
            "label": batch[["click"]].to_numpy("f4"),
        }
        executor.run(main, feed)


def weights():
    return {name: np.array(static.global_scope().find_var(name).get_tensor()) for name in NAMES}


def assert_close(got, expected):
    for name in NAMES:
        np.testing.assert_allclose(got[name], expected[name], atol=1e-5)


@pytest.mark.parametrize("cluster", [{}, {"mode": "sync", "trainers": 2, "servers": 2}])
def test_fit_goes_on_from_the_scope_and_leaves_its_weights_there(cluster):
    main, startup = build()
    with static.scope_guard(static.Scope()):
        whole, its_startup = build()
        start(its_startup)
        train_in_paddle(whole, ROWS)
        expected = weights()
    start(startup)
    train_in_paddle(main, ROWS[:16])
    run = shardc.fit(main, ROWS[16:], startup=startup, **KEYWORDS, **cluster)
    assert_close(weights(), expected)
    assert len(run.predict(ROWS)) == len(ROWS)


def test_paddle_loads_an_export_of_a_program_that_it_never_ran(tmp_path):
    main, startup = build()
    shardc.fit(main, ROWS, startup=startup, **KEYWORDS).export(tmp_path / "model.pdparams")
    trained = weights()
    start(startup)
    static.set_program_state(main, paddle.load(str(tmp_path / "model.pdparams"), return_numpy=True))
    assert_close(weights(), trained)


def test_a_saved_job_trains_as_paddle_does(tmp_path):
    main, startup = build()
    start(startup)
    keywords = {"inputs": INPUTS, "batch": BATCH, "shuffle": False}
    job = shardc.save_job(main, ROWS, tmp_path / "job", startup=startup, **keywords)
    run_command("run", job, "--out", tmp_path / "run")
    shardc.Run(tmp_path / "run").export(tmp_path / "w.safetensors")
    train_in_paddle(main, ROWS)
    assert_close(load_file(tmp_path / "w.safetensors"), weights())


def test_a_hashed_table_stays_in_the_run():
    main, startup = build()
    start(startup)
    before = weights()
    with pytest.warns(shardc.ShardcWarning) as caught:
        shardc.fit(main, ROWS, startup=startup, tables={"table": {"kind": "hashed"}}, **KEYWORDS)
    assert any("cannot hold the trained rows of 'table'" in str(each.message) for each in caught)
    assert np.array_equal(weights()["table"], before["table"])
    assert not np.array_equal(weights()["w"], before["w"])


def test_what_a_program_cannot_take_is_refused():
    main, startup = build()
    for place, keywords in [
        ("label", {"label": "click"}),
        ("example", {"example": {}}),
        ("inputs", {"inputs": None}),
        ("optimizer", {"optimizer": paddle.optimizer.SGD(0.1)}),
    ]:
        with pytest.raises(shardc.Error) as caught:
            shardc.fit(main, ROWS, startup=startup, **KEYWORDS | keywords)
        assert caught.value.place == place
    main, startup = build(paddle.optimizer.lr.StepDecay(0.1, 2))
    with pytest.raises(shardc.Error, match="LRScheduler"):
        shardc.fit(main, ROWS, startup=startup, **KEYWORDS)
