"""From moments to ordered columns: the solution of an eigenproblem, signed and weighted."""

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._linalg import Moments, fix_signs, principal_axes, slowest_functions, smooth_slow_functions
from .._utils import Array
from ..kernels import CentrePosterior, ExactPosterior, FeatureMap, Posterior, States

#: The summed variance of all columns under weighting="auto". On few labels, it puts the best
#: penalty of LogisticRegression near its default.
TOTAL_VARIANCE = 100.0
#: Caps ν, so that an exactly invariant function does not drown the rest.
_MAX_RATIO = 1e3
#: Under this eigenvalue of an exact kernel, a view says next to nothing about its source.
_FAINT = 1e-3


@dataclass
class Basis:
    """Functions f = φ @ coef − offset with E f² = 1, best first; each array has one entry a column.

    `invariance` is λ = E f(a)f(b), `eigenvalues` is what the estimator reports, `strength` is the
    scale under weighting="auto", and `mean` is E f.
    """

    coef: Array
    offset: Array
    mean: Array
    eigenvalues: Array
    invariance: Array
    strength: Array

    def __len__(self) -> int:
        return len(self.eigenvalues)

    def select(self, columns: Any) -> Self:
        """Return a copy of some columns."""
        return replace(
            self, **{f.name: getattr(self, f.name)[..., columns].copy() for f in fields(self)}
        )

    def weights(self, weighting: Any) -> Array:
        """Return the factor of each column under a `weighting`."""
        if not callable(weighting):
            return {
                "auto": self.strength,
                "unit": np.ones(len(self)),
                "sqrt_eigenvalue": np.sqrt(np.maximum(self.invariance, 0)),
            }[weighting]
        g = np.asarray(weighting(1 - self.invariance), dtype=float)
        if g.shape != (len(self),) or not (np.isfinite(g) & (g >= 0)).all():
            raise ValueError(
                "A callable weighting must map the array 1 − λ, which lies in [0, 2], to as many "
                f"finite, non-negative numbers; got {g!r}."
            )
        return np.sqrt(g)


def rayleigh_ritz(
    moments: Moments, features: FeatureMap, center: bool, regularization: float
) -> Basis:
    """Return the most invariant functions in the span of the features."""
    origin, C, cross, noise = _prepare(moments, features, center)
    assert cross is not None
    _check_pairs_differ(moments)
    if regularization == 0:
        invariance, coef = slowest_functions(C, cross, noise)
        ratio = 1 / np.maximum(1 - invariance, 1 / _MAX_RATIO)
    else:
        penalty = regularization / min(features.n_basis, 1000)
        ratio, coef = smooth_slow_functions(
            C, cross, features.metric(), noise, penalty, moments.dtype
        )
        invariance = _invariance(coef, cross, moments.dtype)
    strength = np.minimum(ratio, _MAX_RATIO)
    basis = _finish(moments, features, origin, coef, invariance, invariance, strength)
    _warn_if_no_signal(basis, moments, features)
    return basis


def kernel_pca(moments: Moments, features: FeatureMap, center: bool) -> Basis:
    """Return the principal components of the kernel's feature space."""
    origin, C, cross, noise = _prepare(moments, features, center)
    if isinstance(features, Posterior):
        # The posteriors' own mean, not the nominal prior, makes the sampled chain stochastic.
        marginal = moments.first / moments.weight
        variances, coef = principal_axes(C, marginal, noise, moments.dtype)
        variances = invariance = np.minimum(variances, 1)
        if isinstance(features, CentrePosterior):
            strength = variances / np.sqrt(1.02 - variances)
        else:
            # Under weak augmentation the λ crowd below 1, where no low power tells them apart.
            strength = variances / (1.02 - variances)
            _check_pairs_differ(moments)
            _warn_if_uninformative(variances[0 if center else 1 :], moments)
    else:
        assert cross is not None
        _check_pairs_differ(moments)
        variances, coef = principal_axes(C, features.metric(), noise, moments.dtype)
        invariance = _invariance(coef, cross, moments.dtype)
        strength = np.sqrt(variances) * np.maximum(invariance, 0.1) ** 1.5
    basis = _finish(moments, features, origin, coef, variances, invariance, strength)
    if cross is not None:
        _warn_if_no_signal(basis, moments, features)
    return basis


def count_classes(
    basis: Basis, moments: Moments, features: FeatureMap, center: bool, can_tie: bool = True
) -> int:
    """Return how many classes of views no pair connects, as far as the solution shows.

    Unless columns `can_tie`, variance or smoothness orders the invariant ones, and they are not
    counted. Nor are the sources of views that identify them, which have a warning of their own.
    """
    if isinstance(features, States) and moments.cross is not None:
        joined = sparse.csr_array(moments.cross > 1e-14 * moments.cross.max())
        return len(np.unique(connected_components(joined, directed=False)[1][moments.first > 0]))
    is_exact = isinstance(features, ExactPosterior) and moments.cross is None
    if not can_tie or (is_exact and _certainty(moments) > 0.99):
        return 1
    # Within the span of a smooth kernel, λ can come this close to 1 only by a true division.
    return int(np.count_nonzero(basis.invariance > 1 - 1e-9)) + center


