"""Checks and conversions of the arrays that Displays draw."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from .._utils import (
    Array,
    Matrix,
    MatrixLike,
    as_column,
    check_ids,
    check_integer,
    issparse,
    to_dense,
)


def numbers(values: MatrixLike, name: str, ndim: int, length: int | None = None) -> Array:
    """Return a non-empty float array with `ndim` dimensions and, if given, `length` rows."""
    array = np.asarray(to_dense(values), dtype=np.float64)
    if array.ndim != ndim or not array.size or length not in (None, len(array)):
        rows = "" if length is None else f" of length {length}"
        raise ValueError(
            f"{name} must be a non-empty {ndim}-dimensional array{rows}; got shape {array.shape}."
        )
    return array


def row_labels(labels: ArrayLike, n_rows: int) -> Array:
    """Return one label for each row, as text."""
    labels = as_column(labels)
    if labels.shape != (n_rows,):
        raise ValueError(f"Expected a label for each of {n_rows} rows; got shape {labels.shape}.")
    return labels.astype(str)


def chosen_components(components: ArrayLike, n_components: int) -> Array:
    """Return the listed column numbers, or for an integer n the first n that exist."""
    if np.ndim(components) == 0:
        return np.arange(min(check_integer(components, "components"), n_components))
    return check_ids(numbers(components, "components", 1), n_components, "components")


def in_plane(X: Matrix, names: Array | None = None) -> tuple[Array, list[str]]:
    """Return the rows in at most two named columns: their own, or two principal components."""
    # PCA(2) needs two rows, or three if they are sparse.
    if X.shape[1] > 2 and X.shape[0] >= 2 + issparse(X):
        points = np.asarray(PCA(2, random_state=0).fit_transform(X))
        return points, ["Principal component 0", "Principal component 1"]
    numbered = ["Column 0", "Column 1"][: X.shape[1]]
    return to_dense(X[:, :2]), numbered if names is None else list(names[:2])
