"""Measures what bf16 products cost the test AUC on UCI Adult."""

import json
import os
from pathlib import Path

from tools.benchmark.process import Command, ProgramError, output_of
from tools.benchmark.report import code, table, verdict

JOB = Path(__file__).parents[2] / "tests/fixtures/reference/census/job.toml"
TOLERANCE = 0.001


def measure_census(shardc: Path) -> str:
    """Returns Markdown."""
    folder = Path(os.environ.get("SHARDC_TEST_DATA", ""), "public/data/adult")
    if not folder.is_dir():
        return (
            "The census was skipped: it needs UCI Adult in `$SHARDC_TEST_DATA/public/data/adult`."
        )
    files: Command = ["--train", folder / "adult.data", "--test", folder / "adult.test"]

    def auc(*flags: str) -> float:
        result = json.loads(output_of([shardc, "run", JOB, *files, "--json", *flags]))
        return float(result["test"]["auc"])

    exact = auc()
    try:
        rounded = auc("--precision", "bf16")
    except ProgramError as error:
        if not error.refusal:
            raise
        return f"The census in bf16 was refused: {code(error.refusal)}"
    gap = abs(exact - rounded)
    cells = [f"{value:.5f}" for value in (exact, rounded, gap)]
    return table(
        ["the census", "f32", "bf16", "difference", "at most"],
        [["test AUC", *cells, verdict(TOLERANCE, gap <= TOLERANCE)]],
    )
