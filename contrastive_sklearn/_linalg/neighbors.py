"""Nearest neighbours in time linear in the number of rows."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._utils import Array, sample_rows, slices
from .cells import CELL_SIZE, kmeans, nearest_centres, search_cells, sort_into_cells
from .rowwise import squared_norms

#: The most rows searched together. More are divided into regions, which bounds the memory.
REGION_SIZE = 32768
#: Up to this many rows, an exact search is as fast as the approximate one.
EXACT_SEARCH_ROWS = 8192
#: Up to this many columns a tree is the faster exact search. Beyond, matrix products are, but they
#: cannot order squared distances under this share of a row's squared length.
TREE_COLUMNS = 7
RESOLVED_SQUARE = 1e-10


def nearest_neighbors(Z: Array, k: int, rng: np.random.Generator) -> Array:
    """Return k other rows near each row: the nearest for few rows or columns, else most of them."""
    if len(Z) <= EXACT_SEARCH_ROWS or Z.shape[1] <= 4 or k > CELL_SIZE // 4:
        return _exactly(Z, k)
    Z = Z - np.median(Z[:: len(Z) // 256], axis=0).astype(np.float64)
    order, cells = sort_into_cells(Z, k + 1, rng)
    index = np.empty((len(Z), k + 1), np.intp)
    # Rows of one cell probe the same others, so they are searched together.
    for rows in slices(len(Z), REGION_SIZE):
        index[order[rows]] = order[search_cells(cells, Z[order[rows]], k + 1)]
    return np.take_along_axis(index, _without_self(index, k), axis=1)


def _exactly(Z: Array, k: int) -> Array:
    """Return the k nearest other rows, from matrix products if those are faster and accurate."""
    if Z.shape[1] > TREE_COLUMNS and len(Z) <= EXACT_SEARCH_ROWS:
        double = Z.astype(np.float64, copy=False)
        index, squares = nearest_centres(double, double, k + 1)
        if (squares[:, -1] > RESOLVED_SQUARE * squared_norms(double)).all():
            return np.take_along_axis(index, _without_self(index, k), axis=1)
    return NearestNeighbors(n_neighbors=k).fit(Z).kneighbors(return_distance=False)


def _without_self(index: Array, k: int) -> Array:
    """Return the places of each row's first k neighbours that are not the row itself."""
    return np.argsort(index == np.arange(len(index))[:, None], axis=1, kind="stable")[:, :k]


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
