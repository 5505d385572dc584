"""Runs a `shardc run` command as one trainer and its servers, and prints their costs as JSON.

It takes fixed ports and counts all of loopback, so it needs a network of its own.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

FIRST_PORT = 7000


def loopback_bytes() -> int:
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.partition(":")[2].split()[0]) for line in lines if " lo:" in line)


def cpu_seconds(role: subprocess.Popen[bytes]) -> float:
    """Waits for the role to end."""
    _, status, usage = os.wait4(role.pid, 0)
    if status != 0:
        sys.exit(f"a role exited with status {os.waitstatus_to_exitcode(status)}")
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", type=int)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    own, *others = (f"127.0.0.1:{FIRST_PORT + index}" for index in range(1 + arguments.servers))
    endpoints = ["--trainer-endpoints", own, "--server-endpoints", ",".join(others)]

    def start(role: str, index: int) -> subprocess.Popen[bytes]:
        command = [*arguments.command, *endpoints, "--role", role, "--index", str(index)]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    servers = [start("server", index) for index in range(arguments.servers)]
    costs = {
        "trainer_seconds": cpu_seconds(start("trainer", 0)),
        "server_seconds": sum(map(cpu_seconds, servers)),
        "bytes": loopback_bytes(),
    }
    print(json.dumps(costs))


if __name__ == "__main__":
    main()
