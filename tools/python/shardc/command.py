"""Calls the executable, and turns what it reports into events, warnings and errors."""

import json
import logging
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shardc.errors import Error, file_errors, suggest, warn

Event = dict[str, Any]
PathLike = str | os.PathLike[str]

CLUSTER_FLAGS = (
    *("mode", "trainers", "servers", "layout"),
    *("max_staleness", "geo_steps", "memory_per_role"),
)
DEVICE_FLAGS = ("threads", "input_workers", "device", "devices", "tf32", "precision")


def executable() -> str:
    return os.environ.get("SHARDC_EXECUTABLE") or str(Path(__file__).parent / "bin" / "shardc")


def path_of(given: Any, place: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise Error(place, f"{given!r} is not a path", "give a text or a Path")
    return Path(given).absolute()


def check_keywords(keywords: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in keywords:
        if key not in known:
            raise Error(key, "there is no such keyword", suggest(key, known))


def flags_of(keywords: Mapping[str, Any], known: tuple[str, ...]) -> list[str]:
    check_keywords(keywords, known)
    flags = []
    for key, value in keywords.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif isinstance(value, list | tuple):
            flags.append(f"{flag}={','.join(map(str, value))}")
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with file_errors(), tempfile.TemporaryDirectory(prefix="shardc-") as folder:
        yield Path(folder)


def move_files(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if file.exists():
            shutil.move(file, folder / file.name)


def _stop(process: "subprocess.Popen[str]") -> None:
    """Lets a run save, unless the wait is interrupted too."""
    try:
        process.terminate()
        process.communicate()
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise


def run_command(
    *arguments: PathLike,
    on_event: Callable[[Event], None] = lambda event: None,
    rename: Callable[[str], str] = lambda text: text,
    warns: bool = True,
) -> str:
    """Returns the standard output. `rename` puts the user's names in place of temporary files."""
    failure: Event | None = None
    other_lines = []
    with file_errors(), tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = subprocess.Popen(
            [executable(), f"--caller={os.getpid()}", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # Otherwise a terminal's interrupt would reach it as well, and count as a second one.
            start_new_session=True,
        )
        try:
            for line in process.stderr or ():
                if not line.startswith('{"event":'):
                    other_lines.append(line)
                    continue
                event = json.loads(line)
                if event["event"] == "error":
                    failure = event
                elif event["event"] not in ("warning", "note"):
                    on_event(event)
                elif warns:
                    say = warn if event["event"] == "warning" else logging.getLogger("shardc").info
                    say(rename(f"{event['place']}: {event['text']}".removeprefix(": ")))
            process.communicate()
        except BaseException:
            _stop(process)
            raise
        output.seek(0)
        if process.returncode == 0:
            return output.read()
    if failure is None:
        status = process.returncode
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise Error(
            f"shardc {arguments[0]}",
            f"the process ended unexpectedly ({ending})\n{''.join(other_lines[-10:])}".strip(),
            "if the system killed it, give it more memory; with `out`, `resume=True` goes on",
        )
    notes = "".join(
        f"\n{note['place'] + ': ' if note['place'] else ''}note: {note['text']}"
        for note in failure["notes"]
    )
    raise Error(*map(rename, (failure["place"], failure["cause"] + notes, failure["fix"])))
