"""The two eigenproblems, from the moments of a feature map to ordered functions."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._linalg import Moments, fix_signs, principal_axes, slowest_functions, smooth_slow_functions
from .._storage import stored_as
from .._utils import Array, tuning
from ..kernels import FeatureMap
from . import _weighting
from ._basis import Basis
from ._nuisance import Penalty

#: Above this order, a blend's slow functions are solved in float32, which halves the time. Only the
#: leading ones enter, and float32 resolves those.
FLOAT32_ORDER = 160


class Eigenpairs(NamedTuple):
    """What an eigenproblem gives for each column, before signs and scales are set."""

    coef: Array
    eigenvalues: Array
    invariance: Array
    strength: Array


@dataclass
class Solver(metaclass=ABCMeta):
    """An eigenproblem with its settings. One set of moments serves any number of solvers."""

    center: bool
    #: If set, later columns may be left out, and the eigenproblem may be solved in float32.
    n_wanted: int | None = field(default=None, kw_only=True)

    def __call__(
        self, features: FeatureMap, moments: Moments, nuisance: Penalty | None = None
    ) -> Basis:
        """Return every column that exists."""
        feature_mean = moments.first / moments.weight
        origin = feature_mean if self.center else np.zeros_like(feature_mean) - features.shift
        C, cross = moments.about(origin)
        if not np.isfinite(C).all():
            raise ValueError(
                "The features overflow when squared. Add a StandardScaler before this."
            )
        noise = features.rounding_error(moments, np.diag(C))
        coef, eigenvalues, invariance, strength = self._eigenpairs(
            features, moments, C, cross, noise, nuisance
        )
        if not len(eigenvalues):
            raise ValueError(
                "The data do not vary: every feature is constant over the paired rows, or the "
                "views say nothing about their sources. Check X, and weaken the augmenter if there "
                "is one."
            )
        coef = coef * fix_signs(features.signature(coef, origin))
        mean = (feature_mean - origin) @ coef
        strength = _weighting.to_total_variance(strength, mean)
        return Basis(coef, origin @ coef, mean, eigenvalues, invariance, strength, feature_mean)

    @abstractmethod
    def _eigenpairs(
        self,
        features: FeatureMap,
        moments: Moments,
        C: Array,
        cross: Array | None,
        noise: Array,
        nuisance: Penalty | None,
    ) -> Eigenpairs:
        """Solve, given both moments about the origin and the rounding error of C's diagonal."""

    def _precision(self, moments: Moments) -> str:
        """Return the dtype in which to solve."""
        is_coarse = self.n_wanted is not None and len(moments.first) > FLOAT32_ORDER
        return "float32" if is_coarse else moments.dtype

    def needs_cross(self, features: FeatureMap) -> bool:
        """Tell whether the moments must hold E φ(a)φ(b)'."""
        return True

    def can_tie(self, features: FeatureMap) -> bool:
        """Tell whether invariance alone orders the columns, so that indicators of classes tie."""
        return features.is_posterior

    def reported(self, variances: Array, invariance: Array) -> Array:
        """Return the `eigenvalues_` of a blend's components."""
        return invariance

    def ordered(self, basis: Basis) -> Basis:
        """Return the columns in the order that the estimator promises."""
        return basis

    @property
    def or_regularize(self) -> str:
        """The clause that offers more regularisation as a remedy, if there is any to raise."""
        return ""


@stored_as("rayleigh_ritz")
@dataclass
class RayleighRitz(Solver):
    """The most invariant functions in the span of the features."""

    regularization: float

    def _eigenpairs(
        self,
        features: FeatureMap,
        moments: Moments,
        C: Array,
        cross: Array | None,
        noise: Array,
        nuisance: Penalty | None,
    ) -> Eigenpairs:
        assert cross is not None
        if self.regularization == 0:
            invariance, coef = slowest_functions(C, cross, noise)
            if nuisance is None:
                return Eigenpairs(
                    coef, invariance, invariance, _weighting.by_smoothness(1 - invariance)
                )
            ratio = 1 / np.maximum(1 - invariance, 1e-9)
        else:
            penalty = self.regularization / min(features.n_basis, tuning.PENALTY_LANDMARKS)
            if features.is_linear:
                variances, own = _axes_by_variance(C, cross, features.metric(), noise)
                penalty *= quiet_share(variances, own, variances * (1 - own), features.n_basis)
            added = None if nuisance is None else nuisance.excess(C)
            dtype = self._precision(moments)
            ratio, coef = smooth_slow_functions(
                C, cross, features.metric(), noise, penalty, dtype, added, self.n_wanted
            )
        if nuisance is not None:
            ratio, coef = nuisance(ratio, coef)
        invariance = invariance_of(coef, cross, moments.dtype)
        return Eigenpairs(coef, invariance, invariance, _weighting.by_smoothness(1 / ratio))

    def can_tie(self, features: FeatureMap) -> bool:
        return self.regularization == 0 or super().can_tie(features)

    @property
    def or_regularize(self) -> str:
        return f", raise regularization (now {self.regularization:g})"


