"""Hands data frames to the executable as files, and gives results back as the caller's kind."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shardc.errors import Error, suggest

# A trainer holds a record batch whole, and reads only its own.
BATCH_ROWS = 1 << 14
# Each cast waits for the interpreter's lock, which a capture holds, so casts are few and large.
CAST_ROWS = 1 << 20


def _is_polars(data: Any) -> bool:
    return type(data).__module__.startswith("polars")


def literal_pattern(path: Path) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", str(path))


def patterns_of(data: Any) -> list[str] | None:
    """Returns absolute globs, or None if the data is not a path or a list of paths."""
    paths = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return None
    here = Path(literal_pattern(Path.cwd()))
    return [
        literal_pattern(Path(path).absolute()) if Path(path).exists() else str(here / path)
        for path in paths
    ]


def _columns_of(data: Any, place: str) -> list[Any]:
    if _is_polars(data):
        return list(data.collect_schema())
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(data.column_names)
    if isinstance(data, pd.DataFrame | Mapping):
        return list(data)
    raise Error(
        place,
        f"a {type(data).__name__} is not data that shardc reads",
        "give a pandas or Polars frame, an Arrow table, a dict of arrays, or paths",
    )


def _find(wanted: str, columns: list[Any], place: str) -> Any:
    """As in a file, a name matches in any letter case unless it matches exactly."""
    found = [column for column in columns if str(column) == wanted] or [
        column for column in columns if str(column).lower() == wanted.lower()
    ]
    if not found:
        raise Error(place, f"there is no column '{wanted}'", suggest(wanted, map(str, columns)))
    if len(found) > 1:
        raise Error(
            place, f"{len(found)} columns are named '{wanted}'", "rename or drop all but one"
        )
    return found[0]


def those_in(data: Any, wanted: Iterable[str], place: str) -> list[str]:
    present = {str(column).lower() for column in _columns_of(data, place)}
    return [name for name in wanted if name.lower() in present]


def _array_of(column: Any, name: str, place: str) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if _is_polars(column):
        return column.to_arrow()
    try:
        column = column.numpy(force=True) if type(column).__module__ == "torch" else column
        if getattr(column, "ndim", 1) > 1:
            return pa.FixedSizeListArray.from_arrays(
                column.reshape(-1), math.prod(column.shape[1:])
            )
        # NaN is an empty cell as it is, so plain numbers need no search for it, and no copy.
        is_plain = (
            isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype.kind in "iuf"
        )
        return pa.array(np.asarray(column)) if is_plain else pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise Error(
            place,
            f"the column '{name}' does not hold values of one type: {error}",
            "convert it, such as with astype(str) for ids or pandas.to_numeric for numbers",
        ) from error


def table_of(data: Any, wanted: Iterable[str] | None, place: str, known: Any = None) -> Any:
    """Returns an Arrow table of the wanted columns, or of all. `known` has some already."""
    columns = _columns_of(data, place)
    names = dict.fromkeys(map(str, columns) if wanted is None else wanted)
    found = dict.fromkeys(_find(name, columns, place) for name in names)
    if _is_polars(data):
        data = data.lazy().select(list(found)).collect()
    have = set() if known is None else set(known.column_names)
    arrays = {
        str(each): known[str(each)] if str(each) in have else _array_of(data[each], each, place)
        for each in found
    }
    if len({len(array) for array in arrays.values()}) > 1:
        raise Error(place, "the columns differ in length", "give each a value for every row")
    return pa.table(arrays)


def rows_of(data: Any, wanted: Iterable[str], place: str, known: Any = None) -> Any:
    """Like `table_of`, for data that must have rows."""
    table = table_of(data, wanted, place, known)
    if not table.num_rows:
        raise Error(place, "this frame has no rows", "give one that has, or leave it out")
    return table


def _narrowest_type(column: Any) -> Any:
    """The time to write a frame goes with its bytes, and most ids need half of theirs."""
    if column.type != pa.int64():
        return column.type
    size = max(abs(each or 0) for each in pc.min_max(column).as_py().values())
    return next(
        (each for each in (pa.int8(), pa.int16(), pa.int32()) if size < 1 << (each.bit_width - 1)),
        column.type,
    )


def write_table(table: Any, path: Path) -> None:
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=4 * BATCH_ROWS)
        return
    schema = pa.schema(zip(table.column_names, map(_narrowest_type, table.columns), strict=True))
    whole = table.unify_dictionaries()
    with pa.ipc.new_file(path, schema) as writer:
        for first in range(0, len(whole), CAST_ROWS):
            writer.write_table(whole.slice(first, CAST_ROWS).cast(schema, safe=False), BATCH_ROWS)


def beside(data: Any, keep: list[str], results: Mapping[str, Any]) -> Any:
    """Returns the kept columns as they are and then the results, as the same kind of frame."""
    columns = _columns_of(data, "keep")
    kept = list(dict.fromkeys(_find(name, columns, "keep") for name in keep))
    if clashes := [name for name in kept if name in results]:
        raise Error("keep", f"an output is also named '{clashes[0]}'", "rename that column")
    table = pa.table(results)
    if _is_polars(data):
        import polars as pl

        return pl.DataFrame([*data.lazy().select(kept).collect(), *pl.DataFrame(table)])
    if isinstance(data, pd.DataFrame):
        return pd.concat([data[kept], table.to_pandas().set_axis(data.index)], axis=1)
    joined = pa.table({**{name: data[name] for name in kept}, **results})
    return joined.to_pandas() if isinstance(data, Mapping) else joined
