"""The embedding tables that stay in the run, because the module cannot hold them."""

from typing import Any

from shardc.capture.model import Model
from shardc.errors import Error, suggest
from shardc.job import Section
from shardc.pytorch import torch

SAMPLED_ROWS = 4096


def _initializer_like(table: Any) -> Section:
    if table.is_meta:
        return {"kind": "normal", "std": 1.0}  # What nn.Embedding would have drawn.
    sample = torch.atleast_1d(table.detach())[:SAMPLED_ROWS].double()
    size = float(sample.square().mean().sqrt())
    return {"kind": "normal", "std": float(f"{size:.3g}")} if size > 0 else {"kind": "zeros"}


def table_sections(given: Any, model: Model) -> dict[str, Section]:
    """Returns [tables] under the parameters' first names, with `init` wherever rows are drawn."""
    if not isinstance(given, dict) or not all(isinstance(each, dict) for each in given.values()):
        fix = 'write it as {"items.weight": {"kind": "hashed"}}'
        raise Error("tables", "this must be a dict with a dict for each table", fix)
    sections: dict[str, Section] = {name: {} for name in sorted(model.on_meta)}
    for name, section in given.items():
        if name not in model.first_names:
            cause = f"the module has no parameter '{name}'"
            raise Error("tables", cause, suggest(name, model.first_names))
        sections[model.first_names[name]] = dict(section)
    for name, section in sections.items():
        table = model.originals[name]
        grows = isinstance(section.get("rows"), int) and (section["rows"],) > table.shape[:1]
        if table.is_meta or grows or section.get("kind") == "hashed":
            section.setdefault("init", _initializer_like(table))
    return sections


def hashed_in(sections: dict[str, Section]) -> set[str]:
    return {name for name, section in sections.items() if section.get("kind") == "hashed"}


def staying_in_run(sections: dict[str, Section]) -> set[str]:
    return {name for name, section in sections.items() if {"init", "rows"} & section.keys()}
