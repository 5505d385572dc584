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


def measure(
    command: Sequence[str | int | Path],
    *,
    one_core: bool,
    environment: Mapping[str, str] | None = None,
) -> Result:
    words = [str(word) for word in command]
    # The last core, because the first tends to serve the interrupts.
    pin = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))] if one_core else []
    limit = ["timeout", "--foreground", "--verbose", str(TIMEOUT_SECONDS)]
    with tempfile.NamedTemporaryFile("r") as peak:
        # A child of this process would inherit its peak, so GNU time stands between them.
        finished = subprocess.run(
            ["time", "--format=%M", f"--output={peak.name}", *limit, *pin, *words],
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
        return {**json.loads(finished.stdout), "peak_bytes": 1024 * int(peak.read())}
