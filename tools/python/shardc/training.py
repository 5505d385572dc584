"""The calls that take a module."""

import json
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shardc.capture.example import call_of
from shardc.capture.graphs import capture
from shardc.capture.model import Model
from shardc.capture.proof import prove, tables_by_row
from shardc.capture.signature import unusual_rows
from shardc.checkpoints import has_checkpoint, newest_step
from shardc.command import PathLike, check_keywords, flags_of, path_of, run_command, scratch_folder
from shardc.errors import Error, file_errors, warn
from shardc.job import JOB_KEYS, RUN_FLAGS, without_folder
from shardc.preparation import (
    JOB_FILE,
    MODEL_FILE,
    Prepared,
    Request,
    check_meta_tables,
    placed_in_code,
    prepare,
)
from shardc.progress import progress_bar
from shardc.pytorch import capturing, plain_module
from shardc.run import Run
from shardc.weights import copy_weights, warn_of_tables_left

DEFAULT_LOSS = "bce_with_logits"
DEFAULT_OPTIMIZER: Mapping[str, Any] = {"rule": "adam"}


def _data_sets(train: Any, valid: Any, test: Any) -> dict[str, Any]:
    others = {name: data for name, data in [("valid", valid), ("test", test)] if data is not None}
    return {"train": train} | others


def _take_weights(request: Request, folder: Path, prepared: Prepared, steps: int) -> None:
    _, left = copy_weights(request.module, folder)
    for name, count in prepared.captured.survey.counters.items():
        counter = request.module.get_buffer(name)
        # A resumed run's steps count from its first start.
        counter.fill_(count * steps + (0 if request.keywords.get("resume") else int(counter)))
    warn_of_tables_left(left)


def _train(request: Request, folder: Path, flags: list[str], shows_progress: bool) -> Run:
    with scratch_folder() as scratch:
        prepared = prepare(request, scratch, ".arrow", warns=False)
        try:
            with progress_bar(shows_progress) as show:
                text = run_command(
                    "run",
                    scratch / JOB_FILE,
                    f"--out={folder}",
                    "--json",
                    *flags,
                    on_event=show,
                    rename=lambda text: without_folder(text, scratch),
                )
        except KeyboardInterrupt:
            if has_checkpoint(folder):
                _take_weights(request, folder, prepared, newest_step(folder))
                warn(
                    f"the module has the saved weights; go on with out={str(folder)!r}, resume=True"
                )
            raise
    run = Run(folder)
    run.metrics = json.loads(text)
    run._features, run._columns = (
        [*prepared.features(), *request.retrieval.columns()],
        prepared.columns,
    )
    with file_errors():
        request.retrieval.keep(folder, request.data["train"], prepared.entries.columns())
    best_step = (run.metrics.get("early_stop") or {}).get("best_step")
    _take_weights(request, folder, prepared, best_step or run.metrics["steps"])
    return run


def fit(
    module: Any,
    train: Any,
    *,
    inputs: Mapping[str, Any],
    label: Any = None,
    loss: Any = DEFAULT_LOSS,
    optimizer: Any = DEFAULT_OPTIMIZER,
    valid: Any = None,
    test: Any = None,
    example: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Run:
    """Trains a module, and leaves the trained weights in it.

    Args:
        module: An nn.Module, in either mode.
        train: A pandas or Polars frame, an Arrow table, or paths. So are `valid` and `test`.
        inputs: For each argument of forward, its columns or an entry of [data.inputs].
        label: The label's columns, or an entry.
        loss: A kind of [loss], its keys, or a function of the output and the label.
        optimizer: A PyTorch optimizer, a list of them, or the keys of [optimizer].
        example: Tensors that state the type and the shape of some inputs.
        out: The run's folder. Without it, the folder lasts as long as the returned Run.
        progress: Whether to draw a progress bar.
        keywords: Any other key of a job or flag of `shardc run`, such as batch or trainers.
            `retrieval` is a dict of that section's keys, whose `items` may be a frame.
    """
    check_keywords(keywords, (*JOB_KEYS, *RUN_FLAGS))
    flags = flags_of(
        {key: value for key, value in keywords.items() if key in RUN_FLAGS and key != "init_from"},
        RUN_FLAGS,
    )
    if (start := keywords.get("init_from")) is not None:
        flags.append(f"--init-from={start.folder if isinstance(start, Run) else start}")
    data = _data_sets(train, valid, test)
    request = Request(module, data, inputs, label, loss, optimizer, example, keywords)
    if out is not None:
        out = path_of(out, "out")
        if has_checkpoint(out) and not keywords.get("resume"):
            fix = "name another folder, or go on with resume=True"
            raise Error(str(out), "this folder already holds a checkpoint", fix)
        return _train(request, out, flags, progress)

    with file_errors():
        folder = Path(tempfile.mkdtemp(prefix="shardc-run-"))
    try:
        run = _train(request, folder, flags, progress)
    except BaseException as error:
        if not (isinstance(error, KeyboardInterrupt) and has_checkpoint(folder)):
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, Error):
            # A note about a checkpoint there would point at nothing.
            lines = error.cause.splitlines()
            error.cause = "\n".join(
                lines[:1] + [each for each in lines[1:] if str(folder) not in each]
            )
        raise
    weakref.finalize(run, shutil.rmtree, folder, ignore_errors=True)
    return run


def _move_files(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if file.exists():
            shutil.move(file, folder / file.name)


def save_job(
    module: Any,
    train: Any,
    folder: PathLike,
    *,
    inputs: Mapping[str, Any],
    label: Any = None,
    loss: Any = DEFAULT_LOSS,
    optimizer: Any = DEFAULT_OPTIMIZER,
    valid: Any = None,
    test: Any = None,
    example: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Path:
    """Writes the model, job.toml and any frames into a new folder, and returns the job's path.

    The arguments are those of `fit`, without the flags of `shardc run`.
    """
    if flags := [key for key in keywords if key in (*RUN_FLAGS, "out")]:
        fix = f"give it to `shardc run`, as --{flags[0].replace('_', '-')}"
        raise Error(flags[0], "this belongs to a run, and a job does not hold it", fix)
    check_keywords(keywords, JOB_KEYS)
    target, data = path_of(folder, "folder"), _data_sets(train, valid, test)
    request = Request(module, data, inputs, label, loss, optimizer, example, keywords)
    with scratch_folder() as scratch:
        if target.exists() and any(target.iterdir()):
            raise Error(str(folder), "this folder is not empty", "name a new one, or remove it")
        prepare(request, scratch, ".parquet", warns=True)
        frames = [f"{name}.parquet" for name in (*data, "items")]
        names = [MODEL_FILE, f"{MODEL_FILE}.data", *frames, JOB_FILE]
        _move_files([scratch / name for name in names], target)
    return target / JOB_FILE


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
        _move_files([scratch / "model" / name for name in names], target.parent)
