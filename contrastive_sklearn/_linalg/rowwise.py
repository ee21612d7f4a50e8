"""Lengths of rows and steps on single values, for dense rows on any backend and for sparse rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._compute import astype, library_of, like
from .._typing import Array, DeviceArray, Matrix, issparse


def squared_norms(Z: DeviceArray) -> Array:
    """Return ‖z‖² for each row."""
    if issparse(Z):
        return np.asarray(Z.multiply(Z).sum(axis=1)).ravel()
    return library_of(Z).einsum("ij,ij->i", Z, Z)


def squares_from_products(products: Array, norms: Array, other_norms: Array) -> Array:
    """Return ‖a − b‖² from a·b, ‖a‖² and ‖b‖², as a new array."""
    squares = -2 * products
    squares += norms[:, None]
    squares += other_norms
    return library_of(squares).abs(squares, out=squares)  # Rounding may have passed zero.


def scale_rows(Z: DeviceArray, factors: Array) -> DeviceArray:
    """Return each row times its factor."""
    return sparse.csr_array(Z.multiply(factors[:, None])) if issparse(Z) else Z * factors[:, None]


def unit_rows(Z: DeviceArray) -> DeviceArray:
    """Return the rows scaled to length one. Zero rows stay zero."""
    lengths = squared_norms(Z) ** 0.5
    return scale_rows(Z, 1 / (lengths + (lengths == 0)))


def by_value(function: Callable[..., Array], Z: DeviceArray, *by_column: Array) -> DeviceArray:
    """Apply a function of a value and its column's settings, which must keep 0 at 0."""
    if not issparse(Z):
        return function(Z, *(like(settings, Z) for settings in by_column))
    values = function(
        Z.data, *(like(np.broadcast_to(own, Z.shape[1])[Z.indices], Z) for own in by_column)
    )
    return sparse.csr_array((values, Z.indices.copy(), Z.indptr.copy()), shape=Z.shape)


def interpolate(x: Array, own: Array, knots: Array, values: Array) -> Array:
    """Return `numpy.interp` of each x, between the knots and values in its `own` row of those."""
    size = knots.shape[1] - 1
    knots, values = like(knots, x).ravel(), like(values, x).ravel()
    place = library_of(x).zeros_like(x, dtype=own.dtype)
    place += own * (size + 1)
    while half := size // 2:  # One binary search serves all rows at once.
        place += astype(knots[half:].take(place) <= x, np.int8) * half
        size -= half
    start, first = knots.take(place), values.take(place)
    length = knots[1:].take(place) - start
    share = ((x - start) / (length + (length == 0))).clip(0, 1)
    return first + (values[1:].take(place) - first) * share


def smallest(values: Array, k: int) -> tuple[Array, Array]:
    """Return the places and values of each row's k least entries, in order. Overwrites `values`."""
    if (xp := library_of(values)) is not np:
        least, index = xp.topk(values, k, largest=False)
        return index, least
    (n_rows, width), rows = values.shape, np.arange(len(values))
    if k <= 8:
        index, least = np.empty((k, n_rows), np.intp), np.empty((k, n_rows), values.dtype)
        for j in range(k):
            index[j] = values.argmin(axis=1)
            least[j] = values[rows, index[j]]
            values[rows, index[j]] = np.inf
        return index.T, least.T
    # Few more than k entries lie under the k-th least of the minima of some groups of columns.
    size = max(width // (4 * k), 1)
    minima = values[:, : width - width % size].reshape(n_rows, size, -1).min(axis=1)
    minima.partition(k - 1)
    places = np.flatnonzero(~(values > minima[:, k - 1, None]))
    starts = places.searchsorted(np.arange(n_rows + 1) * width)
    counts = np.diff(starts)
    padded = np.full((n_rows, counts.max()), np.nan, values.dtype)
    padded[np.arange(counts.max()) < counts[:, None]] = values.ravel()[places]
    places = places[starts[:-1, None] + padded.argsort(axis=1, stable=True)[:, :k]]
    return places - rows[:, None] * width, values.ravel()[places]


def are_far(Z: Matrix, after_gap: bool = False) -> Array:
    """Mark the rows that are 1,000 times as far from the middle as nine in ten rows are.

    With `after_gap`, also mark up to 5% of the rows if they are ten times as far as all others.
    The column step leaves no such rows. This serves models that were stored without one.
    """
    Z = Z.astype(np.float64, copy=False)
    squares = squared_norms(Z if issparse(Z) else Z - np.median(Z[:: len(Z) // 16 + 1], axis=0))
    ordered = np.sort(squares[squares > 0]) if squares.any() else np.zeros(1)
    outer = ordered[-int(0.05 * len(ordered) + 0.5) - 1 :]
    before_gaps = outer[:-1][after_gap & (outer[1:] > 100 * outer[:-1])]
    return squares > before_gaps.min(initial=1e6 * np.quantile(ordered, 0.9, method="higher"))
