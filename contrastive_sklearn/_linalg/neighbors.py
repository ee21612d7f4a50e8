"""Nearest neighbours in time linear in the number of rows."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._compute import astype, like, sample_rows, slices, to_numpy
from .._typing import Array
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
    if is_searched_exactly(Z, k):
        return _exactly(Z, k)
    Z = Z - like(np.median(to_numpy(Z[:: len(Z) // 256]), axis=0), Z)
    order, cells = sort_into_cells(Z, k + 1, rng)
    return _without_self(order[to_numpy(search_cells(cells, Z, k + 1))])


def is_searched_exactly(Z: Array, k: int) -> bool:
    """Tell whether `nearest_neighbors` finds the very nearest."""
    return len(Z) <= EXACT_SEARCH_ROWS or Z.shape[1] <= 4 or k > CELL_SIZE // 4


def _exactly(Z: Array, k: int) -> Array:
    """Return the k nearest other rows, from matrix products if those are faster and accurate."""
    if Z.shape[1] > TREE_COLUMNS and len(Z) <= EXACT_SEARCH_ROWS:
        double = astype(Z, np.float64)
        index, squares = nearest_centres(double, double, k + 1)
        if (squares[:, -1] > RESOLVED_SQUARE * squared_norms(double)).all():
            return _without_self(to_numpy(index))
    return NearestNeighbors(n_neighbors=k).fit(to_numpy(Z)).kneighbors(return_distance=False)


def _without_self(index: Array) -> Array:
    """Return each row's neighbours without the row itself or, if that is absent, the last."""
    is_self = index == np.arange(len(index))[:, None]
    return np.where(np.logical_or.accumulate(is_self, axis=1)[:, :-1], index[:, 1:], index[:, :-1])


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
    sample = to_numpy(locate(rows[sample_rows(len(rows), 8192, rng)]))
    centres = kmeans(sample, n_parts, rng)
    labels = np.empty(len(rows), dtype=np.int8)
    for chunk in slices(len(rows), 8192):
        labels[chunk] = to_numpy(nearest_centres(locate(rows[chunk]), centres, 1)[0][:, 0])
    parts = [rows[labels == label] for label in range(len(centres))]
    if max(map(len, parts)) > 0.95 * len(rows):  # Mostly equal rows, which no centre separates.
        parts = np.array_split(np.concatenate(parts), n_parts)
    for part in parts:
        yield from _split(locate, part, rng)
