"""The columns of a sparse matrix that hold values, of which a hashed vocabulary has few."""

import numpy as np

from .._typing import Array, Matrix, issparse

#: With more than this share of its columns empty, sparse X is read as if it lacked them. Other X
#: keeps its width, and so gives the same result whether it is dense or sparse.
EMPTY_COLUMNS = 0.95


def columns_in_use(X: Matrix, empty_share: float | None = None) -> Array | None:
    """Return the columns with stored values, if X is sparse and over `empty_share` have none.

    Otherwise return None, which stands for all columns. The default share is `EMPTY_COLUMNS`.
    """
    if not issparse(X) or not X.nnz:
        return None
    is_used = np.zeros(X.shape[1], dtype=bool)
    is_used[X.indices] = True
    share = EMPTY_COLUMNS if empty_share is None else empty_share
    return np.flatnonzero(is_used) if 1 - is_used.mean() > share else None


def select_columns(X: Matrix, columns: Array | None) -> Matrix:
    """Return these columns of X, or X itself for None."""
    return X if columns is None else X[:, columns]
