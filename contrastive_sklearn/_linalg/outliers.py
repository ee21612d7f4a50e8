"""Rows so far from the rest that their squares would round the others' distances away."""

import numpy as np

from .._utils import Matrix, issparse, tuning


def without_far_rows(X: Matrix) -> Matrix:
    """Return X less the rows over 1,000 times as far from the middle as nine in ten are.

    Such a row usually holds a code for a missing value. If there is none, X itself is returned.
    """
    if issparse(X):
        squares = np.asarray(X.astype(np.float64).power(2).sum(axis=1)).ravel()
    else:
        offsets = X - np.median(X[:: len(X) // 16 + 1].astype(np.float64), axis=0)
        squares = np.einsum("ij,ij->i", offsets, offsets)
    # The median would not do, since most of the rows may be equal up to rounding.
    limit = (
        tuning.FAR_ROW * np.quantile(squares[squares > 0], 0.9, method="higher")
        if squares.any()
        else 0
    )
    return X if squares.max() <= limit else X[squares <= limit]
