"""Runs one batch through PyTorch and through shardc, and refuses a model on which they differ."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load_file, save_file

from shardc.capture.feeds import Batch
from shardc.capture.graphs import Capture
from shardc.capture.reference import Reference, Step
from shardc.command import run_command
from shardc.errors import Error
from shardc.frames import write_table
from shardc.job import Section, without_folder, write_job
from shardc.pytorch import torch

# One step of SGD reveals the gradient. So large a rate keeps it clear of the weights' rounding.
LEARNING_RATE = 2.0**16
# The most that a tensor may be off, relative to its largest value, and to that of all its kind.
TOLERANCE, FLOOR = 1e-4, 1e-6
MOST_BYTES_COPIED = 1 << 24


def tables_by_row(
    captured: Capture, staying: Collection[str], valueless: Collection[str]
) -> dict[str, bool]:
    """Returns the tables of which only touched rows take part, and whether the module has those."""
    weights = captured.model.weights()
    return {
        name: name not in valueless
        for name in captured.survey.tables & captured.file.read
        if name in staying or weights[name].numel() * 4 > MOST_BYTES_COPIED
    }


def _array_of(values: torch.Tensor) -> Any:
    return pa.array((values if values.is_floating_point() else values.long()).flatten().numpy())


def _write_rows(captured: Capture, batch: Batch, targets: Mapping[str, Any], path: Path) -> Section:
    """Returns the entries that read the values back as they are."""
    columns: dict[str, Any] = {}

    def add(name: str, array: Any) -> str:
        """Errors about a value name its column, so that keeps the user's name where it can."""
        while name in columns:
            name += "'"
        columns[name] = array
        return name

    entries: Section = {}
    for feed in captured.call.feeds:
        values = batch.tensors[feed.name]
        if feed.offsets_of is not None:
            entries[feed.name] = {"offsets_of": feed.offsets_of}
        elif feed.is_flat:
            lists = pa.ListArray.from_arrays(
                [0, *accumulate(batch.lengths[feed.name])], _array_of(values)
            )
            entries[feed.name] = {"columns": [add(feed.name, lists)]}
        else:
            names = (
                feed.columns
                if len(feed.columns) == feed.width
                else [f"{feed.name}[{at}]" for at in range(feed.width)]
            )
            arrays = map(_array_of, values.reshape(batch.rows, -1).T.contiguous())
            entries[feed.name] = {"columns": [*map(add, names, arrays)]}
    for output, target in targets.items():
        width = target.numel() // batch.rows
        lists = pa.FixedSizeListArray.from_arrays(_array_of(target), width)
        entries[f"target:{output}"] = {
            "columns": [add(f"target:{output}", lists)],
            "max_length": width,
        }
    write_table(pa.table(columns), path)
    return entries


def _write_job(
    captured: Capture, batch: Batch, scored: Collection[str], reference: Reference, folder: Path
) -> Path:
    (folder / "first_rows").mkdir()
    job: Section = {
        "model": {"file": str(captured.file.write_held_still(captured.numbers_draws))},
        "loss": [
            {"kind": "mse", "output": name, "label": f"target:{name}"}
            if name in reference.targets
            else {"kind": "model", "output": name}
            for name in scored
        ],
        "optimizer": {"rule": "sgd", "lr": LEARNING_RATE},
        "tables": {
            name: {"kind": "hashed", "init": {"kind": "zeros"}} for name in reference.tables
        },
        "data": {
            "train": ["first_rows/train.arrow"],
            "inputs": _write_rows(
                captured, batch, reference.targets, folder / "first_rows/train.arrow"
            ),
        },
        "train": {"batch": batch.rows, "shuffle": False},
    }
    rows: dict[str, torch.Tensor] = {}
    for name, table in reference.tables.items():
        rows |= {f"{name}.ids": torch.tensor([*table.rows]), f"{name}.rows": table.values()}
    if rows:
        save_file(rows, folder / "proof.safetensors")
        job["model"]["weights"] = "proof.safetensors"
    write_job(job, folder / "proof.toml")
    return folder / "proof.toml"


def _step_in_shardc(captured: Capture, reference: Reference, job: Path) -> Step:
    folder, step = job.parent, Step()

    def command(*arguments: Any) -> None:
        run_command(*arguments, rename=lambda text: without_folder(text, folder), warns=False)

    if captured.survey.predicted:
        rows, file = folder / "first_rows/train.arrow", folder / "proof.parquet"
        command("predict", job, "--input", rows, "-o", file, "--threads=1")
        for name, column in pq.read_table(file).to_pydict().items():
            step.outputs[name] = torch.from_numpy(np.array(column, np.float64))
    command("run", job, "--out", folder / "proof", "--threads=1")
    command("export", folder / "proof", "-o", folder / "stepped.safetensors")
    after, before = load_file(folder / "stepped.safetensors"), captured.model.weights()
    for name, table in reference.tables.items():
        places = {
            each: index
            for index, each in enumerate(after[f"{name}.ids"].view(torch.int64).tolist())
        }
        after[name] = after[f"{name}.rows"][[places[each] for each in table.rows]]
        before[name] = table.values()
    for name, gradient in reference.step.gradients.items():
        moved = before[name].detach() - after[name] if name in after else torch.zeros_like(gradient)
        step.gradients[name] = moved / LEARNING_RATE
    step.statistics = {name: after.get(name, before[name]) for name in reference.step.statistics}
    return step


