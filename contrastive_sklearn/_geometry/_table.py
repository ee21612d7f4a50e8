"""The table of neighbours, which places any row among the rows of a graph."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from .._linalg import Cells, search_cells, smallest, sort_into_cells, squared_norms, unit_rows
from .._storage import State, halved, stored_as, unhalved
from .._utils import (
    Array,
    Matrix,
    SparseMatrix,
    issparse,
    rows_per_chunk,
    sample_rows,
    slices,
    thread_map,
    to_dense,
)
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

    #: It starts threads of its own.
    is_thread_safe = False
    #: Searching this many rows at once makes each cell's matrix products large enough.
    block_rows = 16384

    def locate(self, Z: Matrix, rows: Array) -> tuple[Matrix, Array]:
        """Return the coordinates of some rows of the source, and their lengths before scaling."""
        # A projection may keep the precision of X. Without one, float64 keeps ties exact.
        dtype = np.float64 if self.space.factors is None else np.float32
        if self.is_sparse:
            points = sparse.csr_array(self.space(Z[rows]))
        else:
            points = self.space.of_rows(Z, rows, dtype)
        return unit_rows(points) if self.is_unit else points, np.sqrt(squared_norms(points))

    def fill(self, points: Matrix, rng: np.random.Generator, most: int = MOST_NEIGHBORS) -> Array:
        """Take points, of which a row may ask for `most`. Return their order in the table."""
        if issparse(points):
            order = np.arange(points.shape[0])
            self.cells = np.empty(0), np.empty(0), points
        else:
            order, self.cells = sort_into_cells(points, most, rng)
            if self.is_unit and self.space.factors is not None and len(order) >= LARGE_TABLE:
                self.cells[2][:] = self.cells[2].astype(np.float16)
        gaps = self.nearest(points[sample_rows(len(order), 1024, rng)], 2)[1][:, -1]
        squares = np.quantile(gaps, USUAL_SHARE), LEAST_REACH**2 * total_variance(points)
        self.reach = float(np.sqrt(max(squares))) or 1.0
        return order

    @property
    def sources(self) -> Matrix:
        """The points."""
        centres, starts, offsets = self.cells
        return offsets if self.is_sparse else offsets + np.repeat(centres, np.diff(starts), axis=0)

    @property
    def n_features(self) -> int:
        return int(self.cells[2].shape[0])

    def of(self, rows: Coordinates) -> SparseMatrix:
        # The user's space may change its input in place.
        Z = rows.X if self.source is None else self.source(rows.X.copy())
        return self.weights(*self.locate(Z, np.arange(len(rows))))

    def weights(self, points: Matrix, lengths: Array) -> SparseMatrix:
        """Return the weights of rows that have been located."""
        index, squares = self.nearest(points, TABLE_NEIGHBORS + 1)
        distances = np.sqrt(squares) / self.reach + 1e-12
        inverse = distances[:, :1] / distances
        # The small term shares the weight equally if all the points are equally near.
        weights = (inverse[:, :-1] - inverse[:, -1:]) ** 2 + 1e-6 * inverse[:, :-1] ** 2
        excess = np.maximum(distances[:, 0], lengths / self.longest)
        kept = np.clip((FADED - excess) / (FADED - 1), 0, 1) ** 2
        weights *= (kept / weights.sum(axis=1))[:, None]
        layout = (
            weights.ravel(),
            index[:, :-1].ravel(),
            np.arange(len(index) + 1) * weights.shape[1],
        )
        return sparse.csr_array(layout, shape=(len(index), self.n_features))

    def nearest(self, points: Matrix, k: int) -> tuple[Array, Array]:
        """Return up to k nearest points of each row and their squared distances, nearest first."""
        (centres, starts, offsets), k = self.cells, min(k, self.n_features)
        n_rows = points.shape[0]
        squares = np.empty((n_rows, k))
        if self.is_sparse:
            # Under the cosine an empty row must not be nearer than rows that share some columns.
            norms = squared_norms(offsets) ** (not self.is_unit)
            index = np.empty((n_rows, k), np.intp)
            for rows in slices(n_rows, rows_per_chunk(32 * self.n_features, 1024)):
                index[rows], squares[rows] = smallest(
                    norms - 2 * to_dense(points[rows] @ offsets.T), k
                )
            return index, (squares + (squared_norms(points) ** (not self.is_unit))[:, None]).clip(0)
        parts = slices(n_rows, rows_per_chunk(64 * MOST_NEIGHBORS * k, 2**15))
        index = np.vstack([search_cells(self.cells, points[rows], k) for rows in parts])

        def measure(rows: slice) -> None:
            # Products would not resolve the distance from a point to itself.
            steps = centres[np.searchsorted(starts, index[rows], "right") - 1]
            steps -= points[rows, None]
            steps += offsets[index[rows]]
            squares[rows] = np.einsum("ijk,ijk->ij", steps, steps)

        list(thread_map(measure, slices(n_rows, 2**17 // (k * points.shape[1]) + 1)))
        order = np.argsort(squares, axis=1, kind="stable")
        return np.take_along_axis(index, order, 1), np.take_along_axis(squares, order, 1)

    def __getstate__(self) -> State:
        *index, offsets = self.cells
        return vars(self) | {"cells": (*index, offsets if self.is_sparse else halved(offsets))}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state, cells=tuple(map(unhalved, state["cells"])))


def table_in(view: View | None) -> NeighborTable | None:
    """Return the table of neighbours from which a view, or the last of its parts, starts."""
    while view is not None and not isinstance(view, NeighborTable):
        view = getattr(view, "parts", [view.source])[-1]
    return view


def total_variance(Z: Matrix) -> float:
    """Return the summed variance of the columns."""
    if not issparse(Z):
        return float(Z.var(axis=0).sum())
    return float(squared_norms(Z).mean() - np.sum(np.square(Z.mean(axis=0))))
