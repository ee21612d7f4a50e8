"""Ordered eigenfunctions of a trained network's kernel, by Rayleigh–Ritz on the pairs.

A loss may fix the kernel only up to a factor on each class, which would spoil the eigenvalues and
order of kernel PCA. The eigenfunctions are functions of h(a) whatever the factor, so they are
sought among those, and their eigenvalues are measured on the pairs.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .._compute import rows_per_chunk, slices
from .._geometry import Linear
from .._storage import stored_as
from .._typing import Array, Matrix
from ..augment import view_width
from ..decomposition import Fit
from ..kernels import FeatureMap, Span, gaussian
from ..pairs import Pairing, PairSampler
from ._module import Embedder
from ._net import ContrastiveNet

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


def span_of_kernel(project: Embedder, landmarks: Matrix) -> FeatureMap:
    """Return features that span the eigenfunctions of the learned kernel.

    For a dot product these are h itself. Otherwise they are Gaussian bumps around the landmarks' h,
    which stay well conditioned at any temperature. A scale s(a) cancels in the kernel's chain.
    """
    similarity = project.network.similarity
    width = project.n_outputs - similarity.n_scales
    points = (view := Linear(project, columns=slice(width)))(landmarks)
    if np.ptp(points, axis=0).max() <= 1e-6 * np.abs(points).max():
        raise ValueError(
            "Training collapsed: the network gives every view the same projection. Lower "
            "learning_rate, standardise the input of your own encoder, or weaken the augmenter."
        )
    if similarity._is_dot_product:
        features: FeatureMap = Span(view, points.mean(axis=0))
    else:
        features = gaussian(view, landmarks, share=min(1, width / WIDE_PROJECTION))
    features.family = "learned"
    return features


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
