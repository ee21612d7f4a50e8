"""The eigenproblems. Each returns every column, in order, with unit second moment.

C is E[φφ'] and `metric` is the matrix G for which v'Gv is the squared kernel norm of v·φ. A
diagonal metric is passed as a vector. `noise` holds the rounding error of each diagonal entry of C.
"""

import numpy as np
from scipy import linalg

from .._typing import Array

#: The penalty counts as roughness, so it also raises the effect of `regularization`, by at most
#: this factor. Without a limit, ids that lie far apart would turn the fit into kernel PCA.
NUISANCE_SMOOTHING = 4.0


def principal_axes(C: Array, metric: Array, noise: Array, dtype: str) -> tuple[Array, Array]:
    """Solve C v = σ² G v, kernel PCA. Return the variances σ², largest first, and the v."""
    if metric.ndim == 1:
        scale = _inverse_root(metric)
        variances, V = _eigh((C * scale * scale[:, None]).astype(dtype, copy=False))
        V = V * scale[:, None]
        # The solver's own error is relative to the largest eigenvalue, whatever the column.
        floor = 4 * np.finfo(dtype).eps * max(variances[0], 0)
    else:
        variances, V = _eigh(C, metric)
        floor = 0.0
    keep = (variances > floor) & _is_resolved(variances, V, noise)
    V = V[:, keep]
    V /= np.sqrt(variances[keep])
    return variances[keep], V


def slowest_functions(C: Array, cross: Array, noise: Array) -> tuple[Array, Array]:
    """Solve cross v = λ C v on the numerical range of C. Return λ, largest first, and the v."""
    scale = _inverse_root(noise)
    variances, V = _eigh(C * scale * scale[:, None])
    # Without a penalty, a direction that is mostly rounding error could come first. So a
    # direction is kept only if its variance is ten times that error.
    keep = variances > 10
    whitener = V[:, keep] * scale[:, None] / np.sqrt(variances[keep])
    eigenvalues, U = _eigh(whitener.T @ cross @ whitener)
    return np.clip(eigenvalues, -1, 1), whitener @ U


def smooth_slow_functions(
    C: Array,
    cross: Array,
    metric: Array,
    noise: Array,
    penalty: float,
    dtype: str,
    added: Array | None = None,
    count: int | None = None,
) -> tuple[Array, Array]:
    """Solve C v = ν (L + penalty · tr(G⁻¹L) · G) v, where L = C − cross. Return ν and the v.

    L can be singular, so the solver sees θ = ν/(1 + ν) against the sum of both sides. `added` is
    what a later step adds to L. It counts in the trace, which it may raise only so far. Given a
    `count`, only so many columns are returned.
    """
    L = C - cross
    terms = [L] if added is None else [L, added]
    if metric.ndim == 1:
        roughness, *more = (np.diag(M) @ _inverse_root(metric) ** 2 for M in terms)
        metric = np.diag(metric)
    else:
        factor = linalg.cholesky(metric, lower=True, check_finite=False)
        inverse, _ = linalg.lapack.dpotri(factor, lower=True)  # Its lower triangle only.
        roughness, *more = (
            2 * np.vdot(inverse.T, M) - np.diag(inverse) @ np.diag(M) for M in terms
        )
    roughness = min(roughness + max(sum(more), 0), NUISANCE_SMOOTHING * roughness)
    both = C + L
    both += penalty * max(roughness, 0) * metric
    both[np.diag_indices_from(both)] += noise
    # Columns that are always zero leave an empty row.
    both[np.diag_indices_from(both)] += np.diag(both) == 0
    theta, V = _eigh(C, both, dtype, count)
    keep = _is_resolved(theta, V, noise) & (theta > 16 * np.finfo(dtype).eps)
    theta = theta[keep]
    return theta / np.maximum(1 - theta, 1e-12), V[:, keep] / np.sqrt(theta)


def penalized(values: Array, A: Array, chance: float, strength: float) -> tuple[Array, Array]:
    """Solve u = ν (D⁻² + strength · P) u for D² = diag(values). Return ν and the orthonormal u.

    P is what A'A has above `chance`: D P D is the positive part of D (A'A − chance · I) D.
    """
    if not len(values):
        return values, np.empty((0, 0))
    root = np.sqrt(values)
    scaled = A * root
    excess, V = _eigh(scaled.T @ scaled - np.diag(chance * values))
    V = V * root[:, None] / np.sqrt(1 + strength * np.maximum(excess, 0))
    lowered, U = _eigh(V @ V.T)
    # The smallest values are lost in the rounding of the largest, and may come out negative.
    return np.maximum(lowered, np.finfo(float).eps * lowered[0]), U


def _eigh(
    A: Array, B: Array | None = None, dtype: str = "float64", count: int | None = None
) -> tuple[Array, Array]:
    """Return the eigenpairs of A, or of A v = w B v with v'Bv = 1, largest first."""
    if not len(A):
        return np.empty(0), np.empty((0, 0))
    if B is not None:
        # The reduction needs float64. What it leaves is well scaled, and `dtype` can solve it.
        factor = linalg.cholesky(B, lower=True, check_finite=False)
        reduced, _ = linalg.lapack.dsygst(A, factor, lower=True)
        values, vectors = _eigh(reduced.astype(dtype, copy=False), count=count)
        options = {"lower": True, "trans": "T", "check_finite": False}
        return values, linalg.solve_triangular(factor, vectors, **options)
    # Finding only some eigenvectors is faster if they are under a fifth of all.
    subset = (len(A) - count, len(A) - 1) if count and 5 * count < len(A) else None
    driver = "evx" if subset else "evd"
    values, vectors = linalg.eigh(A, driver=driver, subset_by_index=subset, check_finite=False)
    return values[::-1][:count].astype(np.float64), vectors[:, ::-1][:, :count]


def _is_resolved(variances: Array, V: Array, noise: Array) -> Array:
    """Mark the directions whose variance v'Cv stands above its rounding error."""
    return variances > 2 * np.einsum("i,ij,ij->j", noise, V, V)


def _inverse_root(values: Array) -> Array:
    return np.divide(1, np.sqrt(values), out=np.zeros(len(values)), where=values > 0)
