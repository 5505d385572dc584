"""Copies a run's weights into a module."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from safetensors import safe_open

from shardc.checkpoints import shapes_in
from shardc.command import PathLike, path_of, run_command, scratch_folder
from shardc.errors import Error, quoted, suggest, warn
from shardc.pytorch import plain_module, torch
from shardc.run import Run


def _tensors_of(module: Any) -> dict[str, Any]:
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }


def copy_weights(module: Any, folder: Path) -> tuple[Collection[str], list[str]]:
    """Returns the names of the run's parameters, and of the tables that the module cannot hold."""
    tensors, shapes = _tensors_of(module), shapes_in(folder)
    copied, left = [], []
    for name, shape in shapes.items():
        if name not in tensors:
            cause = f"the run has the parameter '{name}', and the module does not"
            raise Error(
                str(folder), cause, f"give the module that was trained; {suggest(name, tensors)}"
            )
        own = tuple(tensors[name].shape)
        holder = module.get_submodule(name.rpartition(".")[0])
        is_table = shape[:1] == ("any",) or isinstance(
            holder, torch.nn.Embedding | torch.nn.EmbeddingBag
        )
        if own == shape and not tensors[name].is_meta:
            copied.append(name)
        elif own[1:] == shape[1:] and (is_table or own == shape):
            left.append(name)
        else:
            cause = (
                f"'{name}' has the shape {list(shape)} in the run, but {list(own)} in the module"
            )
            raise Error(
                str(folder), cause, "build the module with the sizes that it was trained with"
            )
    if copied:
        with scratch_folder() as scratch:
            file = scratch / "weights.safetensors"
            chosen = [f"--parameter={name}" for name in copied] if left else []
            run_command("export", folder, "-o", file, *chosen)
            with safe_open(file, "pt") as stored, torch.no_grad():
                # An expanded tensor cannot be written, which matters only if it would change.
                expanded = {
                    name
                    for name in copied
                    if 0 in tensors[name].stride() and tensors[name].numel() > 1
                }
                for name in expanded:
                    if not torch.equal(tensors[name].cpu(), stored.get_tensor(name)):
                        cause = f"'{name}' is an expanded tensor, which cannot take its weights"
                        raise Error("module", cause, "give it memory of its own, with clone()")
                for name in set(copied) - expanded:
                    tensors[name].copy_(stored.get_tensor(name))
    return shapes.keys(), left


def warn_of_tables_left(names: list[str]) -> None:
    if names:
        warn(
            f"the module cannot hold the trained rows of {quoted(names)}, so it does not predict "
            "as the run does. Use the run's predict, export and rows"
        )


def load_weights(module: Any, run: Run | PathLike) -> None:
    """Copies the best or newest weights of a run into the module: all that fit, or none."""
    module = plain_module(module)
    folder = run.folder if isinstance(run, Run) else path_of(run, "run")
    stored, left = copy_weights(module, folder)
    warn_of_tables_left(left)
    tensors = _tensors_of(module)
    loaded = {id(tensors[name]) for name in stored}
    if lacking := [name for name, each in module.named_parameters() if id(each) not in loaded]:
        warn(f"{folder} has no weights for {quoted(lacking)}, which stay as they are")
