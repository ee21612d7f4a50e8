"""The contrastive kernel's own features: the posterior p(x|a) over sources x of a view a."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._linalg import (
    SearchSpace,
    are_far,
    canonical_order,
    columns_in_use,
    kmeans,
    nearest_centres,
    project_rows,
    select_columns,
)
from .._storage import stored_as
from .._utils import (
    NUMPY,
    Array,
    Backend,
    DeviceArray,
    Matrix,
    Rows,
    SparseMatrix,
    slices,
    tuning,
)
from ..augment import LikelihoodAugmenter
from ._base import Probabilities

#: The sampled rows for each centre, and Lloyd's steps. The centres only need to cover the data.
KMEANS_ROWS_PER_CENTRE = 16
KMEANS_STEPS = 8
#: A row is a view of this many centres, which overlap enough to connect a class.
CENTRES_PER_ROW = 16
#: A centre's weight is exp(−this · relative squared distance), lowered to end at zero.
CENTRE_DECAY = 3
#: The exact kernel has a feature for each source, so each source needs several views.
FEWEST_EXACT_VIEWS = 8

#: In float32, posteriors under this are zeroed: their products would be denormal, and slow. A view
#: loses at most n_sources times as much probability, far less than float32 can tell from 1.
_NEGLIGIBLE = 1e-15


class Posterior(Probabilities):
    """φ(a) = p(·|a). The kernel is K(a, b) = Σ p(x|a) p(x|b) / p(x), so the metric is the prior."""

    is_posterior = True
    prior: Array
    sources: Matrix

    def metric(self) -> Array:
        return self.prior

    def signature(self, coef: Array, origin: Array) -> Array:
        return coef[canonical_order(self.sources)]


@stored_as("exact_posterior")
class ExactPosterior(Posterior):
    """Bayes' rule on an augmenter's likelihood, in log space."""

    allows_float32 = holds_sources = True
    # Blocks are large, since a likelihood may read a very large table once for each block.
    block_rows = 4096

    def __init__(self, augmenter: LikelihoodAugmenter, sources: Matrix, masses: Array) -> None:
        augmenter._set_sources(sources)
        self.augmenter, self.sources = augmenter, sources
        self.prior = masses / masses.sum()
        self.n_features = len(masses)

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        xp = backend.xp
        P = self.augmenter._log_likelihood(X.astype(dtype, copy=False), backend)
        P += backend.asarray(np.log(self.prior), dtype)
        best = xp.amax(P, 1)
        if not xp.isfinite(best).all():
            raise ValueError(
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

    @property
    def fewest_views(self) -> int:
        return FEWEST_EXACT_VIEWS

    def overfitting_remedy(self, or_regularize: str) -> str:
        return "Use more sources, raise n_views, or strengthen the augmenter."


@stored_as("centre_posterior")
class CentrePosterior(Posterior):
    """Sources are k-means centres, and a row is a view of the 16 nearest.

    Weights fall with squared distance and reach zero at the 17th centre. So the bandwidth is
    local, and the features are continuous where the nearest centres change.
    """

    is_sparse = is_thread_safe = links_rows_itself = True

    def __init__(
        self, rows: Rows, n_centres: int, centres: Matrix | None, rng: np.random.Generator
    ) -> None:
        X = rows.X
        self.space = SearchSpace.fit(X, rng)
        chosen, weights = rows._sample(KMEANS_ROWS_PER_CENTRE * n_centres, rng)
        Z = self.space(X, chosen)
        if centres is None:
            # The seeds are ordered by the rows themselves. Z would not do, because its trailing
            # principal axes are rounding noise, which differs from one processor to another.
            columns = columns_in_use(X)
            direction = np.linspace(1, 2, X.shape[1] if columns is None else len(columns)) ** 0.5
            parts = (select_columns(X[chosen[part]], columns) for part in slices(len(chosen), 256))
            keys = np.concatenate([project_rows(part, direction) for part in parts])
            distinct = np.unique(keys, return_index=True)[1]
            # A far row would get a centre of its own, and with it a leading column.
            distinct = distinct[~are_far(Z[distinct])]
            self.sources = kmeans(Z[distinct], n_centres, rng, KMEANS_STEPS)
        else:
            self.sources = self.space(centres)
        self.n_features = len(self.sources)
        if self.n_features < 2:
            raise ValueError(
                "The data do not vary enough for two k-means centres. Pass rows that differ, and "
                "n_landmarks of at least 2."
            )
        P = self._spread(Z)
        prior = P.mean(axis=0) if weights is None else weights @ P / weights.sum()
        self.prior = np.maximum(prior, 1e-12)

    def __call__(
        self, X: Matrix, backend: Backend = NUMPY, dtype: DTypeLike = np.float64
    ) -> DeviceArray:
        return self._spread(self.space(X))

    @property
    def gap_power(self) -> float:
        return tuning.CENTRE_GAP_POWER

    def overfitting_remedy(self, or_regularize: str) -> str:
        return f"Lower n_landmarks (now {self.n_features:,} centres), or use more rows."

    def _spread(self, Z: Array) -> SparseMatrix:
        k = min(CENTRES_PER_ROW, self.n_features - 1)
        index, distances = nearest_centres(Z, self.sources, k + 1)
        distances -= distances[:, :1]
        reach = np.maximum(distances[:, k:], 1e-300)
        weights = np.exp(-CENTRE_DECAY * distances[:, :k] / reach) - np.exp(-CENTRE_DECAY)
        weights = np.maximum(weights, 0) / weights.sum(axis=1, keepdims=True)
        layout = (weights.ravel(), index[:, :k].ravel(), np.arange(0, weights.size + 1, k))
        return sparse.csr_array(layout, shape=(len(Z), self.n_features))
