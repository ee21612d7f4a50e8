"""The labelled rows of a fit, and the units in which they are held out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._linalg import find_copies
from .._utils import Array, Matrix
from ..linear_model import deal_folds, group_codes
from ._copies import come_again, near_copies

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

    def shares(self, weights: Array) -> Array:
        """Return each class's share of the weights. One without a label gets half the lightest."""
        totals = np.maximum(weights @ self.targets, weights.min() / 2)
        return totals / totals.sum()

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def is_common(self) -> Array:
        """Mark the classes that are not rare."""
        sizes = self.weights @ self.targets
        return sizes >= RARE_CLASS * sizes.max()

    @property
    def class_units(self) -> Array:
        """The number of units in which each row's class occurs."""
        pairs = np.unique(np.column_stack([self.classes, self.units]), axis=0)
        return np.bincount(pairs[:, 0])[self.classes]

    @property
    def predictable(self) -> Array:
        """Mark the rows whose class also occurs outside their own unit."""
        return self.class_units > 1


@dataclass
class Column:
    """One output's labelled `rows`, their distinct `labels`, and each row's place among those."""

    rows: Array
    labels: Labels
    places: Array
    #: The groups that have a label, or 0 if no groups were given.
    n_groups: int

    @classmethod
    def of(
        cls, X: Matrix, rows: Array, y: Array, codes: Array, weights: Array, groups: Array | None
    ) -> Self:
        """Merge copies, which have the same row, target and group. `codes` number the classes.

        That makes a weight equal to repeated rows, and keeps a held-out row's copy out of
        training. The labels are ordered by value, and their `targets` are as given.
        """
        cells, apart = find_copies(X[rows])[1], np.zeros(len(rows), dtype=np.intp)
        if cells.max() + 1 < len(rows):
            apart = np.where(come_again(X, rows) | (not cells.any()), np.arange(len(rows)) + 1, 0)
        units, n_groups = _renumbered(cells * (len(rows) + 1) + apart), 0
        if groups is not None:
            n_groups = len(np.unique(groups := group_codes(groups, X.shape[0])[rows]))
            units = groups if n_groups > 1 else units
        keys = np.column_stack([cells, apart, units, _renumbered(y)])
        _, first, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if len(first) < 2:
            raise ValueError(
                "A few-label model needs at least 2 different labelled rows for each output, but "
                "got 1 sample. Label more; suggest_rows says which."
            )
        masses, codes = np.bincount(places.ravel(), weights), codes[first]
        weights, turns = masses / masses.mean(), turns_of(X[rows[first]], codes)
        units, y = _renumbered(units[first]), y[first]
        labels = Labels(rows[first], y, y[:, None], weights, masses, codes, units, turns)
        return cls(rows, labels, places.ravel(), n_groups)

    def with_near_copies(self, Z: Array, others: Array) -> Self:
        """Return the column with one unit for each set of near copies among the labels' rows Z."""
        sets, units = near_copies(Z, others), self.labels.units
        n_distinct = np.bincount(sets[find_copies(Z)[0]], minlength=sets.max() + 1)
        units = _renumbered(np.where(n_distinct[sets] > 1, -1 - sets, units))
        return replace(self, labels=replace(self.labels, units=units)) if units.any() else self

    def take(self, is_kept: Array) -> Self:
        """Return the column with some of its labels."""
        kept = is_kept[self.places]
        places = _renumbered(self.places[kept])
        return replace(self, rows=self.rows[kept], labels=self.labels.take(is_kept), places=places)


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
