"""An index for approximate nearest neighbours: points that are sorted into k-means cells.

A search looks only in the cells nearest to a row, so its result does not depend on other rows.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._utils import Array, rows_per_chunk, sample_rows, serial_if_small, slices, thread_map
from .rowwise import squared_norms

#: The rows in a cell, and the cells searched for each row. These find most neighbours.
CELL_SIZE = 256
CELLS_PROBED = 8
#: A larger cell holds rows that no centre separates. It is cut, which keeps the time linear.
LARGEST_CELL = 4096

#: The centres, the position of each cell's first point, and the points less their centres.
#: Measuring from a centre keeps small distances accurate in float32.
Cells: TypeAlias = tuple[Array, Array, Array]


def sort_into_cells(Z: Array, k: int, rng: np.random.Generator) -> tuple[Array, Cells]:
    """Return the rows of Z in the order of their cells, and cells of at least k points each."""
    if len(Z) <= CELL_SIZE * CELLS_PROBED:
        centres = np.median(Z, axis=0, keepdims=True)
        return np.arange(len(Z)), (centres, np.array([0, len(Z)]), Z - centres)
    n_cells = min(len(Z) // CELL_SIZE, int(2 * len(Z) ** 0.5))
    with serial_if_small(n_cells):
        centres = kmeans(Z[sample_rows(len(Z), max(4096, 16 * n_cells), rng)], n_cells, rng)
        labels = nearest_centres(Z, centres, 1)[0][:, 0]
        if (is_small := np.bincount(labels, minlength=len(centres)) < k).any():
            centres = centres[~is_small]
            labels = nearest_centres(Z, centres, 1)[0][:, 0]
    # The first of equally near points wins, so they are shuffled. Otherwise early rows would.
    order = rng.permutation(len(Z))
    order = order[np.argsort(labels[order].astype(np.int16), kind="stable")]
    offsets = np.empty(Z.shape, np.float32 if 1e-15 < abs(centres).max() < 1e15 else np.float64)
    for rows in slices(len(Z), 4096):
        offsets[rows] = Z[order[rows]] - centres[labels[order[rows]]]
    sizes = np.bincount(labels)
    n_runs = -(-sizes // LARGEST_CELL)
    starts = np.r_[0, np.cumsum(np.repeat(sizes / n_runs, n_runs))].round().astype(np.intp)
    return order, (np.repeat(centres, n_runs, axis=0), starts, offsets)


def search_cells(cells: Cells, Z: Array, k: int) -> Array:
    """Return the positions of k points near each row, nearest first.

    The nearest cell gives k points. In the other cells only points that are nearer than those
    matter, and one comparison finds them.
    """
    centres, starts, offsets = cells
    probes = nearest_centres(Z, centres, min(CELLS_PROBED, len(centres)))[0]
    nearest, squares = np.empty((len(Z), k), np.intp), np.empty((len(Z), k), offsets.dtype)

    def blocks(cell: int, visitors: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield some visitors z, their ‖z − p‖² − ‖z‖² for the cell's points p, and their ‖z‖²."""
        table = _table(offsets[starts[cell] : starts[cell + 1]])
        # A bias above the rounding error breaks ties alike, whichever rows are searched together.
        table[-1] *= 1 + 100 * np.finfo(table.dtype).eps * (np.arange(table.shape[1]) * 0.618 % 1)
        for some in slices(len(visitors), _block_rows(table)):
            queries = (Z[visitors[some]] - centres[cell]).astype(offsets.dtype, copy=False)
            yield visitors[some], _with_ones(queries) @ table, squared_norms(queries)

    def search_own(visit: tuple[int, Array]) -> None:
        for rows, block, norms in blocks(*visit):
            places, least = smallest(block, k)
            nearest[rows], squares[rows] = starts[visit[0]] + places, least + norms[:, None]

    def search_other(visit: tuple[int, Array]) -> list[tuple[Array, Array, Array]]:
        found = []
        for rows, block, norms in blocks(*visit):
            places = np.flatnonzero(block < (squares[rows, -1] - norms)[:, None])
            if len(places) > 2 * k * len(rows):  # Under heavy tails, the first cell says little.
                best = smallest(block.copy(), k)[0] + np.arange(len(rows))[:, None] * block.shape[1]
                places = np.intersect1d(places, best, assume_unique=True)
            row, point = np.divmod(places, block.shape[1])
            found.append((rows[row], starts[visit[0]] + point, block.ravel()[places] + norms[row]))
        return found

    list(thread_map(search_own, _visits(probes[:, :1])))
    if len(centres) == 1:
        return nearest
    found = [(np.arange(len(Z)).repeat(k), nearest.ravel(), squares.ravel())]
    for nearer in thread_map(search_other, _visits(probes[:, 1:])):
        found += nearer
    rows, points, distances = map(np.concatenate, zip(*found, strict=True))
    del found
    # The bits of a positive float sort as it does, so one integer sorts by row and then distance.
    bits = (np.abs(distances) / (distances.max() or 1)).astype(np.float32).view(np.int32)
    order = np.argsort(rows << 32 | bits)
    return points[order[np.searchsorted(rows[order], np.arange(len(Z)))[:, None] + np.arange(k)]]


