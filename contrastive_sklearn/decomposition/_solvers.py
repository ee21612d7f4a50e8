"""The eigenproblems, from the moments of a feature map to ordered functions."""

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, cast

import numpy as np
from scipy import linalg

from .._linalg import Moments, fix_signs, principal_axes, slowest_functions, smooth_slow_functions
from .._storage import stored_as
from .._typing import Array
from ..kernels import FeatureMap, Joined, Posterior, Span
from . import _checks, _weighting
from ._basis import Basis
from ._held_out_items import USUAL_PENALTY, held_out_penalty
from ._penalty import Penalty

#: Under the linear kernel, principal axes with λ below this are noise.
NOISE_EIGENVALUE = 0.3
#: The penalty is relative to the mean roughness of at most this many landmarks, so that further
#: landmarks do not weaken it.
PENALTY_LANDMARKS = 1000
#: Above this order, a blend's slow functions are solved in float32, which halves the time. Only the
#: leading ones enter, and float32 resolves those.
FLOAT32_ORDER = 160

#: For each column: its coefficients, its eigenvalue, its λ, and its strength in any unit.
_Eigenpairs: TypeAlias = tuple[Array, Array, Array, Array]


@stored_as("solver")
@dataclass
class Solver:
    """The parameters that act after the moments. One set of moments serves any number of them."""

    #: "slowest" functions, the same "sorted" by λ, "principal" components, or the "canonical"
    #: correlations of two views.
    method: str
    center: bool = True
    #: For two views, NaN leaves it to held-out items.
    regularization: float = 0.0
    nuisance_penalty: float = 0.0
    #: The share of the plain geometry, and its landmarks. None makes those follow the rows.
    blend: float = 0.0
    n_plain: int | None = None
    n_components: int = 0
    device: str | None = None
    verbose: bool = False
    #: The γ of the plain geometry's Gaussian kernel, if the user has set it.
    gamma: float | None = None

    def __call__(
        self,
        features: FeatureMap,
        moments: Moments,
        nuisance: Penalty | None = None,
        n_wanted: int | None = None,
    ) -> Basis:
        """Return every column that exists. Given `n_wanted`, later ones may be left out."""
        feature_mean = moments.first / moments.weight
        origin = feature_mean if self.center else np.zeros_like(feature_mean) - features.shift
        C, cross = moments.about(origin)
        if not np.isfinite(C).all():
            raise ValueError(
                "The features overflow when squared. Add a StandardScaler before this."
            )
        noise, regularization = features.rounding_error(moments, np.diag(C)), self.regularization
        if self.method == "sorted":
            # Listed views give exact expectations, which cannot be overfitted.
            regularization, n_wanted = regularization * np.isfinite(moments.n_pairs), None
        system = _System(features, moments, C, cross, noise, nuisance, regularization, n_wanted)
        solve = {"principal": _principal, "canonical": _canonical}.get(self.method, _slowest)
        n_counted = None
        if features.family == "graph":
            solve = partial(
                _in_order, is_principal=self.method == "principal", is_whole=self.blend > 0
            )
            n_counted = _weighting.GRAPH_BLOCK
        coef, eigenvalues, invariance, strength = solve(system)
        if not len(eigenvalues):
            raise ValueError(
                "The data do not vary: every feature is constant over the paired rows, or the "
                "views say nothing about their sources. Check X, and weaken the augmenter if there "
                "is one."
            )
        coef = coef * fix_signs(features.signature(coef, origin))
        mean = (feature_mean - origin) @ coef
        strength = _weighting.to_total_variance(strength, mean, n_counted)
        basis = Basis(coef, origin @ coef, mean, eigenvalues, invariance, strength, feature_mean)
        return self.ordered(basis, nuisance)

    def ordered(self, basis: Basis, nuisance: Penalty | None) -> Basis:
        """Return the columns in the order that the estimator promises."""
        # Under a penalty, an order by λ would put the ids' indicators first again.
        if self.method != "sorted" or nuisance is not None:
            return basis
        return basis.select(np.argsort(-basis.eigenvalues, kind="stable"))

    def needs_cross(self, features: FeatureMap) -> bool:
        """Tell whether the moments must hold E φ(a)φ(b)'."""
        is_own_chain = self.method == "principal" and isinstance(features, Posterior)
        return not is_own_chain and self.method != "canonical"

    def can_tie(self, features: FeatureMap) -> bool:
        """Tell whether invariance alone orders the columns, so that indicators of classes tie."""
        is_unpenalised = self.method == "slowest" and self.regularization == 0
        return is_unpenalised or features.family in ("sources", "centres", "graph")


