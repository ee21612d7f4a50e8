"""The labelled rows of a fit, and the units in which they are held out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._linalg import find_copies
from .._utils import Array, Matrix, warn
from ..exceptions import ScoreWarning
from ..linear_model import deal_folds, group_codes

#: The labels of a row that occurs this often in the pool are separate observations. Those of a
#: rarer row are taken as copies, which are held out together.
COMMON_ROW = 5
#: A sample of the labels keeps this many of each class, and of each column that is seldom set.
RARE_LABELS = 8
#: A class is rare if it weighs under this share of the largest.
RARE_CLASS = 0.02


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
    #: How many other rows come before each, in the class or non-zero column where the fewest do.
    turns: Array

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, some: Array) -> Labels:
        weights, units = self.weights[some], _renumbered(self.units[some])
        taken = Labels(*(values[some] for values in vars(self).values()))
        return replace(taken, weights=weights / weights.mean(), units=units)

    def sample(self, size: int, seed: int) -> Labels:
        """Return at most `size` rows. Up to a third are chosen to show what is rare among them."""
        order = np.random.default_rng([seed, 8]).permutation(len(self))
        rare = order[np.argsort(self.turns[order], kind="stable")][: size // 3]
        is_rare = np.isin(order, rare[self.turns[rare] < RARE_LABELS])
        return self.take(np.sort(order[np.argsort(~is_rare, kind="stable")[:size]]))

    def folds(self, n_folds: int) -> list[Array]:
        """Return a mask for each fold. Units stay whole, and classes are spread."""
        fold = deal_folds(self.units, self.classes, n_folds)
        return [fold == k for k in np.unique(fold)]

    @property
    def is_common(self) -> Array:
        """Mark the classes that are not rare."""
        sizes = self.weights @ self.targets
        return sizes >= RARE_CLASS * sizes.max()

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


def turns_of(X: Matrix, classes: Array) -> Array:
    """Return `Labels.turns`. The rows take their turns in a fixed random order."""
    order, n = np.random.default_rng(0).permutation(len(classes)), len(classes)
    is_set = X != 0
    is_set = is_set[:, np.ravel(is_set.sum(axis=0)) < n / 100]
    by_class = sparse.csr_array((np.ones(n, dtype=bool), (np.arange(n), classes)))
    kinds = sparse.hstack([by_class, sparse.csr_array(is_set)], format="csr")[order].tocsc()
    places = np.arange(kinds.nnz) - kinds.indptr[:-1].repeat(np.diff(kinds.indptr))
    # Classes go before columns, of which there may be thousands.
    places = np.where(np.arange(kinds.nnz) < n, places, places + RARE_LABELS // 2)
    turns = np.full(n, n)
    np.minimum.at(turns, order[kinds.indices], places)
    return turns


def _renumbered(ids: Array) -> Array:
    return np.unique(ids, return_inverse=True)[1]