def _largest(tensor: torch.Tensor) -> float:
    return float(tensor.abs().nan_to_num(0, 0, 0).max()) if tensor.numel() else 0.0


def _distance(expected: torch.Tensor, found: torch.Tensor) -> float:
    if expected.numel() not in (1, found.numel()):
        return float("inf")
    expected, found = expected.flatten(), found.flatten()
    is_same = (expected == found) | (expected.isnan() & found.isnan())
    gaps = (expected - found).abs().nan_to_num(float("inf"), float("inf")).masked_fill(is_same, 0)
    return float(gaps.max()) if gaps.numel() else 0.0


def _differences(expected: Step, found: Step, others: list[Step]) -> Iterator[tuple[str, str]]:
    """`others` are PyTorch's steps from slightly other weights, which show what rounding can do."""
    for kind in ("outputs", "gradients", "statistics"):
        tensors = getattr(expected, kind)
        floor = FLOOR * max([*map(_largest, tensors.values()), kind != "gradients"])
        for name, tensor in tensors.items():
            noise = max(
                (_distance(tensor, getattr(other, kind)[name]) for other in others), default=0
            )
            if (
                _distance(tensor, getattr(found, kind)[name])
                > TOLERANCE * _largest(tensor) + floor + 4 * noise
            ):
                yield kind, name


def _likely_cause(kind: str, expected: torch.Tensor, found: torch.Tensor) -> str:
    if kind != "gradients":
        return (
            "PyTorch's exporter probably drops an option of some op, "
            "or forward acts otherwise while it is exported"
        )
    if not found.isfinite().all():
        return "shardc's is not finite, probably from a branch of torch.where that is not taken"
    if _largest(found) == 0:
        return "shardc gives it none, so the export has probably turned a value into a constant"
    if _largest(expected) == 0:
        return "PyTorch gives it none, so something that the export lacks probably detaches it"
    return (
        "PyTorch's exporter probably drops an option of some op, or forward changes a tensor "
        "through .data, or meets a tie in max, min or clamp"
    )


def _refusal(differences: list[tuple[str, str]], expected: Step, found: Step) -> Error:
    kind = differences[0][0]
    # Among gradients, the last parameter to differ lies nearest to the cause.
    name = [name for its_kind, name in differences if its_kind == kind][-1]
    mine, theirs = getattr(found, kind)[name], getattr(expected, kind)[name]
    what = {"outputs": "the output", "gradients": "the gradient of", "statistics": "the buffer"}[
        kind
    ]
    more = f", as do {len(differences) - 1} more tensors" if len(differences) > 1 else ""
    return Error(
        "module",
        f"on the first rows, {what} '{name}' differs from PyTorch's by "
        f"{_distance(theirs, mine):.3g} in values of up to {_largest(theirs):.3g}{more}; "
        + _likely_cause(kind, theirs, mine),
        "write the part that reads it with simpler ops, and please report which one it was",
    )


def prove(
    captured: Capture,
    batch_with: Callable[[int], Batch],
    scored: Collection[str],
    by_row: Mapping[str, bool],
    folder: Path,
) -> None:
    """`batch_with(count)` gives the first rows, with each hash replaced by an id below `count`."""
    originals = captured.model.originals
    counts = [len(originals[name]) for name in captured.survey.tables if name not in by_row]
    batch = batch_with(max(min([*counts, 1000]), 2))
    reference = Reference(captured, batch, scored, by_row)
    # The module may add an offset to an id.
    if reference.has_id_out_of_range:
        batch = batch_with(2)
        reference = Reference(captured, batch, scored, by_row)
    if broken := [
        name for name, each in reference.step.gradients.items() if not each.isfinite().all()
    ]:
        cause = f"on the first rows, PyTorch's own gradient of '{broken[-1]}' is not finite"
        raise Error("module", cause, "look for a division by zero, or a root or logarithm of zero")

    found = _step_in_shardc(
        captured, reference, _write_job(captured, batch, scored, reference, folder)
    )
    if any(_differences(reference.step, found, [])):
        others = [Reference(captured, batch, scored, by_row, seed).step for seed in range(3)]
        if differences := list(_differences(reference.step, found, others)):
            raise _refusal(differences, reference.step, found)
