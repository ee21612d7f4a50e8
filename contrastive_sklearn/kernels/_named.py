"""What the kernels of `sklearn.metrics.pairwise` need beyond being called."""

import inspect
from collections.abc import Iterable

import numpy as np
from scipy import linalg
from sklearn.metrics import pairwise

from .._linalg import fix_signs
from .._utils import NUMPY, Array, Matrix
from ._functions import General, Named


def check_parameter_names(name: str, given: Iterable[str]) -> None:
    """Refuse parameters that a named kernel does not have."""
    accepted = list(inspect.signature(pairwise.kernel_metrics()[name]).parameters)[2:]
    for key in given:
        if key not in accepted:
            raise ValueError(
                f"kernel={name!r} has no parameter {key!r}. Remove it from kernel_params, which "
                f"may hold {', '.join(map(repr, accepted)) or 'nothing'}."
            )


def require_non_negative(X: Matrix) -> Matrix:
    """Return rows for a chi-squared kernel, which compares histograms."""
    if X.min() < 0:
        raise ValueError(
            f"The chi-squared kernels take non-negative values, but got {X.min():g}. Leave out any "
            "centring step or additive noise, or use kernel='rbf'."
        )
    return X


def definite_additive_chi2(A: Array, B: Array) -> Array:
    """Return Σ 4ab / (a + b), the positive definite form of −Σ (a − b)² / (a + b).

    The two differ by Σ a + Σ b, so they give the same distances and the same centred features.
    """
    K = Named("additive_chi2", {})(A, B)
    return K + A.sum(axis=1)[:, None] + B.sum(axis=1)


class PositivePart:
    """Nyström features k(a, S) U Λ^(-1/2) on the positive eigenvalues Λ of k(S, S) = U Λ U'.

    The sigmoid kernel is indefinite on nearly all data, and only this part has a feature space.
    """

    def __init__(self, kernel: General) -> None:
        values, vectors = linalg.eigh(kernel.gram())
        kept = values > 1e-8 * np.abs(values).max()
        if not kept.any():
            raise ValueError(
                "The kernel has no positive eigenvalue on the landmarks. Raise 'coef0' in "
                "kernel_params, or use kernel='rbf'."
            )
        self.kernel = kernel
        self.whitener = vectors[:, kept] * fix_signs(vectors[:, kept]) / np.sqrt(values[kept])

    def __call__(self, X: Matrix) -> Array:
        return self.kernel(X, NUMPY, np.float64) @ self.whitener
