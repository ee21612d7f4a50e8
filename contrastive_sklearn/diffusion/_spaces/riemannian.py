"""A box of coordinates with any metric tensor as a space."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._compute import to_dense
from ..._input import check_choice, check_integer
from ..._typing import Array, Matrix, SparseMatrix
from .._manifolds.splines import Metric, Splines
from .manifold import Manifold


class Riemannian(Manifold):
    """A box of one to three coordinates, in which a step dx has the squared length dx' G(x) dx.

    The Laplace–Beltrami operator is solved by finite elements: quadratic splines, on cells that are
    narrower where G is large. The heat kernel is a density in the volume √det G dx.

    Parameters
    ----------
    metric : callable or array-like
        G(x), for one point x of shape (n_features,): a symmetric positive definite matrix, or its
        diagonal, or a number that multiplies the identity. It is never called on the border, so it
        may be singular there, if the border stays at a finite distance. A constant metric can be
        given as its value. See `fisher_metric`.
    bounds : array-like of shape (n_features, 2)
        The lowest and highest value of each coordinate.
    periodic : bool or list of bool, default=False
        Whether the two sides of each coordinate are joined, as for an angle, which X may then give
        in any period. Other sides reflect, and a row beyond them is refused.
    n_cells : int or list of int, default=None
        The cells along each coordinate. None means 512 for one coordinate, and about 1,600 or 1,728
        in all for two or three, shared by their lengths.
    n_eigenpairs : int, default=None
        The terms of a kernel's sum, as in `Mesh`, with splines in place of vertices.
    """

    _element_type = Splines

    def __init__(
        self,
        metric: Metric,
        bounds: ArrayLike,
        *,
        periodic: bool | Sequence[bool] = False,
        n_cells: int | Sequence[int] | None = None,
        n_eigenpairs: int | None = None,
    ) -> None:
        self.metric = metric
        self.bounds = bounds
        self.periodic = periodic
        self.n_cells = n_cells
        self.n_eigenpairs = n_eigenpairs

    def _box(self) -> Array:
        box = np.atleast_2d(np.asarray(self.bounds, dtype=np.float64))
        is_valid = box.shape in [(1, 2), (2, 2), (3, 2)] and np.isfinite(box).all()
        if not (is_valid and (box[:, 0] < box[:, 1]).all()):
            raise ValueError(
                "bounds must hold a finite pair (low, high), with low < high, for each of one to "
                f"three coordinates; got {self.bounds!r}. For more coordinates, use a Product of "
                "boxes, or DiffusionMap."
            )
        return box

    def _each(self, name: str) -> list[object]:
        """Return a parameter's value for each coordinate."""
        given, width = getattr(self, name), self._width()
        if np.shape(given) not in [(), (width,)]:
            raise ValueError(
                f"{name} must be one value, or one for each of {width} coordinates; got {given!r}."
            )
        return np.broadcast_to(given, width).tolist()

    def _is_periodic(self) -> list[bool]:
        for value in (values := self._each("periodic")):
            check_choice(value, "periodic", (False, True))
        return list(map(bool, values))

    def _elements(self) -> Splines:
        def graded() -> Splines:
            counts = None
            if self.n_cells is not None:
                counts = [check_integer(n, "n_cells", 2) for n in self._each("n_cells")]
            return Splines.graded(self.metric, self._box(), self._is_periodic(), counts)

        return self._cached("elements", graded)

    def _matrices(self) -> tuple[SparseMatrix, SparseMatrix]:
        return self._elements().matrices(self.metric)

    def _width(self) -> int:
        return len(self._box())

    def _points(self, X: Matrix) -> Array:
        low, high = self._box().T
        points = np.asarray(to_dense(X), dtype=np.float64)
        points = np.where(self._is_periodic(), low + (points - low) % (high - low), points)
        inside = points.clip(low, high)
        # Rounding to float32 can move a point of the border outside.
        slack = np.minimum(2e-7 * np.maximum(abs(low), abs(high)), 1e-4 * (high - low))
        outside = np.argwhere(np.abs(points - inside) > slack)
        if len(outside):
            row, column = outside[0]
            raise ValueError(
                f"Column {column} of X holds {points[row, column]}, outside its bounds "
                f"({low[column]}, {high[column]}). Widen `bounds`, or set `periodic` if the "
                "coordinate wraps around."
            )
        return inside
