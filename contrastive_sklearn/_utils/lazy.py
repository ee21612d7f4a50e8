"""Inputs whose values are computed on demand."""

from typing import Any

from .backend import from_tensor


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
