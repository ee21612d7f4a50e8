"""Warnings that point at the caller's own line, and that one thread can catch by itself."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

_PACKAGE = Path(__file__).parents[1]
_Caught: TypeAlias = list[tuple[str, type[Warning]]]
_CATCHERS: ContextVar[tuple[tuple[type[Warning], _Caught], ...]] = ContextVar("catch", default=())


@contextmanager
def caught_warnings(category: type[Warning] = Warning) -> Iterator[_Caught]:
    """List the package's warnings of a category, in place of giving them.

    `warnings.catch_warnings` would change the filters of every thread, and can leave them changed.
    """
    caught: _Caught = []
    token = _CATCHERS.set(((category, caught), *_CATCHERS.get()))
    try:
        yield caught
    finally:
        _CATCHERS.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Give a warning, attributed to the nearest caller outside this package."""
    for wanted, caught in _CATCHERS.get():
        if issubclass(category, wanted):
            return caught.append((message, category))
    frame, level = inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return warnings.warn(message, category, stacklevel=level)
