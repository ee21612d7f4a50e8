"""Rows so far from the rest that their squares would round the others' distances away."""

import numpy as np

from .._utils import Array, Matrix, issparse, slices, tuning

#: The ratio of squared distances at which float32 has one digit left for the typical rows.
FAR_ROW = 1e6


def without_far_rows(X: Matrix) -> Matrix:
    """Return X less the rows over 1,000 times as far from the middle as nine in ten are.

    Such a row usually holds a code for a missing value. If there is none, X itself is returned.
    """
    is_far = are_far(X)
    return X[~is_far] if is_far.any() else X


def are_far(X: Matrix) -> Array:
    """Mark the rows that `without_far_rows` drops."""
    squares = _squares(X)
    return squares > _limit(squares)


def are_stray(X: Matrix) -> Array:
    """Mark the far rows, and any few that are ten times as far from the middle as all the others.

    These leave the others' distances alone, but they would dominate a mean or a variance.
    """
    squares = _squares(X)
    return above_gap(np.sqrt(squares)) | (squares > _limit(squares))


def above_gap(sizes: Array) -> Array:
    """Mark the few sizes that are ten times all the others. Zeros do not count among those."""
    ordered = np.sort(sizes[sizes > 0])
    outer = ordered[-int(tuning.STRAY_SHARE * len(ordered) + 0.5) - 1 :]
    before_gaps = outer[:-1][outer[1:] / tuning.STRAY_GAP > outer[:-1]]
    return sizes > before_gaps.min(initial=np.inf)


def without_stray_rows(X: Matrix) -> Matrix:
    """Return X less the rows that `are_stray` marks. If there is none, X itself is returned."""
    is_stray = are_stray(X)
    return X[~is_stray] if is_stray.any() else X


def _squares(X: Matrix) -> Array:
    """Return the squared distances from a median row, or for sparse rows from zero."""
    if issparse(X):
        return np.asarray(X.astype(np.float64).power(2).sum(axis=1)).ravel()
    middle = np.median(X[:: len(X) // 16 + 1].astype(np.float64), axis=0)
    offsets = (X[rows] - middle for rows in slices(len(X), 2**16 // X.shape[1] + 1))
    return np.concatenate([np.einsum("ij,ij->i", block, block) for block in offsets])


def _limit(squares: Array) -> float:
    if not squares.any():
        return 0.0
    # The median would not do, since most of the rows may be equal up to rounding.
    return FAR_ROW * float(np.quantile(squares[squares > 0], 0.9, method="higher"))