@dataclass
class _System:
    """Both moments about the origin, the rounding error of C's diagonal, and the penalties."""

    features: FeatureMap
    moments: Moments
    C: Array
    cross: Array | None
    noise: Array
    nuisance: Penalty | None
    regularization: float
    n_wanted: int | None

    @property
    def precision(self) -> str:
        is_coarse = self.n_wanted is not None and len(self.C) > FLOAT32_ORDER
        return "float32" if is_coarse else self.moments.dtype


def _slowest(s: _System) -> _Eigenpairs:
    """Return the most invariant functions in the span of the features."""
    assert s.cross is not None
    if s.regularization == 0:
        invariance, coef = slowest_functions(s.C, s.cross, s.noise)
        if s.nuisance is None:
            return coef, invariance, invariance, _weighting.by_smoothness(1 - invariance)
        ratio = 1 / np.maximum(1 - invariance, 1e-9)
    else:
        metric, n_basis = s.features.metric(), s.features.n_basis
        penalty = s.regularization / min(n_basis, PENALTY_LANDMARKS)
        if s.features.family == "linear":
            variances, own = _axes_by_variance(s.C, s.cross, metric, s.noise)
            penalty *= _quiet_share(variances, own, variances * (1 - own), n_basis)
        added = None if s.nuisance is None else s.nuisance.excess(s.C)
        ratio, coef = smooth_slow_functions(
            s.C, s.cross, metric, s.noise, penalty, s.precision, added, s.n_wanted
        )
    if s.nuisance is not None:
        ratio, coef = s.nuisance(ratio, coef)
    invariance = invariance_of(coef, s.cross, s.moments.dtype)
    return coef, invariance, invariance, _weighting.by_smoothness(1 / ratio)


def _in_order(s: _System, is_principal: bool, is_whole: bool) -> _Eigenpairs:
    """Return a graph's functions, each made orthogonal to the earlier ones.

    They are so already, unless the graph holds only some of the rows. As principal components,
    only those of positive λ exist, but a blend takes the whole set.
    """
    assert s.cross is not None
    kept = np.flatnonzero(np.diag(s.C) > 10 * s.noise)
    factor = linalg.cholesky((s.C + np.diag(s.noise))[np.ix_(kept, kept)])
    coef = np.zeros((len(s.C), len(kept)))
    coef[kept] = linalg.solve_triangular(factor, np.eye(len(kept)))
    invariance = invariance_of(coef, s.cross, "float64")
    # Sorting within the blocks of the solve keeps the columns nested.
    blocks = np.ceil(np.log2(np.maximum(kept / _weighting.GRAPH_BLOCK, 1)))
    order = np.lexsort((-invariance.round(6), blocks))
    is_usable = np.diag(factor) ** 2 > 1e3 * s.noise[kept]
    order = order[(is_usable & ((invariance > 0) | is_whole | (not is_principal)))[order]]
    coef, invariance = coef[:, order], invariance[order]
    if not len(order):
        return coef, invariance, invariance, invariance
    narrowness = cast(Span, s.features).narrowness[kept[order]]
    regularization = _weighting.GRAPH_REGULARIZATION if is_principal else s.regularization
    strength = _weighting.by_graph_gap(1 - invariance, regularization * narrowness)
    if s.nuisance is None:
        return coef, invariance, invariance, strength
    power = _weighting.GRAPH_POWER
    ratio, coef = s.nuisance(strength ** (1 / power), coef)
    invariance = invariance_of(coef, s.cross, "float64")
    return coef, invariance, invariance, ratio**power


def _principal(s: _System) -> _Eigenpairs:
    """Return the principal components of the kernel's feature space."""
    if s.cross is not None:
        variances, coef = principal_axes(s.C, s.features.metric(), s.noise, s.moments.dtype)
        if s.nuisance is not None:
            variances, coef = s.nuisance.on_variances(variances, coef)
        invariance = invariance_of(coef, s.cross, s.moments.dtype)
        return coef, variances, invariance, _weighting.by_variance(variances, invariance)
    # The variances of a posterior are its chain's λ. Its measured mean serves as the metric,
    # since with the nominal prior the rows of the sampled chain would not sum to one.
    prior = s.moments.first / s.moments.weight
    variances, coef = principal_axes(s.C, prior, s.noise, s.precision)
    invariance = variances = np.minimum(variances, 1)
    if s.nuisance is not None:
        variances, coef = s.nuisance(variances, coef)
        # λ is the mean square of E[f | x] over the sources x.
        seen = prior > 0
        invariance = np.minimum(1 / prior[seen] @ (s.C[seen] @ coef) ** 2, 1)
    # Under weak augmentation the exact λ crowd below 1, and need the higher power.
    power = 1.0 if s.features.family == "sources" else 0.5
    return coef, variances, invariance, _weighting.by_gap(variances, power)


