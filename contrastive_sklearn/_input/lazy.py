"""Inputs whose values are computed on demand."""

from collections.abc import Sized
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, indexable  # Both are in the public API reference.

from .._compute import from_tensor
from .._typing import Array, MatrixLike


def is_dask(X: object) -> bool:
    """Tell whether X is computed by Dask. An xarray in memory has the method, but no graph."""
    return hasattr(X, "__dask_graph__") and X.__dask_graph__() is not None


def is_lazy(X: object) -> bool:
    """Tell whether X is computed by Dask, or is a lazy frame of polars."""
    return is_dask(X) or hasattr(type(X), "collect_async")


def in_memory(X: Any) -> Any:
    """Return the values of a tensor or a lazy input, and any other input as it is.

    Unlike `numpy.asarray`, this keeps column names, masks and sparsity.
    """
    if not is_lazy(X):
        return from_tensor(X)
    return X.compute() if is_dask(X) else X.collect()


def with_length(X: Any) -> MatrixLike:
    """Return X in a form whose rows can be counted and indexed, which a lazy input may lack."""
    if not hasattr(X, "compute_chunk_sizes"):  # Only a Dask array stays lazy.
        return in_memory(X) if is_lazy(X) else X
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def count_rows(X: MatrixLike) -> int:
    """Return the length of an array, sparse matrix, data frame or list."""
    X = with_length(X)
    if hasattr(X, "shape"):
        return int(X.shape[0])
    return len(X) if isinstance(X, Sized) else len(np.asarray(X))


def take_rows(X: MatrixLike, rows: Array) -> MatrixLike:
    """Return some rows of any container, or X itself if they are all of its rows.

    `rows` must be distinct and sorted.
    """
    X = with_length(X)
    return X if len(rows) == count_rows(X) else _safe_indexing(indexable(X)[0], rows)
