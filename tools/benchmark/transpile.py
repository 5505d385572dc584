"""Times the compiler on a large Paddle program and a large cluster."""

import os
from pathlib import Path
from statistics import median

from tools.benchmark.process import Usage, usage_of
from tools.benchmark.report import hardware, mebibytes, span, table

MODEL = "public/paddle/slot_dnn/rec_inference.pdmodel"
SLOTS = range(2, 410)
TRAINERS = SERVERS = 200
LAYOUTS = ("merged", "split-dense", "sliced")
TARGET_SECONDS = 2
ABSENT = f"$SHARDC_TEST_DATA does not hold {MODEL}"

JOB = """\
[model]
file = "slot_dnn.pdmodel"

[loss]
kind = "bce"

[optimizer]
rule = "adam"

[data]
format = "slots"
train = ["train.txt"]

[data.inputs]
label = { columns = ["click"] }
"""


def find_model() -> Path | None:
    root = os.environ.get("SHARDC_TEST_DATA")
    return Path(root, MODEL).resolve() if root and Path(root, MODEL).is_file() else None


def row(layout: str, results: list[Usage]) -> list[str]:
    seconds = [result.seconds for result in results]
    return [
        f"`{layout}`",
        f"{median(seconds):.2f}",
        span(seconds, ".2f"),
        mebibytes(max(result.peak_bytes for result in results)),
    ]


def measure_transpile(shardc: Path, model: Path, folder: Path, rounds: int) -> str:
    """Returns Markdown."""
    (folder / "slot_dnn.pdmodel").symlink_to(model)
    job, plan = folder / "slot_dnn.toml", folder / "slot_dnn.plan"
    job.write_text(JOB + "".join(f'{slot} = {{ columns = ["{slot}"] }}\n' for slot in SLOTS))
    cluster = ["--trainers", str(TRAINERS), "--servers", str(SERVERS)]
    results: dict[str, list[Usage]] = {layout: [] for layout in LAYOUTS}
    for _ in range(rounds):
        for layout, runs in results.items():
            runs.append(
                usage_of(
                    [shardc, "transpile", job, *cluster, "--layout", layout, "-o", plan, "--force"]
                )
            )
    return (
        f"`transpile` of slot_dnn for {TRAINERS} trainers and {SERVERS} servers, on {hardware()}. "
        f"Medians of interleaved rounds: {rounds}. The target is under {TARGET_SECONDS} s.\n\n"
    ) + table(
        ["layout", "seconds", "range", "peak RSS"],
        [row(layout, runs) for layout, runs in results.items()],
    )
