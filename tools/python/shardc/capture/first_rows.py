"""Gets the first training rows from the executable, encoded as the job says."""

import json
from collections.abc import Callable
from pathlib import Path

from shardc.capture.feeds import Batch, Call, batch_of
from shardc.command import run_command
from shardc.job import Entries, without_folder
from shardc.pytorch import torch

ROWS = 32
# A hashed input's values within this distance of zero are padding.
LEAST_HASH = 1 << 32


def first_rows(job: Path, arguments: Call, entries: Entries, warns: bool) -> Callable[[int], Batch]:
    """Returns a maker of batches, which replaces each hash by an id below a count."""
    text = run_command(
        *("encode", job, f"--rows={ROWS}"),
        rename=lambda text: without_folder(text, job.parent),
        warns=warns,
    )
    encoded = json.loads(text)
    lengths = {
        feed.name: [length for (length,) in encoded[f"{feed.name}.lengths"]]
        for feed in arguments.feeds
        if feed.is_flat and feed.name in encoded
    }
    rows = len(next(iter(lengths.values())) if lengths else next(iter(encoded.values())))

    def batch_with(count: int) -> Batch:
        def values_of(name: str, entry_name: str) -> torch.Tensor:
            is_float = any(isinstance(each, float) for row in encoded[name] for each in row)
            values = torch.tensor(encoded[name], dtype=torch.float64 if is_float else torch.int64)
            if is_float or not entries.is_hashed(entry_name):
                return values
            return torch.where(values.abs() < LEAST_HASH, values, 1 + values % (count - 1))

        values = {}
        for feed in arguments.feeds:
            if feed.name in encoded:
                values[feed.name] = values_of(feed.name, feed.name)
            # A float input has such a twin for the ids that a float could round.
            if (twin := f"{feed.name}.int64") in encoded:
                ids = values_of(twin, feed.name)
                values[feed.name] = torch.where(ids != 0, ids, values.get(feed.name, ids))
        return batch_of(arguments.feeds, rows, values, lengths)

    return batch_with