def _canonical(s: _System) -> _Eigenpairs:
    """Return the slowest functions of the chain that steps from one view of an item to the other.

    Each is a pair (u·φ, v·ψ) with the largest u'Cv, for the cross covariance C, at
    u'(Cφ + penalty · tr(G⁻¹Cφ) · G)u = 1 and the same for v. The coefficients hold u above v.
    """
    both = cast(Joined, s.features)
    axes, variances, sizes = [], [], []
    for name, own, block in zip("Xy", both.parts, both.blocks, strict=True):
        values, coef = principal_axes(s.C[block, block], own.metric(), s.noise[block], "float64")
        if not len(values):
            raise ValueError(
                f"The data do not vary: every feature of {name} is constant. "
                "Check the steps that produce it."
            )
        axes.append(coef)
        variances.append(values)
    correlations = axes[0].T @ s.C[both.blocks[0], both.blocks[1]] @ axes[1]
    n = s.moments.weight**2 / s.moments.squared_weight
    for own, values, r in zip(both.parts, variances, (correlations, correlations.T), strict=True):
        penalty = values.sum() / min(own.n_basis, PENALTY_LANDMARKS)
        if own.family == "linear":
            # Each axis's multiple correlation with the other view, less what chance gives.
            shared = np.sqrt(np.maximum(np.sum(r**2, axis=1) - r.shape[1] / n, 0))
            penalty *= _quiet_share(values, shared, values, own.n_basis)
        sizes.append(values / penalty)
    usual = [size / (size + USUAL_PENALTY) for size in sizes]
    _checks.check_related(correlations, [variances, usual], n)
    if np.isnan(penalty := s.regularization):
        penalty = held_out_penalty(both, s.moments.sample, axes, sizes, n)
    kept = [size / (size + penalty) for size in sizes]
    left, right = np.sqrt(kept[0])[:, None], np.sqrt(kept[1])[:, None]
    U, shrunk, Vt = linalg.svd(left * correlations * right.T, full_matrices=False)
    U, V = (W / np.linalg.norm(W, axis=0) for W in (left * U, right * Vt.T))
    invariance = np.minimum(np.einsum("ij,ij->j", U, correlations @ V), 1)
    coef = np.vstack([axes[0] @ U, axes[1] @ V])
    return coef, invariance, invariance, _weighting.by_correlation(shrunk)


def _axes_by_variance(C: Array, cross: Array, metric: Array, noise: Array) -> tuple[Array, Array]:
    """Return the variance and the λ of each principal axis, largest variance first.

    Invariant columns whose variance is too small for the eigensolver to resolve are appended.
    """
    variances, axes = principal_axes(C, metric, noise, "float64")
    own, shared = np.diag(C), np.diag(cross)
    is_lost = (noise < own) & (own < 1e-15 * own.max()) & (shared > NOISE_EIGENVALUE * own)
    own, shared = (values[is_lost & (metric.ndim == 1)] for values in (own, shared))
    return np.r_[variances, own], np.r_[invariance_of(axes, cross, "float64"), shared / own]


def _quiet_share(variances: Array, invariance: Array, terms: Array, n_basis: int) -> float:
    """Return the share of a penalty's scale that is left once loud noise is capped.

    The scale is the sum of `terms`, one for each principal axis. One column of noise in large units
    would raise it until every other column is penalised away. So the axes before the first
    invariant one, or before the middle one if none is, count only as much as that one's variance.
    """
    if not len(variances):
        return 1.0
    is_signal = invariance > NOISE_EIGENVALUE
    first = int(is_signal.argmax()) if is_signal.any() else len(variances) // 2
    n_terms = min(n_basis, PENALTY_LANDMARKS)
    if terms[:first].sum() <= 10 * n_terms * variances[first]:
        return 1.0
    return float((first * variances[first] + terms[first:].sum()) / terms.sum())


def invariance_of(coef: Array, cross: Array, dtype: str) -> Array:
    """Return λ = E f(a) f(b) for each column of coefficients."""
    coef, cross = coef.astype(dtype, copy=False), cross.astype(dtype, copy=False)
    return np.clip(np.einsum("ij,ij->j", coef, cross @ coef, dtype=np.float64), -1, 1)
