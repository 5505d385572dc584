"""Asks the executable about a run's checkpoint."""

import json
from pathlib import Path

from shardc.command import run_command
from shardc.errors import Error

# A hashed table has "any" rows.
Shape = tuple[int | str, ...]


def has_checkpoint(folder: Path) -> bool:
    return any(folder.glob("checkpoint-*/manifest.json"))


def plan_in(folder: Path) -> Path:
    """Returns the newest plan of a run's folder, or the plan of a checkpoint's own folder."""
    manifests = [*folder.glob("manifest.json"), *folder.glob("checkpoint-*/manifest.json")]
    if not manifests:
        raise Error(str(folder), "there is no checkpoint here", "name the `out` folder of a run")
    newest = max(manifests, key=lambda path: (len(path.parent.name), path.parent.name))
    return newest.with_name("model.plan")


def newest_step(folder: Path) -> int:
    return int(plan_in(folder).parent.name.removeprefix("checkpoint-"))


def shapes_in(folder: Path) -> dict[str, Shape]:
    summary = json.loads(run_command("inspect", plan_in(folder), "--json"))
    return {parameter["name"]: tuple(parameter["shape"]) for parameter in summary["parameters"]}
