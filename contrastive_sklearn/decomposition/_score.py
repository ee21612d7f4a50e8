"""The label-free score, 2 E₊[k] − E[k²], for the kernel k(a, b) = g(a)·g(b) of fitted columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils.backend import Backend
from .._utils.chunks import rows_per_chunk, slices, to_dense
from .._utils.types import Array, Matrix
from ..kernels._base import FeatureMap
from ..pairs._links import Links
from ..pairs._pairing import Part
from ..pairs._rows import Rows
from ._accumulate import MomentPass
from ._model import Projection


def pair_score(
    g: Projection, rows: Rows, located: Rows, weights: Array, rng: np.random.Generator
) -> float:
    """Return the score on `rows`, whose pairs are found among `located`.

    A pair weighs the geometric mean of its rows' `weights`.
    """
    n_views = int(np.clip(2**14 // len(rows), 2, 16)) if g.pairing.augmenters else 1
    marginal = np.zeros(len(rows))

    def found() -> Iterator[tuple[Part, Links]]:
        for part, links in g.pairing.links(located, rng):
            links.add_marginal(marginal)
            yield part, links

    moments = MomentPass(_WithConstant(g), n_views=n_views).run(
        rows.X, found(), rng, scale=np.sqrt(weights)
    )
    assert moments.cross is not None
    *products, total = np.diag(moments.cross)
    if total <= 1e-12 * moments.weight * weights.max() or np.count_nonzero(marginal * weights) < 2:
        raise ValueError("score needs at least two paired rows with positive sample_weight.")
    independent = _mean_square(g, rows.X, marginal * weights, n_views, rng)
    return float(2 * sum(products) / total - independent)


class _WithConstant(FeatureMap):
    """The columns and a 1, whose cross moment is the total weight of the pairs."""

    def __init__(self, g: Projection) -> None:
        self.g = g
        self.n_features = len(g.offset) + 1

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
        size = rows_per_chunk(24 * self.g.features.n_features)
        columns = np.vstack([self.g.of_views(X[rows]) for rows in slices(X.shape[0], size)])
        return np.column_stack([columns, np.ones(len(columns))])

    def metric(self) -> Array:
        return np.ones(self.n_features)


def _mean_square(
    g: Projection, X: Matrix, mass: Array, n_views: int, rng: np.random.Generator
) -> float:
    """Return E[k²] over views of two different rows: (‖Σ mᵢSᵢ‖² − Σ mᵢ²‖Sᵢ‖²) / Σᵢ≠ⱼ mᵢmⱼ.

    Sᵢ is the mean of g g' over the views of row i.
    """
    paired, mass = np.flatnonzero(mass), mass / mass.sum()
    total, own = np.zeros((len(g.offset),) * 2), 0.0
    row_bytes = 24 * n_views * (g.features.n_features + X.shape[1])
    for chunk in slices(len(paired), rows_per_chunk(row_bytes, 4096 // n_views)):
        rows, m = paired[chunk], mass[paired[chunk]]
        augmenter = g.pairing.parts[0].augmenter if len(g.pairing.parts) == 1 else None
        listed = None if augmenter is None else augmenter._list_views(X[rows])
        if listed is None:
            G = g.of_views(g.pairing.view(X[np.repeat(rows, n_views)], rng)).astype(np.float64)
            total += (G.T * np.repeat(m / n_views, n_views)) @ G
            G = G.reshape(len(rows), n_views, -1)
            own += m**2 @ ((G @ G.transpose(0, 2, 1)) ** 2).mean(axis=(1, 2))
        else:
            possible = np.asarray(listed[1].sum(axis=0)).ravel() > 0
            G, P = g.of_views(listed[0][possible].astype(float)), to_dense(listed[1])[:, possible]
            total += (G.T * (m @ P)) @ G
            own += m**2 @ ((P @ (G @ G.T) ** 2) * P).sum(axis=1)
    return float((np.sum(total**2) - own) / (1 - mass @ mass))
