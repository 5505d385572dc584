"""Finds the peak memory of a process and all that it starts."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

INTERVAL_SECONDS = 0.02
GROWTH = 1.02


def parent_of(process: int) -> int:
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def resident_pages(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1])


def proportional_bytes(process: int) -> int:
    """PSS: a page that several processes share is divided among them."""
    sizes = Path(f"/proc/{process}/smaps_rollup").read_text()
    return 1024 * sum(map(int, re.findall(r"^Pss: +(\d+) kB", sizes, re.MULTILINE)))


class Family:
    def __init__(self, root: int) -> None:
        self.members = {root}
        self.seen: set[int] = set()

    def update(self) -> None:
        alive = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        for process in sorted(alive - self.seen):
            with contextlib.suppress(OSError):
                if parent_of(process) in self.members:
                    self.members.add(process)
        self.seen = alive
        self.members &= alive


def peak_bytes(process: subprocess.Popen[bytes]) -> int:
    """Waits for the process to end, and returns the largest sum of its family's PSS.

    Reading PSS walks the page tables under a lock that the process needs too. So that is done only
    when the resident size, a mere counter, has passed its record: mostly while the process starts.
    """
    family = Family(process.pid)
    peak = record_pages = 0
    while process.poll() is None:
        family.update()
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A member has ended.
            pages = sum(map(resident_pages, family.members))
            if pages > GROWTH * record_pages:
                peak = max(peak, sum(map(proportional_bytes, family.members)))
                record_pages = pages
        time.sleep(INTERVAL_SECONDS)
    return peak
