"""Additive Gaussian noise."""

import numpy as np
from numpy.typing import ArrayLike

from .._compute import Backend, to_dense
from .._typing import DeviceArray, Matrix
from ._base import LikelihoodAugmenter, sources_of
from ._rows import per_column, row_slices, unchanged_log_likelihood


class GaussianNoise(LikelihoodAugmenter):
    """Add independent Gaussian noise to every column: a = x + N(0, scale²).

    Views are dense, also for sparse input.

    Parameters
    ----------
    scale : float or array-like of shape (n_features,), default=0.5
        Standard deviation, in the data's units; the default suits standardised columns. A column
        of scale 0 is left as it is, so only sources that agree on it can give a view.

    Attributes
    ----------
    scale_ : ndarray of shape (n_features,)
        The scale of each column.
    """

    def __init__(self, scale: ArrayLike = 0.5) -> None:
        self.scale = scale

    def _fit(self, X: Matrix) -> None:
        self.scale_ = per_column(self.scale, "scale", X.shape[1])

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        views = rng.standard_normal(X.shape, dtype=X.dtype)
        views *= self.scale_.astype(X.dtype)
        views += to_dense(X)
        return views

    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        """Return −‖(a − x)/scale‖²/2 − Σ log(scale √(2π)), by one matrix product."""
        sources = sources_of(self)
        is_noisy = self.scale_ > 0
        precision = np.divide(1, self.scale_, out=np.zeros_like(self.scale_), where=is_noisy)
        constant = -np.log(self.scale_[is_noisy] * np.sqrt(2 * np.pi)).sum()

        # Expanding the square loses digits to cancellation, so it is done in float64, after moving
        # the origin to the middle of the sources.
        origin = np.median(to_dense(sources[:: max(1, sources.shape[0] // 16)]), axis=0)
        origin = origin.astype(np.float64)
        a = backend.asarray((to_dense(views) - origin) * precision)
        view_terms = constant - (a * a).sum(1)[:, None] / 2
        blocks = []
        for rows in row_slices(sources, 2**22):
            x = backend.asarray((to_dense(sources[rows]) - origin) * precision)
            block = a @ x.T
            block -= (x * x).sum(1) / 2
            block += view_terms
            blocks.append(backend.asarray(block, views.dtype))
        result = blocks[0] if len(blocks) == 1 else backend.xp.hstack(blocks)
        if not is_noisy.all():
            fixed = np.flatnonzero(~is_noisy)
            result += backend.asarray(unchanged_log_likelihood(views, sources, fixed))
        return result
