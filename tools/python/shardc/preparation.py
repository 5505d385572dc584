"""Makes a job's folder from a module and its data, and proves that it trains as the module does."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from shardc import losses, optimizers, tables
from shardc.capture.first_rows import first_rows
from shardc.capture.graphs import Capture, capture
from shardc.capture.model import Model
from shardc.capture.proof import prove, tables_by_row
from shardc.capture.signature import Inference
from shardc.capture.survey import nothing_to_train
from shardc.errors import Error, quoted
from shardc.frames import patterns_of, rows_of, table_of, those_in, write_table
from shardc.job import JOB_FILE, LOSS_KEYS, Entries, Section, job_of, plain, write_job
from shardc.pytorch import capturing, named_if_standard, plain_module, torch
from shardc.retrieval import Retrieval

MODEL_FILE = "model.onnx"


@dataclass
class Request:
    """The arguments that `fit` and `save_job` share."""

    module: Any
    data: dict[str, Any]
    inputs: Any
    label: Any
    loss: Any
    optimizer: Any
    example: Any
    keywords: Mapping[str, Any]

    def __post_init__(self) -> None:
        self.module, self.loss = plain_module(self.module), named_if_standard(self.loss)
        self.retrieval = Retrieval.of(self.keywords.get("retrieval"))
        if isinstance(self.optimizer, str):
            self.optimizer = {"rule": self.optimizer}
        if isinstance(self.loss, type):
            raise Error("loss", f"{self.loss.__name__} is a class", f"give {self.loss.__name__}()")
        if hasattr(self.label, "shape") and not isinstance(self.label, pd.Index):
            raise Error(
                "label",
                "these are values, where a column's name is needed",
                "put them in the frame",
            )
        self.example = {} if self.example is None else self.example
        if not isinstance(self.example, Mapping) or not all(
            map(torch.is_tensor, self.example.values())
        ):
            fix = "give a tensor for each input's name, as in {'user': torch.ones(2, 1).long()}"
            raise Error("example", "this must be a dict of tensors", fix)


@dataclass
class Prepared:
    captured: Capture
    entries: Entries
    # All that scoring reads.
    columns: list[str]

    def features(self) -> list[str]:
        read = self.captured.file.read_to_predict
        return self.entries.columns(name for name in self.entries.by_name if name in read)


@contextmanager
def placed_in_code(captured: Capture) -> Iterator[None]:
    """Points an error about one of the model's nodes at the line that made the node."""
    try:
        yield
    except Error as error:
        place = captured.file.place_of(error.cause) if error.place == "the module" else None
        if place is None:
            raise
        raise Error(place, error.cause, error.fix) from None


def check_meta_tables(captured: Capture) -> None:
    if misused := captured.model.on_meta & captured.file.read - captured.survey.tables:
        cause = (
            f"{quoted(misused)} is on the meta device, but more than lookups of the inputs read it"
        )
        raise Error("module", cause, "read it only by calling its layer, or create it on the CPU")


def _entries_of(request: Request, model: Model) -> tuple[Entries, dict[str, Any], Any]:
    """Returns the entries, and their names as trees for forward and for the loss function."""
    if not isinstance(request.inputs, Mapping) or not request.inputs:
        fix = 'name the columns of each argument of forward, as in {"ids": ["user", "item"]}'
        raise Error("inputs", "this must be a dict with one or more inputs", fix)
    entries = Entries(taken=set(model.originals), negatives=request.retrieval.negatives())
    inputs = {name: entries.add(name, given) for name, given in plain(request.inputs).items()}
    has_label = model.loss is not None and request.label is not None
    return entries, inputs, entries.add("label", plain(request.label)) if has_label else None


def _add_relevance(request: Request, label: Any, entries: Entries) -> None:
    """Beside a module's own loss, a label can only say which scored rows name a right item."""
    if "query" not in request.retrieval.keys or "label" in entries.by_name:
        fix = "remove it, and list the label under `inputs` if forward takes it"
        raise Error("label", "a module that computes its own loss takes no `label`", fix)
    entries.add("label", label)


