"""The maps from a table in any units, with missing values, to coordinates that suit a distance.

Sparse rows stay sparse if they are wide. They are centred on the median, which is zero unless
most of a column is stored anyway.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from .._linalg import SearchSpace
from .._storage import stored_as
from .._utils import Array, Matrix, issparse, slices, to_dense, tuning
from ..kernels import squared_norms

#: A column's scale is at least this share of its range, so that a rare category is no outlier.
SMALLEST_SCALE = 0.125
#: Rows in their own units are shortened to this many times the length that 99% keep to.
GIVEN_RADIUS = 10.0
#: Whitening adds this share of the mean variance to each direction's.
WHITENING_FLOOR = 1e-4


@stored_as("few_label_filled")
@dataclass
class Filled:
    """X with the median of its column in place of each NaN."""

    medians: Array

    def __call__(self, X: Matrix) -> Matrix:
        medians = self.medians.astype(np.result_type(X.dtype, np.float32))
        return _by_value(_fill, X, medians)


@stored_as("few_label_table")
class Table:
    """The columns that vary, about their medians, then a flag for each that had missing values."""

    def __init__(self, X: Matrix, medians: Array) -> None:
        self.flagged = np.flatnonzero(_varies(_flags(X)))
        self.varied = np.flatnonzero(_varies(Filled(medians)(X)))
        self.medians = medians[self.varied]
        self.width = len(self.varied) + len(self.flagged)
        self.is_sparse = issparse(X) and self.width > tuning.RANKED_COLUMNS

    def __call__(self, X: Matrix) -> Matrix:
        values, flags = X[:, self.varied].astype(np.float64), _flags(X[:, self.flagged])
        values = Filled(self.medians)(values)
        if not self.is_sparse:
            return np.hstack([to_dense(values) - self.medians, to_dense(flags)])
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        values = sparse.csr_array(values) - ones @ sparse.csr_array(self.medians[None])
        return sparse.hstack([values, sparse.csr_array(flags)], format="csr")


@stored_as("few_label_standardized")
class Standardized:
    """Each column over its deviation, once values far beyond its usual range are clipped."""

    def __init__(self, Z: Matrix) -> None:
        low, high = quantiles(Z, [0.01, 0.99])
        least, most = _extremes(Z)
        self.low = np.where(high > low, 2 * low - high, least)
        self.high = np.where(high > low, 2 * high - low, most)
        # The deviation is measured in units of the range, in which squares cannot underflow.
        self.scale = np.minimum(self.high, most) - np.maximum(self.low, least)
        Z = self(Z)
        variance = squared_norms(Z.T) / Z.shape[0] - np.ravel(Z.mean(axis=0)) ** 2
        self.scale *= np.sqrt(np.maximum(variance, SMALLEST_SCALE**2))

    def __call__(self, Z: Matrix) -> Matrix:
        return _by_value(
            lambda z, a, b, s: np.clip(z, a, b) / s, Z, self.low, self.high, self.scale
        )


@stored_as("few_label_shortened")
@dataclass
class Shortened:
    """Rows over `radius`, and then shortened to length one if they are longer."""

    radius: float

    @classmethod
    def for_far_rows(cls, Z: Matrix) -> Self:
        """Return the map that only keeps a wild value from taking all of a kernel's variance."""
        lengths = np.sqrt(squared_norms(Z))
        return cls(GIVEN_RADIUS * float(np.quantile(lengths[lengths > 0], 0.99)))

    def __call__(self, Z: Matrix) -> Matrix:
        factors = 1 / np.maximum(np.sqrt(squared_norms(Z)), self.radius)[:, None]
        return sparse.csr_array(Z.multiply(factors)) if issparse(Z) else Z * factors


@stored_as("few_label_linear")
@dataclass
class Linear:
    """Z times a matrix, or times a factor for each column."""

    factors: Array

    def __call__(self, Z: Matrix) -> Matrix:
        if self.factors.ndim == 2:
            return Z @ self.factors
        return _by_value(np.multiply, Z, self.factors)

    @classmethod
    def leading_axes(cls, Z: Matrix, rng: np.random.Generator) -> Self:
        """Return the map to the coordinates of the neighbour search, of which there are few."""
        space = SearchSpace.fit(Z, rng)
        axes = np.eye(len(space.mean)) if space.axes is None else space.axes
        factors = np.zeros((Z.shape[1], axes.shape[1]))
        factors[slice(None) if space.columns is None else space.columns] = axes
        return cls(factors)

    @classmethod
    def whitening(cls, Z: Array) -> Self:
        """Return the map to uncorrelated columns of variance 1."""
        variances, axes = linalg.eigh(np.atleast_2d(np.cov(Z.T)))
        floor = WHITENING_FLOOR * variances.mean()
        return cls(axes / np.sqrt(np.maximum(variances, 0) + floor))


def quantiles(X: Matrix, levels: list[float]) -> Array:
    """Return quantiles, between 1% and 99%, of each column's values that are not NaN."""
    result, columns = np.zeros((len(levels), X.shape[1])), np.arange(X.shape[1])
    if issparse(X):  # The other columns are zero at every such level.
        columns = np.flatnonzero(np.bincount(X.indices) > 0.01 * (X.shape[0] - 1))
    for some in (columns[part] for part in slices(len(columns), 256)):
        block = np.sort(to_dense(X[:, some]), axis=0)  # NaN goes last.
        last = np.maximum(np.count_nonzero(~np.isnan(block), axis=0) - 1, 0)
        places = np.outer(levels, last).round().astype(int)
        result[:, some] = np.nan_to_num(np.take_along_axis(block, places, axis=0))
    return result


def _by_value(function: Callable[..., Array], X: Matrix, *by_column: Array) -> Matrix:
    """Apply a function of a value and its column's settings, which must keep 0 at 0."""
    if not issparse(X):
        return function(X, *by_column)
    values = function(X.data, *(settings[X.indices] for settings in by_column))
    return sparse.csr_array((values, X.indices.copy(), X.indptr.copy()), shape=X.shape)


def _fill(values: Array, medians: Array) -> Array:
    return np.where(np.isnan(values), medians, values)


def _flags(X: Matrix) -> Matrix:
    return _by_value(lambda x: np.isnan(x).astype(np.float32), X)


def _extremes(X: Matrix) -> tuple[Array, Array]:
    return to_dense(X.min(axis=0)).ravel(), to_dense(X.max(axis=0)).ravel()


def _varies(X: Matrix) -> Array:
    least, most = _extremes(X)
    return most > least
