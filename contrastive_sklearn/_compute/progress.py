"""Progress bars for terminals and notebooks."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Self

from tqdm import TqdmWarning


class ProgressBar:
    """The part of tqdm's interface that the package uses, as a bar that shows nothing.

    A disabled tqdm would still take a lock and start a thread.
    """

    n = 0
    total: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None: ...
    def update(self, n: float = 1) -> None: ...
    def set_postfix(self, **values: object) -> None: ...


def progress_bar(
    description: str, total: float | None, verbose: bool, unit: str = "rows"
) -> ProgressBar:
    """Return a tqdm bar, to be used in a `with` block. It is silent unless `verbose`."""
    return _tqdm()(desc=description, total=total, unit=f" {unit}") if verbose else ProgressBar()


@cache
def _tqdm() -> Callable[..., ProgressBar]:
    with warnings.catch_warnings():
        # Without ipywidgets tqdm warns, then draws a text bar, which serves as well.
        warnings.simplefilter("ignore", TqdmWarning)
        return import_module("tqdm.auto").tqdm