@stored_as("principal_components")
@dataclass
class PrincipalComponents(Solver):
    """The principal components of the kernel's feature space."""

    def needs_cross(self, features: FeatureMap) -> bool:
        return not features.is_posterior

    def reported(self, variances: Array, invariance: Array) -> Array:
        return variances

    def _eigenpairs(
        self,
        features: FeatureMap,
        moments: Moments,
        C: Array,
        cross: Array | None,
        noise: Array,
        nuisance: Penalty | None,
    ) -> Eigenpairs:
        if cross is not None:
            variances, coef = principal_axes(C, features.metric(), noise, moments.dtype)
            if nuisance is not None:
                variances, coef = nuisance.on_variances(variances, coef)
            invariance = invariance_of(coef, cross, moments.dtype)
            return Eigenpairs(
                coef, variances, invariance, _weighting.by_variance(variances, invariance)
            )
        # The variances of a posterior are its chain's λ. Its measured mean serves as the metric,
        # since with the nominal prior the rows of the sampled chain would not sum to one.
        prior = moments.first / moments.weight
        variances, coef = principal_axes(C, prior, noise, self._precision(moments))
        invariance = variances = np.minimum(variances, 1)
        if nuisance is not None:
            variances, coef = nuisance(variances, coef)
            # λ is the mean square of E[f | x] over the sources x.
            seen = prior > 0
            invariance = np.minimum(1 / prior[seen] @ (C[seen] @ coef) ** 2, 1)
        return Eigenpairs(
            coef, variances, invariance, _weighting.by_gap(variances, features.gap_power)
        )


def _axes_by_variance(C: Array, cross: Array, metric: Array, noise: Array) -> tuple[Array, Array]:
    """Return the variance and the λ of each principal axis, largest variance first.

    Then come the invariant columns whose variance is lost in the rounding of the largest.
    """
    variances, axes = principal_axes(C, metric, noise, "float64")
    own, shared = np.diag(C), np.diag(cross)
    is_lost = (noise < own) & (own < 1e-15 * own.max()) & (shared > tuning.NOISE_EIGENVALUE * own)
    own, shared = (values[is_lost & (metric.ndim == 1)] for values in (own, shared))
    return np.r_[variances, own], np.r_[invariance_of(axes, cross, "float64"), shared / own]


def quiet_share(variances: Array, invariance: Array, terms: Array, n_basis: int) -> float:
    """Return the share of a penalty's scale that is left once loud noise is capped.

    The scale is the sum of `terms`, one for each principal axis. One column of noise in large units
    would raise it until every other column is penalised away. So the axes before the first
    invariant one, or before the middle one if none is, count only as much as that one's variance.
    """
    if not len(variances):
        return 1.0
    is_signal = invariance > tuning.NOISE_EIGENVALUE
    first = int(is_signal.argmax()) if is_signal.any() else len(variances) // 2
    n_terms = min(n_basis, tuning.PENALTY_LANDMARKS)
    if terms[:first].sum() <= tuning.LOUD_NOISE * n_terms * variances[first]:
        return 1.0
    return float((first * variances[first] + terms[first:].sum()) / terms.sum())


def invariance_of(coef: Array, cross: Array, dtype: str) -> Array:
    """Return λ = E f(a) f(b) for each column of coefficients."""
    coef, cross = coef.astype(dtype, copy=False), cross.astype(dtype, copy=False)
    return np.clip(np.einsum("ij,ij->j", coef, cross @ coef, dtype=np.float64), -1, 1)
