"""The pieces of Markdown that all reports use."""

import os
import platform
import re
from pathlib import Path


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def code(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def span(values: list[float], number_format: str) -> str:
    return f"{min(values):{number_format}} to {max(values):{number_format}}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB"


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def verdict(limit: float, is_met: bool) -> str:
    return f"{limit:g}: {'met' if is_met else '**missed**'}"
