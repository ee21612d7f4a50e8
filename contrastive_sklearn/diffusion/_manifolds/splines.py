"""Quadratic spline elements on a box with a metric tensor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.interpolate import BSpline

from ..._compute import check_fits_in_memory
from ..._typing import Array, SparseMatrix

Metric = Callable[[Array], ArrayLike] | ArrayLike

#: The default number of cells of a box of one, two and three coordinates.
_CELLS = (512, 1600, 1728)
#: The nodes of two-point Gauss quadrature on a cell from 0 to 1.
_GAUSS = (1 + np.array([-1, 1]) / np.sqrt(3)) / 2


@dataclass
class Splines:
    """Products of one quadratic B-spline along each coordinate, between the `edges` of cells."""

    edges: list[Array]
    periodic: list[bool]

    @classmethod
    def graded(
        cls, metric: Metric, bounds: Array, periodic: list[bool], n_cells: Sequence[int] | None
    ) -> Self:
        """Return elements whose cells along each axis are about equally long under the metric."""
        marks, lengths = zip(*(_marks(metric, bounds, i) for i in range(len(bounds))), strict=True)
        counts = n_cells or _share_cells(np.array(lengths))
        return cls(list(map(_edges, marks, counts)), periodic)

    def matrices(self, metric: Metric) -> tuple[SparseMatrix, SparseMatrix]:
        """Return the stiffness ∫ ∇f' G⁻¹ ∇h dV and the mass ∫ f h dV, with dV = √det G dx."""
        nodes = [(e[:-1, None] + np.diff(e)[:, None] * _GAUSS).ravel() for e in self.edges]
        n_nodes, d = np.prod([float(len(x)) for x in nodes]), len(nodes)
        check_fits_in_memory(
            16 * n_nodes * 3**d * (d + 3), f"A box of {n_nodes / 2**d:,.0f} cells", "Lower n_cells."
        )
        G = tensors(metric, np.array(list(product(*nodes))))
        widths: list[Array] = [np.repeat(np.diff(e) / 2, 2) for e in self.edges]
        volume = reduce(np.kron, widths) * np.exp(np.linalg.slogdet(G)[1] / 2)
        flux = np.linalg.inv(G) * volume[:, None, None]

        def at_nodes(derived: int | None) -> SparseMatrix:
            factors = (self._along(i, x, i == derived) for i, x in enumerate(nodes))
            return reduce(lambda A, B: sparse.kron(A, B, "csr"), factors)

        values, slopes = at_nodes(None), [at_nodes(i) for i in range(d)]
        stiffness = sum(
            slopes[i].T @ sum(sparse.diags_array(flux[:, i, j]) @ slopes[j] for j in range(d))
            for i in range(d)
        )
        return sparse.csr_array(stiffness), (values.T @ sparse.diags_array(volume) @ values).tocsr()

    def __call__(self, A: Array) -> SparseMatrix:
        """Return the elements at points of the box."""
        values, columns, size = np.ones((len(A), 1)), np.zeros((len(A), 1), np.intp), 1
        for i, x in enumerate(A.T):
            own, n = BSpline.design_matrix(x, self._knots(i), 2), self._size(i)
            values = values.reshape(len(A), -1, 1) * own.data.reshape(-1, 1, 3)
            columns = columns.reshape(len(A), -1, 1) * n + own.indices.reshape(-1, 1, 3) % n
            size *= n
        starts = np.arange(len(A) + 1) * 3 ** A.shape[1]
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(A), size))

    def _size(self, axis: int) -> int:
        """Return the number of splines. On a periodic axis, the last two are the first two."""
        return len(self.edges[axis]) + (-1 if self.periodic[axis] else 1)

    def _knots(self, axis: int) -> Array:
        edges = self.edges[axis]
        if not self.periodic[axis]:
            return np.pad(edges, 2, mode="edge")
        period = edges[-1] - edges[0]
        return np.r_[edges[-3:-1] - period, edges, edges[1:3] + period]

    def _along(self, axis: int, x: Array, is_derived: bool) -> SparseMatrix:
        """Return the splines of one coordinate at x, or their derivatives."""
        knots = self._knots(axis)
        numbers = np.arange(len(knots) - 3)
        folded = sparse.csr_array((np.ones(len(numbers)), (numbers, numbers % self._size(axis))))
        if not is_derived:
            return BSpline.design_matrix(x, knots, 2) @ folded
        steps = sparse.diags_array(2 / (knots[3:-1] - knots[1:-3])) @ (folded[1:] - folded[:-1])
        return BSpline.design_matrix(x, knots[1:-1], 1) @ steps


