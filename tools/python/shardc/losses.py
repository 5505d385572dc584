"""Turns `loss` and `label` into a job's [loss] sections."""

from collections.abc import Mapping
from typing import Any

from shardc.errors import Error, quoted
from shardc.job import Entries, Section, plain


def loss_sections(
    loss: Any, label: Any, keys: Mapping[str, Any], outputs: list[str], entries: Entries
) -> list[Section]:
    """Adds the labels and sample weights to `entries`. `keys` apply to every loss."""
    given = plain(loss if isinstance(loss, list | tuple) else [loss])
    if not all(isinstance(each, str | dict) for each in given):
        fix = "give a kind's name, a dict of [loss]'s keys, a list of those, or one function"
        raise Error("loss", f"{loss!r} is not a loss", fix)
    if not given:
        raise Error("loss", "this list is empty", "give one or more losses")
    for key in keys:
        if any(isinstance(each, dict) and each.get(key, keys[key]) != keys[key] for each in given):
            raise Error(key, "the loss itself says otherwise", "set it in one place")
    losses = [{**keys, **({"kind": each} if isinstance(each, str) else each)} for each in given]
    tasks = _tasks(label, outputs) if len(outputs) > 1 and "output" not in losses[0] else None
    if tasks and len(losses) in (1, len(tasks)):
        losses = [
            {"output": output, "label": own} | losses[index % len(losses)]
            for index, (output, own) in enumerate(tasks.items())
        ]
    elif len(losses) == len(outputs) > 1:
        losses = [{"output": name} | each for name, each in zip(outputs, losses, strict=True)]
    for each in losses:
        if isinstance(each.get("output"), int):
            each["output"] = f"output_{each['output']}"
        if each.get("kind") != "model":
            if (own := each.get("label", label)) is None:
                raise Error(
                    "label", f"the loss {each.get('kind')} needs a label", "name its column"
                )
            each["label"] = _one_entry("label", own, entries)
        if "sample_weight" in each:
            each["sample_weight"] = _one_entry("sample_weight", each["sample_weight"], entries)
    return losses


def _tasks(label: Any, outputs: list[str]) -> dict[str, Any] | None:
    """Returns each output's label, if `label` has one for each or names the outputs."""
    if isinstance(label, dict) and label.keys() <= set(outputs):
        return label
    if isinstance(label, list) and len(label) == len(outputs):
        return dict(zip(outputs, label, strict=True))
    return None


def _one_entry(place: str, given: Any, entries: Entries) -> str:
    name = entries.add(place, given)
    if not isinstance(name, str):
        cause = f"a loss takes one entry, but this has {quoted(name)}"
        raise Error(place, cause, "name columns, or give a dict with a label for each output")
    return name
