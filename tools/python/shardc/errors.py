"""What the package raises and warns with."""

import difflib
import inspect
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile


class Error(Exception):
    """Any failure, with where it lies, why it happened and what to do."""

    def __init__(self, place: str, cause: str, fix: str) -> None:
        super().__init__(place, cause, fix)
        self.place, self.cause, self.fix = place, cause, fix

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}\nfix: {self.fix}" if self.fix else text


class ShardcWarning(UserWarning):
    """Something that may make a result other than you expect."""


def warn(text: str) -> None:
    """Points at the first caller outside the package."""
    frames = traceback.walk_stack(inspect.currentframe())
    inside = takewhile(
        lambda each: each[0].f_globals.get("__name__", "").startswith("shardc."), frames
    )
    warnings.warn(text, ShardcWarning, stacklevel=1 + sum(1 for _ in inside))


def quoted(names: Iterable[object], most: int = 8) -> str:
    texts = [f"'{name}'" for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggest(name: str, known: Iterable[str]) -> str:
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose among {quoted(names, 40)}"


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(
            str(error.filename or ""),
            f"a file cannot be read or written: {error.strerror or error}",
            "check the path, its permissions and the free space; temporary files go to TMPDIR",
        ) from error
