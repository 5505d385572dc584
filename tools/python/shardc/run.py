"""A trained model: its checkpoint, and what can be done with it."""

import json
import operator
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash
from safetensors.numpy import load_file

from shardc.checkpoints import plan_in, shapes_in
from shardc.command import DEVICE_FLAGS, PathLike, flags_of, path_of, run_command, scratch_folder
from shardc.errors import Error, file_errors, warn
from shardc.explanation import Explanation, explain
from shardc.frames import beside, literal_pattern, patterns_of, table_of, those_in, write_table
from shardc.job import without_folder
from shardc.retrieval import override, overrides_in


def _names(given: str | Sequence[str]) -> list[str]:
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]


def _patterns_for(data: Any, columns: list[str] | None, file: Path) -> list[str]:
    """A frame becomes `file`. The command says which of the columns it cannot do without."""
    if patterns := patterns_of(data):
        return patterns
    wanted = those_in(data, columns, file.stem) if columns else None
    write_table(table_of(data, wanted or None, file.stem), file)
    return [literal_pattern(file)]


def _spread(predictions: Any) -> dict[str, Any]:
    """Gives each value of an output a column, as the command's CSV does."""
    columns = {}
    for name, column in zip(predictions.column_names, predictions.columns, strict=True):
        if not pa.types.is_nested(column.type):
            columns[name] = column
            continue
        width = pc.max(pc.list_value_length(column)).as_py() or 0
        columns |= {f"{name}_{index}": pc.list_element(column, index) for index in range(width)}
    return columns


def _hashed(value: Any, namespace: str) -> int:
    """Spells a value as docs/reference/data.md says a columnar file's is."""
    if isinstance(value, bytes):
        text = value.decode(errors="ignore")
        value = text if text.encode() == value else value.hex()
    if isinstance(value, bool):
        value = str(value).lower()
    elif pd.isna(value) is True:
        value = ""
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    elif not isinstance(value, str | int | np.integer):
        fix = "give the text that docs/reference/data.md lists for its type"
        raise Error("ids", f"{value!r} is neither text nor a whole number", fix)
    text = re.sub(r"^([-+]?[0-9]+)\.0+$", r"\1", str(value).strip(" \t"))
    seed = xxhash.xxh3_64_intdigest(namespace.encode())
    return int(xxhash.xxh3_64_intdigest(text.encode(), seed=seed))


