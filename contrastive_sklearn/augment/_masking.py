"""Corruption of randomly chosen columns of a table."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._compute import sample_rows, to_dense
from .._input import check_integer, check_number
from .._linalg import select_columns
from .._typing import Array, Matrix, issparse
from ._base import Augmenter
from ._columns import column_numbers
from ._draws import keyed_uniform, row_keys
from ._rows import ColumnSelection, map_dense, row_slices, used_columns

#: A label for each column, or a selection of columns for each group.
_Groups: TypeAlias = Iterable[ColumnSelection] | None


class FeatureMasking(Augmenter):
    """Set each column to zero with probability `rate`. Sparse input stays sparse.

    Parameters
    ----------
    rate : float, default=0.2
        Probability that a column, or a group of columns, is zeroed.
    feature_groups : array-like of shape (n_features,) or list of lists, default=None
        Columns that are zeroed together, such as a one-hot block: a group label for every
        column, or lists of column numbers or names, where unlisted columns stand alone.

    Attributes
    ----------
    feature_groups_ : ndarray of shape (n_features,)
        The group number of each column.
    """

    def __init__(self, rate: float = 0.2, *, feature_groups: _Groups = None) -> None:
        self.rate = rate
        self.feature_groups = feature_groups

    def _fit(self, X: Matrix) -> None:
        self._rate = check_number(self.rate, "rate", 0, 1)
        self.feature_groups_ = _group_numbers(self)
        self._used_columns = used_columns(X)

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        n_groups = self.feature_groups_.max() + 1
        if not issparse(X):
            return self._mask(X, rng.random((len(X), n_groups), dtype=np.float32))
        views = X.copy()
        # Only stored entries can change, so draw once for each (row, group) that has one.
        draw = np.arange(views.nnz)
        if n_groups < X.shape[1]:
            rows = np.repeat(np.arange(X.shape[0]), np.diff(views.indptr))
            cells = rows * n_groups + self.feature_groups_[views.indices]
            draw = np.unique(cells, return_inverse=True)[1]
        views.data[rng.random(views.nnz)[draw] < self._rate] = 0
        views.eliminate_zeros()
        return views

    def _sample_keyed(self, X: Matrix, keys: Array) -> Matrix:
        groups = self.feature_groups_
        if not issparse(X):
            return self._mask(X, keyed_uniform(keys[:, None], np.arange(groups.max() + 1)))
        views = X.copy()
        views.data *= keyed_uniform(keys.repeat(np.diff(X.indptr)), groups[X.indices]) >= self._rate
        return views

    def _mask(self, X: Array, uniform: Array) -> Array:
        return X * (uniform >= self._rate).take(self.feature_groups_, axis=1)


class FeatureSwap(Augmenter):
    """Replace each column, with probability `rate`, by its value in another training row.

    Every replaced column has a donor row of its own, so the columns keep their marginal
    distributions and need no common unit. Sparse input stays sparse.

    Parameters
    ----------
    rate : float, default=0.2
        Probability that a column, or a group of columns, is replaced.
    feature_groups : array-like of shape (n_features,) or list of lists, default=None
        Columns that are taken together from one donor, given as in `FeatureMasking`.
    max_donors : int, default=4096
        At most this many training rows, a fixed random subset, are kept as donors. Under an
        estimator's `sample_weight`, rows are kept in proportion to their weights.

    Attributes
    ----------
    donors_ : {ndarray, sparse matrix} of shape (n_donors, n_features)
        The kept training rows. They are stored in a pickle.
    feature_groups_ : ndarray of shape (n_features,)
        The group number of each column.
    """

    def __init__(
        self, rate: float = 0.2, *, feature_groups: _Groups = None, max_donors: int = 4096
    ) -> None:
        self.rate = rate
        self.feature_groups = feature_groups
        self.max_donors = max_donors

    def _fit(self, X: Matrix) -> None:
        self._rate = check_number(self.rate, "rate", 0, 1)
        self.feature_groups_ = _group_numbers(self)
        size = check_integer(self.max_donors, "max_donors", 2)
        if X.shape[0] < 2:
            raise ValueError(
                "FeatureSwap takes values from other rows, but X has 1 sample. Fit it on more rows."
            )
        self._used_columns = used_columns(X)
        self._keep_donors(X[sample_rows(X.shape[0], size, np.random.default_rng(0))])

    def _weigh(self, X: Matrix, weights: Array) -> None:
        self._keep_donors(X[_weighted_rows(weights, self.max_donors, np.random.default_rng(0))])

    def _keep_donors(self, donors: Matrix) -> None:
        """Store the donors sorted by their keys, so that `_swap` can look a row up among them."""
        used = select_columns(donors, self._used_columns)
        keys = np.concatenate([row_keys(to_dense(used[rows])) for rows in row_slices(used)])
        order = np.argsort(keys)
        self._keys = keys[order]
        self.donors_ = (sparse.csr_array if issparse(donors) else np.asarray)(donors[order])

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        return map_dense(self._swap, X, self._used_columns, rng)

    def _swap(self, X: Array, used: Array | None, rng: np.random.Generator) -> Array:
        """Return views of dense rows. X holds only their columns `used`, unless that is None."""
        groups, n_donors = self.feature_groups_, len(self._keys)
        if used is not None:
            groups = np.unique(groups[used], return_inverse=True)[1]
        is_swapped = rng.random((len(X), groups.max() + 1), dtype=np.float32) < self._rate
        keys = row_keys(X)  # New columns come last, so these are the keys of `_keep_donors`.
        own = np.searchsorted(self._keys, keys).clip(max=n_donors - 1)
        is_donor = self._keys[own] == keys

        # The donor is a random offset from the row's own place. For a row that is among the donors
        # the offset is at least 1, so that it does not donate to itself.
        rows = np.nonzero(is_swapped)[0]
        donor = np.zeros(is_swapped.shape, dtype=np.intp)
        donor[is_swapped] = (own[rows] + rng.integers(is_donor[rows], n_donors)) % n_donors

        views = X.copy()
        rows, columns = np.nonzero(is_swapped.take(groups, axis=1))
        if len(rows):
            places = columns if used is None else used[columns]
            views[rows, columns] = self.donors_[donor[rows, groups[columns]], places]
        return views


def _weighted_rows(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Return at most `size` row numbers, each repeated in proportion to its weight."""
    if weights.max() < 2**31 and (weights == np.floor(weights)).all():
        # Integer weights select the same rows as a draw from the repeated data would.
        ends = np.cumsum(weights.astype(np.int64))
        points = sample_rows(int(ends[-1]), size, rng)
    else:
        # One draw from each of `size` equal strata keeps every count within 2 of its expectation.
        ends = np.cumsum(weights / weights.max())
        points = (np.arange(size) + rng.random(size)) * (ends[-1] / size)
    return np.searchsorted(ends[:-1], points, side="right")


def _group_numbers(augmenter: FeatureMasking | FeatureSwap) -> Array:
    """Return the group of each column, numbered from 0 without gaps."""
    groups, n_features = augmenter.feature_groups, augmenter.n_features_in_
    numbers = np.arange(n_features)
    if groups is None:
        return numbers
    entries = list(groups) if isinstance(groups, Iterable) and not isinstance(groups, str) else None
    if entries is not None and not any(np.isscalar(entry) for entry in entries):
        for i, entry in enumerate(entries):
            columns = column_numbers(entry, augmenter, "feature_groups")
            repeated = columns[numbers[columns] >= n_features]
            if len(repeated):
                raise ValueError(
                    f"feature_groups lists column {repeated[0]} twice. Put it in one group only."
                )
            numbers[columns] = n_features + i
        return np.unique(numbers, return_inverse=True)[1]
    if entries is None or len(entries) != n_features or not all(map(np.isscalar, entries)):
        raise ValueError(
            f"feature_groups must hold a label for each of the {n_features} columns, such as "
            f"[0, 0, 1], or lists of columns, such as [[0, 1]]; got {groups!r}."
        )
    return np.unique(np.asarray(entries), return_inverse=True)[1]
