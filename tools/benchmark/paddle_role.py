"""One role of Paddle's parameter server. Its environment says which."""

import socket
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import static
from paddle.distributed import fleet
from paddle.static import Variable

from tools.benchmark import workloads
from tools.benchmark.paddle_models import MODELS
from tools.benchmark.process import Result
from tools.benchmark.workloads import BATCH_PER_TRAINER, LEARNING_RATES, WARM_UP_STEPS, Workload

WAIT_SECONDS = 300
SHARDS = 10  # Of a table. Each is a task in every request, and the default is 1,000.
# The server's Adagrad steps by rate * g * sqrt(s / (s + sum of g²)). With s the square of a usual
# gradient, and the rate divided by that gradient, it comes close to the others' Adagrad. The sum
# leaves out the g at hand, so a value far too small diverges.
USUAL_GRADIENTS = {"table": 0.01, "factors": 0.2, "linear": 0.4}


class GeoOptimizer(paddle.optimizer.Adam):
    """Adam, but Adagrad for the tables: fleet takes only one optimizer."""

    def _apply_optimize(self, loss: Variable, startup_program: Any, params_grads: Any) -> Any:
        tables = [pair for pair in params_grads if pair[0].name in USUAL_GRADIENTS]
        dense = [pair for pair in params_grads if pair[0].name not in USUAL_GRADIENTS]
        return super()._apply_optimize(loss, startup_program, dense) + adagrad()._apply_optimize(
            loss, startup_program, tables
        )


def adagrad() -> paddle.optimizer.Optimizer:
    return paddle.optimizer.Adagrad(LEARNING_RATES["adagrad"], epsilon=1e-10)


def make_optimizer(workload: Workload, mode: str) -> paddle.optimizer.Optimizer:
    if mode != "geo":
        # The server has only SGD and Adam for dense weights. Its tables take the strategy's.
        return paddle.optimizer.Adam(LEARNING_RATES["adam"])
    return GeoOptimizer(LEARNING_RATES["adam"]) if workload.dense_optimizer == "adam" else adagrad()


def table_settings(name: str) -> dict[str, str | float]:
    rule: dict[str, str | float] = {
        "name": "StdAdaGradSGDRule",
        "adagrad.learning_rate": LEARNING_RATES["adagrad"] / USUAL_GRADIENTS[name],
        "adagrad.initial_g2sum": USUAL_GRADIENTS[name] ** 2,
        "adagrad.initial_range": workloads.TABLE_BOUND,
    }
    # A row's first weight has an optimizer apart from the rest.
    return {f"table_parameters.{name}.shard_num": SHARDS} | {
        f"table_parameters.{name}.accessor.{part}_sgd_param.{key}": value
        for part in ("embed", "embedx")
        for key, value in rule.items()
    }


def make_strategy(workload: Workload, mode: str) -> fleet.DistributedStrategy:
    strategy = fleet.DistributedStrategy()
    strategy.a_sync = mode != "sync"
    if mode == "geo":
        strategy.a_sync_configs = {"k_steps": workloads.GEO_STEPS}
    strategy.sparse_table_configs = {name: table_settings(name) for name in workload.tables}
    return strategy


def build_program(workload: Workload, mode: str) -> tuple[static.Program, list[Variable]]:
    """Returns the role's program and its inputs. It adds each step's loss to `total_loss`."""
    inputs = ids, dense, label = [
        static.data("ids", [-1, workloads.SLOTS], "int64"),
        static.data("dense", [-1, workloads.DENSE_INPUTS]),
        static.data("label", [-1, 1]),
    ]
    logit = MODELS[workload.name](workload, ids, dense)
    loss = paddle.nn.functional.binary_cross_entropy_with_logits(logit, label)
    total = static.create_global_var([1], 0, "float32", persistable=True, name="total_loss")
    paddle.assign(total + loss.detach(), total)
    strategy = make_strategy(workload, mode)
    fleet.distributed_optimizer(make_optimizer(workload, mode), strategy).minimize(loss)
    return loss.block.program, inputs


def load_dataset(path: Path, inputs: list[Variable]) -> paddle.distributed.InMemoryDataset:
    dataset = paddle.distributed.InMemoryDataset()
    dataset.init(batch_size=BATCH_PER_TRAINER, thread_num=1, use_var=inputs)
    dataset.set_filelist([str(path)])
    dataset.load_into_memory()
    return dataset


def wait_for_server() -> None:
    (endpoint,) = fleet.server_endpoints()
    host, port = endpoint.split(":")
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((host, int(port))) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"the server at {endpoint} did not listen within {WAIT_SECONDS} s")


def train(program: static.Program, inputs: list[Variable], data: Path, trainers: Barrier) -> Result:
    executor = static.Executor(paddle.CPUPlace())
    executor.run(static.default_startup_program())
    warm_up, timed = (
        load_dataset(data / f"{part}-{fleet.worker_index()}.txt", inputs)
        for part in ("warm-up", "timed")
    )
    examples = int(timed.get_memory_data_size())
    wait_for_server()
    fleet.init_worker()

    # Executor.run is no faster, and in async it never pulls the dense weights.
    executor.train_from_dataset(program, warm_up)
    trainers.wait(WAIT_SECONDS)
    start = time.perf_counter()
    executor.train_from_dataset(program, timed)
    trainers.wait(WAIT_SECONDS)
    seconds = time.perf_counter() - start

    total_loss = np.array(static.global_scope().find_var("total_loss").get_tensor()).item()
    return {
        "examples_per_second": examples / seconds,
        "train_loss": total_loss / (WARM_UP_STEPS + examples / BATCH_PER_TRAINER),
        "version": paddle.__version__,
    }


def run_role(workload: Workload, mode: str, data: Path, trainers: Barrier) -> Result:
    """Returns only in a trainer."""
    paddle.enable_static()
    fleet.init()
    program, inputs = build_program(workload, mode)
    if fleet.is_server():
        fleet.init_server()
        fleet.run_server()
        raise RuntimeError("the server stopped")
    return train(program, inputs, data, trainers)
