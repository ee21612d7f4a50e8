"""Nearest neighbours and k-means in time linear in the number of rows."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from .._utils import Array, rows_per_chunk, sample_rows, serial_if_small, slices, thread_map

#: The most rows searched together. More are divided into regions, which bounds the memory.
REGION_SIZE = 32768
#: Up to this many rows, an exact search is as fast as the approximate one.
EXACT_SEARCH_ROWS = 8192
#: Up to this many columns a tree is the faster exact search. Beyond, matrix products are, but they
#: cannot order squared distances under this share of a row's squared length.
TREE_COLUMNS = 7
RESOLVED_SQUARE = 1e-10
#: The rows in a k-means cell, and the cells searched for each row. These find most neighbours.
CELL_SIZE = 256
CELLS_PROBED = 8
#: A cell of more rows than this may hold a crowd: rows within this share of their distance from the
#: mean, which float32 cannot sort into cells.
CROWDED_CELL = 4096
CROWD_RADIUS = 0.01


def nearest_neighbors(Z: Array, k: int, rng: np.random.Generator) -> Array:
    """Return k other rows near each row: the nearest for few rows or columns, else most of them.

    The approximate search sorts the rows into k-means cells, and looks in the cells nearest to
    each row. It works in float32, so crowds of nearly equal rows are searched apart.
    """
    if len(Z) <= EXACT_SEARCH_ROWS or Z.shape[1] <= 4 or k > CELL_SIZE // 4:
        return _exactly(Z, k)
    neighbors = np.empty((len(Z), k), dtype=np.intp)

    def search_within(rows: Array) -> None:
        part = Z[rows]
        neighbors[rows] = rows[nearest_neighbors(part - np.median(part, axis=0), k, rng)]

    single = Z - Z.mean(axis=0)
    single = (single / max(np.abs(single).max(), 1e-300)).astype(np.float32)
    with serial_if_small(len(Z) // CELL_SIZE):
        centres = kmeans(single[sample_rows(len(Z), 4096, rng)], len(Z) // CELL_SIZE, rng)
        probes, _ = nearest_centres(single, centres, min(CELLS_PROBED, len(centres)))
    if not len(crowd := _crowd(single, probes[:, 0])):
        return _in_cells(single, centres, probes, k)
    # To the other rows, a sample of the crowd is as good as all of it.
    search_within(np.delete(np.arange(len(Z)), rng.permutation(crowd)[CELL_SIZE:]))
    search_within(crowd)
    return neighbors


def _exactly(Z: Array, k: int) -> Array:
    """Return the k nearest other rows, from matrix products if those are faster and accurate."""
    if Z.shape[1] > TREE_COLUMNS and len(Z) <= EXACT_SEARCH_ROWS:
        double = Z.astype(np.float64, copy=False)
        neighbors, squares = _among_all(double, slice(None), k)
        if (squares[:, -1] > RESOLVED_SQUARE * np.einsum("ij,ij->i", double, double)).all():
            return neighbors
    return NearestNeighbors(n_neighbors=k).fit(Z).kneighbors(return_distance=False)


def _crowd(Z: Array, cells: Array) -> Array:
    """Return the nearly equal rows that overfill a cell, if there are any."""
    members = np.flatnonzero(cells == np.bincount(cells).argmax())
    if len(members) > CROWDED_CELL:
        middle = np.median(Z[members], axis=0)
        is_near = np.linalg.norm(Z - middle, axis=1) < CROWD_RADIUS * np.linalg.norm(middle)
        if CROWDED_CELL < is_near.sum() < len(Z):
            return np.flatnonzero(is_near)
    return members[:0]


def _in_cells(Z: Array, centres: Array, probes: Array, k: int) -> Array:
    """Return each row's k nearest among the members of the cells that it probes.

    A row's own cell gives k neighbours. In the other cells only rows that are nearer than those
    matter, and one comparison finds them.
    """
    # The first of equally near members wins, so they are shuffled. Otherwise early rows would.
    cells = [
        np.random.default_rng(len(members)).permutation(members).astype(np.int32)
        for members in _by_label(probes[:, 0], len(centres))
    ]
    neighbors = np.zeros((len(Z), k), dtype=np.int32)
    distances = np.full((len(Z), k), np.inf, dtype=np.float32)

    def search_own(cell: int) -> None:
        members = cells[cell]
        if (n_found := min(k, len(members) - 1)) > 0:
            # Measuring from the cell's centre keeps small distances accurate in float32.
            index, nearest = _among_all(Z[members] - centres[cell], slice(None), n_found)
            neighbors[members, :n_found], distances[members, :n_found] = members[index], nearest

    list(thread_map(search_own, range(len(cells))))
    visits = _by_label(probes[:, 1:].ravel(), len(centres))

    def search_other(cell: int) -> Iterator[tuple[Array, Array, Array]]:
        members, visitors = cells[cell], visits[cell] // (probes.shape[1] - 1)
        table = _table(Z[members] - centres[cell])
        for some in slices(len(visitors) if len(members) else 0, _block_rows(table)):
            rows = visitors[some]
            queries = Z[rows] - centres[cell]
            block, norms = _with_ones(queries) @ table, np.einsum("ij,ij->i", queries, queries)
            places = np.flatnonzero(block < (distances[rows, -1] - norms)[:, None])
            if len(places) > k * len(rows):  # Under heavy tails, a row's own cell says little.
                nearest = smallest(block.copy(), k)[0] + np.arange(len(rows))[:, None] * len(
                    members
                )
                places = np.intersect1d(places, nearest, assume_unique=True)
            row, member = np.divmod(places, len(members))
            yield rows[row], members[member], block.ravel()[places] + norms[row]

    found = [(np.arange(len(Z)).repeat(k), neighbors.ravel(), distances.ravel())]
    for nearer in thread_map(lambda cell: list(search_other(cell)), range(len(cells))):
        found += nearer
    rows, others, squares = map(np.concatenate, zip(*found, strict=True))
    del found
    # The bits of a positive float sort as it does, so one integer sorts by row and then distance.
    order = np.argsort(rows << 32 | np.abs(squares).view(np.int32), kind="stable")
    best = order[np.searchsorted(rows[order], np.arange(len(Z)))[:, None] + np.arange(k)]
    neighbors = others[best]
    short = np.flatnonzero(np.isinf(squares[best[:, -1]]))
    if len(short):  # Outliers whose cells hold fewer than k other rows.
        neighbors[short] = _among_all(Z, short, k)[0]
    return neighbors


def _among_all(Z: Array, rows: Array | slice, k: int) -> tuple[Array, Array]:
    """Return the k nearest other rows of some rows and their squared distances, by brute force."""
    index, distances = nearest_centres(Z[rows], Z, k + 1)
    order = np.argsort(index == np.arange(len(Z))[rows, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(index, order, axis=1), np.take_along_axis(distances, order, axis=1)


def nearest_centres(Z: Array, centres: Array, k: int) -> tuple[Array, Array]:
    """Return each row's k nearest centres and their squared distances, nearest first."""
    index = np.empty((len(Z), k), dtype=np.intp)
    distances = np.empty((len(Z), k), dtype=Z.dtype)
    table = _table(centres).astype(Z.dtype, copy=False)

    def search(rows: slice) -> None:
        index[rows], distances[rows] = smallest(_with_ones(Z[rows]) @ table, k)

    list(thread_map(search, slices(len(Z), _block_rows(table))))
    return index, distances + np.einsum("ij,ij->i", Z, Z)[:, None]


