"""Work on batches of rows that several augmenters share."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

from .._compute import rows_per_chunk, slices, to_dense
from .._linalg import columns_in_use, find_copies, select_columns
from .._storage import stored_as
from .._typing import Array, Matrix, SparseMatrix, issparse

#: A column number or name, a list of them, a slice, or a boolean mask.
ColumnSelection: TypeAlias = ArrayLike | slice


@stored_as("lazy_columns")
class LazyColumns:
    """Some columns of a matrix, copied only as their rows are asked for."""

    def __init__(self, X: Matrix, columns: Array) -> None:
        self.X = X
        self.columns = columns
        self.shape = X.shape[0], len(columns)
        self.dtype = X.dtype

    def __getitem__(self, rows: slice | Array) -> Matrix:
        return self.X[rows][:, self.columns]


def used_columns(X: Matrix) -> Array | None:
    """Return `columns_in_use` of training rows, which may be `LazyColumns`."""
    return columns_in_use(X[:]) if issparse(X[:1]) else None


def with_new_columns(columns: Array | None, *batches: Matrix) -> Array | None:
    """Return `columns`, followed by any others in which the batches have values, or None."""
    if columns is None:
        return None
    for X in (batch[:] for batch in batches):
        filled = X.indices if issparse(X) else np.flatnonzero(X.any(axis=0))
        columns = np.r_[columns, np.setdiff1d(filled, columns)]
    return columns


def place_columns(X: SparseMatrix, columns: Array, width: int) -> SparseMatrix:
    """Return CSR rows of this width that hold X in `columns`, and nothing elsewhere."""
    layout = X.data, columns[X.indices].astype(sparse.get_index_dtype(maxval=width)), X.indptr
    return type(X)(layout, shape=(X.shape[0], width)).sorted_indices()


def row_slices(X: Matrix, n_values: int = 2**20, columns: Array | None = None) -> Iterator[slice]:
    """Yield slices of rows that hold about `n_values` entries when dense.

    Of sparse rows only `columns` count, if they are given.
    """
    width = X.shape[1] if columns is None or not issparse(X[:1]) else len(columns)
    return slices(X.shape[0], rows_per_chunk(32 * width, max(1, n_values // max(width, 1))))


def map_dense(
    draw: Callable[[Array, Array | None, np.random.Generator], Array],
    X: Matrix,
    used: Array | None,
    rng: np.random.Generator,
    n_values: int = 2**20,
) -> Matrix:
    """Return the views that `draw(rows, columns, rng)` gives for dense chunks, sparse if X is.

    The chunks hold only the columns `with_new_columns(used, X)`, and the views are zero elsewhere.
    """
    columns = with_new_columns(used, X)
    narrow = select_columns(X, columns)
    chunks = row_slices(narrow, n_values)
    if issparse(X):
        drawn = (draw(to_dense(narrow[rows]), columns, rng) for rows in chunks)
        blocks = [type(X)(block, dtype=X.dtype) for block in drawn]
        views = sparse.vstack(blocks, format="csr") if blocks else narrow.copy()
        return views if columns is None else place_columns(views, columns, X.shape[1])
    views = np.zeros(X.shape, dtype=X.dtype)
    for rows in chunks:
        views[rows, slice(None) if columns is None else columns] = draw(narrow[rows], columns, rng)
    return views


def per_column(value: object, name: str, n_features: int, high: float = np.inf) -> Array:
    """Return one value in [0, high] for each column, from a number or a list of numbers."""
    values = np.asarray(value)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (n_features,)):
        got = f"shape {values.shape}" if values.ndim else repr(value)
        raise ValueError(
            f"{name} must be a number, or one number for each of the {n_features} columns; "
            f"got {got}."
        )
    wrong = ~np.isfinite(values) | (values < 0) | (values > high)
    if wrong.any():
        bounds = "finite and at least 0" if np.isinf(high) else f"in [0, {high:g}]"
        raise ValueError(f"{name} must be {bounds}; got {values[wrong][0]}.")
    return np.full(n_features, values, dtype=np.float64)


def unchanged_log_likelihood(views: Matrix, sources: Matrix, columns: Array) -> Array:
    """Return the log of a point mass: 0 where the columns are equal, minus infinity elsewhere."""
    # A float32 view of a float64 source equals it only after rounding.
    dtype: DTypeLike = np.float32 if np.float32 in (views.dtype, sources.dtype) else np.float64
    chunks = (X[rows] for X in (views, sources) for rows in row_slices(X, columns=columns))
    numbers = find_copies(np.vstack([to_dense(X[:, columns]).astype(dtype) for X in chunks]))[1]
    is_equal = numbers[: views.shape[0], None] == numbers[views.shape[0] :]
    return np.where(is_equal, views.dtype.type(0), views.dtype.type(-np.inf))
