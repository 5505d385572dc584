"""Runs one measured program."""

import os
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tools.benchmark import memory

LIMIT_SECONDS = 900
TIME_LIMIT = ["timeout", "--foreground", "--verbose", "--kill-after=5", str(LIMIT_SECONDS)]

BAD_INPUT = 2  # shardc's exit status.

Command = Sequence[str | int | Path]
Result = dict[str, Any]  # The JSON object that a program printed.


class BenchmarkError(Exception):
    pass


class ProgramError(BenchmarkError):
    def __init__(self, command: Command, status: int, errors: IO[str]) -> None:
        errors.seek(0)
        self.status, self.errors = status, errors.read().rstrip()
        line = shlex.join(map(str, command))
        super().__init__(f"`{line}` exited with status {status}:\n{self.errors}")

    @property
    def refusal(self) -> str:
        """shardc's cause on one line, or nothing if it failed in another way."""
        return " ".join(self.errors.split()) if self.status == BAD_INPUT else ""


@dataclass(frozen=True)
class Usage:
    output: str
    seconds: float
    peak_bytes: int


def on_cores(count: int, command: Command) -> Command:
    """Pins all of the command's threads, its input workers too."""
    # The last cores, because the first tends to serve the interrupts.
    cores = sorted(os.sched_getaffinity(0))[-count:]
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def on_one_core(command: Command) -> Command:
    return on_cores(1, command)


def on_own_network(command: Command) -> Command:
    """Gives the command a network of only loopback, which its host name stands for.

    Every port there is free, nothing else's bytes are counted, and no process outlives the command.
    """
    namespaces = ["--map-root-user", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    setup = 'PATH=$PATH:/usr/sbin:/sbin && ip link set lo up && hostname localhost && exec "$@"'
    return ["unshare", *namespaces, "sh", "-c", setup, "sh", *command]


def run(command: Command, *, watch_memory: bool) -> tuple[str, int]:
    """Returns the standard output, and the peak bytes of all processes together or 0."""
    words = [*TIME_LIMIT, *map(str, command)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        ) as process:
            peak_bytes = 0
            if watch_memory:
                peak_bytes = memory.peak_bytes(process.pid, lambda: process.poll() is not None)
        if process.returncode != 0:
            raise ProgramError(command, process.returncode, errors)
        output.seek(0)
        return output.read(), peak_bytes


class Resident:
    """A program that prints a line after its first turn, and takes another for each line it reads.

    It sleeps in between, and so pays for starting and compiling only once.
    """

    def __init__(self, command: Command, turn_limit: float = LIMIT_SECONDS) -> None:
        self.command = command
        self.turn_limit = turn_limit
        self.deadline = time.monotonic() + turn_limit
        self.errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        words, pipe = list(map(str, command)), subprocess.PIPE
        self.process = subprocess.Popen(words, 0, stdin=pipe, stdout=pipe, stderr=self.errors)

    def first_turn(self) -> tuple[str, int]:
        """Returns what `run` does."""
        peak = memory.peak_bytes(
            self.process.pid, lambda: self.answers_in(0) or time.monotonic() > self.deadline
        )
        return self.answer(), peak

    def next_turn(self) -> str:
        assert self.process.stdin
        self.deadline = time.monotonic() + self.turn_limit
        with suppress(BrokenPipeError):  # The missing answer reports why.
            self.process.stdin.write(b"\n")
        return self.answer()

    def answers_in(self, seconds: float) -> bool:
        assert self.process.stdout
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def answer(self) -> str:
        assert self.process.stdout
        if self.answers_in(max(0, self.deadline - time.monotonic())):
            line: bytes = self.process.stdout.readline()
            if line:
                return line.decode()
        else:
            self.process.kill()
            self.errors.write(f"its turn took over {self.turn_limit:g} seconds")
        raise ProgramError(self.command, self.process.wait(), self.errors)

    def close(self) -> None:
        with self.errors, self.process:
            self.process.kill()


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
