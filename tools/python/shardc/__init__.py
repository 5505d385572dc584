"""Trains PyTorch modules and Paddle programs. docs/reference/python.md describes each call."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shardc.errors import Error, ShardcWarning

if TYPE_CHECKING:
    from shardc.explanation import Explanation, explain
    from shardc.modules import export_model
    from shardc.run import Run
    from shardc.training import fit, save_job
    from shardc.weights import load_weights

__all__ = [
    "Error",
    "Explanation",
    "Run",
    "ShardcWarning",
    "explain",
    "export_model",
    "fit",
    "load_weights",
    "save_job",
]

# Imported on first use, so that the command starts at once and a run opens without PyTorch.
_HOMES = {
    "Explanation": "explanation",
    "Run": "run",
    "explain": "explanation",
    "export_model": "modules",
    "fit": "training",
    "load_weights": "weights",
    "save_job": "training",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'shardc' has no attribute '{name}'")
        return getattr(import_module(f"shardc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
