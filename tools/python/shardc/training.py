"""The calls that train a PyTorch module or a Paddle program."""

import json
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from shardc.checkpoints import has_checkpoint, newest_step
from shardc.command import (
    PathLike,
    check_keywords,
    flags_of,
    move_files,
    path_of,
    run_command,
    scratch_folder,
)
from shardc.errors import Error, file_errors, warn
from shardc.job import JOB_FILE, JOB_KEYS, RUN_FLAGS, without_folder
from shardc.progress import progress_bar
from shardc.run import Run

DEFAULT_LOSS = "bce_with_logits"
DEFAULT_OPTIMIZER: Mapping[str, Any] = {"rule": "adam"}


class Trainee(Protocol):
    """A module or a program, with the arguments that `fit` and `save_job` share."""

    def prepare(self, folder: Path, suffix: str, warns: bool) -> list[str]:
        """Writes a job, with frames as files with `suffix`, and returns the names of its files."""

    def complete(self, run: Run) -> None:
        """Gives a finished run what it needs to score frames."""

    def take_weights(self, folder: Path, steps: int) -> None:
        """Copies a run's weights, which have seen `steps`, into the module or Paddle's scope."""


def _data_sets(train: Any, valid: Any, test: Any) -> dict[str, Any]:
    others = {name: data for name, data in [("valid", valid), ("test", test)] if data is not None}
    return {"train": train} | others


def _trainee(
    module: Any,
    data: dict[str, Any],
    keywords: Mapping[str, Any],
    *,
    inputs: Any,
    label: Any,
    loss: Any,
    optimizer: Any,
    example: Any,
    startup: Any,
) -> Trainee:
    """Imports only the framework that `module` belongs to."""
    if any(each.__module__.startswith("paddle.") for each in type(module).__mro__):
        from shardc.programs import ProgramTrainee

        if example is not None:
            raise Error("example", "a Paddle program states its own types and shapes", "remove it")
        return ProgramTrainee(module, data, inputs, label, loss, optimizer, startup, keywords)

    from shardc.modules import ModuleTrainee
    from shardc.preparation import Request

    if startup is not None:
        raise Error("startup", "this is for Paddle programs", "remove it")
    loss = DEFAULT_LOSS if loss is None else loss
    optimizer = DEFAULT_OPTIMIZER if optimizer is None else optimizer
    return ModuleTrainee(Request(module, data, inputs, label, loss, optimizer, example, keywords))


def _train(trainee: Trainee, folder: Path, flags: list[str], shows_progress: bool) -> Run:
    with scratch_folder() as scratch:
        trainee.prepare(scratch, ".arrow", warns=False)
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
                trainee.take_weights(folder, newest_step(folder))
                warn(
                    f"the module has the saved weights; go on with out={str(folder)!r}, resume=True"
                )
            raise
    run = Run(folder)
    run.metrics = json.loads(text)
    trainee.complete(run)
    best_step = (run.metrics.get("early_stop") or {}).get("best_step")
    trainee.take_weights(folder, best_step or run.metrics["steps"])
    return run


def fit(
    module: Any,
    train: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    label: Any = None,
    loss: Any = None,
    optimizer: Any = None,
    valid: Any = None,
    test: Any = None,
    example: Mapping[str, Any] | None = None,
    startup: Any = None,
    out: PathLike | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Run:
    """Trains a module or a program, and leaves the trained weights in it or in Paddle's scope.

    Args:
        module: An nn.Module, in either mode, or a paddle.static.Program.
        train: A pandas or Polars frame, an Arrow table, or paths. So are `valid` and `test`.
        inputs: For each argument of forward, or input of the program, its columns or an entry of
            [data.inputs].
        label: The label's columns, or an entry.
        loss: A kind of [loss], its keys, or a function of the output and the label. By default
            bce_with_logits, or the program's own.
        optimizer: A PyTorch optimizer, a list of them, or the keys of [optimizer]. By default
            Adam, or the program's own.
        example: Tensors that state the type and the shape of some inputs.
        startup: A Paddle program's startup program.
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
    trainee = _trainee(
        module,
        data,
        keywords,
        inputs=inputs,
        label=label,
        loss=loss,
        optimizer=optimizer,
        example=example,
        startup=startup,
    )
    if out is not None:
        out = path_of(out, "out")
        if has_checkpoint(out) and not keywords.get("resume"):
            fix = "name another folder, or go on with resume=True"
            raise Error(str(out), "this folder already holds a checkpoint", fix)
        return _train(trainee, out, flags, progress)

    with file_errors():
        folder = Path(tempfile.mkdtemp(prefix="shardc-run-"))
    try:
        run = _train(trainee, folder, flags, progress)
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


def save_job(
    module: Any,
    train: Any,
    folder: PathLike,
    *,
    inputs: Mapping[str, Any] | None = None,
    label: Any = None,
    loss: Any = None,
    optimizer: Any = None,
    valid: Any = None,
    test: Any = None,
    example: Mapping[str, Any] | None = None,
    startup: Any = None,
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
    trainee = _trainee(
        module,
        data,
        keywords,
        inputs=inputs,
        label=label,
        loss=loss,
        optimizer=optimizer,
        example=example,
        startup=startup,
    )
    with scratch_folder() as scratch:
        if target.exists() and any(target.iterdir()):
            raise Error(str(folder), "this folder is not empty", "name a new one, or remove it")
        names = trainee.prepare(scratch, ".parquet", warns=True)
        move_files([scratch / name for name in names], target)
    return target / JOB_FILE
