"""Makes a job's folder from a Paddle program, and puts the trained weights in Paddle's scope."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import paddle
from safetensors import safe_open

from shardc.checkpoints import shapes_in
from shardc.command import run_command, scratch_folder
from shardc.errors import Error, quoted, warn
from shardc.frames import patterns_of, rows_of, those_in, write_table
from shardc.job import (
    JOB_FILE,
    LOSS_KEYS,
    Entries,
    Section,
    job_of,
    plain,
    without_folder,
    write_job,
)
from shardc.losses import loss_sections
from shardc.run import Run

WEIGHTS_FOLDER = "weights"


def _is_pir(program: Any) -> bool:
    """Whether the program is in the form that Paddle 3 builds by default."""
    return not hasattr(program, "desc")


def _save_program(program: Any, stem: Path) -> str:
    """Returns the file's name."""
    if _is_pir(program):
        paddle.save(program, str(stem.with_suffix(".json")))
        return f"{stem.name}.json"
    stem.with_suffix(".pdmodel").write_bytes(program.desc.serialize_to_string())
    return f"{stem.name}.pdmodel"


def _persistable_shapes(program: Any) -> dict[str, tuple[int, ...]]:
    def is_tensor(variable: Any) -> bool:
        if _is_pir(program):
            return bool(variable.is_dense_tensor_type())
        return variable.type.name in ("LOD_TENSOR", "DENSE_TENSOR")

    variables = [each for each in program.list_vars() if each.persistable and is_tensor(each)]
    return {each.name: tuple(each.shape) for each in variables}


def _tensor_in_scope(name: str) -> Any:
    """Returns None where the variable has no values yet."""
    variable = paddle.static.global_scope().find_var(name)
    tensor = None if variable is None else variable.get_tensor()
    return tensor if tensor is not None and tensor._is_initialized() else None


def _set_in_scope(name: str, values: Any) -> None:
    place = paddle.CPUPlace()
    if (tensor := _tensor_in_scope(name)) is None:
        tensor = paddle.static.global_scope().var(name).get_tensor()
    elif tensor._place().is_gpu_place():
        place = paddle.CUDAPlace(tensor._place().gpu_device_id())
    tensor.set(values, place)


def _save_scope(program: Any, folder: Path) -> bool:
    """Returns whether the scope holds any of the program's variables."""
    for name in _persistable_shapes(program):
        if (tensor := _tensor_in_scope(name)) is None:
            continue
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise Error("program", f"no file can be named after '{name}'", "rename that variable")
        paddle.save(tensor, str(folder / name), use_binary_format=True)
    return folder.exists()


@dataclass
class ProgramTrainee:
    program: Any
    data: dict[str, Any]
    inputs: Any
    label: Any
    loss: Any
    optimizer: Any
    startup: Any
    keywords: Mapping[str, Any]
    _columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.program, paddle.static.Program):
            cause = f"a {type(self.program).__name__} is not a paddle.static.Program"
            fix = "call paddle.enable_static(), build the model, and give its main program"
            raise Error("module", cause, fix)
        if not isinstance(self.startup, paddle.static.Program | None):
            fix = "give paddle.static.default_startup_program(), or that of your program_guard"
            raise Error("startup", f"a {type(self.startup).__name__} is not a program", fix)
        if not isinstance(self.inputs, Mapping | None):
            fix = 'name the columns of each input, as in {"ids": ["user", "item"]}'
            raise Error("inputs", "this must be a dict", fix)
        if not isinstance(self.optimizer, str | Mapping | None):
            fix = "call its minimize and leave this out, or give the keys of [optimizer]"
            raise Error("optimizer", "a Paddle program takes no optimizer object", fix)
        if self.keywords.get("retrieval") is not None:
            fix = "write the job with save_job, and add [retrieval] to it"
            raise Error("retrieval", "this keyword is for PyTorch modules", fix)

    def _loss_sections(self, entries: Entries) -> list[Section]:
        keys = plain({key: self.keywords.get(key) for key in LOSS_KEYS})
        if self.loss is not None:
            return loss_sections(self.loss, plain(self.label), keys, [], entries)
        if extra := list(plain({"label": self.label, **keys})):
            fix = "list the program's label under `inputs`, or name a `loss`"
            raise Error(extra[0], "the program's own loss does not take this keyword", fix)
        return []

    def _optimizer_section(self, others: Section) -> Section:
        given = {"rule": self.optimizer} if isinstance(self.optimizer, str) else self.optimizer
        section: Section = plain(given or {}) | others
        has_scheduler = getattr(self.program, "lr_scheduler", None) is not None
        if has_scheduler and not {"lr", "schedule"} & section.keys():
            cause = "the learning rate follows an LRScheduler, which shardc cannot run"
            raise Error("program", cause, "give `schedule`, or optimizer={'lr': ...}")
        return section

    def _model_section(self, folder: Path, given: Section) -> Section:
        section = {"file": _save_program(self.program, folder / "main")}
        if self.startup is not None:
            section["startup"] = _save_program(self.startup, folder / "startup")
        if "weights" not in given and _save_scope(self.program, folder / WEIGHTS_FOLDER):
            section["weights"] = WEIGHTS_FOLDER
        return section | given

    def prepare(self, folder: Path, suffix: str, warns: bool) -> list[str]:
        entries = Entries(taken=set())
        for name, given in plain(self.inputs or {}).items():
            entries.add(name, given)
        job = job_of(self.keywords)
        job["loss"] = self._loss_sections(entries)
        job["optimizer"] = self._optimizer_section(job["optimizer"])
        groups = [str(column) for column in job["eval"].values()]
        self._columns = [*entries.columns(), *groups]
        for name, data in self.data.items():
            job["data"][name] = patterns_of(data) or [name + suffix]
            if patterns_of(data) is not None:
                continue
            if not entries.by_name:
                fix = "name the columns of each input of the program, including its label"
                raise Error("inputs", "a frame needs this argument", fix)
            wanted = [*entries.columns(), *those_in(data, groups, name)]
            write_table(rows_of(data, wanted, name), folder / (name + suffix))
        job["data"]["inputs"] = entries.by_name
        job["model"] = self._model_section(folder, job["model"])
        write_job(job, folder / JOB_FILE)
        if warns:
            run_command(
                "explain", folder / JOB_FILE, rename=lambda text: without_folder(text, folder)
            )
        return sorted(each.name for each in folder.iterdir())

    def complete(self, run: Run) -> None:
        run._features = run._columns = self._columns

    def take_weights(self, folder: Path, steps: int) -> None:
        own, trained = _persistable_shapes(self.program), shapes_in(folder)
        names = [name for name in trained if name in own]
        left = [name for name in names if trained[name] != own[name]]
        if copied := [name for name in names if name not in left]:
            with scratch_folder() as scratch:
                file = scratch / "weights.safetensors"
                chosen = [f"--parameter={name}" for name in copied] if left else []
                run_command("export", folder, "-o", file, *chosen)
                with safe_open(file, "np") as stored:
                    for name in copied:
                        _set_in_scope(name, stored.get_tensor(name))
        if left:
            warn(
                f"Paddle's scope cannot hold the trained rows of {quoted(left)}, so the program "
                "does not predict as the run does. Use the run's predict, export and rows"
            )
