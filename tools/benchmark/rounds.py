"""Lets the contenders take turns, which spreads the machine's slow moments over all of them."""

import json
import sys
from dataclasses import dataclass, field
from statistics import median

from tools.benchmark.contenders import Contender
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import BenchmarkError, Result, output_of, run
from tools.benchmark.workloads import Task


@dataclass
class Entry:
    """One contender on one task, and what it has shown so far."""

    contender: Contender
    task: Task
    rates: list[float] = field(default_factory=list)
    first: Result = field(default_factory=dict)  # What it printed in its first turn.
    peak_bytes: int = 0
    failure: str = ""  # Only a peer may fail.

    @property
    def rate(self) -> float:
        return median(self.rates)


def take_turn(entry: Entry, inputs: Inputs) -> None:
    """The first turn also gives the loss and the memory. No other is watched."""
    command = entry.contender.command(inputs, entry.task)
    if entry.first:
        output = output_of(command)
    else:
        output, entry.peak_bytes = run(command, watch_memory=True)
        entry.first = json.loads(output)
    entry.rates.append(json.loads(output)["examples_per_second"])


def run_rounds(entries: list[Entry], inputs: Inputs, rounds: int) -> None:
    for number in range(1, rounds + 1):
        for entry in (entry for entry in entries if not entry.failure):
            turn = f"round {number} of {rounds}: {entry.task.workload.name}, {entry.contender.name}"
            try:
                take_turn(entry, inputs)
                print(f"{turn}: {entry.rates[-1]:,.0f} examples/s", file=sys.stderr)
            except BenchmarkError as error:
                if not entry.contender.package:
                    raise
                print(f"{turn}: {error}", file=sys.stderr)
                entry.failure = str(error).splitlines()[-1]
