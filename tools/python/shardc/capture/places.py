"""Finds the line of the user's code that a failure belongs to."""

import functools
import re
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shardc.errors import Error
from shardc.pytorch import torch

LIBRARIES = tuple(
    f"{Path(file).parents[depth]}/" for file, depth in [(torch.__file__, 0), (__file__, 1)]
)
STANDARD_LIBRARY = Path(re.__file__).parents[1]


@functools.cache
def is_users(file: str) -> bool:
    return not (
        file.startswith((*LIBRARIES, "torch/", "<eval_with_key", "<frozen"))
        or (file.startswith(f"{STANDARD_LIBRARY}/") and "-packages/" not in file)
        or re.search(r"-packages/(onnx|sympy)", file)
    )


def _innermost(frames: Iterable[tuple[str, object]]) -> str:
    own = [f"{file}:{line}" for file, line in frames if is_users(file)]
    return own[-1] if own else "module"


def place_of(error: BaseException | None = None) -> str:
    """Returns where the error was raised, or else where the running code is."""
    frames = traceback.extract_tb(error.__traceback__) if error else traceback.extract_stack()
    return _innermost((frame.filename, frame.lineno) for frame in frames)


def place_in_trace(trace: str) -> str:
    return _innermost(re.findall(r'File "(.*?)", line (\d+)', trace))


def summary_of(error: BaseException) -> str:
    """Returns the first line of the error that began it all."""
    while error.__cause__ is not None:
        error = error.__cause__
    first = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first[:400]}"


@contextmanager
def running_users_code(cause: str, fix: str) -> Iterator[None]:
    """Silences its warnings, and turns its failure into an Error at the line that failed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Error:
        raise
    except Exception as error:
        raise Error(place_of(error), f"{cause}. {summary_of(error)}", fix) from error
