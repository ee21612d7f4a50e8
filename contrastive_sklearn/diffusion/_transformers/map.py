"""Diffusion maps: the Laplacian of the manifold that a point cloud was drawn from."""

import numpy as np
from scipy import sparse, special

from ..._compute import as_generator, rows_per_chunk, sample_rows, slices
from ..._geometry import ColumnStep, Coordinates, NeighborTable
from ..._input import check_integer, check_number, check_rows, float_dtype
from ..._linalg import Laplacian, components, find_copies, rough_eigenfunctions
from ..._typing import Array, Matrix, MatrixLike, Seed, issparse
from ...decomposition import check_rows_vary
from .._filters import DEFAULT_STEPS, FilterLike
from .base import OrderedFeatures
from .cloud import LINKS, Cloud, are_stray, as_matrix, near, warn_if_localized

#: Squared distances between larger values overflow.
_LARGEST = 1e150
#: The functions that the sparse solve finds first.
_BLOCK = 16


class DiffusionMap(OrderedFeatures):
    """Eigenfunctions of the Laplacian of a point cloud, defined at new points too.

    With W = exp(−|x − y|² / 4ε) and q its row sums, P is W / (q q')^α with rows that sum to 1, and
    (I − P) / ε estimates the Laplacian. Column i is √g(μ_i) f_i(x), with the f_i orthonormal under
    P's stationary distribution and the constant left out. A new row takes one step of P onto the
    fitted rows: f(x) = Σ P(x, y) f(y) / λ, which at a fitted row returns its own value.

    Past 2,048 distinct landmarks, a row is linked only to its nearest 128, so time and memory are
    linear in their number and the results hold to a few percent. An `epsilon` above twice the
    default still links all. Stray rows are not landmarks, and follow the nearest ones.

    Parameters
    ----------
    n_components : int, default=2
        The number of columns. The first d are the same for every `n_components`.
    filter : filter, callable or "unit", default=None
        The function g. None means `Heat()`, whose default time is 5ε, or five steps of P. "unit"
        leaves each column with a mean square of 1.
    epsilon : float, default=None
        The bandwidth ε, in squared units of X. None sets 4ε to the median squared distance to the
        10th neighbour, or more if that would leave over 2% of rows far from all others.
    alpha : float, default=1.0
        The density correction, from 0 to 1. Only 1 removes the effect of uneven sampling.
    n_landmarks : int, default=20000
        The most rows that the Laplacian is built on. Beyond it a random subset is taken.
    random_state : int, RandomState or Generator, default=None
        Seeds that subset.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (`n_components_`,)
        The eigenvalue μ = (1 − λ) / ε of each column, ascending.
    epsilon_ : float
        The bandwidth used.
    landmarks_ : {ndarray, sparse matrix} of shape (n_landmarks, `n_features_in_`)
        The distinct rows that the Laplacian was built on.
    n_components_ : int
        The number of columns, which is below `n_components` if the data support no more.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had any.
    """

    #: What pulls in far values, if the fitted rows had any.
    _column_step: ColumnStep | None = None
    #: What finds the nearest landmarks, unless a row is linked to all.
    _table: NeighborTable | None = None

    def __init__(
        self,
        n_components: int = 2,
        *,
        filter: FilterLike | str = None,
        epsilon: float | None = None,
        alpha: float = 1.0,
        n_landmarks: int = 20_000,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.filter = filter
        self.epsilon = epsilon
        self.alpha = alpha
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit(self, X: MatrixLike) -> None:
        n = check_integer(self.n_components, "n_components")
        alpha = check_number(self.alpha, "alpha", 0, 1)
        X = check_rows(X, self, reset=True, min_rows=2, largest=_LARGEST)
        given = 0 if self.epsilon is None else check_number(self.epsilon, "epsilon", above=True)
        cloud = Cloud(*self._choose(X))
        # A kernel that reaches far beyond the nearest rows must not be cut off at them.
        if links_all := cloud.table is not None and given > 2 * cloud.epsilon:
            cloud = Cloud(cloud.points, cloud.counts, links_all)
        is_out, is_isolated = cloud.screen(given)
        if is_out.any():
            cloud = Cloud(cloud.points[~is_out], cloud.counts[~is_out], links_all)
            is_isolated = is_isolated[~is_out][cloud.order]
        self.landmarks_, self._table = cloud.points, cloud.table
        self.epsilon_ = given or cloud.epsilon
        W = np.exp(cloud.squares / (-4 * self.epsilon_))
        # Weights below the rounding error of the diagonal, which is 1, count as no edge.
        W = cloud.links(np.where(W < 1e-16, 0, W))
        correction = cloud.counts * (W @ cloud.counts) ** -alpha
        W = sparse.diags_array(correction) @ W @ sparse.diags_array(correction)
        mass = W.sum(axis=1)
        if cloud.table is None:
            mu, F = Laplacian(W, True).eigenfunctions(n + 1)
        else:
            mu, F = (part[..., : n + 1] for part in rough_eigenfunctions(W, n, _BLOCK))
        # Functions with λ = 0, which nearly equal rows give, are dropped: `transform` divides by λ.
        kept = np.flatnonzero(mu < 1 - 1e-8)[1:]
        if not len(kept):
            raise ValueError(
                f"epsilon={self.epsilon_:g} is so large that all rows look alike. Lower it, "
                "or leave it as None."
            )
        n_classes = components(W, mass).max() + 1
        self._record(mu[kept] / self.epsilon_, "the point cloud", n_classes, "raise epsilon")
        warn_if_localized(F[:, kept], mass, is_isolated)
        self._log_correction = np.log(correction)
        self._coefficients = F[:, kept] * (self._column_scales(self, 1) / (1 - mu[kept]))

    def _transform(self, X: MatrixLike) -> Array:
        X = check_rows(X, self, largest=_LARGEST)
        result = np.empty((X.shape[0], self.n_components_), dtype=float_dtype(X))
        width = 0 if issparse(X) else X.shape[1]
        m = self.landmarks_.shape[0]
        n_links, most = (LINKS, 8192) if self._table else (m, 512)
        for rows in slices(len(result), rows_per_chunk(32 * (width + n_links), most)):
            Z = Coordinates(X[rows].astype(np.float64))[self._column_step]
            index, squares = near(Z, self.landmarks_, self._table)
            logits = self._log_correction[index] - squares / (4 * self.epsilon_)
            result[rows] = as_matrix(index, special.softmax(logits, axis=1), m) @ self._coefficients
        return result

    def _choose(self, X: Matrix) -> tuple[Matrix, Array]:
        """Return the distinct landmarks, ordered by their values, and their counts."""
        m = min(check_integer(self.n_landmarks, "n_landmarks", 2), X.shape[0])
        rows = sample_rows(X.shape[0], m, as_generator(self.random_state))
        X = X[rows].astype(np.float64)
        self._column_step = ColumnStep.for_far_values(X)
        X = Coordinates(X)[self._column_step][~are_stray(X, self._column_step, rows)]
        check_rows_vary(X)
        first, numbers = find_copies(X)
        return X[first], np.bincount(numbers)

    def _default_time(self, width: int) -> float:
        return DEFAULT_STEPS * self.epsilon_

    def _spectral_bound(self, width: int) -> float:
        return 2 / self.epsilon_
