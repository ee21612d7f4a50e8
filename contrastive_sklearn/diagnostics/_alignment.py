"""How far two sets of functions agree, one by one and as subspaces."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from .._compute import to_dense
from .._input import check_choice, check_rows, check_weights
from .._typing import Array, MatrixLike


def alignment_matrix(
    A: MatrixLike, B: MatrixLike, *, center: bool = False, sample_weight: ArrayLike | None = None
) -> Array:
    """Return E[f g]² / (E f² · E g²) for each column f of A and g of B.

    Two estimates of one basis give the identity, except for blocks where eigenvalues nearly tie.
    Signs and scales of columns do not matter, and a column of zeros aligns with nothing.

    Parameters
    ----------
    A : array-like of shape (n_views, n_a)
        Functions evaluated on some views, such as the output of `transform`.
    B : array-like of shape (n_views, n_b)
        Other functions on the same views.
    center : bool, default=False
        Whether to subtract each column's mean, which gives squared correlations.
    sample_weight : array-like of shape (n_views,), default=None
        The probability of each view, up to a factor, such as a chain's `marginal`.

    Returns
    -------
    alignment : ndarray of shape (n_a, n_b)
        Values in [0, 1].

    Examples
    --------
    >>> from contrastive_sklearn.diagnostics import alignment_matrix
    >>> alignment_matrix([[1, 0], [0, 1]], [[0, 1], [-3, 1]]).round(2)
    array([[0. , 0.5],
           [1. , 0.5]])
    """
    F, G = _unit_columns(A, B, center, sample_weight)
    return np.minimum((F.T @ G) ** 2, 1)


def subspace_score(
    A: MatrixLike, B: MatrixLike, *, center: bool = False, sample_weight: ArrayLike | None = None
) -> float:
    """Return how much the spans of two sets of functions overlap, from 0 to 1.

    The score is Σ cos²θ over the principal angles θ, divided by the larger of the two ranks. It is
    1 only for equal spans, and no rotation among tied eigenfunctions changes it. Unrelated spans
    of rank d score about d / n_views, so use many more views than columns.

    Parameters
    ----------
    A, B, center, sample_weight
        As in `alignment_matrix`.

    Returns
    -------
    score : float
        The overlap.
    """
    U, V = (linalg.orth(F, rcond=1e-6) for F in _unit_columns(A, B, center, sample_weight))
    return min(float(np.sum((U.T @ V) ** 2)) / max(U.shape[1], V.shape[1], 1), 1.0)


def _unit_columns(
    A: MatrixLike, B: MatrixLike, center: bool, sample_weight: ArrayLike | None
) -> list[Array]:
    """Return both matrices scaled so that dot products of columns are cosines under the weights."""
    check_choice(center, "center", [True, False])
    matrices = [to_dense(check_rows(F)).astype(np.float64) for F in (A, B)]
    n_a, n_b = map(len, matrices)
    if n_a != n_b:
        raise ValueError(
            f"A has {n_a} rows and B has {n_b}. Evaluate both bases on the same views."
        )
    weights = check_weights(sample_weight, n_a)
    if not weights.any():
        raise ValueError("sample_weight is zero everywhere. Give some views a positive weight.")
    weights, result = weights / weights.sum(), []
    for F in matrices:
        size = np.sqrt(weights @ F**2)
        F = (F - weights @ F if center else F) * np.sqrt(weights)[:, None]
        norm = np.linalg.norm(F, axis=0)
        result.append(F / np.where(norm > 1e-12 * size, norm, np.inf))
    return result
