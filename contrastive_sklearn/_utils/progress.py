"""Progress bars for terminals and notebooks."""

import warnings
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
    if not verbose:
        return _Silent()
    with warnings.catch_warnings():
        # Without ipywidgets tqdm warns, then draws a text bar, which serves as well.
        warnings.simplefilter("ignore", TqdmWarning)
        from tqdm.auto import tqdm
    return tqdm(desc=description, total=total, unit=f" {unit}")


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
