"""The blend: principal components of the slow functions and the rows' plain geometry together.

Neighbours are only a guess at the pairs, and many targets do not respect them. So the output keeps
a share for kernels that assume nothing about the pairs. The blend is solved on the sample of pairs
that the moments carry, which holds every pair of a small fit. So its cost does not grow with the
rows, and it can be solved again after any chunk of a stream.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from .._linalg import (
    Moments,
    PairSample,
    find_copies,
    fix_signs,
    landmarks_in_blend,
    principal_axes,
    unit_rows,
    without_far_rows,
)
from .._storage import stored_as
from .._utils import (
    NUMPY,
    Array,
    Matrix,
    Rows,
    StageCache,
    float_dtype,
    rows_per_chunk,
    sample_rows,
    slices,
    thread_map,
    tuning,
)
from ..kernels import Blended, Columns, Direction, FeatureMap, Nystrom, PlainGeometry
from ..pairs import Links, NeighborPairs
from ._basis import Basis
from ._nuisance import Penalty
from ._solvers import RayleighRitz, Solver, invariance_of
from ._weighting import to_total_variance

#: The part of the plain share that goes to the slow functions of neighbours in rank.
RANK_NEIGHBOR_SHARE = 0.35
#: Their `regularization`. It is high, since they are found on the sample alone.
RANK_REGULARIZATION = 0.3
#: One of them enters for this many landmarks, up to BLENDED_COLUMNS.
LANDMARKS_PER_RANK_COLUMN = 5

#: Gives the penalty of the nuisance ids on a feature map.
PenaltyOn = Callable[[FeatureMap], Penalty]


@dataclass
class _Geometry:
    """The part of a blend that does not depend on the slow functions, and is cached apart."""

    plain: FeatureMap
    #: The plain features times this have the identity as their metric, which spares both of their
    #: eigenproblems a factorisation.
    whitener: Array
    #: The slow functions of neighbours in rank, if the rows are narrow enough to be ranked.
    by_rank: list[Direction]
    #: The positions of the sample's distinct views, and their pairs.
    distinct: Array
    links: Links
    #: For those views, the whitened plain features and then the directions in rank.
    values: list[Array]


@stored_as("blend")
@dataclass
class Blend:
    """Finds the components of a kernel in which the plain geometry has this `share`."""

    share: float
    n_landmarks: int
    seed: int
    #: Whether a small sample gets fewer landmarks and columns than `n_landmarks` would give.
    follows_rows: bool = False

    def __call__(
        self,
        slow: Basis,
        features: FeatureMap,
        moments: Moments,
        solver: Solver,
        cache: StageCache,
        penalty_on: PenaltyOn | None = None,
    ) -> Basis:
        """Return every column. `slow` is the solver's result for the features and their moments."""
        sample, settings = moments.sample, (self.n_landmarks, self.seed, self.follows_rows)
        assert sample is not None
        is_single = moments.dtype == "float32"
        find = partial(self._geometry, sample, is_single)
        geometry = cache.stage("geometry", settings, find, "moments")
        own = [_direction(slow, features, is_single)] if self.share < 1 else []
        blended = Blended(geometry.plain, geometry.by_rank + own)
        solve = partial(self._solve, blended, geometry, sample.views, solver, penalty_on)
        basis, blended.weights = cache.stage("blend", self.share, solve, "geometry", "solve")
        return replace(basis, features=blended)

    def _size_for(self, rows: Matrix) -> int:
        """Return the number of landmarks of the plain geometry."""
        if not self.follows_rows:
            return self.n_landmarks
        is_ranked = PlainGeometry.can_rank(rows)
        fewest = tuning.FEWEST_RANKED_LANDMARKS if is_ranked else tuning.FEWEST_UNRANKED_LANDMARKS
        return landmarks_in_blend(self.n_landmarks, fewest, rows.shape[0], tuning.FULL_SIZE_ROWS)

    def _geometry(self, sample: PairSample, is_single: bool) -> _Geometry:
        rng = np.random.default_rng([self.seed, 5])
        distinct, numbers = find_copies(sample.views)
        views = _views(sample.views, distinct)
        links = Links(numbers[sample.ends], sample.mass)
        rows = Rows(views, weights=np.bincount(links.members.ravel(), links._masses().ravel()))
        if (sample.ends[:, 0] == sample.ends[:, 1]).all():
            # A chain through k-means centres has no pairs of rows, so λ is measured on neighbours.
            links = _neighbors(rows, rng)
        usual = without_far_rows(views[rows._sample(len(rows), rng)[0]])
        size = self._size_for(usual)
        kernel = PlainGeometry(usual, sample_rows(usual.shape[0], size, rng))
        plain = Nystrom(kernel)
        kernel.allows_float32 = is_single and plain.allows_float32
        del usual
        root = linalg.cholesky(plain.metric(), lower=True, check_finite=False)
        whitener = linalg.lapack.dtrtri(root, lower=True)[0].T
        values = _by_chunk(lambda some: plain.product(some, whitener, NUMPY, np.float64), views)
        if kernel.ranks is None:
            return _Geometry(plain, whitener, [], distinct, links, [values])
        in_rank = _neighbors(replace(rows, X=kernel.ranks_of(views).astype(np.float32)), rng)
        count = tuning.BLENDED_COLUMNS
        if self.follows_rows:
            count = min(size // LANDMARKS_PER_RANK_COLUMN, count)
        solver = RayleighRitz(True, RANK_REGULARIZATION, n_wanted=count)
        slow = solver(Columns(values[:1]), _moments(values, in_rank))
        by_rank = unit_rows((values @ slow.coef - slow.offset) * slow.strength)
        direction = _direction(replace(slow, coef=whitener @ slow.coef))
        return _Geometry(plain, whitener, [direction], distinct, links, [values, by_rank])

    def _solve(
        self,
        blended: Blended,
        geometry: _Geometry,
        views: Matrix,
        solver: Solver,
        penalty_on: PenaltyOn | None,
    ) -> tuple[Basis, Array]:
        """Return the principal components, and the weights of the kernel's blocks."""
        whitener = geometry.whitener
        plain, views = slice(len(whitener)), _views(views, geometry.distinct)
        own = blended.directions[len(geometry.by_rank) :]
        own_values = [unit_rows(_by_chunk(d, views, blended.is_thread_safe)) for d in own]
        values = np.hstack(geometry.values + own_values)
        summed = _moments(values, geometry.links)
        origin = mean = summed.first / summed.weight
        if not solver.center:
            origin = -np.asarray(blended.shift)
            origin[plain] = origin[plain] @ whitener
        in_rank = [self.share * RANK_NEIGHBOR_SHARE] * len(geometry.by_rank)
        shares = [self.share - sum(in_rank), *in_rank, *[1 - self.share] * (self.share < 1)]
        blended.set_shares(shares, np.diag(summed.second) / summed.weight - mean**2)
        C, cross = summed.about(origin)
        assert cross is not None
        noise = blended.rounding_error(summed, np.diag(C))
        some = values[:: len(values) // 256 + 1] - origin
        del summed, values, views  # The eigenproblem is the peak of the memory.
        metric = 1 / np.repeat(blended.weights, blended.widths)
        # The variances span seven orders of magnitude, so float32 would spoil the last columns.
        variances, coef = principal_axes(C, metric, noise, "float64")
        if penalty_on is not None:
            penalty = penalty_on(blended)
            penalty.offsets[:, plain] = penalty.offsets[:, plain] @ whitener
            variances, coef = penalty.on_variances(variances, coef)
        coef *= fix_signs(some @ coef)
        invariance = invariance_of(coef, cross, "float64")
        means, offset = (mean - origin) @ coef, origin @ coef
        strength = to_total_variance(np.sqrt(variances), means)
        coef[plain] = whitener @ coef[plain]
        reported = solver.reported(variances, invariance)
        basis = Basis(coef, offset, means, reported, invariance, strength, np.empty(0))
        # An order by λ would put the ids' indicators first again.
        return basis if penalty_on else solver.ordered(basis), blended.weights


def _direction(
    slow: Basis, features: FeatureMap | None = None, is_single: bool = False
) -> Direction:
    slow = slow.select(slice(tuning.BLENDED_COLUMNS))
    coef = slow.coef * slow.strength
    # Large tables are halved in size, if their terms are small enough not to cancel.
    if len(coef) > 256 and np.linalg.norm(coef, axis=0).max() < 1e3:
        coef = coef.astype(np.float32)
    return Direction(coef, slow.offset * slow.strength, features, is_single)


def _views(views: Matrix, rows: Array) -> Matrix:
    return views[rows].astype(float_dtype(views), copy=False)


def _neighbors(rows: Rows, rng: np.random.Generator) -> Links:
    (links,) = NeighborPairs()._checked_links(rows, rng)  # A sample is smaller than one region.
    return links


def _by_chunk(function: Callable[[Matrix], Array], X: Matrix, in_threads: bool = True) -> Array:
    """Return a function of the rows, of which a few hundred at a time stay in the cache."""
    chunks = slices(X.shape[0], rows_per_chunk(96 * tuning.PLAIN_LANDMARKS, 320))
    return np.vstack(list(thread_map(lambda rows: function(X[rows]), chunks, in_threads)))


def _moments(values: Array, links: Links) -> Moments:
    """Return the moments over the links of features that are known for every row."""
    total = Moments.zeros(values.shape[1])
    half = sparse.csr_array((links.weight / 2, tuple(links.members.T)), shape=(len(values),) * 2)
    total.add_graph(values, half + half.T)
    return total