class Run:
    """What `fit` returns. `Run(folder)` opens an earlier run, whose `metrics` are then empty."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = path_of(folder, "folder")
        self.metrics: dict[str, Any] = {}
        # The columns that predicting and scoring read, where those are known.
        self._features: list[str] | None = None
        self._columns: list[str] | None = None
        plan_in(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, metrics={self.metrics})"

    @property
    def history(self) -> pd.DataFrame:
        """A row for each line of metrics.jsonl, with columns such as `loss` and `valid.auc`."""
        with file_errors(), (self.folder / "metrics.jsonl").open(encoding="utf-8") as lines:
            return pd.json_normalize([json.loads(line) for line in lines])

    def plot(self) -> Any:
        """Draws the losses and each metric over the steps, and returns matplotlib's axes."""
        from matplotlib import pyplot

        history = self.history
        panels: dict[str, list[str]] = {"loss": []}
        for column in history.select_dtypes("number"):
            metric = column.removeprefix("valid.").removeprefix("test.")
            if metric == "loss" or (metric != column and not metric.endswith("examples")):
                panels.setdefault(metric, []).append(column)
        size = (4 * len(panels), 3)
        axes = pyplot.subplots(1, len(panels), figsize=size, squeeze=False, layout="tight")[1][0]
        for panel, (metric, columns) in zip(axes, panels.items(), strict=True):
            for column in columns:
                points = history[["step", column]].dropna()
                label = column.partition(".")[0] if "." in column else "train"
                colour = {"train": "C0", "valid": "C1", "test": "C2"}[label]
                panel.plot(points["step"], points[column], ".-", color=colour, label=label)
            panel.set(xlabel="step", title=metric)
            panel.legend()
        return axes

    def _score(
        self,
        command: str,
        flag: str,
        data: Any,
        columns: list[str] | None,
        scratch: Path,
        *rest: PathLike,
    ) -> str:
        flags = [f"--from={self.folder}", *overrides_in(self.folder)]
        files = _patterns_for(data, columns, scratch / "data.arrow")
        return run_command(
            command,
            plan_in(self.folder),
            *flags,
            *rest,
            flag,
            *files,
            rename=lambda text: without_folder(text, scratch),
        )

    def predict(
        self,
        data: Any,
        keep: str | Sequence[str] = (),
        outputs: str | Sequence[str] = (),
        **device: Any,
    ) -> Any:
        """Returns the `keep` columns and the outputs, as the kind of frame that `data` is.

        With `outputs`, such as one tower's vector, only the columns that those need are read.
        """
        copied = list(dict.fromkeys(_names(keep))) if patterns_of(data) else []
        flags = [
            *(f"--keep={name}" for name in copied),
            *(f"--outputs={name}" for name in _names(outputs)),
            *flags_of(device, DEVICE_FLAGS),
        ]
        with scratch_folder() as scratch:
            file = scratch / "predictions.parquet"
            self._score("predict", "--input", data, self._features, scratch, "-o", file, *flags)
            table = pq.read_table(file)
        results = _spread(table.drop_columns(copied))
        if patterns_of(data):
            return beside({name: table[name] for name in copied}, copied, results)
        return beside(data, _names(keep), results)

    def evaluate(self, data: Any, items: Any = None, **device: Any) -> dict[str, Any]:
        """Returns the metrics of these rows. `items` replaces the candidates of `retrieval`."""
        flags = ["--json", *flags_of(device, DEVICE_FLAGS)]
        with scratch_folder() as scratch:
            if items is not None:
                files = _patterns_for(items, self._columns, scratch / "items.arrow")
                flags.append(override("retrieval.items", files))
            text = self._score("eval", "--test", data, self._columns, scratch, *flags)
        return dict(json.loads(text))

    def export(
        self,
        path: PathLike,
        force: bool = False,
        outputs: str | Sequence[str] = (),
        since: "Run | PathLike | None" = None,
    ) -> None:
        """Writes the model for serving to FILE.onnx, or its weights to .safetensors or .pdparams.

        `outputs` keeps only what those need. `since` writes the delta from an earlier run.
        """
        flags = [f"--outputs={name}" for name in _names(outputs)] + ["--force"] * force
        if since is not None:
            earlier = since.folder if isinstance(since, Run) else path_of(since, "since")
            flags.append(f"--since={earlier}")
        run_command(
            "export",
            self.folder,
            f"--output={path_of(path, 'path')}",
            *flags,
            rename=lambda text: text.replace("--force", "force=True"),
        )

    def rows(self, table: str, ids: Iterable[Any], namespace: str | None = None) -> Any:
        """Returns a table's rows as an array. With `namespace`, the ids are values to hash."""
        shape = shapes_in(self.folder).get(table, ("any",))
        if isinstance(ids, str) or not isinstance(ids, Iterable):
            raise Error("ids", f"{ids!r} is not a list of ids", f"give [{ids!r}]")
        values = ids.tolist() if hasattr(ids, "tolist") else list(ids)
        if namespace is not None:
            count = shape[0] if isinstance(shape[0], int) else 1 << 64
            values = [_hashed(value, namespace) % count for value in values]
        if not values:
            return np.zeros((0, *shape[1:]), np.float32)
        try:
            text = "\n".join(str(operator.index(value)) for value in values)
        except TypeError as error:
            fix = "for values that an input hashes, give its `namespace`, or else its column's name"
            raise Error("ids", f"an id is not an integer: {error}", fix) from error
        with scratch_folder() as scratch:
            (scratch / "ids").write_text(text)
            file = scratch / "rows.safetensors"
            run_command(
                "export", self.folder, "-o", file, f"--parameter={table}", "--ids", scratch / "ids"
            )
            rows = load_file(file)[f"{table}.rows"]
        if shape[0] == "any" and not rows.any():
            warn(f"'{table}' has a row for none of these ids, so all are zeros; check `namespace`")
        return rows

    def explain(self) -> Explanation:
        """Shows the placement and the costs on the run's cluster."""
        return explain(plan_in(self.folder))
