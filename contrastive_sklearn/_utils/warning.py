"""Warnings that point at the caller's own line."""

import inspect
import warnings
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def warn(message: str, category: type[Warning]) -> None:
    """Give a warning, attributed to the nearest caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
