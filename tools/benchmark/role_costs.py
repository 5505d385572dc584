"""Runs a `shardc run` command until it has seen enough steps, and prints their costs as JSON.

It takes fixed ports and counts all of loopback, so it needs a network of its own.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

from tools.benchmark.workloads import WARM_UP_STEPS

FIRST_PORT = 7000
LEAST_STEPS = 20


def loopback_bytes() -> int:
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.partition(":")[2].split()[0]) for line in lines if " lo:" in line)


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        sys.exit("a role has ended")
    return time.clock_gettime(clock.value)


def metric(port: int, name: str) -> float:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"shardc_{name}{{"))


def await_step(job: subprocess.Popen[bytes], least: float) -> None:
    while job.poll() is None:
        with suppress(ConnectionError):
            if metric(FIRST_PORT, "step") >= least:
                return
        time.sleep(0.05)
    sys.exit(f"the job ended early, with status {job.returncode}")


def totals(pids: dict[str, list[int]]) -> dict[str, float]:
    trainers, servers = pids["trainer"], pids["server"]
    # A count is only as exact as the step's number, so this waits for a step to end.
    before = metric(FIRST_PORT, "step")
    while (step := metric(FIRST_PORT, "step")) == before:
        time.sleep(0.002)
    counted = {
        "steps": step,
        "trainer_seconds": sum(map(cpu_seconds, trainers)) / len(trainers),
        "server_seconds": sum(map(cpu_seconds, servers)),
        "bytes": loopback_bytes(),
    }
    if servers:
        nanoseconds = Path(f"/proc/{servers[0]}/schedstat").read_text().split()[0]
        counted["first_thread_seconds"] = int(nanoseconds) / 1e9
    return counted


def pids_of(job: subprocess.Popen[bytes], listing: Path) -> dict[str, list[int]]:
    if not listing.exists():
        return {"trainer": [job.pid], "server": []}
    roles = json.loads(listing.read_text())
    return {
        role: [each["pid"] for each in roles if each["role"] == role]
        for role in ("trainer", "server")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers-first", action="store_true", help="trainers get idle cores only")
    parser.add_argument("--warm-up", type=int, default=WARM_UP_STEPS, help="steps to leave out")
    parser.add_argument("seconds", type=float)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        flags = ["--out", out, "--metrics-endpoint", f"127.0.0.1:{FIRST_PORT}"]
        with subprocess.Popen([*arguments.command, *flags], stdout=subprocess.DEVNULL) as job:
            try:
                await_step(job, arguments.warm_up)
                pids = pids_of(job, Path(out, "roles.json"))
                for pid in pids["trainer"] if arguments.servers_first else ():
                    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
                first = totals(pids)
                time.sleep(arguments.seconds)
                await_step(job, first["steps"] + LEAST_STEPS)
                last = totals(pids)
            finally:
                job.kill()
    steps = last.pop("steps") - first["steps"]
    print(json.dumps({name: (last[name] - first[name]) / steps for name in last}))


if __name__ == "__main__":
    main()
