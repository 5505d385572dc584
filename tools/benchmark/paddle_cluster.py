"""Trains one workload on Paddle's parameter server, and prints its speed and loss as JSON.

It takes fixed ports, and its trainers listen at the host name's address, so it needs a network of
its own.
"""

import argparse
import json
import multiprocessing
import os
import re
import signal
import sys
import tempfile
from multiprocessing.connection import Connection, wait
from multiprocessing.synchronize import Barrier
from pathlib import Path
from statistics import mean

from tools.benchmark.process import Result
from tools.benchmark.workloads import TRAINERS, parse_task

SERVER_PORT = 7000
SERVER = -1  # In place of a trainer's index.


def environment(index: int) -> dict[str, str]:
    """What Paddle's launcher would set. The launcher itself would only add to Paddle's memory."""
    trainers = (f"127.0.0.1:{SERVER_PORT + 1 + trainer}" for trainer in range(TRAINERS))
    return {
        "TRAINING_ROLE": "PSERVER" if index == SERVER else "TRAINER",
        "PADDLE_PSERVERS_IP_PORT_LIST": f"127.0.0.1:{SERVER_PORT}",
        "PADDLE_TRAINER_ENDPOINTS": ",".join(trainers),
        "PADDLE_TRAINERS_NUM": str(TRAINERS),
        "PADDLE_TRAINER_ID": str(max(index, 0)),
        "POD_IP": "127.0.0.1",
        "PADDLE_PORT": str(SERVER_PORT + 1 + index),
    }


def be_role(
    index: int, arguments: argparse.Namespace, log: Path, trainers: Barrier, results: Connection
) -> None:
    os.environ.update(environment(index))
    os.chdir(log.parent)  # Paddle leaves files where it runs.
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    # Only now, so that the roles share no more memory than they would under the launcher.
    from tools.benchmark.paddle_role import run_role

    results.send(run_role(arguments.task.workload, arguments.mode, arguments.data, trainers))
    signal.pause()


def last_error(log: str) -> str:
    """The last error in a log, and the innermost frame of a C++ trace if there is one."""
    errors = re.findall(r"^[\w.]*Error: .*", log, re.MULTILINE)
    frames = re.findall(r"^\d+ +(paddle::[\w:]+)", log, re.MULTILINE)
    return " ".join([*errors[-1:], *(f"In {frame}." for frame in frames[-1:])])


def run_cluster(arguments: argparse.Namespace, folder: Path) -> list[Result]:
    """Returns the trainers' results."""
    trainers = multiprocessing.Barrier(TRAINERS)
    results, sender = multiprocessing.Pipe(duplex=False)
    roles = {}
    for index in (SERVER, *range(TRAINERS)):
        log = folder / ("server" if index == SERVER else f"trainer {index}")
        roles[log] = multiprocessing.Process(
            target=be_role, args=(index, arguments, log, trainers, sender)
        )
        roles[log].start()
    try:
        received: list[Result] = []
        while len(received) < TRAINERS:
            ready = wait([results, *(role.sentinel for role in roles.values())])
            for log, role in roles.items():
                if role.sentinel in ready:
                    text = log.read_text(errors="replace")
                    sys.exit(f"{text[-2000:]}\n{log.name} died. {last_error(text)}")
            received.append(results.recv())
        return received
    finally:
        for role in roles.values():
            role.kill()
            role.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=parse_task)
    parser.add_argument("mode", choices=["sync", "async", "geo"])
    parser.add_argument("data", type=Path, help="the folder of the trainers' rows, from the root")
    with tempfile.TemporaryDirectory() as folder:
        results = run_cluster(parser.parse_args(), Path(folder))
    rate = sum(result["examples_per_second"] for result in results)
    loss = mean(result["train_loss"] for result in results)
    print(json.dumps({**results[0], "examples_per_second": rate, "train_loss": loss}))


if __name__ == "__main__":
    main()
