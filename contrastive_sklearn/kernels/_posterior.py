"""The contrastive kernel's own features: the posterior p(x|a) over sources x of a view a."""

from typing import Any

import numpy as np
from scipy import sparse

from .._linalg import SearchSpace, canonical_order, kmeans, nearest_centres, project_rows
from .._utils import NUMPY, Array, Backend, Matrix, sample_rows, slices
from ._base import FeatureMap

#: In float32, posteriors under this are zeroed: their products would be denormal, and slow. A view
#: loses at most n_sources times as much probability, far less than float32 can tell from 1.
_NEGLIGIBLE = 1e-15


class Posterior(FeatureMap):
    """φ(a) = p(·|a). The kernel is K(a, b) = Σ p(x|a) p(x|b) / p(x), so the metric is the prior."""

    prior: Array
    sources: Matrix

    def metric(self) -> Array:
        return self.prior

    def signature(self, coef: Array, origin: Array) -> Array:
        return coef[canonical_order(self.sources)]


class ExactPosterior(Posterior):
    """Bayes' rule on an augmenter's likelihood, in log space."""

    allows_float32 = True
    # A likelihood may read a table far larger than the cache, once for each block.
    block_rows = 4096

    def __init__(self, augmenter: Any, sources: Matrix, counts: Array) -> None:
        augmenter._set_sources(sources)
        self.augmenter, self.sources = augmenter, sources
        self.prior = counts / counts.sum()
        self.n_features = len(counts)

    def __call__(self, X: Matrix, backend: Backend, dtype: Any) -> Matrix:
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


class CentrePosterior(Posterior):
    """Sources are k-means centres, and a row is a view of the 16 nearest.

    Weights fall with squared distance and reach zero at the 17th centre. So the bandwidth is
    local, and the features are continuous where the nearest centres change.
    """

    is_sparse = is_thread_safe = True

    def __init__(
        self, X: Matrix, n_centres: int, centres: Matrix | None, rng: np.random.Generator
    ) -> None:
        self.space = SearchSpace.fit(X, rng)
        chosen = sample_rows(X.shape[0], 16 * n_centres, rng)
        Z = self.space(X, chosen)
        if centres is None:
            # The seeds are ordered by the rows themselves. Z would not do, because its trailing
            # principal axes are rounding noise, which differs from one processor to another.
            direction = np.linspace(1, 2, X.shape[1]) ** 0.5
            keys = [project_rows(X[chosen[rows]], direction) for rows in slices(len(chosen), 256)]
            distinct = np.unique(np.concatenate(keys), return_index=True)[1]
            self.sources = kmeans(Z[distinct], n_centres, rng, n_steps=8)
        else:
            self.sources = self.space(centres)
        self.n_features = len(self.sources)
        if self.n_features < 2:
            raise ValueError(
                "The data do not vary enough for two k-means centres. Pass rows that differ, and "
                "n_landmarks of at least 2."
            )
        self.prior = np.maximum(self._spread(Z).mean(axis=0), 1e-12)

    def __call__(self, X: Matrix, backend: Backend = NUMPY, dtype: Any = np.float64) -> Matrix:
        return self._spread(self.space(X))

    def _spread(self, Z: Array) -> Matrix:
        k = min(16, self.n_features - 1)
        index, distances = nearest_centres(Z, self.sources, k + 1)
        distances -= distances[:, :1]
        reach = np.maximum(distances[:, k:], 1e-300)
        weights = np.exp(-3 * distances[:, :k] / reach) - np.exp(-3)
        weights = np.maximum(weights, 0) / weights.sum(axis=1, keepdims=True)
        layout = (weights.ravel(), index[:, :k].ravel(), np.arange(0, weights.size + 1, k))
        return sparse.csr_array(layout, shape=(len(Z), self.n_features))
