"""Coordinates in which a kernel is a plain inner product."""

from typing import Protocol

import numpy as np
from scipy import linalg, sparse

from .._linalg import fix_signs
from .._storage import stored_as
from .._utils import NUMPY, Array, Matrix, float_dtype, issparse, rows_per_chunk, slices, stack
from ._base import FeatureMap
from ._functions import KernelFunction


class ChecksViews(Protocol):
    def check_views(self, X: Matrix) -> None:
        """Raise if the rows cannot be views."""


def evaluate(features: FeatureMap, pairing: ChecksViews, views: Matrix) -> Matrix:
    """Return φ of the views, without its shift. The views are checked, chunk by chunk."""
    blocks = []
    for rows in slices(views.shape[0], rows_per_chunk(24 * features.n_features, 2048)):
        block = views[rows].astype(float_dtype(views), copy=False)
        pairing.check_views(block)
        F = features(block, NUMPY, np.float64)
        blocks.append(F if issparse(F) else F + features.shift)
    return stack(blocks)


@stored_as("whitened")
class Whitened:
    """R⁻¹φ(a), where RR' is the feature map's metric. Inner products of these give its kernel."""

    def __init__(self, features: FeatureMap, pairing: ChecksViews) -> None:
        metric = features.metric()
        self.features, self.pairing = features, pairing
        self.root = np.sqrt(metric) if metric.ndim == 1 else linalg.cholesky(metric, lower=True)

    def __call__(self, views: Matrix) -> Matrix:
        F = evaluate(self.features, self.pairing, views)
        if self.root.ndim == 2:
            return linalg.solve_triangular(self.root, F.T, lower=True).T
        return F @ sparse.diags_array(1 / self.root) if issparse(F) else F / self.root

    def compact(self) -> None:
        self.features.compact()


@stored_as("positive_part")
class PositivePart:
    """Nyström features k(a, S) U Λ^(-1/2) on the positive eigenvalues Λ of k(S, S) = U Λ U'.

    The sigmoid kernel is indefinite on nearly all data, and only this part has a feature space.
    """

    def __init__(self, kernel: KernelFunction) -> None:
        values, vectors = linalg.eigh(kernel.gram())
        kept = values > 1e-8 * np.abs(values).max()
        if not kept.any():
            raise ValueError(
                "The kernel has no positive eigenvalue on the landmarks. Raise 'coef0' in "
                "kernel_params, or use kernel='rbf'."
            )
        self.kernel = kernel
        self.whitener = vectors[:, kept] * fix_signs(vectors[:, kept]) / np.sqrt(values[kept])

    def __call__(self, X: Matrix) -> Array:
        return self.kernel(X, NUMPY, np.float64) @ self.whitener