def _visits(probes: Array) -> list[tuple[int, Array]]:
    """Return each cell that is probed with the rows that probe it, in parts for the threads."""
    order = np.argsort(probes.ravel().astype(np.int16), kind="stable")
    cells, firsts = np.unique(probes.ravel()[order], return_index=True)
    visitors = np.split(order // probes.shape[1], firsts[1:])
    parts = zip(cells.tolist(), visitors, strict=True)
    return [(cell, rows[some]) for cell, rows in parts for some in slices(len(rows), 4096)]


def nearest_centres(Z: Array, centres: Array, k: int) -> tuple[Array, Array]:
    """Return each row's k nearest centres and their squared distances, nearest first."""
    index = np.empty((len(Z), k), dtype=np.intp)
    distances = np.empty((len(Z), k), dtype=Z.dtype)
    table = _table(centres).astype(Z.dtype, copy=False)

    def search(rows: slice) -> None:
        index[rows], distances[rows] = smallest(_with_ones(Z[rows]) @ table, k)

    list(thread_map(search, slices(len(Z), _block_rows(table))))
    return index, distances + squared_norms(Z)[:, None]


def _table(points: Array) -> Array:
    """Return the matrix T for which (z, 1) @ T is ‖z − p‖² − ‖z‖² for each of the points p."""
    return np.vstack([-2 * points.T, squared_norms(points)])


def _with_ones(Z: Array) -> Array:
    return np.column_stack([Z, np.ones(len(Z), Z.dtype)])


def _block_rows(table: Array) -> int:
    """Return the rows whose distances stay in the processor's cache for repeated passes."""
    n_points = max(table.shape[1], 1)
    return rows_per_chunk(16 * n_points, max(2**20 // table.itemsize // n_points, 48))


def smallest(values: Array, k: int) -> tuple[Array, Array]:
    """Return the places and values of each row's k least entries, in order. Overwrites `values`."""
    if k > 20:
        index = np.argpartition(values, k - 1, axis=1)[:, :k]
        index = np.take_along_axis(index, np.take_along_axis(values, index, 1).argsort(1), 1)
        return index, np.take_along_axis(values, index, 1)
    # For small k, repeated vectorised minima beat a partition.
    rows = np.arange(len(values))
    index = np.empty((k, len(values)), dtype=np.intp)
    least = np.empty((k, len(values)), dtype=values.dtype)
    for j in range(k):
        index[j] = values.argmin(axis=1)
        least[j] = values[rows, index[j]]
        values[rows, index[j]] = np.inf
    return index.T, least.T


def kmeans(Z: Array, n_centres: int, rng: np.random.Generator, n_steps: int = 4) -> Array:
    """Return up to `n_centres` centres after a few of Lloyd's steps, dropping any left empty.

    The centres only need to cover the data, so this skips the seeding, convergence tests and
    thread-order dependence of scikit-learn's KMeans.
    """
    centres = Z[sample_rows(len(Z), n_centres, rng)]
    for _ in range(n_steps):
        labels = nearest_centres(Z, centres, 1)[0][:, 0]
        shape = (len(centres), len(Z))
        members = sparse.csr_array((np.ones(len(Z), Z.dtype), (labels, np.arange(len(Z)))), shape)
        counts = members.sum(axis=1)
        centres = (members @ Z)[counts > 0] / counts[counts > 0, None]
    return centres
