"""The column names of a data frame, and the way back from validated rows to such a frame."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .._typing import Array, Matrix, MatrixLike, issparse


def column_names(X: object) -> Array | None:
    """Return the names of a data frame's columns, or None for other input."""
    names = getattr(X, "column_names", getattr(X, "columns", None))  # Arrow has the former.
    return None if names is None else np.fromiter(names, dtype=object)


def frame_library(X: object) -> str | None:
    """Return "pandas" or "polars" if X is a data frame of that library."""
    roots = {cls.__module__.partition(".")[0] for cls in type(X).__mro__}
    return next(iter(roots & {"pandas", "polars"}), None)


def as_frame(X: Matrix, names: Array | None, library: str | None) -> MatrixLike:
    """Return dense rows that have names as a frame, so that a transformer can select by name."""
    if names is None or issparse(X):
        return X
    module = import_module(library or ("pandas" if find_spec("pandas") else "polars"))
    return module.DataFrame(dict(zip(names, X.T, strict=True)))
