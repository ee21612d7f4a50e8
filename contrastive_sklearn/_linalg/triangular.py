"""Triangular systems on any backend. Unlike SciPy's own, the inverse lets other threads run."""

import numpy as np
from scipy import linalg

from .._compute import library_of
from .._typing import Array


def solve_factored(L: Array, B: Array) -> Array:
    """Return X with L L' X = B, for a lower triangular L."""
    if library_of(L) is np:
        return linalg.cho_solve((L.T, False), B, check_finite=False)
    return library_of(L).cholesky_solve(B, L)


def invert_factor(L: Array) -> Array:
    """Overwrite a lower triangular matrix with its inverse, and return it."""
    if len(L) <= 64:
        L[:] = library_of(L).linalg.inv(L.T).T  # No row of an upper triangle is exchanged.
        return L
    half = len(L) // 2
    first, second = invert_factor(L[:half, :half]), invert_factor(L[half:, half:])
    L[half:, :half] = -(second @ (L[half:, :half] @ first))
    return L
