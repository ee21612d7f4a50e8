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
from scipy import sparse

from .._linalg import (
    Moments,
    PairSample,
    find_copies,
    fix_signs,
    principal_axes,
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
    serial_if_small,
    slices,
    thread_map,
    tuning,
)
from ..kernels import Blended, Direction, FeatureMap, Nystrom, PlainGeometry
from ..pairs import Links, NeighborPairs, batches
from ._basis import Basis
from ._moment_pass import add_batches
from ._nuisance import Penalty
from ._solvers import RayleighRitz, Solver, invariance_of
from ._weighting import to_total_variance

#: Gives the penalty of the nuisance ids on a feature map.
PenaltyOn = Callable[[FeatureMap], Penalty]


@dataclass
class _Geometry:
    """The part of a blend that does not depend on the slow functions, and is cached apart."""

    plain: FeatureMap
    #: The slow functions of neighbours in rank, if the rows are narrow enough to be ranked.
    by_rank: list[Direction]
    #: The positions of the sample's distinct views, their plain features, and their pairs.
    distinct: Array
    values: Array
    links: Links
    #: The moments of the plain features over those pairs.
    moments: Moments


@stored_as("blend")
@dataclass
class Blend:
    """Finds the components of a kernel in which the plain geometry has this `share`."""

    share: float
    n_landmarks: int
    seed: int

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
        sample, settings = moments.sample, (self.n_landmarks, self.seed)
        assert sample is not None
        geometry = cache.stage("geometry", settings, lambda: self._geometry(sample), "moments")
        own = [_direction(slow, features, moments.dtype == "float32")] if self.share < 1 else []
        blended = Blended(geometry.plain, geometry.by_rank + own)
        solve = partial(self._solve, blended, geometry, sample.views, solver, penalty_on)
        basis, blended.weights = cache.stage("blend", self.share, solve, "geometry", "solve")
        return replace(basis, features=blended)

    def _geometry(self, sample: PairSample) -> _Geometry:
        rng = np.random.default_rng([self.seed, 5])
        distinct, numbers = find_copies(sample.views)
        views = _views(sample.views, distinct)
        links = Links(numbers[sample.ends], sample.mass)
        rows = Rows(views, weights=np.bincount(links.members.ravel(), links._masses().ravel()))
        if (sample.ends[:, 0] == sample.ends[:, 1]).all():
            # A chain through k-means centres has no pairs of rows, so λ is measured on neighbours.
            links = _neighbors(rows, rng)
        usual = without_far_rows(views[rows._sample(len(rows), rng)[0]])
        with serial_if_small(self.n_landmarks):
            kernel = PlainGeometry(usual, sample_rows(usual.shape[0], self.n_landmarks, rng))
            plain = Nystrom(kernel)
        del usual
        values = np.empty((len(rows), plain.n_features))

        def fill(some: slice) -> None:
            values[some] = plain(views[some], NUMPY, np.float64)

        list(thread_map(fill, slices(len(rows), rows_per_chunk(96 * plain.n_features, 256))))
        by_rank = []
        if kernel.ranks is not None:
            views = kernel.ranks_of(views).astype(np.float32)
            rows = replace(rows, X=views)
            in_rank = _neighbors(rows, rng)
            summed = _moments(values, in_rank)
            with serial_if_small(plain.n_features):
                by_rank.append(
                    _direction(RayleighRitz(True, tuning.RANK_REGULARIZATION)(plain, summed))
                )
        return _Geometry(plain, by_rank, distinct, values, links, _moments(values, links))

    def _solve(
        self,
        blended: Blended,
        geometry: _Geometry,
        views: Matrix,
        solver: Solver,
        penalty_on: PenaltyOn | None,
    ) -> tuple[Basis, Array]:
        """Return the principal components, and the weights of the kernel's blocks."""
        directions = np.empty(
            (len(geometry.distinct), blended.n_features - geometry.plain.n_features)
        )
        for rows in slices(len(directions), rows_per_chunk(96 * blended.n_features, 1024)):
            some = _views(views, geometry.distinct[rows])
            directions[rows] = blended.directions_of(some, geometry.values[rows], NUMPY)
        summed = _widened(geometry, directions)
        mean = summed.first / summed.weight
        origin = mean if solver.center else -np.asarray(blended.shift)
        in_rank = [self.share * tuning.RANK_NEIGHBOR_SHARE] * len(geometry.by_rank)
        shares = [self.share - sum(in_rank), *in_rank, *[1 - self.share] * (self.share < 1)]
        blended.set_shares(shares, np.diag(summed.second) / summed.weight - mean**2)
        C, cross = summed.about(origin)
        assert cross is not None
        noise = blended.rounding_error(summed, np.diag(C))
        spaced = slice(None, None, len(directions) // 256 + 1)
        some = np.hstack([geometry.values[spaced], directions[spaced]]) - origin
        del summed, directions  # The eigenproblem is the peak of the memory.
        with serial_if_small(blended.n_features):
            variances, coef = principal_axes(C, blended.metric(), noise, "float64")
            if penalty_on is not None:
                variances, coef = penalty_on(blended).on_variances(variances, coef)
            coef *= fix_signs(some @ coef)
            invariance = invariance_of(coef, cross, "float64")
        means, reported = (mean - origin) @ coef, solver.reported(variances, invariance)
        strength = to_total_variance(np.sqrt(variances), means)
        basis = Basis(coef, origin @ coef, means, reported, invariance, strength, mean)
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


def _moments(values: Array, links: Links) -> Moments:
    """Return the moments over the links of features that are known for every row."""
    total = Moments.zeros(values.shape[1])
    in_batches = batches(links, rows_per_chunk(48 * values.shape[1]), 1)
    add_batches(total, in_batches, lambda batch: values[batch.rows], NUMPY)
    return total


def _widened(geometry: _Geometry, more: Array) -> Moments:
    """Return the moments of the plain features and `more` columns, reusing those of the former."""
    links, known = geometry.links, geometry.moments
    assert known.cross is not None
    half = sparse.csr_array((links.weight / 2, tuple(links.members.T)), shape=(len(more),) * 2)
    joint = half + half.T
    own, partners = more * joint.sum(axis=1)[:, None], joint @ more

    def bordered(matrix: Array, weighted: Array) -> Array:
        border = geometry.values.T @ weighted
        return np.block([[matrix, border], [border.T, more.T @ weighted]])

    first = np.r_[known.first, own.sum(axis=0)]
    return Moments(
        known.weight, first, bordered(known.second, own), bordered(known.cross, partners)
    )
