"""The labelled rows of a fit, and the units, such as groups or copies, that are held out whole."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._geometry import ColumnStep
from .._input import float_dtype
from .._linalg import find_copies
from .._typing import Array, Matrix
from ..linear_model import deal_folds, group_codes

#: A sample of the labels keeps this many of each class, and of each column that is seldom set.
RARE_LABELS = 8
#: A class is rare if it weighs under this share of the largest.
RARE_CLASS = 0.02
#: A row that occurs this often in the pool may be one that comes again, and no copy.
COMMON_ROW = 5
#: It is, if it occurs this many times as often as the median row.
DOMINANT_ROW = 10
#: Near copies lie within this share of the usual distance between rows, and the next row is this
#: many times as far. There are at most this many, and they are at most a twentieth of the rows.
NEAR_SHARE = 0.05
NEAR_GAP = 10
MOST_NEAR_COPIES = 64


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
            apart = np.where(_come_again(X, rows) | (not cells.any()), np.arange(len(rows)) + 1, 0)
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
        weights, turns = masses / masses.mean(), _turns(X[rows[first]], codes)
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


def _turns(X: Matrix, classes: Array) -> Array:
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


def cells_differ(A: Matrix, B: Matrix) -> Matrix:
    """Mark the cells in which two sets of rows differ. Gaps are equal."""
    filled = ColumnStep(fill=np.full(A.shape[1], np.finfo(float_dtype(A)).max))
    return filled(A) != filled(B)


def _come_again(X: Matrix, rows: Array) -> Array:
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


def _renumbered(ids: Array) -> Array:
    return np.unique(ids, return_inverse=True)[1]
