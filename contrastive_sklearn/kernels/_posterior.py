"""The contrastive kernel's own features: the posterior p(x|a) over sources x of a view a."""

from typing import Self

import numpy as np
from scipy import sparse

from .._geometry import Coordinates, View
from .._input import Rows, float_dtype
from .._linalg import canonical_order, find_copies, nearest_centres
from .._storage import stored_as
from .._typing import Array, DeviceArray, Matrix
from .._utils import warn
from ..augment import LikelihoodAugmenter
from ..exceptions import KernelWarning
from ._base import FeatureMap
from ._landmarks import check_basis_size

#: With this many sources, the exact kernel's eigenproblem takes about a minute.
EXACT_SOURCES = 8192
#: A row is a view of this many centres, which overlap enough to connect a class.
CENTRES_PER_ROW = 16
#: A centre's weight is exp(−this · relative squared distance), lowered to end at zero.
CENTRE_DECAY = 3

#: In float32, posteriors under this are zeroed: their products would be denormal, and slow. A view
#: loses at most n_sources times as much probability, far less than float32 can tell from 1.
_NEGLIGIBLE = 1e-15


class ImpossibleView(ValueError):
    """No source could have given a row as its view."""


class Posterior(FeatureMap):
    """φ(a) = p(·|a). The kernel is K(a, b) = Σ p(x|a) p(x|b) / p(x), so the metric is the prior."""

    prior: Array
    sources: Matrix

    def metric(self) -> Array:
        return self.prior

    def signature(self, coef: Array, origin: Array) -> Array:
        return coef[canonical_order(self.sources)]


@stored_as("exact_posterior")
class ExactPosterior(Posterior):
    """Bayes' rule on an augmenter's likelihood, in log space."""

    family, allows_float32, is_thread_safe = "sources", True, False
    # Blocks are large, since a likelihood may read a very large table once for each block.
    block_rows = 4096

    def __init__(self, augmenter: LikelihoodAugmenter, sources: Matrix, masses: Array) -> None:
        augmenter._set_sources(sources)
        self.augmenter, self.sources = augmenter, sources
        self.prior = masses / masses.sum()
        self.n_features = len(masses)

    @classmethod
    def over(cls, augmenter: LikelihoodAugmenter, rows: Rows) -> Self:
        """Return the posterior over the distinct rows, in their order of appearance."""
        first, numbers = find_copies(rows.X)
        check_basis_size(len(first))
        masses = np.bincount(numbers, rows.weights)[np.argsort(first)].astype(float)
        posterior = cls(augmenter, rows.X[np.sort(first)].astype(float_dtype(rows.X)), masses)
        if rows.weights is not None:  # New sources may have meant a new fit of the augmenter.
            augmenter._weigh(posterior.sources, masses)
        return posterior

    def of(self, rows: Coordinates) -> DeviceArray:
        backend, dtype, xp = rows.backend, rows.dtype, rows.backend.xp
        P = self.augmenter._log_likelihood(rows.X.astype(dtype, copy=False), backend)
        P += backend.asarray(np.log(self.prior), dtype)
        best = xp.amax(P, 1)
        if not xp.isfinite(best).all():
            raise ImpossibleView(
                f"Some rows have zero likelihood under every source, so they are not views that "
                f"{type(self.augmenter).__name__} could draw from the fitted rows. Pass views, set "
                "n_transform_views to average views of clean rows, or use stronger noise (for "
                "counts, a `floor` above 0)."
            )
        P -= best[:, None]
        if np.dtype(dtype) == np.float32:
            floor = float(np.log(_NEGLIGIBLE))
            significant = floor < P
            xp.exp(xp.clip(P, floor, None, out=P), out=P)
            P *= significant
        else:
            xp.exp(P, out=P)
        P /= P.sum(1)[:, None]
        return P


def limit_sources(rows: Rows, limit: int | None, rng: np.random.Generator) -> Rows:
    """Return the rows or, with a warning, a sample of them if too many are distinct."""
    limit = limit or EXACT_SOURCES
    if len(rows) <= limit or len(find_copies(rows._with_weight().X)[0]) <= limit:
        return rows
    warn(
        f"kernel='exact' takes each distinct row as a source, and there are more than "
        f"{limit:,}, so a random {limit:,} rows are used. Raise n_landmarks to use more.",
        KernelWarning,
    )
    chosen, weights = rows._sample(limit, rng)
    return rows._part(rows.X[chosen], chosen, weights)


@stored_as("centre_posterior")
class CentrePosterior(Posterior):
    """What formats 1 and 2 stored in place of a graph. A row is a view of its 16 nearest centres.

    Weights fall with squared distance and reach zero at the 17th centre.
    """

    space: View
    family = "centres"

    def of(self, rows: Coordinates) -> DeviceArray:
        Z = self.space(rows.X)
        k = min(CENTRES_PER_ROW, self.n_features - 1)
        index, distances = nearest_centres(Z, self.sources, k + 1)
        distances -= distances[:, :1]
        reach = np.maximum(distances[:, k:], 1e-300)
        weights = np.exp(-CENTRE_DECAY * distances[:, :k] / reach) - np.exp(-CENTRE_DECAY)
        weights = np.maximum(weights, 0) / weights.sum(axis=1, keepdims=True)
        layout = (weights.ravel(), index[:, :k].ravel(), np.arange(0, weights.size + 1, k))
        return sparse.csr_array(layout, shape=(len(Z), self.n_features))
