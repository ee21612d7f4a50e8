"""The default bandwidth of a diffusion map, and the rows that it leaves isolated."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._utils import Array, warn
from ...exceptions import OutlierWarning

_N_NEIGHBORS = 10

#: Up to this share of the rows may be strays. More would be a cluster of their own.
_STRAY_SHARE = 0.05

#: Rows are very far if a gap of this many times the joining distance sets them apart.
_GAP = 10

#: Rows are joined if their weight is above exp(−this). A few rows that are not joined to the rest
#: hold the walk so long that their indicator comes among the leading eigenfunctions.
_JOINED = 4

#: More isolated rows than this share may be the shape of the data, so they are kept.
MOST_ISOLATED = 0.25

#: Isolated rows are outliers if this share of them lie beyond a gap. A heavy tail thins out
#: gradually, so more of its rows lie within the gap.
_BEYOND_GAP = 0.8

#: A column is localised on the rows that hold this share of its sum of squares.
_LOCALIZED = 0.95


class Cloud:
    """Rows, given by their squared distances. Repeated rows count once.

    `typical` is the ε at which 4ε is the median squared distance to the 10th neighbour. `epsilon`
    is wider if that would leave over 2% of the rows far from all others.
    """

    def __init__(self, squared: Array) -> None:
        repeats = squared <= 1e-13 * squared.max(axis=1).min()
        self.squared = squared
        self.distinct = np.flatnonzero(repeats.argmax(axis=1) == np.arange(len(squared)))
        k = min(_N_NEIGHBORS, len(self.distinct) - 1)
        nearest = np.partition(squared[np.ix_(self.distinct, self.distinct)], [1, k], axis=1)
        self.reach = nearest[:, 1] / 4
        self.typical = float(np.median(nearest[:, k]) / 4)
        self.epsilon = max(self.typical, float(np.quantile(self.reach, 0.98, method="lower")))

    def screen(self, given: float) -> tuple[Array, Array]:
        """Mark the rows to leave out, and the isolated rows that may spoil the map if kept.

        `given` is the user's ε, or 0. It only widens the distance at which rows are joined.
        """
        wide, narrow = max(self.epsilon, given), max(self.typical, given)
        labels = self._groups(wide)
        is_tail = np.bincount(labels)[labels] <= _N_NEIGHBORS
        is_tail &= is_tail.mean() <= _STRAY_SHARE
        is_small = self._in_small_group(labels)
        is_alone = self._in_small_group(self._groups(narrow))
        # A large group that holds only such rows is a cluster of low density.
        is_thin = ~is_small & ~np.isin(labels, labels[~is_alone])
        is_alone &= ~is_thin
        is_out = is_tail | (is_small & (is_small[self.distinct].mean() <= _STRAY_SHARE))
        far = _GAP**2 * narrow
        is_far = is_alone & self._in_small_group(self._groups(far))
        reach = self.reach[~is_thin[self.distinct]]
        # Isolated rows are outliers if most are very far, or if few other rows are nearly isolated.
        are_far = _most(is_far[self.distinct], is_alone[self.distinct])
        if are_far or _most(reach > _JOINED * narrow, reach > narrow):
            is_out |= is_alone
        if is_out.mean() > MOST_ISOLATED:
            return is_tail, is_alone
        if (is_out != is_tail).any():
            warn(
                f"{is_out.sum()} of the {len(is_out):,} rows used are far from the others, alone "
                f"or in groups of up to {_N_NEIGHBORS} distinct rows. They are left out of the "
                "Laplacian, and get the values of their nearest rows. If they hold codes for "
                "missing values, impute those first. To keep them, raise epsilon.",
                OutlierWarning,
            )
        return is_out, is_alone & (wide > far)

    def _groups(self, epsilon: float) -> Array:
        return connected_components(sparse.csr_array(self.squared < 4 * _JOINED * epsilon))[1]

    def _in_small_group(self, labels: Array) -> Array:
        sizes = np.bincount(labels[self.distinct], minlength=len(labels))
        return sizes[labels] <= min(_N_NEIGHBORS, _STRAY_SHARE * len(self.distinct))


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
