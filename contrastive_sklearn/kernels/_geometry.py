"""The rows' plain geometry as one kernel: straight lines, distances and ranks."""

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist

from .._linalg import columns_in_use, select_columns
from .._storage import State, stored_as
from .._utils import Array, Backend, DeviceArray, Matrix, issparse, to_dense, tuning
from ._functions import KernelFunction, squared_norms, squares_from_products, typical

#: The shares of the linear, Gaussian, linear-in-rank and exponential-in-rank kernels.
PLAIN_SHARES = (0.7, 0.5, 0.4, 0.4)
#: The width of the Gaussian kernel, as a share of the median squared distance. The linear kernel
#: supplies the broad trends, so it can be narrow.
PLAIN_WIDTH = 0.5
#: Up to this width, ranks are compared by their L1 distance, which suits targets that add up over
#: columns. Beyond it that would take most of the time of `transform`, and the Euclidean distance, a
#: matrix product, does as well.
CITYBLOCK_COLUMNS = 32
#: The quantiles of a column between which its ranks are interpolated.
RANK_KNOTS = 65
#: The linear kernel shortens rows to this many times the length that 99% of the landmarks keep to.
LINEAR_RADIUS = 2.0

#: In radii, the greatest length that float32 products take a row to have.
_FARTHEST = 1e9


@stored_as("ranks")
class Ranks:
    """Each value's mid-rank in its column of some rows, from −½ to ½, linear between quantiles."""

    def __init__(self, rows: Array) -> None:
        places = np.linspace(0, len(rows) - 1, RANK_KNOTS).round().astype(int)
        self.knots = np.empty((rows.shape[1], len(places)))
        self.ranks = np.empty(self.knots.shape, np.float32)
        for j, column in enumerate(map(np.sort, rows.T)):
            self.knots[j] = knots = column[places]
            doubled = np.searchsorted(column, knots, "left") + np.searchsorted(
                column, knots, "right"
            )
            self.ranks[j] = doubled / (2 * len(rows)) - 0.5

    def __call__(self, X: Matrix) -> Array:
        ranks = np.array(to_dense(X).T, dtype=np.float64, order="C")
        for column, knots, values in zip(ranks, self.knots, self.ranks, strict=True):
            column[:] = np.interp(column, knots, values)
        return ranks.T


