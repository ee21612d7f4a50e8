"""A choice of sign for eigenvectors that does not depend on the solver or on row order."""

import numpy as np

from .._compute import slices
from .._typing import Array, Matrix, issparse


def fix_signs(values: Array) -> Array:
    """Return ±1 for each column of function values, the sign that makes its skew positive.

    A symmetric function has no skew; its first value that is clearly not zero is made positive
    instead, so the rows should come in an order of their own, such as `canonical_order`.
    """
    signs = np.empty(values.shape[1])
    for columns in slices(len(signs), 256):  # Blocks keep the temporary arrays small.
        signs[columns] = _signs(values[:, columns])
    return signs


def _signs(values: Array) -> Array:
    size = np.abs(values)
    cubes = values * values * values
    skew = cubes.sum(axis=0)
    first = (size > 1e-3 * size.max(axis=0, initial=0)).argmax(axis=0)
    is_symmetric = np.abs(skew) <= 1e-4 * np.abs(cubes).sum(axis=0)
    deciding = np.where(is_symmetric, values[first, np.arange(values.shape[1])], skew)
    return np.where(deciding < 0, -1.0, 1.0)


def canonical_order(X: Matrix) -> Array:
    """Return an order of the rows that depends on their values, not on position, shift or scale."""
    return np.argsort(project_rows(X), kind="stable")


def project_rows(X: Matrix, direction: Array | None = None) -> Array:
    """Return X @ direction, by default a fixed random one, exactly equal for equal rows.

    BLAS is not used, since its rounding depends on the processor and on a row's position.
    """
    if direction is None:
        direction = np.random.default_rng(0).random(size=(X.shape[1],)) + 1
    return X @ direction if issparse(X) else np.einsum("ij,j->i", X, direction)
