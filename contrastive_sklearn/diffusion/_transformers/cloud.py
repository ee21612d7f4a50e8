"""The neighbours of a diffusion map, its default bandwidth, and the rows that are isolated."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._compute import check_fits_in_memory, to_dense
from ..._geometry import ColumnStep, Linear, NeighborTable, squared_distances
from ..._linalg import DENSE_NODES
from ..._typing import Array, Matrix, SparseMatrix, issparse
from ..._utils import warn
from ...exceptions import OutlierWarning

_N_NEIGHBORS = 10

#: A row of a large cloud is linked to this many. On a surface, the last weighs 3e-6 by default.
LINKS = 128

#: Up to this share of the rows may be strays. More would be a cluster of their own.
_STRAY_SHARE = 0.05

#: Rows are very far if a gap of this many times the joining distance sets them apart.
_GAP = 10

#: Rows are joined if their weight is above exp(−this). A few rows that are not joined to the rest
#: hold the walk so long that their indicator comes among the leading eigenfunctions.
_JOINED = 4

#: More isolated rows than this share may be the shape of the data, so they are kept.
_MOST_ISOLATED = 0.25

#: Isolated rows are outliers if this share of them lie beyond a gap. A heavy tail thins out
#: gradually, so more of its rows lie within the gap.
_BEYOND_GAP = 0.8

#: A column is localised on the rows that hold this share of its sum of squares.
_LOCALIZED = 0.95


class Cloud:
    """Distinct rows, their counts, and their squared distances to all rows or to the nearest.

    `typical` is the ε at which 4ε is the median squared distance to the 10th neighbour. `epsilon`
    is wider if that would leave over 2% of the rows far from all others.
    """

    def __init__(self, points: Matrix, counts: Array, links_all: bool = False) -> None:
        m, self.table, self.order = len(counts), None, np.arange(len(counts))
        n_links = m if links_all or m <= DENSE_NODES else LINKS
        check_fits_in_memory(
            96.0 * m * n_links, f"The Laplacian of {m:,} landmarks", "Lower n_landmarks or epsilon."
        )
        if n_links < m:
            self.table = NeighborTable(None, Linear(), False, issparse(points))
            self.order = self.table.fill(points, np.random.default_rng(0), LINKS)
        self.points, self.counts = points[self.order], counts[self.order]
        self.index, self.squares = near(self.points, self.points, self.table)
        # Products cannot tell smaller distances from zero.
        zero = 1e-13 * self.squares.max(axis=1).min()
        others = np.where(self.squares > zero, self.squares, np.inf)
        k = min(_N_NEIGHBORS, np.isfinite(others).sum(axis=1).max()) - 1
        nearest = np.partition(others, [0, k], axis=1)
        self.reach = nearest[:, 0] / 4
        self.typical = float(np.median(nearest[:, k]) / 4)
        self.epsilon = max(self.typical, float(np.quantile(self.reach, 0.98, method="lower")))

    def links(self, weights: Array) -> SparseMatrix:
        """Return weights, which have the shape of `squares`, as a symmetric matrix."""
        W = as_matrix(self.index, weights, len(weights))
        return W.maximum(W.T)

    def screen(self, given: float) -> tuple[Array, Array]:
        """Mark the rows to leave out, and the isolated rows that may spoil the map if kept.

        `given` is the user's ε, or 0. It only widens the distance at which rows are joined.
        """
        wide, narrow, counts = max(self.epsilon, given), max(self.typical, given), self.counts
        labels = self._groups(wide)
        is_tail = np.bincount(labels, counts)[labels] <= _N_NEIGHBORS
        is_tail &= np.average(is_tail, weights=counts) <= _STRAY_SHARE
        is_small = _in_small_group(labels)
        is_alone = _in_small_group(self._groups(narrow))
        # A large group that holds only such rows is a cluster of low density.
        is_thin = ~is_small & ~np.isin(labels, labels[~is_alone])
        is_alone &= ~is_thin
        is_out = is_tail | (is_small & (is_small.mean() <= _STRAY_SHARE))
        far = _GAP**2 * narrow
        is_far = is_alone & _in_small_group(self._groups(far))
        reach = self.reach[~is_thin]
        # Isolated rows are outliers if most are very far, or if few other rows are nearly isolated.
        if _most(is_far, is_alone) or _most(reach > _JOINED * narrow, reach > narrow):
            is_out |= is_alone
        if np.average(is_out, weights=counts) > _MOST_ISOLATED:
            return is_tail, is_alone
        if (is_out != is_tail).any():
            _warn_of_strays(
                f"{counts @ is_out} of the {counts.sum():,} rows used are far from the others, "
                f"alone or in groups of up to {_N_NEIGHBORS} distinct rows.",
                " To keep them, raise epsilon.",
            )
        return is_out, is_alone & (wide > far)

    def _groups(self, epsilon: float) -> Array:
        return connected_components(self.links(self.squares < 4 * _JOINED * epsilon))[1]


def are_stray(X: Matrix, step: ColumnStep | None, numbers: Array) -> Array:
    """Mark the rows with a far value, unless over ten distinct values lie near that value.

    So codes and scattered errors are marked, and a rare class that lies far out is not.
    """
    is_stray = np.zeros(X.shape[0], dtype=bool)
    if step is None:
        return is_stray
    rows, columns = step.wild_cells(X)
    for j in np.unique(columns):
        values = to_dense(X[rows[columns == j], j : j + 1]) - step.bounds[:2, j].mean()
        near = np.maximum(0.05 * np.abs(values), np.ptp(step.bounds[:2, j]) / 2)
        n_near = np.sum(np.abs(values - np.unique(values)) < near, axis=1)
        is_stray[rows[columns == j][n_near <= 10]] = True
    is_stray &= is_stray.mean() <= _MOST_ISOLATED
    if is_stray.any():
        _warn_of_strays(
            f"{is_stray.sum()} of the {len(is_stray):,} rows used, such as row "
            f"{numbers[is_stray][0]}, are far from all the others."
        )
    return is_stray


def _warn_of_strays(which: str, remedy: str = "") -> None:
    warn(
        f"{which} They are left out of the Laplacian, and get the values of their nearest rows. If "
        f"they hold codes for missing values, impute those first.{remedy}",
        OutlierWarning,
    )


def near(Z: Matrix, points: Matrix, table: NeighborTable | None) -> tuple[Array, Array]:
    """Return the points that each row is linked to, and their squared distances."""
    if table is not None:
        return table.nearest(sparse.csr_array(Z) if table.is_sparse else to_dense(Z), LINKS)
    squares = squared_distances(Z, points)
    return np.broadcast_to(np.arange(points.shape[0], dtype=np.int32), squares.shape), squares


def as_matrix(index: Array, weights: Array, n_points: int) -> SparseMatrix:
    """Return the weights that are not zero, each in the column that `index` gives."""
    kept = weights > 0
    layout = weights[kept], index[kept], np.r_[0, kept.sum(axis=1).cumsum()]
    return sparse.csr_array(layout, shape=(len(index), n_points))


def _in_small_group(labels: Array) -> Array:
    return np.bincount(labels)[labels] <= min(_N_NEIGHBORS, _STRAY_SHARE * len(labels))


def warn_if_localized(F: Array, mass: Array, is_isolated: Array) -> None:
    """Warn if a column of F has nearly all of its sum of squares on the isolated rows."""
    n_localized = np.sum((mass * is_isolated) @ F**2 > _LOCALIZED * (mass @ F**2))
    if n_localized:
        warn(
            f"{n_localized} of the {F.shape[1]} column(s) have over {_LOCALIZED:.0%} of their "
            f"variance on {is_isolated.sum():,} isolated rows out of {len(F):,}, and are nearly "
            "constant on the others. Remove those rows, impute any codes for missing values, or "
            "shorten the tails of X, for example with QuantileTransformer.",
            OutlierWarning,
        )


def _most(part: Array, whole: Array) -> bool:
    """Say whether `part` marks nearly all that `whole` does, and too many rows to be chance."""
    return bool(part.sum() >= _BEYOND_GAP * whole.sum() + 2)
