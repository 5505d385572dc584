"""The `retrieval` keyword, and the frames that a run keeps for scoring later."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import tomli_w

from shardc.errors import Error
from shardc.frames import literal_pattern, patterns_of, table_of, those_in, write_table
from shardc.job import Section, plain

# The job's key for each file that a run's folder may hold.
KEPT_FILES = {"retrieval.items": "shardc.items.parquet", "data.train": "shardc.train_keys.parquet"}


@dataclass
class Retrieval:
    # All keys but `items`, and none if the job has no such section.
    keys: Section
    items: Any = None

    @staticmethod
    def of(given: Any) -> "Retrieval":
        if given is None:
            return Retrieval({})
        if not isinstance(given, Mapping) or given.get("items") is None:
            fix = "give the keys of [retrieval], with a frame or paths as `items`"
            raise Error("retrieval", "this must be a dict that has `items`", fix)
        return Retrieval(plain({**given, "items": None}), given["items"])

    def negatives(self) -> int:
        negatives = self.keys.get("negatives", {"count": 1})
        count = negatives.get("count") if isinstance(negatives, dict) else None
        if not isinstance(count, int) or count < 1:
            fix = "give {'count': 64}, with `by` and `power` as you like"
            raise Error("retrieval", "`negatives` needs a `count` of 1 or more", fix)
        return count if "negatives" in self.keys else 0

    def columns(self) -> list[str]:
        return [str(self.keys[key]) for key in ("key", "group_by") if key in self.keys]

    def columns_beyond(self, train: Any, inputs: list[str]) -> list[str]:
        """Returns the inputs' columns that the frame of candidates has, and `train` lacks."""
        if train is None or self.items is None or patterns_of(self.items):
            return []
        present = those_in(train, inputs, "train")
        return [name for name in those_in(self.items, inputs, "items") if name not in present]

    def with_types_of(self, table: Any, columns: list[str]) -> Any:
        """Returns a table that also has the types of these columns of the candidates."""
        if not columns:
            return table
        return pa.schema(
            [*table.schema, *table_of(self.items, columns, "items").schema]
        ).empty_table()

    def write_items(self, path: Path, inputs: list[str]) -> list[str]:
        """Returns the candidates' files. A frame becomes `path`."""
        if patterns := patterns_of(self.items):
            return patterns
        wanted = [*self.columns()[:1], *those_in(self.items, inputs, "items")]
        write_table(table_of(self.items, wanted, "items"), path)
        return [path.name]

    def keep(self, folder: Path, train: Any, inputs: list[str]) -> None:
        """The job that the run stores names temporary files in place of frames."""
        for name in KEPT_FILES.values():
            (folder / name).unlink(missing_ok=True)
        if self.items is None:
            return
        self.write_items(folder / KEPT_FILES["retrieval.items"], inputs)
        if patterns_of(train) is None:
            keys = table_of(train, those_in(train, self.columns(), "train"), "train")
            write_table(keys, folder / KEPT_FILES["data.train"])


def override(key: str, patterns: list[str]) -> str:
    return f"--set={tomli_w.dumps({'value': patterns}).replace('value', key, 1)}"


def overrides_in(folder: Path) -> list[str]:
    files = {key: folder / name for key, name in KEPT_FILES.items()}
    return [override(key, [literal_pattern(file)]) for key, file in files.items() if file.exists()]