def tensors(metric: Metric, points: Array) -> Array:
    """Return the metric at each point as a symmetric positive definite matrix."""
    d = points.shape[1]
    G = np.empty((len(points), d, d))
    for i, point in enumerate(points):
        given = np.asarray(metric(point.copy()) if callable(metric) else metric, dtype=np.float64)
        if given.shape not in [(), (d,), (d, d)]:
            raise ValueError(
                f"For {d} coordinate(s), metric must give a {d} × {d} matrix, its diagonal or one "
                f"number; at {point.tolist()} it gave shape {given.shape}."
            )
        G[i] = given if given.ndim == 2 else np.diag(np.broadcast_to(given, d))

    def refuse(is_bad: Array, fault: str) -> None:
        if is_bad.any():
            raise ValueError(
                f"The metric is {fault} at {points[is_bad.argmax()].tolist()}, where it is "
                f"{G[is_bad.argmax()].tolist()}. It must be symmetric and positive definite "
                "inside the box. Correct `metric`, or narrow `bounds`."
            )

    refuse(~np.isfinite(np.abs(G).max(axis=(1, 2))), "not finite")
    # With a unit diagonal, the tests do not depend on the units of the coordinates.
    root = np.sqrt(np.abs(np.diagonal(G, axis1=1, axis2=2)).clip(1e-300))
    scaled = G / root[:, None] / root[:, :, None]
    refuse(np.abs(scaled - scaled.mT).max(axis=(1, 2)) > 1e-5, "not symmetric")
    least = np.linalg.eigvalsh(scaled)[:, 0]
    refuse(least < -1e-10, "indefinite")
    refuse(least < 1e-10, "singular")
    return (G + G.mT) / 2


def _marks(metric: Metric, bounds: Array, axis: int) -> tuple[Array, float]:
    """Return 33 values of a coordinate that are evenly spaced under the metric, and its length."""
    lines = [low + (high - low) * _GAUSS for low, high in bounds]

    def speeds(values: Array) -> Array:
        """Return √G along the axis at these values, averaged over the other coordinates."""
        lines[axis] = values
        each = np.sqrt(tensors(metric, np.array(list(product(*lines))))[:, axis, axis])
        each = np.moveaxis(each.reshape([len(line) for line in lines]), axis, 0)
        return each.reshape(len(values), -1).mean(axis=1)

    marks = np.linspace(bounds[axis, 0], bounds[axis, 1], 33)
    for _ in range(40):
        widths = np.diff(marks)
        arc = np.r_[0, np.cumsum(speeds(marks[:-1] + widths / 2) * widths)]
        marks = np.interp(np.linspace(0, arc[-1], 33), arc, marks)
        if (np.diff(marks) > 0.8 * widths).all():
            break
    for end, inner in [marks[:2], marks[:-3:-1]]:
        # Distance to the border times speed tends to 0 if the border is at a finite distance.
        near, far = speeds(end + (inner - end) * np.array([0.01, 1])) * [0.01, 1]
        if near > 0.9 * far:
            raise ValueError(
                f"Under this metric, the bound {end:g} of coordinate {axis} is infinitely far "
                "away, or nearly so. Move that bound inwards."
            )
    return marks, float(arc[-1])


def _edges(marks: Array, n_cells: int) -> Array:
    """Return cell edges, spaced like the marks.

    Where the metric grows without bound at a border, the outer cell is cut twice more.
    """
    edges = np.interp(np.linspace(0, 1, n_cells + 1), np.linspace(0, 1, len(marks)), marks)
    cuts = [
        marks[end] + (edges[inner] - marks[end]) / 8.0 ** np.arange(1, 3)
        for end, inner, further in [(0, 1, 2), (-1, -2, -3)]
        if (marks[further] - marks[inner]) / (marks[inner] - marks[end]) > 1.5
    ]
    return np.unique(np.concatenate([edges, *cuts]))


def _share_cells(lengths: Array) -> list[int]:
    """Return each axis's default number of cells: in proportion to its length, and at least 4."""
    counts, left = [0] * len(lengths), float(_CELLS[len(lengths) - 1])
    order = np.argsort(lengths)
    for place, axis in enumerate(order):
        others = lengths[order[place:]] / lengths[axis]
        counts[axis] = max(round((left / others.prod()) ** (1 / len(others))), 4)
        left /= counts[axis]
    return counts
