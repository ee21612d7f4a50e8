"""Which columns and directions matter to the target, from the gradients of a kernel ridge fit.

This is the iteration of recursive feature machines (Radhakrishnan, Beaglehole, Pandit and Belkin,
2024), damped by a low power because the labels are few.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from .._geometry import Between, Linear
from .._linalg import solve_factored
from .._utils import Array

#: Relevance is learned in this many steps, each of which fits at this penalty and then scales a
#: direction by this power of its mean squared gradient.
RELEVANCE_STEPS = 3
RELEVANCE_PENALTY = 0.1
RELEVANCE_POWER = 0.33


def relevance(Z: Array, targets: Array, weights: Array, probe: Array, by_column: bool) -> Linear:
    """Return a map that stretches the columns, or any directions, along which the fit changes.

    Each step fits under the present map, and takes E ∇f ∇f' over the `probe` rows, or only its
    diagonal. A power of that is the next map.
    """
    targets = targets - np.average(targets, axis=0, weights=weights)
    stretch = Linear(factors=np.ones(Z.shape[1]))
    for _ in range(RELEVANCE_STEPS):
        total = np.zeros(Z.shape[1:] * (1 if by_column else 2))
        for G in map(stretch, _gradients(stretch(Z), targets, weights, stretch(probe))):
            total += np.einsum("ij,ij->j", G, G) if by_column else G.T @ G
        if not total.any():  # The targets or the rows are all the same.
            break
        values, axes = (total, None) if by_column else linalg.eigh(total)
        scales = np.maximum(values / values.max(), 1e-12) ** RELEVANCE_POWER
        stretch = Linear(factors=scales if axes is None else axes * scales @ axes.T)
    return stretch


def _gradients(Z: Array, targets: Array, weights: Array, probe: Array) -> Iterator[Array]:
    """Yield for each output its gradient at the probe rows, up to one common factor."""
    among, outward = (np.sqrt(Between.of(A, Z).squares) for A in (Z, probe))
    if not (width := outward.mean()):
        return
    K = np.exp(-among / width)
    K[np.diag_indices_from(K)] += (RELEVANCE_PENALTY * (1 - K.mean()) + 1e-6) / weights
    coef = solve_factored(np.linalg.cholesky(K), targets)
    # The kernel has a cusp at distance zero, which the floor rounds off.
    slopes = np.exp(-outward / width) / np.maximum(outward, 0.05 * width)
    yield from ((slopes * a) @ Z - (slopes @ a)[:, None] * probe for a in coef.T)
