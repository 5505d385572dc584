"""Draws a run's events as a progress bar."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shardc.command import Event

with warnings.catch_warnings():
    # In a notebook without widgets, tqdm complains and then draws text, which will do.
    warnings.simplefilter("ignore")
    from tqdm.auto import tqdm


@contextmanager
def progress_bar(is_shown: bool) -> Iterator[Callable[[Event], None]]:
    shown = {"training": "", "valid": ""}
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1.0, bar_format=layout, mininterval=0.5, disable=not is_shown) as bar:

        def show(event: Event) -> None:
            if event["event"] == "progress":
                shown["training"] = "epoch {epoch}/{epochs}, step {step}".format(**event)
                shown["training"] += f", loss {event['loss'] or 0:.4f}"
            elif event["event"] == "validated":
                name = next(key for key in ("auc", "rmse", "loss") if key in event["valid"])
                shown["valid"] = f", valid {name} {event['valid'][name] or 0:.4f}"
            bar.set_postfix_str("".join(shown.values()), refresh=False)
            done = 1.0 if event["event"] == "steps_ended" else event.get("fraction_done", bar.n)
            bar.update(min(done, 1.0) - bar.n)

        yield show