def _loss_sections(
    request: Request, model: Model, outputs: list[str], entries: Entries
) -> list[Section]:
    keys = plain({key: request.keywords.get(key) for key in LOSS_KEYS})
    if model.loss is None:
        entries.taken.update(outputs)
        label = plain(request.label)
        sections = losses.loss_sections(request.loss, label, keys, outputs, entries)
        if label is not None and all(each.get("kind") == "model" for each in sections):
            _add_relevance(request, label, entries)
        return sections
    if keys:
        fix = 'do that in the function; label={"y": "click", "w": "weight"} gives it a dict'
        raise Error(next(iter(keys)), "this keyword is for a named loss, not for a function", fix)
    return []


def _scored(sections: list[Section], captured: Capture) -> list[str]:
    named = {section.get("output") for section in sections}
    scored = [name for name in captured.survey.scorable if name in named or None in named]
    if sections and not scored:
        raise nothing_to_train()
    return scored


@capturing()
def prepare(request: Request, folder: Path, suffix: str, warns: bool) -> Prepared:
    """Frames become files with `suffix`. With `warns`, the compiler's warnings are passed on."""
    is_keys = isinstance(request.optimizer, Mapping)
    groups = [] if is_keys else optimizers.groups_of(request.optimizer, request.module)
    optimized = None if is_keys else [name for _, names in groups for name in names]
    model = Model(request.module, request.loss if callable(request.loss) else None, optimized)
    if not model.trainable:
        cause = "no parameter both requires a gradient and is in the optimizer"
        raise Error("optimizer", cause, "give it module.parameters()")
    job = job_of({**request.keywords, "retrieval": request.retrieval.keys})
    job["tables"] = tables.table_sections(job.get("tables", {}), model)
    valueless = tables.hashed_in(job["tables"]) | model.on_meta

    entries, inputs, label = _entries_of(request, model)
    frames = {name: data for name, data in request.data.items() if patterns_of(data) is None}
    of_items = request.retrieval.columns_beyond(frames.get("train"), entries.columns())

    def of_rows() -> list[str]:
        return [column for column in entries.columns() if column not in of_items]

    sample = table_of(frames["train"], of_rows(), "train") if "train" in frames else None
    types = request.retrieval.with_types_of(sample, of_items)
    inference = Inference(model, entries, label, types, request.example)
    call, result = inference.infer(inputs)
    job["loss"] = _loss_sections(request, model, list(result.outputs), entries)
    for name, data in request.data.items():
        job["data"][name] = patterns_of(data) or [name + suffix]
    job["data"]["inputs"] = entries.by_name
    job["model"]["file"] = MODEL_FILE
    if request.retrieval.items is not None:
        items = folder / f"items{suffix}"
        job["retrieval"]["items"] = request.retrieval.write_items(items, entries.columns())
    groups_and_keys = [*map(str, job["eval"].values()), *request.retrieval.columns()]

    # Arrow releases the interpreter's lock, so the frames are written during the capture.
    with ThreadPoolExecutor(1) as writer:
        written = []
        for name, data in frames.items():
            known = sample if name == "train" else None
            wanted = [*of_rows(), *those_in(data, groups_and_keys, name)]
            table = rows_of(data, wanted, name, known)
            written.append(writer.submit(write_table, table, folder / (name + suffix)))
        captured = capture(model, call, inference.rows)
        for each in written:
            each.result()
    check_meta_tables(captured)
    if unused := sorted(
        plain(request.keywords.get("tables") or {}).keys()
        & model.originals.keys() - captured.file.read
    ):
        raise Error("tables", f"forward never reads {quoted(unused)}", "remove that entry")
    job["tables"] = {
        name: each for name, each in job["tables"].items() if name in captured.file.read
    }
    captured.file.write(folder / MODEL_FILE, model.weights(), valueless)
    if not (trained := model.trainable & captured.file.read):
        raise nothing_to_train()
    own = (
        plain(request.optimizer)
        if is_keys
        else optimizers.section_of(groups, trained, captured.survey.tables)
    )
    job["optimizer"] = own | job["optimizer"]
    write_job(job, folder / JOB_FILE)

    with placed_in_code(captured):
        batch_with = first_rows(folder / JOB_FILE, call, entries, warns)
        by_row = tables_by_row(captured, tables.staying_in_run(job["tables"]), valueless)
        prove(captured, batch_with, _scored(job["loss"], captured), by_row, folder)
    return Prepared(captured, entries, [*entries.columns(), *groups_and_keys])
