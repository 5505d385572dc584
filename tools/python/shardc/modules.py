"""What `fit` and `save_job` do with a PyTorch module, and the export of a module alone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shardc.capture.example import call_of
from shardc.capture.graphs import capture
from shardc.capture.model import Model
from shardc.capture.proof import prove, tables_by_row
from shardc.capture.signature import unusual_rows
from shardc.command import PathLike, move_files, path_of, scratch_folder
from shardc.errors import Error, file_errors
from shardc.job import JOB_FILE
from shardc.preparation import (
    MODEL_FILE,
    Prepared,
    Request,
    check_meta_tables,
    placed_in_code,
    prepare,
)
from shardc.pytorch import capturing, plain_module
from shardc.run import Run
from shardc.weights import copy_weights, warn_of_tables_left


@dataclass
class ModuleTrainee:
    request: Request
    _prepared: Prepared = field(init=False)

    def prepare(self, folder: Path, suffix: str, warns: bool) -> list[str]:
        self._prepared = prepare(self.request, folder, suffix, warns)
        frames = [name + suffix for name in (*self.request.data, "items")]
        return [MODEL_FILE, f"{MODEL_FILE}.data", *frames, JOB_FILE]

    def complete(self, run: Run) -> None:
        request, prepared = self.request, self._prepared
        run._features = [*prepared.features(), *request.retrieval.columns()]
        run._columns = prepared.columns
        with file_errors():
            request.retrieval.keep(run.folder, request.data["train"], prepared.entries.columns())

    def take_weights(self, folder: Path, steps: int) -> None:
        request = self.request
        _, left = copy_weights(request.module, folder)
        for name, count in self._prepared.captured.survey.counters.items():
            counter = request.module.get_buffer(name)
            # A resumed run's steps count from its first start.
            counter.fill_(count * steps + (0 if request.keywords.get("resume") else int(counter)))
        warn_of_tables_left(left)


@capturing()
def export_model(module: Any, example: Any, path: PathLike, force: bool = False) -> None:
    """Writes a module as an ONNX file for a job to name, once `example` has proved the file.

    `example` is one batch: a tensor, a tuple of forward's arguments, or a dict of them by name.
    """
    target = path_of(path, "path")
    names = [f"{target.name}.data", target.name]
    if not force and (taken := [name for name in names if target.with_name(name).exists()]):
        raise Error(str(target.with_name(taken[-1])), "this file exists", "pass force=True")
    model = Model(plain_module(module))
    arguments, batch = call_of(model, example)
    rows = unusual_rows(model, {size for each in batch.tensors.values() for size in each.shape})
    captured = capture(model, arguments, rows)
    check_meta_tables(captured)
    if not captured.survey.scorable:
        cause = "no output both depends on a trained parameter and has values for each row"
        raise Error("module", cause, "check requires_grad and detach(), or return the loss itself")
    with scratch_folder() as scratch, placed_in_code(captured):
        (scratch / "model").mkdir()
        captured.file.write(scratch / "model" / target.name, model.weights(), model.on_meta)
        by_row = tables_by_row(captured, model.on_meta, model.on_meta)
        prove(captured, lambda _: batch, list(captured.survey.scorable), by_row, scratch)
        move_files([scratch / "model" / name for name in names], target.parent)