@stored_as("plain_geometry")
class PlainGeometry(KernelFunction):
    """A weighted sum of kernels against landmarks, whose total variance on the landmarks is 1.

    The kernels are x·y and exp(−‖x − y‖² / width) and, for rows narrow enough to be ranked, q·q'
    and exp(−‖q − q'‖ / width) on the ranks q. In x·y, a row far outside the data is shortened to
    `radius`, so that one wild value cannot take all the variance.
    """

    is_thread_safe = True
    #: The columns that the fitted rows use, if they are sparse and leave nearly all empty.
    columns: Array | None = None
    #: Whether float32 rows may be compared with the landmarks in that precision.
    allows_float32 = False

    def __init__(self, rows: Matrix, landmarks: Array) -> None:
        """Take distinct rows, and the positions of the landmarks among them."""
        self.columns, is_ranked = columns_in_use(rows), self.can_rank(rows)
        rows = select_columns(rows, self.columns)
        rows = to_dense(rows) if is_ranked else rows
        self.ranks = Ranks(rows) if is_ranked else None
        self.is_cityblock = rows.shape[1] <= CITYBLOCK_COLUMNS
        self.origin = np.asarray(rows.mean(axis=0, dtype=np.float64)).ravel()
        self.points = rows[landmarks].astype(np.float64)
        norms = _squares_about(self.origin, self.points)
        self.radius = LINEAR_RADIUS * np.sqrt(np.quantile(norms, 0.99, method="higher"))
        if not issparse(rows):
            # Landmarks need not be exact, and float32 halves their part of a stored model.
            self.points = ((self.points - self.origin) / self.radius).astype(np.float32)
        self._prepare()
        self.widths = np.ones(2)
        parts = self._parts(self._landmarks, sets_widths=True)
        variances = np.array([np.diag(K).mean() - K.mean() for K in parts])
        shares = np.array(PLAIN_SHARES[: len(parts)]) * (variances > 0)
        self.weights = shares / shares.sum() / np.where(variances > 0, variances, 1)
        self._gram: Array | None = self._total(parts)

    @staticmethod
    def can_rank(rows: Matrix) -> bool:
        """Tell whether the rows are narrow enough for the kernels on ranks."""
        columns = columns_in_use(rows)
        return (rows.shape[1] if columns is None else len(columns)) <= tuning.RANKED_COLUMNS

    def __call__(self, X: Matrix, backend: Backend, dtype: DTypeLike) -> DeviceArray:
        used, beyond = select_columns(X, self.columns), np.zeros(1)
        if self.columns is not None:  # Values in other columns only add to a row's length.
            beyond = squared_norms(X.astype(np.float64)) - squared_norms(used.astype(np.float64))
        return backend.asarray(self._total(self._parts(used, beyond.clip(0))), dtype)

    def ranks_of(self, X: Matrix) -> Array:
        """Return the ranks of rows that are narrow enough to have them."""
        assert self.ranks is not None
        return self.ranks(select_columns(X, self.columns))

    def _total(self, parts: list[Array]) -> Array:
        total, *others = parts
        total *= float(self.weights[0])
        for weight, K in zip(self.weights[1:].tolist(), others, strict=True):
            total += np.multiply(K, weight, out=K)
        return total

    def gram(self) -> Array:
        return self._total(self._parts(self._landmarks)) if self._gram is None else self._gram

    def keep(self, landmarks: Array) -> None:
        self._gram = None
        if len(landmarks) < self.points.shape[0]:
            self.points = self.points[landmarks]
            self._prepare()

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)
        self._prepare()

    def _prepare(self) -> None:
        """Derive from the stored points the landmarks in the data's units, and their ranks."""
        points = self.points.astype(np.float64)
        self._landmarks = points if issparse(points) else points * self.radius + self.origin
        self._centred = np.empty(0) if issparse(points) else self._landmarks - self.origin
        self._squares = _squares_about(self.origin, self._landmarks)
        self._gram = None
        self._ranked = np.empty(0) if self.ranks is None else self.ranks(self._landmarks)

    def _products(self, X: Matrix) -> tuple[Array, Array, float]:
        """Return x·p and ‖x‖², about the origin, for rows x and landmarks p, and their unit."""
        origin, points = self.origin, self.points
        if issparse(points):  # Sparse rows are not centred, since that would fill them.
            X = X.astype(np.float64)
            x, p = (A @ origin - origin @ origin / 2 for A in (X, points))
            return to_dense(X @ points.T) - x[:, None] - p, _squares_about(origin, X), 1.0
        centred = to_dense(X) - origin
        norms = squared_norms(centred)
        if not self.allows_float32 or X.dtype != np.float32:
            return centred @ self._centred.T, norms, 1.0
        # A wild row is shortened so that its square fits float32. No kernel can tell.
        scale = 1 / np.maximum(np.sqrt(norms) / _FARTHEST, self.radius)
        centred *= scale[:, None]
        return centred.astype(np.float32) @ points.T, norms * scale**2, float(self.radius)

    def _parts(
        self, X: Matrix, beyond: Array | float = 0.0, sets_widths: bool = False
    ) -> list[Array]:
        linear, norms, unit = self._products(X)
        dtype, radius = linear.dtype, float(self.radius / unit)
        norms = np.minimum(norms + beyond / unit**2, np.finfo(dtype).max).astype(dtype)
        own_norms = (self._squares / unit**2).astype(dtype)
        squares = squares_from_products(linear, norms, own_norms)
        if sets_widths:
            self.widths[0] = PLAIN_WIDTH * typical(squares, 1e-12 * own_norms.max())
        linear /= np.maximum(np.sqrt(norms), radius)[:, None]
        linear /= np.maximum(np.sqrt(own_norms), radius)
        with np.errstate(over="ignore"):
            squares *= float(-(unit**2) / self.widths[0])
        parts = [linear, np.exp(squares, out=squares)]
        if self.ranks is not None:
            q = self._ranked if X is self._landmarks else self.ranks(X)
            products = q.astype(dtype, copy=False) @ self._ranked.T.astype(dtype, copy=False)
            if self.is_cityblock:
                steps = cdist(q, self._ranked, "cityblock").astype(dtype, copy=False)
            else:
                lengths = (squared_norms(A).astype(dtype) for A in (q, self._ranked))
                steps = squares_from_products(products, *lengths)
                # Without the offset, the root would magnify the rounding error of a zero distance.
                steps += 1e-6
                np.sqrt(steps, out=steps)
            if sets_widths:
                self.widths[1] = steps.mean()
            steps *= float(-1 / self.widths[1])
            parts += [products, np.exp(steps, out=steps)]
        return parts


def _squares_about(origin: Array, X: Matrix) -> Array:
    """Return ‖x − origin‖² for each row, without filling sparse rows."""
    if not issparse(X):
        return squared_norms(X - origin)
    return np.maximum(squared_norms(X) - 2 * (X @ origin) + origin @ origin, 0)
