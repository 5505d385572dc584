"""How long a run's checkpoints held up its training, and what they wrote."""

import json
from pathlib import Path

from tools.benchmark.report import mebibytes, table


def checkpoint_rows(out: Path, trace: Path, memory_ratio: float) -> list[list[str]]:
    """A row for each checkpoint in the run's trace. Trainer 0's span is the longest of a step."""
    events = json.loads(trace.read_text())["traceEvents"]
    spans = sorted(
        (each for each in events if each["name"] == "checkpoint"), key=lambda each: each["dur"]
    )
    rows = []
    for step, span in sorted({each["args"]["step"]: each for each in spans}.items()):
        folder = out / f"checkpoint-{step}"
        pause = span["dur"] / 1e6
        writing = (folder / "manifest.json").stat().st_mtime - span["ts"] / 1e6
        sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
        # A base has the step in its name too.
        written = sum(size for name, size in sizes.items() if name.count(".") == 1)
        times = f"{pause:.3f}", f"{writing:.1f}", f"{pause / writing:.3f}"
        share = f"{written / sum(sizes.values()):.3f}"
        rows.append([*times, mebibytes(written), share, f"{memory_ratio:.2f}"])
    return rows


def checkpoint_table(whole: list[str], changes: list[str]) -> str:
    header = ["checkpoint", "pause, s", "writing, s", "ratio", "written", "÷ its folder"]
    return table(
        [*header, "memory ÷ training alone"],
        [["the first", *whole], ["after 1% of the rows changed", *changes]],
    )
