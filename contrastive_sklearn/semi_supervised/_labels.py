"""The labelled rows of a fit, and the units in which they are held out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._linalg import find_copies
from .._utils import Array, Matrix, sample_rows, warn
from ..exceptions import ScoreWarning
from ..linear_model import deal_folds, group_codes

#: The labels of a row that occurs this often in the pool are separate observations. Those of a
#: rarer row are taken as copies, which are held out together.
COMMON_ROW = 5


@dataclass
class Labels:
    """Labelled rows, with targets of about unit size and weights of mean 1."""

    #: Their numbers in the pool, and their labels as the user gave them.
    rows: Array
    y: Array
    targets: Array
    #: The weights in the fit, and the sample weights alone, by which scores are weighed.
    weights: Array
    masses: Array
    #: The number of each row's class. In regression it is 0.
    classes: Array
    #: Rows with one number are held out together.
    units: Array

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, some: Array) -> Labels:
        weights, units = self.weights[some], _renumbered(self.units[some])
        kept = self.rows[some], self.y[some], self.targets[some]
        return Labels(*kept, weights / weights.mean(), self.masses[some], self.classes[some], units)

    def sample(self, size: int, seed: int) -> Labels:
        """Return at most `size` of the rows."""
        return self.take(sample_rows(len(self), size, np.random.default_rng([seed, 8])))

    def folds(self, n_folds: int) -> list[Array]:
        """Return a mask for each fold. Units stay whole, and classes are spread."""
        fold = deal_folds(self.units, self.classes, n_folds)
        return [fold == k for k in np.unique(fold)]

    @property
    def predictable(self) -> Array:
        """Mark the rows whose class also occurs outside their own unit."""
        pairs = np.unique(np.column_stack([self.classes, self.units]), axis=0)
        return np.bincount(pairs[:, 0])[self.classes] > 1


def merge_copies(
    X: Matrix, rows: Array, values: Array, groups: Array | None
) -> tuple[Array, Array, Array]:
    """Return the first of each set of copies, the set of each row, and the unit of each set.

    Copies have the same row, target `values` and group. Merging them makes a weight equal to
    repeated rows, and keeps a held-out row's copy out of training. The sets are ordered by value.
    A row that is common in the pool will come again, so its labels are separate observations.
    """
    cells = find_copies(X[rows])[1]
    groups = None if groups is None else group_codes(groups, X.shape[0])[rows]
    if groups is not None and (groups == groups[0]).all():
        warn(
            "All labelled rows are in one group, so rows are held out one at a time, and "
            "estimated_score_ says nothing of new groups. Label rows of other groups.",
            ScoreWarning,
        )
        groups = None
    apart = np.zeros(len(rows), dtype=np.intp)
    if cells.max() + 1 < len(rows):
        in_pool = find_copies(X)[1]
        is_common = np.bincount(in_pool)[in_pool[rows]] >= COMMON_ROW
        apart = np.where(is_common | (not cells.any()), np.arange(len(rows)) + 1, 0)
    units = _renumbered(cells * (len(rows) + 1) + apart) if groups is None else groups
    keys = np.column_stack([cells, apart, units, values])
    _, first, sets = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first, sets.ravel(), _renumbered(units[first])


def _renumbered(ids: Array) -> Array:
    return np.unique(ids, return_inverse=True)[1]
