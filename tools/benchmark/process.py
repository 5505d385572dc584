"""Runs one measured program."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.benchmark import memory

TIME_LIMIT = ["timeout", "--foreground", "--verbose", "--kill-after=5", "900"]

Command = Sequence[str | int | Path]
Result = dict[str, Any]  # The JSON object that a program printed.


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Usage:
    output: str
    seconds: float
    peak_bytes: int


def on_one_core(command: Command) -> Command:
    # The last core, because the first tends to serve the interrupts.
    return ["taskset", "--cpu-list", max(os.sched_getaffinity(0)), *command]


def on_own_network(command: Command) -> Command:
    """Gives the command a network of only loopback, which its host name stands for.

    Every port there is free, nothing else's bytes are counted, and no process outlives the command.
    """
    namespaces = ["--map-root-user", "--net", "--uts", "--pid", "--kill-child"]
    setup = 'PATH=$PATH:/usr/sbin:/sbin && ip link set lo up && hostname localhost && exec "$@"'
    return ["unshare", *namespaces, "sh", "-c", setup, "sh", *command]


def run(command: Command, *, watch_memory: bool) -> tuple[str, int]:
    """Returns the standard output, and the peak bytes of all processes together or 0."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen([*TIME_LIMIT, *words], stdout=output, stderr=errors) as process:
            peak_bytes = memory.peak_bytes(process) if watch_memory else 0
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise BenchmarkError(
                f"`{shlex.join(words)}` exited with status {process.returncode}:\n"
                + errors.read().rstrip()
            )
        return output.read(), peak_bytes


def output_of(command: Command) -> str:
    return run(command, watch_memory=False)[0]


def usage_of(command: Command) -> Usage:
    """The time is from start to exit, and the peak is the resident size of the largest process."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child of this process would inherit its peak, so GNU time stands between them.
        # It passes no signal on, so the command gets a limit of its own.
        timer = ["time", "--format=%e %M", f"--output={usage.name}"]
        output = output_of([*timer, *TIME_LIMIT, *command])
        seconds, kibibytes = usage.read().split()
        return Usage(output, float(seconds), 1024 * int(kibibytes))
