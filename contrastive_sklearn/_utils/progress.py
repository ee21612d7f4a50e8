"""Progress bars for terminals and notebooks."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Protocol, Self

from tqdm import TqdmWarning


class ProgressBar(Protocol):
    """The part of tqdm's interface that the package uses."""

    n: int
    total: float | None

    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def update(self, n: float = 1) -> None: ...
    def set_postfix(self, **values: object) -> None: ...


def progress_bar(
    description: str, total: float | None, verbose: bool, unit: str = "rows"
) -> ProgressBar:
    """Return a tqdm bar, to be used in a `with` block. It is silent unless `verbose`."""
    return _tqdm()(desc=description, total=total, unit=f" {unit}") if verbose else _Silent()


@cache
def _tqdm() -> Callable[..., ProgressBar]:
    with warnings.catch_warnings():
        # Without ipywidgets tqdm warns, then draws a text bar, which serves as well.
        warnings.simplefilter("ignore", TqdmWarning)
        return import_module("tqdm.auto").tqdm


class _Silent:
    """A bar that costs nothing: a disabled tqdm still takes a lock and starts a thread."""

    n = 0
    total: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    def update(self, n: float = 1) -> None:
        return None

    def set_postfix(self, **values: object) -> None:
        return None
