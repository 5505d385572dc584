"""Runs one measured program."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 900

# The JSON object that the program printed, and `peak_bytes` of its largest process.
Result = dict[str, Any]


class BenchmarkError(Exception):
    pass


def output_of(
    command: Sequence[str | int | Path], environment: Mapping[str, str] | None = None
) -> str:
    words = [str(word) for word in command]
    finished = subprocess.run(
        words,
        env={**os.environ, **(environment or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode != 0:
        raise BenchmarkError(
            f"`{shlex.join(words)}` exited with status {finished.returncode}:\n"
            + finished.stderr.rstrip()
        )
    return finished.stdout


def run(
    command: Sequence[str | int | Path],
    *,
    one_core: bool,
    environment: Mapping[str, str] | None = None,
) -> tuple[str, float, int]:
    """Returns the standard output, the seconds from start to exit, and the peak bytes."""
    # The last core, because the first tends to serve the interrupts.
    pin = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))] if one_core else []
    limit = ["timeout", "--foreground", "--verbose", str(TIMEOUT_SECONDS)]
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child of this process would inherit its peak, so GNU time stands between them.
        timer = ["time", "--format=%e %M", f"--output={usage.name}"]
        output = output_of([*timer, *limit, *pin, *command], environment)
        seconds, kibibytes = usage.read().split()
        return output, float(seconds), 1024 * int(kibibytes)


def measure(
    command: Sequence[str | int | Path],
    *,
    one_core: bool,
    environment: Mapping[str, str] | None = None,
) -> Result:
    output, _, peak_bytes = run(command, one_core=one_core, environment=environment)
    return {**json.loads(output), "peak_bytes": peak_bytes}


def time_command(command: Sequence[str | int | Path]) -> Result:
    """For a program that does not time itself."""
    _, seconds, peak_bytes = run(command, one_core=False)
    return {"seconds": seconds, "peak_bytes": peak_bytes}
