"""Which landmarks are needed, and whether their Gram matrix is a kernel's at all."""

import numpy as np
from scipy import linalg

from .._typing import Array


def independent_landmarks(gram: Array) -> tuple[Array, Array]:
    """Return landmarks that span the others, by pivoted Cholesky, and the pivots.

    A pivot is the share of a landmark's squared norm that the earlier ones leave unexplained, so
    the pivots fall as the spectrum does.
    """
    tolerance = 1e-5 if gram.dtype == np.float32 else 1e-8
    gram = gram.astype(np.float64, copy=False)
    largest = np.abs(gram).max()
    if largest == 0:
        raise ValueError("The data do not vary: the kernel is zero on every landmark.")
    if np.abs(gram - gram.T).max() > 1e-4 * largest:
        raise ValueError("The kernel is not symmetric. Average it with its transpose.")
    scale = 1 / np.sqrt(np.maximum(np.abs(np.diag(gram)), tolerance * largest))
    unit = gram * scale * scale[:, None]
    factor, order, rank, _ = linalg.lapack.dpstrf(unit, tol=tolerance, lower=True)
    order -= 1
    below, rest = factor[rank:, :rank], order[rank:]
    if np.abs(unit[np.ix_(rest, rest)] - below @ below.T).max(initial=0) > 100 * tolerance:
        return _despite_rounding(gram, unit)
    return np.sort(order[:rank]), np.diag(factor)[:rank] ** 2


def _despite_rounding(gram: Array, unit: Array) -> tuple[Array, Array]:
    """Refuse an indefinite matrix; if it is only coarsely rounded, stop above that error."""
    eigenvalues = linalg.eigvalsh(gram)
    if eigenvalues[0] < -1e-5 * eigenvalues[-1]:
        raise ValueError(
            f"The kernel is indefinite: its Gram matrix has eigenvalues from {eigenvalues[0]:.3g} "
            f"to {eigenvalues[-1]:.3g}. Use a positive semidefinite kernel; distances must be "
            "turned into similarities first."
        )
    tolerance = min(max(-10 * eigenvalues[0] / np.diag(gram).mean(), 1e-6), 0.1)
    factor, order, rank, _ = linalg.lapack.dpstrf(unit, tol=tolerance, lower=True)
    return np.sort(order[:rank] - 1), np.diag(factor)[:rank] ** 2
