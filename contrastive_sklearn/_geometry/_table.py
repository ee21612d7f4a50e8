"""The table of neighbours, which places any row among the rows of a graph."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from .._compute import (
    arange,
    astype,
    dtype_of,
    library_of,
    like,
    rows_per_chunk,
    slices,
    sparse_rows,
    thread_map,
    to_dense,
    to_numpy,
)
from .._input import float_dtype
from .._linalg import (
    Cells,
    search_cells,
    smallest,
    sort_into_cells,
    squared_norms,
    unit_rows,
    with_norms,
)
from .._storage import State, halved, stored_as, unhalved
from .._typing import Array, DeviceArray, Matrix, issparse
from ._views import Coordinates, Linear, View

#: A row takes the mean of this many points.
TABLE_NEIGHBORS = 15
#: The most neighbours that a table can be asked for, by default.
MOST_NEIGHBORS = 32
#: A row's weights start to fade at the distance within which this share of the points have another,
#: or at this share of the points' spread if that is more. They reach zero at this multiple of it.
USUAL_SHARE = 0.99
LEAST_REACH = 0.2
FADED = 1.6
#: From this many points, denoised directions and rough functions are rounded to half precision.
LARGE_TABLE = 8192


@stored_as("neighbor_table")
@dataclass(eq=False)
class NeighborTable(View):
    """The weights of a row's nearest points, as a sparse matrix with a column for each point.

    A point at distance d weighs (1/d − 1/D)², where D is the distance of the first point that is
    left out (Franke and Nielson, 1980). So the weights are continuous, and a row that is a point
    has only that one. They sum to one, but fall to zero for a row that is far from every point.
    """

    #: The user's space, if any, and the map from its output to the coordinates of the search.
    source: View | None = field()
    space: Linear
    #: Whether rows are then scaled to length one, and whether they stay sparse.
    is_unit: bool
    is_sparse: bool
    cells: Cells = field(init=False)
    #: The distance to the nearest point, and the length before scaling, from which a row is far.
    reach: float = np.inf
    longest: float = np.inf

    def locate(self, rows: Coordinates, which: Array) -> tuple[Matrix, Array]:
        """Return the coordinates of some rows of the source, and their lengths before scaling."""
        if self.is_sparse:
            points = sparse.csr_array(self.space(rows.X[which]))
        else:
            # A projection may keep the precision of X. Without one, float64 keeps ties exact.
            dtype = np.float64 if self.space.factors is None else np.float32
            points = self.space.of_rows(replace(rows, dtype=dtype), which)
        return unit_rows(points) if self.is_unit else points, squared_norms(points) ** 0.5

    def fill(self, points: Matrix, rng: np.random.Generator, most: int = MOST_NEIGHBORS) -> Array:
        """Take points, of which a row may ask for `most`. Return their order in the table."""
        if issparse(points):
            self.cells = np.empty(0), np.empty(0), points
            return np.arange(points.shape[0])
        order, (centres, starts, table) = sort_into_cells(points, most, rng)
        if self.is_unit and self.space.factors is not None and len(order) >= LARGE_TABLE:
            table = with_norms(astype(astype(table[:, :-1], np.float16), np.float32))
        self.cells = centres, starts, to_numpy(table)
        return order

    def set_reach(self, squares: Array, variance: float) -> None:
        """Set it from some points' squared distances to their nearest, and all points' variance."""
        usual = np.quantile(squares, USUAL_SHARE)
        self.reach = float(np.sqrt(max(usual, LEAST_REACH**2 * variance))) or 1.0

    @property
    def sources(self) -> Matrix:
        """The points."""
        centres, starts, table = self.cells
        return table if self.is_sparse else table[:, :-1] + centres.repeat(np.diff(starts), axis=0)

    @property
    def n_features(self) -> int:
        return int(self.cells[2].shape[0])

    def of(self, rows: Coordinates) -> DeviceArray:
        if self.source is not None:  # The user's space may change its input in place.
            Z = self.source(rows.X.astype(float_dtype(rows.X)))
            rows = Coordinates(Z, backend=rows.backend)
        return self.weights(*self.locate(rows, np.arange(len(rows))))

    def weights(self, points: Matrix, lengths: Array) -> DeviceArray:
        """Return the weights of rows that have been located."""
        index, squares = self.nearest(points, TABLE_NEIGHBORS + 1)
        distances = squares**0.5 / self.reach + 1e-12
        inverse = distances[:, :1] / distances
        # The small term shares the weight equally if all the points are equally near.
        weights = (inverse[:, :-1] - inverse[:, -1:]) ** 2 + 1e-6 * inverse[:, :-1] ** 2
        excess = distances[:, 0].clip(like(lengths, squares) / self.longest)
        kept = ((FADED - excess) / (FADED - 1)).clip(0, 1) ** 2
        weights *= (kept / weights.sum(1))[:, None]
        starts = arange(len(index) + 1, index) * weights.shape[1]
        return sparse_rows(weights.ravel(), index[:, :-1].ravel(), starts, self.n_features)

    def nearest(self, points: Matrix, k: int) -> tuple[Array, Array]:
        """Return up to k nearest points of each row and their squared distances, nearest first."""
        (centres, starts, table), k = self.cells, min(k, self.n_features)
        n_rows, xp = points.shape[0], library_of(points)
        if self.is_sparse:
            # Under the cosine an empty row must not be nearer than rows that share some columns.
            norms = squared_norms(table) ** (not self.is_unit)
            index, squares = np.empty((n_rows, k), np.intp), np.empty((n_rows, k))
            for rows in slices(n_rows, rows_per_chunk(32 * self.n_features, 1024)):
                products = to_dense(points[rows] @ table.T)
                index[rows], squares[rows] = smallest(norms - 2 * products, k)
            return index, (squares + (squared_norms(points) ** (not self.is_unit))[:, None]).clip(0)
        index = search_cells(self.cells, points, k)
        centres = like(centres, points, np.result_type(dtype_of(points), centres))
        starts, table = like(starts, index), like(table, points, table.dtype)

        def measure(rows: slice) -> Array:
            # Products would not resolve the distance from a point to itself.
            steps = centres[xp.searchsorted(starts, index[rows], side="right") - 1]
            steps -= points[rows, None]
            steps += table[index[rows]][..., :-1]
            return squared_norms(steps.reshape(-1, steps.shape[2])).reshape(-1, k)

        width = k * table.shape[1]
        size = rows_per_chunk(24 * width, 2**19 // width + 1 if xp is np else None)
        squares = xp.vstack([*thread_map(measure, slices(n_rows, size), xp is np)])
        order = arange(n_rows, index)[:, None], xp.argsort(squares, stable=True)
        return index[order], astype(squares[order], np.float64)

    def __getstate__(self) -> State:
        *index, table = self.cells
        points = table if self.is_sparse else halved(table[:, :-1].copy())
        return vars(self) | {"cells": (*index, points)}

    def __setstate__(self, state: State) -> None:
        *index, points = state["cells"]
        table = points if state["is_sparse"] else with_norms(unhalved(points))
        vars(self).update(state, cells=(*index, table))


def graph_in(view: View | None) -> View | None:
    """Return a graph's functions of its table, if the view or its last part starts from those."""
    while view is not None and not isinstance(view.source, NeighborTable):
        view = getattr(view, "parts", [view.source])[-1]
    return view


def total_variance(Z: Matrix) -> float:
    """Return the summed variance of the columns."""
    if not issparse(Z):
        return float(squared_norms(Z - Z.mean(0)).mean())
    return float(squared_norms(Z).mean() - np.sum(np.square(Z.mean(axis=0))))
