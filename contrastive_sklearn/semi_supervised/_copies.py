"""Which labelled rows are copies or near copies of each other, and so are held out together."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._geometry import ColumnStep
from .._linalg import find_copies
from .._utils import Array, Matrix, float_dtype

#: A row that occurs this often in the pool may be one that comes again, and no copy.
COMMON_ROW = 5
#: It is, if it occurs this many times as often as the median row.
DOMINANT_ROW = 10
#: Near copies lie within this share of the usual distance between rows, and the next row is this
#: many times as far. There are at most this many, and they are at most a twentieth of the rows.
NEAR_SHARE = 0.05
NEAR_GAP = 10
MOST_NEAR_COPIES = 64


def cells_differ(A: Matrix, B: Matrix) -> Matrix:
    """Mark the cells in which two sets of rows differ. Gaps are equal."""
    filled = ColumnStep(fill=np.full(A.shape[1], np.finfo(float_dtype(A)).max))
    return filled(A) != filled(B)


def come_again(X: Matrix, rows: Array) -> Array:
    """Mark the `rows` that new data will repeat, so that their labels are separate observations.

    A common row does if it dominates the pool, or if the columns have so few values that rows are
    equal by chance. Otherwise its repeats are taken to come from a join.
    """
    sets = find_copies(X)[1]
    counts = np.bincount(sets)
    A, B = (X[some] for some in np.random.default_rng(0).integers(len(sets), size=(2, 1000)))
    by_chance = len(sets) * np.prod(1 - np.ravel(cells_differ(A, B).mean(axis=0)))
    fewest = max(COMMON_ROW, 0 if by_chance > 0.3 else DOMINANT_ROW * np.median(counts))
    return counts[sets[rows]] >= fewest


def near_copies(Z: Array, others: Array) -> Array:
    """Give the rows of Z numbers, which are equal for near copies.

    Distances are those in a random projection. `others` is a sample of the pool, which shows where
    close rows belong to a cluster.
    """
    projection = np.random.default_rng(0).normal(size=(Z.shape[1], 8))
    first, places = find_copies(joined := np.vstack([Z, others]).astype(np.float32))
    points, own = joined[first] @ projection, np.unique(places[: len(Z)])
    limit = NEAR_SHARE * np.sqrt(2 * points.var(axis=0).sum())
    k = np.clip(len(points) // 20, 1, MOST_NEAR_COPIES) + 2
    D, nearest = KDTree(points).query(points[own], k, distance_upper_bound=NEAR_GAP * limit)
    is_last = (D[:, :-1] <= limit) & (D[:, 1:] > NEAR_GAP * D[:, :-1])
    rows, ranks = np.nonzero(np.logical_or.accumulate(is_last[:, ::-1], axis=1)[:, ::-1])
    links = sparse.csr_array((ranks + 1, (own[rows], nearest[rows, ranks])), (len(points),) * 2)
    return connected_components(links, directed=False)[1][places[: len(Z)]]
