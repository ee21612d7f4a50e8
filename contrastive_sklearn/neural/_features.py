"""Ordered eigenfunctions of a trained network's kernel, by Rayleigh–Ritz on the pairs.

A loss may fix the kernel only up to a factor on each class, which would spoil the eigenvalues and
order of kernel PCA. The eigenfunctions are functions of h(a) whatever the factor, so they are
sought among those, and their eigenvalues are measured on the pairs.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from .._linalg import Moments
from .._storage import stored_as
from .._utils import Array, Backend, DeviceArray, Matrix, rows_per_chunk, slices
from ..augment import view_width
from ..decomposition import Basis, Fit, Penalty, RayleighRitz
from ..kernels import Columns, FeatureMap, Gaussian, Nystrom
from ..pairs import Pairing, PairSampler
from ._net import ContrastiveNet
from ._network import Embedder

#: Bumps around a network's projections are narrowed below this dimension, where bumps as wide as
#: the data would span only a few dozen functions.
WIDE_PROJECTION = 16

_PAIRS_PER_COLUMN = 2048


@stored_as("neural.fit")
@dataclass(eq=False)
class NeuralFit(Fit):
    """A fit with its net and, for each `output` but the components, its map and its columns' λ."""

    net: ContrastiveNet | None = None
    embedders: dict[str, Embedder] = field(default_factory=dict)
    invariance: dict[str, Array] = field(default_factory=dict)

    def compacted(self) -> Self:
        return replace(super().compacted(), net=None)


@stored_as("neural.solver")
@dataclass
class SortedRayleighRitz(RayleighRitz):
    """The most invariant functions of a network's output, sorted by λ."""

    def __call__(
        self, features: FeatureMap, moments: Moments, nuisance: Penalty | None = None
    ) -> Basis:
        # Listed views give exact expectations, which cannot be overfitted.
        regularization = 0 if np.isinf(moments.n_pairs) else self.regularization
        basis = RayleighRitz(self.center, regularization)(features, moments, nuisance)
        # An order by λ would put the ids' indicators first again.
        return basis if nuisance else self.ordered(basis)

    def ordered(self, basis: Basis) -> Basis:
        return basis.select(np.argsort(-basis.eigenvalues, kind="stable"))

    def can_tie(self, features: FeatureMap) -> bool:
        return False


@stored_as("neural.features")
class LearnedFeatures(FeatureMap):
    """φ(a) = inner(the first `width` columns of embed(a))."""

    is_learned = True

    def __init__(self, embed: Embedder, width: int, inner: FeatureMap) -> None:
        self.embed, self.width, self.inner = embed, width, inner
        self.n_features, self.shift = inner.n_features, inner.shift
        self.resolution = inner.resolution

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        return self.inner(self.embed(X)[:, : self.width].astype(dtype), backend, dtype)

    def metric(self) -> Array:
        return self.inner.metric()

    def signature(self, coef: Array, origin: Array) -> Array:
        return self.inner.signature(coef, origin)

    @property
    def n_basis(self) -> int:
        return self.inner.n_basis

    def overfitting_remedy(self, or_regularize: str) -> str:
        return "Lower max_steps, stop early on `valid_loss`, add an augmenter, or use more rows."

    def compact(self) -> None:
        self.inner.compact()


def span_of_kernel(project: Embedder, landmarks: Matrix) -> LearnedFeatures:
    """Return features that span the eigenfunctions of the learned kernel.

    For a dot product these are h itself. Otherwise they are Gaussian bumps around the landmarks' h,
    which stay well conditioned at any temperature. A scale s(a) cancels in the kernel's chain.
    """
    similarity = project.network.similarity
    width = project.n_outputs - similarity.n_scales
    points = project(landmarks)[:, :width].astype(np.float64)
    if np.ptp(points, axis=0).max() <= 1e-6 * np.abs(points).max():
        raise ValueError(
            "Training collapsed: the network gives every view the same projection. Lower "
            "learning_rate, standardise the input of your own encoder, or weaken the augmenter."
        )
    if similarity._is_dot_product:
        return LearnedFeatures(project, width, Columns(points))
    gamma = Gaussian(points, None).gamma * max(1, WIDE_PROJECTION / width)
    return LearnedFeatures(project, width, Nystrom(Gaussian(points, gamma)))


def unchanged(embed: Embedder) -> LearnedFeatures:
    """Return the network's own output as a feature map."""
    return LearnedFeatures(embed, embed.n_outputs, Columns(np.zeros((1, embed.n_outputs))))


def column_invariance(
    embedders: dict[str, Embedder], sampler: PairSampler, rng: np.random.Generator
) -> dict[str, Array]:
    """Return each output column's correlation across pairs, or 0 where it is constant."""
    blocks: dict[str, list[Array]] = {name: [] for name in embedders}
    n_rows, n_columns = sampler.X.shape[0], view_width(sampler.X, Pairing(sampler.parts).augmenters)
    for pairs in slices(min(32 * n_rows, _PAIRS_PER_COLUMN), rows_per_chunk(64 * n_columns)):
        views = sampler.view(*sampler.choose(pairs.stop - pairs.start, rng), rng)
        for name, embed in embedders.items():
            blocks[name].append(embed(views))
    result = {}
    for name, parts in blocks.items():
        F = np.vstack(parts, dtype=np.float64)
        F -= F.mean(axis=0)
        variance, covariance = np.mean(F**2, axis=0), np.mean(F[0::2] * F[1::2], axis=0)
        varies = np.ptp(F, axis=0) > 0
        result[name] = np.divide(covariance, variance, out=np.zeros_like(variance), where=varies)
    return result
