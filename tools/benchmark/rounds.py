"""Lets the contenders take turns, which spreads the machine's slow moments over all of them."""

import json
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import product
from statistics import median

from tools.benchmark.contenders import Contender
from tools.benchmark.inputs import Inputs
from tools.benchmark.process import ProgramError, Resident, Result, output_of, run
from tools.benchmark.workloads import Task


@dataclass
class Entry:
    """One contender on one task, and what it has shown so far."""

    contender: Contender
    task: Task
    rates: list[float] = field(default_factory=list)
    first: Result = field(default_factory=dict)  # What it printed in its first turn.
    peak_bytes: int = 0
    failure: str = ""
    resident: Resident | None = None

    @property
    def rate(self) -> float:
        return median(self.rates)


def take_turn(entry: Entry, inputs: Inputs, residents: ExitStack) -> None:
    """The first turn also gives the loss and the memory. No other is watched."""
    if entry.resident:
        output = entry.resident.next_turn()
    elif entry.first:
        output = output_of(entry.contender.command(inputs, entry.task))
    else:
        command = entry.contender.command(inputs, entry.task)
        if entry.contender.stays:
            entry.resident = residents.enter_context(closing(Resident(command)))
            output, entry.peak_bytes = entry.resident.first_turn()
        else:
            output, entry.peak_bytes = run(command, watch_memory=True)
        entry.first = json.loads(output)
    entry.rates.append(json.loads(output)["examples_per_second"])


def excuse(entry: Entry, error: ProgramError) -> str:
    """Why the benchmark goes on without this entry, or nothing if it must end."""
    if entry.contender.package:
        return str(error).splitlines()[-1]
    return error.refusal if entry.contender.may_be_refused else ""


def run_rounds(entries: list[Entry], inputs: Inputs, rounds: int) -> None:
    with ExitStack() as residents:
        for number, entry in product(range(1, rounds + 1), entries):
            if entry.failure:
                continue
            turn = f"round {number} of {rounds}: {entry.task}, {entry.contender.name}"
            try:
                take_turn(entry, inputs, residents)
                print(f"{turn}: {entry.rates[-1]:,.0f} examples/s", file=sys.stderr)
            except ProgramError as error:
                entry.failure = excuse(entry, error)
                if not entry.failure:
                    raise
                print(f"{turn}: {error}", file=sys.stderr)
