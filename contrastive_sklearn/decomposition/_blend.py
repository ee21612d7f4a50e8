"""The blend: principal components of the slow functions and the rows' plain geometry together.

Neighbours are only a guess at the pairs, and many targets do not respect them. So the output keeps
a share for kernels that assume nothing about the pairs. The blend is solved on the sample of pairs
that the moments carry, which holds every pair of a small fit. So its cost does not grow with the
rows, and it can be solved again after any chunk of a stream. docs/benchmarks.md says on which data
its numbers were chosen.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._compute import Backend, like, sample_rows, to_numpy
from .._geometry import (
    CITYBLOCK,
    DENSE_COLUMNS,
    EXPONENTIAL,
    GAUSSIAN,
    LINEAR,
    Between,
    ColumnStep,
    Coordinates,
    Kernel,
    KernelSum,
    Linear,
    Ranks,
    View,
    mix,
)
from .._input import Rows, float_dtype
from .._linalg import (
    Moments,
    are_far,
    columns_in_use,
    find_copies,
    fix_signs,
    principal_axes,
    unit_rows,
)
from .._typing import Array, Matrix
from .._utils import StageCache
from ..kernels import FeatureMap, Joined, Nystrom, Span, small_fit_size
from ..pairs import Links, NeighborPairs
from ._basis import Basis
from ._penalty import Penalty
from ._solvers import Solver, invariance_of
from ._weighting import TOTAL_VARIANCE, to_total_variance

#: The slow functions that enter. The later ones have almost no weight.
BLENDED_COLUMNS = 80
#: The most landmarks of the plain geometry.
PLAIN_LANDMARKS = 600
#: The shares of the linear, Gaussian, linear-in-rank and exponential-in-rank kernels.
PLAIN_SHARES = (0.7, 0.5, 0.4, 0.4)
#: The part of the plain share that goes to the slow functions of neighbours in rank.
RANK_NEIGHBOR_SHARE = 0.35
#: Up to this width, ranks are compared by their L1 distance, which suits targets that add up over
#: columns. Beyond it that would take most of the time of `transform`, and the Euclidean distance, a
#: matrix product, does as well.
CITYBLOCK_COLUMNS = 32


@dataclass
class _Plain:
    """The part of a blend that does not depend on the slow functions, and is cached apart."""

    #: The plain geometry and then, if the rows are narrow enough, its slow functions in rank.
    parts: list[FeatureMap]
    #: The first part times this has the identity as its metric, which spares both eigenproblems a
    #: factorisation.
    whitener: Array
    #: The parts' columns on the sample's distinct views, with the first whitened, and their pairs.
    values: list[Array]
    links: Links


@dataclass
class Blend:
    """The stage that blends, on the sample of these moments and after this column step."""

    solver: Solver
    moments: Moments
    step: View
    seed: int
    backend: Backend

    def __call__(
        self,
        slow: Basis,
        features: FeatureMap,
        penalty_on: Callable[[FeatureMap], Penalty | None],
        cache: StageCache,
    ) -> Basis:
        """Return every column. `slow` is the solver's result for the features."""
        sample = self.moments.sample
        assert sample is not None
        first, numbers = find_copies(sample.views)
        views = sample.views[first].astype(float_dtype(sample.views), copy=False)
        links, share = Links(numbers[sample.ends], sample.mass), self.solver.blend
        settings = self.solver.n_plain, self.solver.gamma, self.seed
        after = "feature map", "moments"
        plain = cache.stage("geometry", settings, lambda: self._plain(views, links), *after)
        own = [_directions(slow, features)] if share < 1 else []
        blended = Joined(plain.parts + own)

        def solve() -> tuple[Basis, Array]:
            rows = Coordinates(views)
            if sample.features is not None:
                rows.known[features] = sample.features[first]
            values = [self._by_chunk(part, rows) for part in own]
            values = self.backend.xp.hstack(plain.values + values)
            in_rank = [share * RANK_NEIGHBOR_SHARE] * (len(plain.parts) - 1)
            shares = np.array([share - sum(in_rank), *in_rank, *[1 - share] * len(own)])
            summed, some = self._moments(values, plain.links), values[:: len(values) // 256 + 1]
            return self._solve(blended, plain.whitener, summed, shares, some, penalty_on(blended))

        basis, blended.weights = cache.stage("blend", share, solve, "geometry", "solve")
        return replace(basis, features=blended)

    def _plain(self, views: Matrix, links: Links) -> _Plain:
        rng = np.random.default_rng([self.seed, 5])
        masses = np.bincount(links.members.ravel(), links._masses().ravel())
        rows = Rows(views, weights=masses, column_step=self.step, device=self.backend.device)
        if (links.members[:, 0] == links.members[:, 1]).all():
            # A stored chain through centres has no pairs of rows, so λ is measured on neighbours.
            links = _neighbors(rows, rng)
        some = rows._sample(len(rows), rng)[0]
        given = Coordinates(views).only([self.step])
        usual = given.take(some[~are_far(given[self.step][some])])
        used = Linear(self.step, columns=columns_in_use(usual[self.step]))
        ranks = Ranks(used, usual) if usual[used].shape[1] <= DENSE_COLUMNS else None
        # 150 landmarks, or 180 without ranks, give a default blend about 260 columns.
        by_rows = small_fit_size(len(usual), 150 if ranks else 180, PLAIN_LANDMARKS, 3000)
        size = self.solver.n_plain or by_rows
        chosen = sample_rows(len(usual), size, rng)
        plain = plain_geometry(usual, chosen, self.step, ranks, self.solver.gamma)
        given = given.only([self.step, ranks])
        del usual
        whitener = plain.whitened().factors
        assert whitener is not None
        values = self._by_chunk(plain, given, whitener)
        if ranks is None:
            return _Plain([plain], whitener, [values], links)
        ranked = replace(rows, X=given[ranks].astype(np.float32), column_step=Linear())
        moments = self._moments(values, _neighbors(ranked, rng))
        count = BLENDED_COLUMNS if self.solver.n_plain else min(size // 5, BLENDED_COLUMNS)
        # The penalty is high, since these functions are found on the sample alone.
        span = Span(None, to_numpy(values[0]))
        slow = Solver("slowest", regularization=0.3)(span, moments, None, count)
        coef, offset = (like(array * slow.strength, values) for array in (slow.coef, slow.offset))
        by_rank = unit_rows(values @ coef - offset)
        directions = _directions(replace(slow, coef=whitener @ slow.coef), plain)
        return _Plain([plain, directions], whitener, [values, by_rank], links)

    def _solve(
        self,
        blended: Joined,
        whitener: Array,
        summed: Moments,
        shares: Array,
        some: Array,
        penalty: Penalty | None,
    ) -> tuple[Basis, Array]:
        """Return the principal components, and the weights that give the parts their `shares`.

        `summed` holds the moments of the whitened columns, and `some` rows of them fix the signs.
        """
        plain, *others = blended.blocks
        origin = mean = summed.first / summed.weight
        if not self.solver.center:
            origin = -np.asarray(blended.shift)
            origin[plain] = origin[plain] @ whitener
        variances = np.diag(summed.second) / summed.weight - mean**2
        # The plain kernel has a total variance of 1 already.
        weights = shares / [1, *(max(variances[block].sum(), 1e-6) for block in others)]
        C, cross = summed.about(origin)
        assert cross is not None
        noise = blended.rounding_error(summed, np.diag(C))
        metric = 1 / np.repeat(weights, [part.n_features for part in blended.parts])
        # The variances span seven orders of magnitude, so float32 would spoil the last columns.
        variances, coef = principal_axes(C, metric, noise, "float64")
        if penalty is not None:
            penalty.offsets[:, plain] = penalty.offsets[:, plain] @ whitener
            variances, coef = penalty.on_variances(variances, coef)
        coef *= fix_signs((to_numpy(some) - origin) @ coef)
        invariance = invariance_of(coef, cross, "float64")
        means, offset = (mean - origin) @ coef, origin @ coef
        strength = to_total_variance(np.sqrt(variances), means)
        coef[plain] = whitener @ coef[plain]
        reported = variances if self.solver.method == "principal" else invariance
        basis = Basis(coef, offset, means, reported, invariance, strength, np.empty(0))
        return self.solver.ordered(basis, penalty), weights

    def _by_chunk(self, part: FeatureMap, rows: Coordinates, factors: Array | None = None) -> Array:
        """Return a part's columns on the backend, times any factors."""
        dtype = rows.X.dtype if self.moments.dtype == "float32" else np.float64

        def of_block(block: Coordinates) -> Array:
            F = self.backend.asarray(part.of(block), np.float64)
            return F if factors is None else F @ like(factors, F)

        rows, is_safe = replace(rows, backend=self.backend, dtype=dtype), part.is_thread_safe
        blocks = rows.map(of_block, 2 * PLAIN_LANDMARKS, 768, is_safe=is_safe)
        return self.backend.xp.vstack([*blocks])

    def _moments(self, values: Array, links: Links) -> Moments:
        """Return the moments over the links of features that are known for every row."""
        total, shape = Moments.zeros(values.shape[1]), (len(values),) * 2
        half = sparse.csr_array((links.weight / 2, tuple(links.members.T)), shape=shape)
        total.add_graph(values, half + half.T, self.backend)
        return total


def plain_geometry(
    rows: Coordinates, chosen: Array, step: View, ranks: Ranks | None, gamma: float | None = None
) -> Nystrom:
    """Return the map of lines and distances in the columns and in any ranks, on `chosen` rows.

    Each kernel has its share of a total variance of 1 on those landmarks.
    """
    centres, origin = rows.take(chosen).only([step]), np.ravel(rows[step].mean(axis=0))
    if 1e-10 < abs(centres[step]).max() < 1e10:  # Landmarks need not be exact, so store half.
        centres.known[step] = centres[step].astype(np.float32)
    among = Between.of(centres[step], origin=origin)
    # Rows are shortened to twice the usual length, so that no heavy tail takes all the variance.
    radius = 2 * np.sqrt(np.quantile(among.A.norms, 0.99, method="higher"))
    kernels = [
        (Kernel(step, LINEAR, float(radius), origin=origin), among),
        # The linear kernel supplies the broad trends, so this one can be narrow.
        (Kernel(step, GAUSSIAN, origin=origin).with_median_width(among, 0.5), among),
    ]
    if gamma is not None:
        kernels[1][0].width = 1 / gamma
    if ranks is not None:
        among = Between.of(centres.copy()[ranks])
        shape = CITYBLOCK if len(ranks.knots) <= CITYBLOCK_COLUMNS else EXPONENTIAL
        by_distance = Kernel(ranks, shape, floor=1e-6)
        by_distance.width = float(by_distance.distances(among).mean())
        kernels += [(Kernel(ranks, LINEAR), among), (by_distance, among)]
    grams = {kernel: kernel(among) for kernel, among in kernels}
    scaled = [kernel.with_unit_variance(K) for kernel, K in grams.items()]
    mixture = mix([{k: k.scale > 0} for k in scaled], PLAIN_SHARES[: len(scaled)])
    gram = sum((mixture.get(k, 0) * k.scale * K for k, K in grams.items()), np.zeros(()))
    return Nystrom.on(KernelSum(mixture, centres), gram)


def _directions(slow: Basis, features: FeatureMap) -> Span:
    """Return the leading slow functions, with each row scaled to length one.

    A row's length says mostly how small its cluster is. Its direction says which cluster it is in.
    """
    slow = slow.select(slice(BLENDED_COLUMNS))
    coef = slow.coef * slow.strength
    # A large table is stored in half the size, if its terms are small enough not to cancel.
    if len(coef) > 256 and np.linalg.norm(coef, axis=0).max() < 1e3:
        coef = coef.astype(np.float32)
    functions = Linear(features, coef, offset=slow.offset * slow.strength)
    # A graph's functions are about 10 long, but fade far from its rows. Those rows stay short.
    is_graph = features.family == "graph"
    scaled = ColumnStep(functions, radius=1.0) if is_graph else Linear(functions, is_unit=True)
    return Span(scaled, np.zeros(len(slow)))


def slow_variance(blended: Joined, X: Matrix) -> float:
    """Return the variance of a blend's last slow functions on some rows, as a share of the fit's.

    The blend's own columns cannot show that those are flat, since its linear kernel still varies.
    """
    if len(blended.parts) == 1:
        return 1.0
    functions = blended.parts[-1].source.source  # type: ignore[union-attr]
    return float(Coordinates(X)[functions].var(axis=0).sum()) / TOTAL_VARIANCE


def _neighbors(rows: Rows, rng: np.random.Generator) -> Links:
    (links,) = NeighborPairs()._checked_links(rows, rng)  # A sample is smaller than one region.
    return links
