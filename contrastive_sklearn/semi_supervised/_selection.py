"""Greedy choices of rows, given their Gram matrix.

In each, the first `len(masses)` rows of K may be chosen, and the others already have a label. K is
overwritten.
"""

import heapq

import numpy as np
from scipy import linalg

from .._compute import slices
from .._geometry import Between
from .._linalg import squares_from_products
from .._typing import Array, Matrix

#: The first suggestion that comes from the rows beyond this quantile of distance to a label. One in
#: every five cost a point of accuracy, so the later ones come at doubling intervals.
FIRST_DISTANT = 8
DISTANT_QUANTILE = 0.95
#: Up to this many labels, suggestions are typical rows. Later, every second one is representative.
TYPICAL_LABELS = 10
#: The noise variance that suggestions for regression assume, beside a kernel of variance 1.
SUGGESTION_NOISE = 0.5


def by_coverage(K: Array, Z: Matrix, masses: Array, n_rows: int) -> Array:
    """Return rows that each most lower Σ mass · (squared distance to the nearest labelled row).

    Such rows are all central, and would miss a diffuse class. So once there are some labels, every
    second row instead makes them most like the pool, and at doubling intervals one is distant.
    Distant rows are found by their plain coordinates Z, since under a bounded kernel few stand out.
    """
    n, labeled = len(masses), list(range(len(masses), len(K)))
    plain, diagonal, squares = Between.of(Z[:n], Z).squares, K.diagonal().copy(), K[:n]
    for some in slices(n, 512):
        squares[some] = squares_from_products(squares[some], diagonal[some], diagonal)
    nearest = squares[:, n:].min(axis=1) if labeled else squares.max(axis=1)
    to_pool = np.sqrt(squares[:, :n]) @ masses / (masses.sum() or 1)
    to_labels, is_free = np.sqrt(squares[:, n:]).sum(axis=1), np.ones(n, dtype=bool)
    # Counting the earlier labels gives short rounds their share of distant rows too.
    next_distant, earlier = FIRST_DISTANT, len(labeled) % FIRST_DISTANT
    bounds = [(-np.inf, row) for row in range(n)]
    for step in range(n_rows):
        if earlier + step + 1 == next_distant:
            row, next_distant = _distant(plain, np.flatnonzero(is_free), labeled), 2 * next_distant
        elif len(labeled) >= TYPICAL_LABELS and len(labeled) % 2 == 0:
            # This is kernel herding: the row most lowers the energy distance to the pool.
            row = int(np.where(is_free, to_pool - to_labels / (len(labeled) + 1), np.inf).argmin())
        else:
            row = _most_covering(bounds, squares, nearest, masses, is_free)
        labeled.append(row)
        is_free[row], nearest = False, np.minimum(nearest, squares[row, :n])
        to_labels += np.sqrt(squares[row, :n])
    return np.array(labeled[-n_rows:])


def _most_covering(
    bounds: list[tuple[float, int]], squares: Array, nearest: Array, masses: Array, is_free: Array
) -> int:
    """Pop the best row off a heap of old gains, which are upper bounds since gains only fall."""
    while True:
        row = heapq.heappop(bounds)[1]
        if is_free[row]:
            gain = masses @ np.maximum(nearest - squares[row, : len(masses)], 0)
            if not bounds or gain >= -bounds[0][0]:
                return row
            heapq.heappush(bounds, (-gain, row))


def _distant(squares: Array, free: Array, labeled: list[int]) -> int:
    """Return, of the rows far from every label, the one that is nearer to the most others."""
    gaps = squares[free[:, None], labeled].min(axis=1)
    is_far = gaps >= np.quantile(gaps, DISTANT_QUANTILE)
    far, gaps = free[is_far], gaps[is_far]
    # Among equals the least distant wins, so that it is not the wildest row.
    return int(far[np.lexsort((gaps, -np.sum(squares[np.ix_(far, far)] < gaps, axis=1)))[0]])


def by_variance(K: Array, masses: Array, n_rows: int) -> Array:
    """Return rows that each most lower the mean posterior variance of a Gaussian process.

    With C the posterior covariance, labelling row i lowers it by Σⱼ massⱼ Cᵢⱼ² / (Cᵢᵢ + noise).
    """
    n, noise = len(masses), SUGGESTION_NOISE
    means = K[:, :n] @ masses / masses.sum()
    # The intercept is unknown too, so the centred kernel gets a constant.
    K -= means
    K -= (means - means[:n] @ masses / masses.sum() - 1)[:, None]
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
