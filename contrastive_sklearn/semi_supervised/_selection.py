"""Greedy choices of rows, given their Gram matrix.

In each, the first `len(masses)` rows of K may be chosen, and the others already have a label.
"""

import heapq

import numpy as np
from scipy import linalg

from .._utils import Array, tuning
from ..kernels import squares_from_products


def by_coverage(K: Array, products: Array, masses: Array, n_rows: int) -> Array:
    """Return rows that each most lower Σ mass · (squared distance to the nearest labelled row).

    Such rows are all typical. So at doubling intervals only the most distant rows count, all alike.
    They are found by plain inner `products`, since under a bounded kernel few rows stand out.
    """
    n = len(masses)
    squares, plain = (
        squares_from_products(G[:n], G.diagonal()[:n], G.diagonal()) for G in (K, products)
    )
    nearest = squares[:, n:].min(axis=1) if len(K) > n else squares.max(axis=1)
    # Counting the earlier labels gives short rounds their share of distant rows too.
    next_distant, earlier = tuning.FIRST_DISTANT, (len(K) - n) % tuning.FIRST_DISTANT
    # A row's gain only falls as others are chosen, so an old value is an upper bound.
    bounds = [(-np.inf, row) for row in range(n)]
    chosen: dict[int, None] = {}
    while len(chosen) < n_rows:
        if earlier + len(chosen) + 1 == next_distant:
            free, next_distant = np.setdiff1d(np.arange(n), [*chosen]), 2 * next_distant
            gaps = plain[np.ix_(free, [*chosen, *range(n, len(K))])].min(axis=1)
            is_far = gaps >= np.quantile(gaps, tuning.DISTANT_QUANTILE)
            far = free[is_far]
            # The choice is the most central of them, and not the wildest.
            gains = np.sum(plain[np.ix_(far, far)] < gaps[is_far], axis=1) - gaps[is_far] / (
                2 * gaps.max() or 1
            )
            row = int(far[gains.argmax()])
        else:
            row = heapq.heappop(bounds)[1]
            if row in chosen:
                continue
            gain = masses @ np.maximum(nearest - squares[row, :n], 0)
            if bounds and gain < -bounds[0][0]:
                heapq.heappush(bounds, (-gain, row))
                continue
        chosen[row] = None
        nearest = np.minimum(nearest, squares[row, :n])
    return np.array([*chosen])


def by_variance(K: Array, masses: Array, n_rows: int) -> Array:
    """Return rows that each most lower the mean posterior variance of a Gaussian process.

    With C the posterior covariance, labelling row i lowers it by Σⱼ massⱼ Cᵢⱼ² / (Cᵢᵢ + noise).
    """
    n, noise = len(masses), tuning.SUGGESTION_NOISE
    means = K[:, :n] @ masses / masses.sum()
    # The intercept is unknown too, so the centred kernel gets a constant.
    K = K - means - means[:, None] + (means[:n] @ masses / masses.sum() + 1)
    factor = linalg.cholesky(K[n:, n:] + noise * np.eye(len(K) - n), lower=True)
    explained = linalg.solve_triangular(factor, K[n:, :n], lower=True)
    C = K[:n, :n] - explained.T @ explained
    # The covariance is C − V'V, and only its diagonal and these sums are kept up to date.
    sums, variances = np.einsum("ij,ij,j->i", C, C, masses), C.diagonal() + noise
    V, chosen = np.zeros((n_rows, n)), np.empty(n_rows, dtype=np.intp)
    for step in range(n_rows):
        gains = sums / variances
        gains[chosen[:step]] = -np.inf
        chosen[step] = row = gains.argmax()
        v = (C[row] - V[:step, row] @ V[:step]) / np.sqrt(variances[row])
        weighted = masses * v
        sums -= v * (2 * (C @ weighted - V[:step] @ weighted @ V[:step]) - v * (v @ weighted))
        variances -= v**2
        V[step] = v
    return chosen
