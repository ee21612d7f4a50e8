"""An index for approximate nearest neighbours: points that are sorted into k-means cells.

A search looks only in the cells nearest to a row, so its result does not depend on other rows.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._compute import (
    arange,
    astype,
    dtype_of,
    even_slices,
    library_of,
    like,
    rows_per_chunk,
    sample_rows,
    serial_if_small,
    slices,
    thread_map,
    to_numpy,
)
from .._typing import Array
from .rowwise import smallest, squared_norms

#: The rows in a cell, and the cells searched for each row. These find most neighbours.
CELL_SIZE = 256
CELLS_PROBED = 8
#: A larger cell holds rows that no centre separates. It is cut, which keeps the time linear.
LARGEST_CELL = 4096

#: The most rows that one thread searches together. Each cell then has enough of them for a product.
SEARCHED_ROWS = 16384

#: The centres, the position of each cell's first point, and `with_norms` of the points less their
#: centres. Measuring from a centre keeps small distances accurate in float32.
Cells: TypeAlias = tuple[Array, Array, Array]


def sort_into_cells(Z: Array, k: int, rng: np.random.Generator) -> tuple[Array, Cells]:
    """Return the rows of Z in the order of their cells, and cells of at least k points each."""
    if len(Z) <= CELL_SIZE * CELLS_PROBED:
        centres = np.median(to_numpy(Z), axis=0, keepdims=True).astype(np.float64)
        offsets = Z - like(centres, Z, np.float64)
        return np.arange(len(Z)), (centres, np.array([0, len(Z)]), with_norms(offsets))
    n_cells = min(len(Z) // CELL_SIZE, int(2 * len(Z) ** 0.5))
    with serial_if_small(n_cells):
        some = to_numpy(Z[sample_rows(len(Z), max(4096, 16 * n_cells), rng)])
        centres = kmeans(some, n_cells, rng)
        labels = to_numpy(nearest_centres(Z, centres, 1)[0][:, 0])
        if (is_small := np.bincount(labels, minlength=len(centres)) < k).any():
            centres = centres[~is_small]
            labels = to_numpy(nearest_centres(Z, centres, 1)[0][:, 0])
    # The first of equally near points wins, so they are shuffled. Otherwise early rows would.
    order = rng.permutation(len(Z))
    order = order[np.argsort(labels[order].astype(np.int16), kind="stable")]
    dtype = np.float32 if 1e-15 < abs(centres).max() < 1e15 else np.float64
    parts = np.array_split(order, len(Z) // 32768 + 1)
    blocks = (astype(Z[rows] - like(centres, Z)[labels[rows]], dtype) for rows in parts)
    offsets = library_of(Z).vstack([*blocks])
    sizes = np.bincount(labels)
    n_runs = -(-sizes // LARGEST_CELL)
    starts = np.r_[0, np.cumsum(np.repeat(sizes / n_runs, n_runs))].round().astype(np.intp)
    return order, (np.repeat(centres, n_runs, axis=0), starts, with_norms(offsets))


def with_norms(points: Array) -> Array:
    """Return the rows (p, ‖p‖²), whose product with (−2z, 1) is ‖z − p‖² − ‖z‖²."""
    # A bias above the rounding error breaks ties alike, whichever rows are searched together.
    bias = 100 * np.finfo(dtype_of(points)).eps * (np.arange(len(points)) * 0.618 % 1)
    norms = squared_norms(points) * like(1 + bias, points)
    return library_of(points).column_stack([points, norms])


def search_cells(cells: Cells, Z: Array, k: int) -> Array:
    """Return the positions of k points near each row, nearest first."""
    (centres, starts, table), xp = cells, library_of(Z)
    Z = astype(Z, np.result_type(dtype_of(Z), centres))
    cells = like(centres, Z), starts, like(table, Z, dtype_of(table))
    probes = nearest_centres(Z, centres, min(CELLS_PROBED, len(centres)))[0]
    # Rows of one cell probe the same others, so they are searched together.
    order = xp.argsort(astype(probes[:, 0], np.int16), stable=True)
    index = xp.empty((len(Z), k), dtype=xp.int64, device=Z.device)

    def search(part: slice) -> None:
        index[order[part]] = _search(cells, Z[order[part]], probes[order[part]], k)

    most = rows_per_chunk(512 * k, SEARCHED_ROWS if xp is np else None)
    parts = even_slices(len(Z), most, min(most, 512)) if xp is np else slices(len(Z), most)
    list(thread_map(search, parts, xp is np))
    return index


def _search(cells: Cells, Z: Array, probes: Array, k: int) -> Array:
    """Take k points from each row's first cell, and from its others only those that are nearer."""
    (centres, starts, table), xp = cells, library_of(Z)
    limits, found = xp.empty_like(Z[:, 0], dtype=table.dtype), []
    # The difference of these two is (−2 (z − centre), 1).
    centres, Z = _extended(2 * centres, 1), _extended(2 * Z, 0)
    for is_first, columns in ((True, probes[:, :1]), (False, probes[:, 1:])):
        order = xp.argsort(astype(columns, np.int16).ravel(), stable=True) // columns.shape[1]
        counts = to_numpy(xp.bincount(columns.ravel()))
        for cell, stop in zip(np.flatnonzero(counts), counts[counts > 0].cumsum(), strict=True):
            points, visitors = table[starts[cell] : starts[cell + 1]], order[stop - counts[cell] :]
            for some in slices(counts[cell], _block_rows(points)):
                rows = visitors[some]
                queries = xp.asarray(centres[cell] - Z[rows], dtype=table.dtype)
                block, steps = queries @ points.T, queries[:, :-1]
                norms = xp.einsum("ij,ij->i", steps, steps) / 4
                if not is_first:
                    places = xp.where((block < (limits[rows] - norms)[:, None]).ravel())[0]
                    if len(places) <= 2 * k * len(rows):  # Heavy tails may let in many more.
                        row = places // len(points)
                        point = places - row * len(points)
                        squares = block.ravel()[places] + norms[row]
                        found.append((rows[row], point + starts[cell], squares))
                        continue
                point, squares = smallest(block, k)
                squares = squares + norms[:, None]
                if is_first:
                    limits[rows] = squares[:, -1]
                rows = xp.broadcast_to(rows[:, None], point.shape)
                found.append((rows.ravel(), point.ravel() + starts[cell], squares.ravel()))
    rows, points, squares = map(xp.concatenate, zip(*found, strict=True))
    if len(centres) == 1:
        return points.reshape(-1, k)
    del found
    # The bits of a positive float sort as it does, so one integer sorts by row and then distance.
    bits = astype(abs(squares) / (squares.max() or 1), np.float32).view(xp.int32)
    counts = xp.bincount(rows)
    return points[
        xp.argsort(rows << 32 | bits)[(counts.cumsum(0) - counts)[:, None] + arange(k, Z)]
    ]


def nearest_centres(Z: Array, centres: Array, k: int) -> tuple[Array, Array]:
    """Return each row's k nearest centres and their squared distances, nearest first."""
    xp, centres = library_of(Z), like(centres, Z)
    table = xp.vstack([-2 * centres.T, squared_norms(centres)])

    def search(rows: slice) -> tuple[Array, Array]:
        return smallest(_extended(Z[rows], 1) @ table, k)

    parts = thread_map(search, slices(len(Z), _block_rows(centres)), xp is np)
    index, squares = map(xp.concatenate, zip(*parts, strict=True))
    return index, squares + squared_norms(Z)[:, None]


def _extended(Z: Array, value: float) -> Array:
    xp = library_of(Z)
    return xp.hstack([Z, xp.full_like(Z[:, :1], value)])


def _block_rows(points: Array) -> int:
    """Return the rows to compare with the points at once: on the CPU, what its cache holds."""
    in_cache = max(2**19 // len(points), 48)
    return rows_per_chunk(16 * len(points), in_cache if library_of(points) is np else None)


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
