"""The statistics of the column step: each column's extremes, its usual range and its tails."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from .._compute import slices, thread_map, to_dense
from .._typing import Array, Matrix, issparse

#: The shares of a column that lie beyond each of the nested ranges, on each side. So up to a
#: quarter of the values on a side can be wild.
LEVELS = (0.25, 0.16, 0.08, 0.04, 0.02, 0.01)
#: A range does not grow across a gap of this many times its width.
GAP = 3
#: The values beyond a bound end within this many spans of it, and this many are stored.
TAIL_SPANS = 3
TAIL_KNOTS = 16


def column_extremes(blocks: list[Matrix]) -> tuple[Array, Array, Array | None]:
    """Return each column's least and greatest number, or zeros if it has none.

    The third result marks the columns with both numbers and NaN. It is None if there is no NaN.
    """

    def of_part(X: Matrix) -> list[Array]:
        least, most = (to_dense(bound).ravel() for bound in (X.min(axis=0), X.max(axis=0)))
        if (has_gaps := least != least).any():
            values = to_dense(X[:, has_gaps])
            least[has_gaps], most[has_gaps] = np.fmin.reduce(values), np.fmax.reduce(values)
        return [least, most, has_gaps]

    parts = [
        X if issparse(X) else X[rows]
        for X in blocks
        for rows in slices(X.shape[0], X.shape[0] if issparse(X) else 2**20 // X.shape[1] + 1)
    ]
    least, most, gaps = np.moveaxis(np.array(list(thread_map(of_part, parts)), np.float64), 1, 0)
    least, most = np.fmin.reduce(least), np.fmax.reduce(most)
    has_gaps = gaps.any(axis=0) & ~np.isnan(least) if gaps.any() else None
    return np.nan_to_num(least), np.nan_to_num(most), has_gaps


def usual_range(Z: Matrix, least_width: float = 0.0) -> Array:
    """Return rows of the median and, about it, the usual range and the 8% and 92% quantiles.

    The usual range starts at the quartiles. On each side it grows to the outermost of the `LEVELS`
    that it can reach without crossing a gap that is wide against its width, or `least_width`. A
    width of zero crosses any gap. If Z holds NaN, only the medians are right.
    """
    n_rows, result = Z.shape[0], np.zeros((5, Z.shape[1]))
    inward = np.round(np.array(LEVELS) * (n_rows - 1)).astype(int)
    columns = np.arange(Z.shape[1])
    if issparse(Z):  # The other columns are zero at every level.
        columns = np.flatnonzero(np.bincount(Z.indices, minlength=Z.shape[1]) > inward[-1])
        Z = sparse.csc_array(Z)
    for some in (columns[part] for part in slices(len(columns), 256)):
        S = np.array(to_dense(Z[:, some]).T, order="C")
        S.sort()  # NaN goes last.
        middle = np.maximum(np.count_nonzero(~np.isnan(S), axis=1) - 1, 0) // 2
        median = np.nan_to_num(S[np.arange(len(S)), middle])
        sides = S, S[:, ::-1]
        ends = np.array([side[:, inward[0]] for side in sides])
        grows = np.ones(ends.shape, dtype=bool)
        for inner, outer in pairwise(inward):
            gaps = [np.abs(np.diff(s[:, outer : inner + 1])).max(axis=1, initial=0) for s in sides]
            width = np.maximum(ends[1] - ends[0], least_width)
            grows &= (np.array(gaps) <= GAP * width) | (width == 0)
            ends = np.where(grows, [side[:, outer] for side in sides], ends)
        place = min(max(inward[2], 2), n_rows // 2)
        result[:, some] = np.array([median, *ends, *(side[:, place] for side in sides)])
    result[1:] -= result[0]
    return result


def values_by_column(blocks: list[Matrix], kept: Array, places: Array) -> Iterator[Array]:
    """Yield the values of the blocks in each of these places among the `kept` columns.

    A later place is that of a flag, which holds 0 and 1.
    """
    columns = kept[places[places < len(kept)]]
    blocks = [sparse.csc_array(X[:, columns]) if issparse(X) else X for X in blocks]
    for i, j in enumerate(columns):
        parts = (X[:, i : i + 1].toarray()[:, 0] if issparse(X) else X[:, j] for X in blocks)
        yield np.concatenate(list(parts), dtype=np.float64)
    yield from (np.array([0.0, 1.0]) for _ in places[len(columns) :])


def shortened_tail(excess: Array, span: float) -> Array:
    """Return two rows: 0 and some positive excesses, and the same with no gap above a span."""
    fitted = np.unique(excess[excess > 0])
    chosen = np.linspace(0, len(fitted) - 1, min(len(fitted), TAIL_KNOTS)).round().astype(int)
    fitted = np.r_[0, fitted[chosen]]
    places = np.r_[0, np.minimum(np.diff(fitted), span).cumsum()]
    return np.array([fitted, places / max(places[-1] / (TAIL_SPANS * span), 1)])
