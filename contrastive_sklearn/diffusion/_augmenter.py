"""Diffusion as augmentation."""

import numpy as np

from .._compute import Backend, rows_per_chunk, slices, to_numpy
from .._input import check_number
from .._typing import Array, DeviceArray, Matrix
from ..augment import LikelihoodAugmenter, sources_of
from ._spaces.base import MAX_LISTED, Space, check_space


class Diffuse(LikelihoodAugmenter):
    """Draw a view by letting the row diffuse over its space for a time t.

    The likelihood is the heat kernel, p(a | x) = H_t(x, a). With uniform sources the contrastive
    eigenfunctions are the Laplacian's, with eigenvalues exp(−2tμ). On a normalised graph the walk's
    generator is I − D⁻¹W, and the same holds for sources in proportion to their degrees.

    Parameters
    ----------
    space : space
        A finite space, `Euclidean`, or a `Product` of these.
    t : float, default=None
        The time. None means a tenth of the space's `default_time`; on `Euclidean`, 0.125, which
        is noise of deviation 0.5; and on a `Product`, the least of its factors' values.

    Attributes
    ----------
    t_ : float
        The time used.

    Examples
    --------
    >>> import numpy as np
    >>> from contrastive_sklearn.diffusion import Cycle, Diffuse
    >>> np.exp(Diffuse(Cycle(6), 0.5).fit([[0]]).log_likelihood([[0], [3]])).round(4)
    array([[0.4658],
           [0.0163]])
    """

    def __init__(self, space: Space, t: float | None = None) -> None:
        self.space = space
        self.t = t

    def _fit(self, X: Matrix) -> None:
        space, width = check_space(self.space), X.shape[1]
        space._check_all(X)
        if self.t is None:
            self.t_ = space._default_walk_time(width)
        else:
            self.t_ = check_number(self.t, "t", above=True)
        # One trial step is taken, so that a space which cannot be sampled raises here.
        space._walk(space._from_rows(X[:1]), self.t_, np.random.default_rng(0))

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        views = self.space._walk(self.space._from_rows(X), self.t_, rng)
        if X.dtype == np.float32 and views.dtype.kind == "i" and views.max() > 2**24:
            raise ValueError("float32 cannot hold ids above 2**24. Pass integers or float64.")
        return views.astype(X.dtype)

    def _check_views(self, views: Matrix) -> None:
        self.space._from_rows(views)

    def _log_likelihood(self, views: DeviceArray, backend: Backend) -> DeviceArray:
        views = to_numpy(views)
        points = self.space._from_rows(views)
        result = np.empty((views.shape[0], sources_of(self).shape[0]), dtype=views.dtype)
        for rows in slices(result.shape[1], rows_per_chunk(32 * sum(views.shape))):
            sources = self.space._from_rows(sources_of(self)[rows])
            result[:, rows] = self.space._log_transition(sources, points, self.t_).T
        return backend.asarray(result)

    def _list_views(self, X: Matrix) -> tuple[Array, Matrix] | None:
        n = self.space._n_states(X.shape[1])
        if n is None or n > MAX_LISTED:
            return None
        views = self.space._states(X.shape[1])
        table = np.exp(self.space._log_transition(self.space._from_rows(X), views, self.t_))
        return views.astype(np.float64), table / table.sum(axis=1, keepdims=True)
