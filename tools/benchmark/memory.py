"""Finds the peak memory of a process and all that it starts."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

INTERVAL_SECONDS = 0.02
SAMPLES_PER_SCAN = 10  # Listing all processes costs more than looking at ours.
GROWTH = 1.02


def number_in(process: int, file: str, pattern: bytes) -> int:
    """Gives 0 for a process that has ended."""
    try:
        found = re.search(pattern, Path(f"/proc/{process}/{file}").read_bytes())
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return 0
    return int(found[1]) if found else 0


def parent_of(process: int) -> int:
    return number_in(process, "status", rb"\nPPid:\s+(\d+)")


def resident_pages(process: int) -> int:
    return number_in(process, "statm", rb" (\d+)")


def proportional_bytes(process: int) -> int:
    """PSS: a page that several processes share is divided among them."""
    return 1024 * number_in(process, "smaps_rollup", rb"\nPss:\s+(\d+) kB")


class ProcessTree:
    def __init__(self, root: int) -> None:
        self.members = {root}
        self.seen: set[int] = set()

    def find_members(self) -> None:
        alive = {int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit()}
        parents = {process: parent_of(process) for process in alive - self.seen}
        while born := {child for child in parents if parents[child] in self.members} - self.members:
            self.members |= born
        self.members &= alive
        self.seen = alive


def peak_bytes(process: int, is_done: Callable[[], bool]) -> int:
    """Waits until `is_done`, and returns the largest sum of the PSS of the process's tree.

    Reading PSS walks the page tables under a lock that the process needs too. So that is done only
    when the resident size, a mere counter, has passed its record: mostly while the process starts.
    """
    family = ProcessTree(process)
    peak = record_pages = looks = 0
    while not is_done():
        # Every look at first, or a short run could peak and end unseen.
        if looks < SAMPLES_PER_SCAN or looks % SAMPLES_PER_SCAN == 0:
            family.find_members()
        looks += 1
        pages = sum(map(resident_pages, family.members))
        if pages > GROWTH * record_pages:
            family.find_members()
            peak = max(peak, sum(map(proportional_bytes, family.members)))
            record_pages = pages
        time.sleep(INTERVAL_SECONDS)
    return peak
