"""Lengths of rows and steps on single values, for dense rows on any backend and for sparse rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._utils import Array, DeviceArray, Matrix, issparse, library_of, like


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
    return library_of(squares).clip(squares, 0, None, out=squares)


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
