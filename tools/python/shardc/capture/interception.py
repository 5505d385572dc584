"""What the eager run and the export share: each sees every call that a module makes to PyTorch."""

import inspect
from collections.abc import Callable
from typing import Any

from shardc.capture.model import Model
from shardc.pytorch import TorchFunctionMode

Function = Callable[..., Any]


def name_of(function: Function) -> str:
    """Reading `x.data` gives "data.__get__"."""
    name: str = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):
        return f"{getattr(function.__self__, '__name__', '')}.{name}"  # type: ignore[attr-defined]
    return name


def arguments_of(function: Function, args: Any, kwargs: Any) -> dict[str, Any]:
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


class Interceptor(TorchFunctionMode):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def __torch_function__(
        self, function: Function, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = self.model.substituted((args, kwargs or {}))
        return self.intercept(function, args, kwargs)

    def intercept(self, function: Function, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError
