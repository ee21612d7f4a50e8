"""The label-free score, 2 E₊[k] − E[k²], for the kernel k(a, b) = g(a)·g(b) of fitted columns."""

from collections.abc import Iterator

import numpy as np

from .._compute import rows_per_chunk, slices, to_dense
from .._geometry import Coordinates
from .._input import Rows
from .._typing import Array, Matrix
from .._utils import warn
from ..augment import view_width
from ..exceptions import ScoreWarning
from ..kernels import FeatureMap
from ..pairs import Links
from ._moment_pass import MomentPass
from ._projection import Projection


def pair_score(
    g: Projection, rows: Rows, located: Rows, weights: Array, rng: np.random.Generator
) -> float:
    """Return the score on `rows`, whose pairs are found among `located`.

    A pair weighs the geometric mean of its rows' `weights`.
    """
    n_views = int(np.clip(2**14 // len(rows), 2, 16)) if g.pairing.augmenters else 1
    marginal, groups = np.zeros(len(rows)), []

    def found() -> Iterator[tuple[int, Links]]:
        for number, links in g.pairing.links(located, rng):
            np.add.at(marginal, links.members.ravel(), links._masses().ravel())
            if len(g.pairing.parts) == 1 and g.pairing.joins("groups"):
                groups.append(links.members)
            yield number, links

    moments = MomentPass(_WithConstant(g), n_views=n_views).run(
        rows.X, g.pairing.parts, found(), rng, scale=np.sqrt(weights)
    )
    assert moments.cross is not None
    *products, total = np.diag(moments.cross)
    if total <= 1e-12 * moments.weight * weights.max() or np.count_nonzero(marginal * weights) < 2:
        raise ValueError("score needs at least two paired rows with positive sample_weight.")
    mass = marginal * weights / (marginal @ weights)
    independent = _mean_square(g, rows.X, _independent_units(groups, mass), mass, n_views, rng)
    return float(2 * sum(products) / total - independent)


class _WithConstant(FeatureMap):
    """The columns and a 1, whose cross moment is the total weight of the pairs."""

    is_thread_safe = False

    def __init__(self, g: Projection) -> None:
        self.g = g
        self.n_features = len(g.offset) + 1
        self.block_rows = rows_per_chunk(24 * g.features.n_features, self.block_rows)

    def of(self, rows: Coordinates) -> Matrix:
        return np.column_stack([self.g.of_views(rows.X), np.ones(len(rows))])


def _independent_units(groups: list[Array], mass: Array) -> list[Array]:
    """Return the sets of rows that were drawn independently, in an array for each size of set.

    Two rows of a group are a positive pair, on which k² is large. Counting those as independent
    would penalise every further column, the more so the fewer groups are held out.
    """
    n_groups = sum(np.count_nonzero(mass[members].any(axis=1)) for members in groups)
    if n_groups > 1:
        return groups
    if n_groups == 1:
        warn(
            "score got one group, so it has no unrelated rows to compare with, and is too low. "
            "Hold out several groups at a time.",
            ScoreWarning,
        )
    return [np.flatnonzero(mass)[:, None]]


def _mean_square(
    g: Projection,
    X: Matrix,
    units: list[Array],
    mass: Array,
    n_views: int,
    rng: np.random.Generator,
) -> float:
    """Return E[k²] over views from two different units: (‖Σ Sᵤ‖² − Σ ‖Sᵤ‖²) / (1 − Σ mᵤ²).

    Sᵤ sums, over the rows of unit u, their mass times the mean of g g' over their views. The masses
    sum to one, and to mᵤ within the unit.
    """
    total, own = np.zeros((len(g.offset),) * 2), 0.0
    width = g.features.n_features + view_width(X, g.pairing.augmenters)
    limit = rows_per_chunk(24 * n_views * width, 4096 // n_views)
    for members in units:
        size = members.shape[1]
        for sets in slices(len(members), max(limit // size, 1)):
            S = np.zeros_like(total)
            for part in slices(size, limit):
                block = members[sets, part]
                added, squares = _unit_moments(g, X[block.ravel()], mass[block], n_views, rng)
                S += added
            total += S
            own += squares if size <= limit else float(np.sum(S**2))
    shared = sum(np.sum(mass[members].sum(axis=1) ** 2) for members in units)
    return float((np.sum(total**2) - own) / (1 - shared))


def _unit_moments(
    g: Projection, X: Matrix, mass: Array, n_views: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Return Σ Sᵤ and Σ ‖Sᵤ‖². Each row of `mass` is a unit, of consecutive rows of X."""
    augmenter = g.pairing.parts[0].augmenter if len(g.pairing.parts) == 1 else None
    listed = None if augmenter is None else augmenter._list_views(X)
    if listed is not None:
        possible = np.asarray(listed[1].sum(axis=0)).ravel() > 0
        G = g.of_views(listed[0][possible].astype(float))
        P = to_dense(listed[1])[:, possible] * mass.reshape(-1, 1)
        P = P.reshape(*mass.shape, -1).sum(axis=1)
        return (G.T * P.sum(axis=0)) @ G, float(np.sum((P @ (G @ G.T) ** 2) * P))
    G = g.of_views(g.pairing.view(X[np.repeat(np.arange(mass.size), n_views)], rng))
    G = G * np.sqrt(np.repeat(mass / n_views, n_views))[:, None]
    units = G.reshape(len(mass), -1, G.shape[1])
    # U'U and U U' have the same norm, so the smaller of the two is computed.
    units = units if units.shape[1] < units.shape[2] else units.transpose(0, 2, 1)
    return G.T @ G, float(np.sum((units @ units.transpose(0, 2, 1)) ** 2))