def _table(points: Array) -> Array:
    """Return the matrix T for which (z, 1) @ T is ‖z − p‖² − ‖z‖² for each of the points p."""
    return np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)])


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


def regions(
    locate: Callable[[Array], Array], n_rows: int, at_least: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield sets of nearby rows, of about `REGION_SIZE` at most, that cover every row once.

    `locate` gives the coordinates of the rows that it is asked for, so they are never all held.
    """
    held = np.empty(0, dtype=np.intp)
    leaves = _split(locate, np.arange(n_rows), rng)
    for leaf in leaves:
        if len(held) + len(leaf) > REGION_SIZE and min(len(held), n_rows - len(held)) >= at_least:
            yield np.sort(held)
            n_rows, held = n_rows - len(held), held[:0]
        held = np.concatenate([held, leaf])
    yield np.sort(held)


def _split(
    locate: Callable[[Array], Array], rows: Array, rng: np.random.Generator
) -> Iterator[Array]:
    if len(rows) <= REGION_SIZE:
        yield rows
        return
    n_parts = min(64, 2 * len(rows) // REGION_SIZE)
    sample = locate(rows[sample_rows(len(rows), 8192, rng)])
    centres = kmeans(sample, n_parts, rng)
    labels = np.empty(len(rows), dtype=np.int8)
    for chunk in slices(len(rows), 8192):
        labels[chunk] = nearest_centres(locate(rows[chunk]), centres, 1)[0][:, 0]
    parts = [rows[labels == label] for label in range(len(centres))]
    if max(map(len, parts)) > 0.95 * len(rows):  # Mostly equal rows, which no centre separates.
        parts = np.array_split(np.concatenate(parts), n_parts)
    for part in parts:
        yield from _split(locate, part, rng)


def _by_label(labels: Array, n_labels: int) -> list[Array]:
    """Return the positions that hold each label."""
    order = np.argsort(labels.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels, minlength=n_labels))[:-1])
