"""The scale of each output column."""

import numpy as np

from .._input import check_choice
from .._typing import Array, Weighting
from ._basis import Basis

#: The summed variance of all columns under weighting="auto". With few labels, it puts the best
#: penalty of LogisticRegression near its default.
TOTAL_VARIANCE = 100.0
#: The cap on variance over roughness, so that an exactly invariant column does not drown the rest.
MAX_RATIO = 1e3
#: Columns of a posterior weigh λ / (GAP_ORIGIN − λ)^power. Above 1, this keeps λ = 1 finite.
GAP_ORIGIN = 1.02
#: Other principal components weigh σ · max(λ, floor)^power. This prefers the invariant ones, and
#: the floor keeps every column in use.
INVARIANCE_FLOOR = 0.1
INVARIANCE_POWER = 1.5
#: A graph's functions are found in blocks, of which the first has this many. The scales of all are
#: set by that block, so that they do not depend on `n_components`.
GRAPH_BLOCK = 80
#: They weigh 1 − λ to minus this power. Kernel PCA has no `regularization`, and uses the second.
GRAPH_POWER = 0.75
GRAPH_REGULARIZATION = 0.05


def check_weighting(weighting: Weighting) -> None:
    """Refuse an unknown name."""
    if not callable(weighting):
        check_choice(weighting, "weighting", ["auto", "unit", "sqrt_eigenvalue"])


def column_weights(basis: Basis, weighting: Weighting) -> Array:
    """Return the factor of each column under a `weighting`."""
    check_weighting(weighting)
    if not callable(weighting):
        return {
            "auto": basis.strength,
            "unit": np.ones(len(basis)),
            "sqrt_eigenvalue": np.sqrt(np.maximum(basis.invariance, 0)),
        }[weighting]
    g = np.asarray(weighting(1 - basis.invariance), dtype=float)
    if g.shape != (len(basis),) or not (np.isfinite(g) & (g >= 0)).all():
        raise ValueError(
            "A callable weighting must map the array 1 − λ, which lies in [0, 2], to as many "
            f"finite, non-negative numbers; got {g!r}."
        )
    return np.sqrt(g)


def by_smoothness(roughness: Array) -> Array:
    """Return the strength of slow functions: their variance over their roughness, capped."""
    return 1 / np.maximum(roughness, 1 / MAX_RATIO)


def by_gap(eigenvalues: Array, power: float) -> Array:
    """Return the strength of a chain's eigenfunctions, which grows steeply as λ nears 1."""
    return eigenvalues / (GAP_ORIGIN - eigenvalues) ** power


def by_graph_gap(gaps: Array, floors: Array) -> Array:
    """Return the strength of a graph's functions, given their 1 − λ and a floor for each.

    A floor is a share of the first block's mean gap. It keeps a small loose piece from drowning the
    other functions, so it is lower for a function that divides the rows evenly.
    """
    return (gaps + floors * gaps[:GRAPH_BLOCK].mean() + 1e-5) ** -GRAPH_POWER


def by_variance(variances: Array, invariance: Array) -> Array:
    """Return the strength of principal components, lowered for those that the pairs change."""
    kept = np.maximum(invariance, INVARIANCE_FLOOR) ** INVARIANCE_POWER
    return np.sqrt(variances) * kept


def by_correlation(correlations: Array) -> Array:
    """Return the strength of columns that two views share: their signal over their noise."""
    return correlations / np.sqrt(np.maximum(1 - correlations**2, 1 / MAX_RATIO))


def to_total_variance(strength: Array, mean: Array, n_counted: int | None = None) -> Array:
    """Scale the strengths of columns with E f² = 1 and these means to the default variance."""
    variances = (strength**2 * np.maximum(1 - mean**2, 0))[:n_counted]
    return strength * np.sqrt(TOTAL_VARIANCE / max(variances.sum(), 1e-6 * strength.max() ** 2))
