"""An interrupt, a killed role and a killed caller each leave no process behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from support import Net, fit, refusal

import shardc

ENDLESS = {"epochs": 10**8, "trainers": 2, "servers": 1}


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            found += [child, *descendants(child)]
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_once_training(folder, pid):
    metrics = folder / "metrics.jsonl"
    wait_until(lambda: metrics.exists() and metrics.stat().st_size > 5000)
    processes = descendants(pid)
    assert len(processes) == 4
    return processes


def once_training(folder, act):
    """Returns a list that gets the command and its roles."""
    processes = []

    def watch():
        processes.extend(processes_once_training(folder, os.getpid()))
        act(processes)

    threading.Thread(target=watch, daemon=True).start()
    return processes


def test_an_interrupt_saves_and_the_run_goes_on_from_there(tmp_path):
    # A shell's background job starts with SIGINT ignored, and Python then sets no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    module = Net()
    processes = once_training(tmp_path, lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt), pytest.warns(shardc.ShardcWarning, match="resume=True"):
        fit(module, out=tmp_path, **ENDLESS)
    assert not any(map(is_running, processes))
    (checkpoint,) = tmp_path.glob("checkpoint-*")
    steps = int(checkpoint.name.removeprefix("checkpoint-"))
    fit(whole := Net(), steps=steps, **ENDLESS)
    assert torch.equal(module.table.weight, whole.table.weight)
    run = fit(module, out=tmp_path, resume=True, steps=steps + 1, **ENDLESS)
    assert run.metrics["steps"] == steps + 1


@pytest.mark.parametrize("victim", [0, -1])
def test_a_killed_process_is_an_error_that_leaves_the_module_as_it_was(tmp_path, victim):
    processes = once_training(tmp_path, lambda found: os.kill(found[victim], signal.SIGKILL))
    error = refusal(Net(), out=tmp_path, checkpoint_every=50, **ENDLESS)
    assert "kill" in error.cause.lower()
    wait_until(lambda: not any(map(is_running, processes)))


def test_the_run_saves_and_ends_when_python_is_killed(tmp_path):
    code = f"from support import *; fit(Net(), out={str(tmp_path / 'run')!r}, **{ENDLESS})"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment
    ) as python:
        try:
            processes = processes_once_training(tmp_path / "run", python.pid)
        finally:
            python.kill()
    wait_until(lambda: not any(map(is_running, processes)))
    assert any(tmp_path.glob("run/checkpoint-*/manifest.json"))


def test_a_run_opens_without_pytorch(tmp_path):
    fit(Net(), out=tmp_path)
    code = f"""
import sys; sys.modules["torch"] = None
import shardc
print(len(shardc.Run({str(tmp_path)!r}).predict(dict(user=[1], item=[2], age=[0.5], price=[1.0]))))
try: shardc.fit(object(), "rows.csv")
except shardc.Error as error: print(error.fix)
"""
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert printed.stdout == "1\npip install torch\n"
