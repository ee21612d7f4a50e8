"""The eigenproblem of two views: regularised canonical correlation analysis of their features."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import linalg

from .._linalg import Moments, principal_axes
from .._storage import stored_as
from .._utils import Array, tuning, warn
from ..exceptions import PairsWarning
from ..kernels import BothViews, EitherView, FeatureMap
from . import _weighting
from ._basis import Basis
from ._nuisance import Penalty
from ._solvers import Eigenpairs, RayleighRitz, quiet_share

#: Two views are related from this many standard deviations above chance, which has a long tail.
UNRELATED_MARGIN = 4.0


@stored_as("canonical_correlation")
@dataclass
class CanonicalCorrelation(RayleighRitz):
    """The slowest functions of the chain that steps from one view of an item to the other.

    Each is a pair (u·φ, v·ψ) with the largest u'Cv, for the cross covariance C, at
    u'(Cφ + penalty · tr(G⁻¹Cφ) · G)u = 1 and the same for v. The coefficients hold u above v.
    """

    def __call__(
        self, features: FeatureMap, moments: Moments, nuisance: Penalty | None = None
    ) -> Basis:
        basis = super().__call__(features, moments)
        return replace(basis, features=EitherView(cast(BothViews, features), basis.feature_mean))

    def _eigenpairs(
        self,
        features: FeatureMap,
        moments: Moments,
        C: Array,
        cross: Array | None,
        noise: Array,
        nuisance: Penalty | None,
    ) -> Eigenpairs:
        both, axes, variances, kept = cast(BothViews, features), [], [], []
        for name, own, block in zip("Xy", both.maps, both.blocks, strict=True):
            values, coef = principal_axes(C[block, block], own.metric(), noise[block], "float64")
            if not len(values):
                raise ValueError(
                    f"The data do not vary: every feature of {name} is constant. "
                    "Check the steps that produce it."
                )
            axes.append(coef)
            variances.append(values)
        correlations = axes[0].T @ C[both.blocks[0], both.blocks[1]] @ axes[1]
        n = moments.weight**2 / moments.squared_weight
        by_view = correlations, correlations.T
        for own, values, r in zip(both.maps, variances, by_view, strict=True):
            penalty = self.regularization / min(own.n_basis, tuning.PENALTY_LANDMARKS)
            if own.is_linear:
                # Each axis's multiple correlation with the other view, less what chance gives.
                shared = np.sqrt(np.maximum(np.sum(r**2, axis=1) - r.shape[1] / n, 0))
                penalty *= quiet_share(values, shared, values, own.n_basis)
            kept.append(values / (values + penalty * values.sum()))
        _warn_if_unrelated(correlations, [variances, kept], moments)
        left, right = np.sqrt(kept[0])[:, None], np.sqrt(kept[1])[:, None]
        U, shrunk, Vt = linalg.svd(left * correlations * right.T, full_matrices=False)
        U, V = (W / np.linalg.norm(W, axis=0) for W in (left * U, right * Vt.T))
        invariance = np.minimum(np.einsum("ij,ij->j", U, correlations @ V), 1)
        coef = np.vstack([axes[0] @ U, axes[1] @ V])
        return Eigenpairs(coef, invariance, invariance, _weighting.by_correlation(shrunk))

    def can_tie(self, features: FeatureMap) -> bool:
        return False


def _warn_if_unrelated(
    correlations: Array, weightings: list[list[Array]], moments: Moments
) -> None:
    """Warn if the two views' principal components correlate no more than in shuffled rows.

    For weights a and b of the components, Σ aᵢbⱼrᵢⱼ² then has the mean Σa Σb / (n − 1) and the
    standard deviation √2 ‖a‖ ‖b‖ / n. Weights by variance find a strong relation in few rows, and
    flatter ones a relation between minor components.
    """
    n = moments.weight**2 / moments.squared_weight
    if n >= tuning.FEWEST_TESTED_PAIRS and all(
        (n - 1) * a @ correlations**2 @ b
        < a.sum() * b.sum() + UNRELATED_MARGIN * np.sqrt(2 * (a @ a) * (b @ b))
        for a, b in weightings
    ):
        warn(
            "The pairs carry no signal: X and y are no more related than shuffled rows would be. "
            "Check that row i of each describes the same item, scale their columns, or use more "
            "rows.",
            PairsWarning,
        )