def _prepare(
    moments: Moments, features: FeatureMap, center: bool
) -> tuple[Array, Array, Array | None, Array]:
    """Return the origin of the features, both moments about it, and their rounding error."""
    mean = moments.first / moments.weight
    origin = mean if center else np.zeros_like(mean) - features.shift
    C, cross = moments.about(origin)
    summed = np.diag(moments.second) / moments.weight
    if not np.isfinite(C).all():
        raise ValueError("The features overflow when squared. Add a StandardScaler before this.")
    if isinstance(features, Posterior | States):
        # Sums of non-negative terms are accurate entry by entry, so errors do not pile up.
        noise = summed * (1e-7 if moments.dtype == "float32" else 1e-14)
    else:
        resolution = 1e-8 if moments.dtype == "float32" else features.resolution
        noise = len(C) * (resolution * summed + 1e-16 * np.abs(np.diag(C)))
    return origin, C, cross, noise


def _invariance(coef: Array, cross: Array, dtype: str) -> Array:
    coef, cross = coef.astype(dtype, copy=False), cross.astype(dtype, copy=False)
    return np.clip(np.einsum("ij,ij->j", coef, cross @ coef, dtype=np.float64), -1, 1)


def _finish(
    moments: Moments,
    features: FeatureMap,
    origin: Array,
    coef: Array,
    eigenvalues: Array,
    invariance: Array,
    strength: Array,
) -> Basis:
    if not len(eigenvalues):
        raise ValueError(
            "The data do not vary: every feature is constant over the paired rows, or the views "
            "say nothing about their sources. Check X, and weaken the augmenter if there is one."
        )
    coef = coef * fix_signs(features.signature(coef, origin))
    mean = (moments.first / moments.weight - origin) @ coef
    variance = strength**2 @ np.maximum(1 - mean**2, 0)
    strength = strength * np.sqrt(TOTAL_VARIANCE / max(variance, 1e-6 * strength.max() ** 2))
    return Basis(coef, origin @ coef, mean, eigenvalues, invariance, strength)


def _check_pairs_differ(moments: Moments) -> None:
    if not moments.pairs_differ:
        raise ValueError(
            "Every pair joins identical rows, so every function is invariant and none can be "
            "preferred. Use pairs whose members differ: drop repeated rows, raise n_neighbors, or "
            "strengthen the augmenter."
        )


def _warn_if_no_signal(basis: Basis, moments: Moments, features: FeatureMap) -> None:
    """Warn if neither the features as a whole nor the best columns beat independent pairs."""
    varying = basis.mean**2 < 0.5
    if not varying.any():
        return
    squared_mean = basis.mean[varying] ** 2
    best = ((basis.invariance[varying] - squared_mean) / (1 - squared_mean))[:8].max()
    n_pairs = min(moments.n_pairs, 1e18)
    # The largest of p correlations between unrelated sets of n rows is about √(2p / n).
    by_chance = min((1.2 * np.sqrt(2 * len(basis)) + 2) / np.sqrt(n_pairs), 0.99)
    if n_pairs < (10 * len(basis) if isinstance(features, States) else 30):
        by_chance = (
            1e-9  # Too few pairs to test; they more likely spell out a chain than sample it.
        )
    if best >= by_chance:
        return
    C, cross = moments.about(moments.first / moments.weight)
    assert cross is not None
    # Every pair within a large group adds evidence on the trace, though not on the best column.
    n_effective = max(n_pairs, (moments.weight / np.sqrt(moments.squared_weight or np.inf)) ** 2)
    if np.trace(cross) * np.sqrt(n_effective) < 2.5 * np.linalg.norm(C):
        warnings.warn(
            f"The pairs carry no signal: the best eigenvalue, {best:.2f}, is no more than pairs of "
            "unrelated rows would give. Check that `y`, `groups`, `times` or `node_ids` line up "
            "with X, weaken the augmenter, or use more rows.",
            stacklevel=2,
        )


def _certainty(moments: Moments) -> float:
    """Return the mean posterior probability that a view gives to its own source."""
    seen = moments.first > 0
    return float(np.mean(np.diag(moments.second)[seen] / moments.first[seen]))


def _warn_if_uninformative(eigenvalues: Array, moments: Moments) -> None:
    """Warn if the views of an exact kernel say nothing, or everything, about their sources."""
    if len(eigenvalues) and eigenvalues[0] < _FAINT:
        warnings.warn(
            f"The pairs carry no signal: the best eigenvalue is {eigenvalues[0]:.1e}, so a view "
            "says next to nothing about its source. Weaken the augmenter.",
            stacklevel=2,
        )
    elif (certainty := _certainty(moments)) > 0.99:
        warnings.warn(
            f"Views identify their source (with mean posterior {certainty:.3f}), so nearly every "
            "eigenvalue is 1 and the order of the columns is arbitrary. Strengthen the augmenter, "
            "or use PositivePairEigenbasis, whose smooth kernel links the sources.",
            stacklevel=2,
        )
