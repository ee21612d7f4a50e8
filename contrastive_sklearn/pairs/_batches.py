"""The division of links into batches of bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._compute import slices
from .._typing import Array, SparseMatrix
from ._links import Links, with_others


class Batch(NamedTuple):
    """Rows to be viewed once each, and how those views pair.

    Either `joint` holds symmetric weights between the views, or each view pairs with the others in
    its run of `size`. A run longer than the batch goes on in the next. In a run, either every view
    has the weight `mass`, or `uneven` holds each view's mass and pull, and two views pair with the
    product of their pulls.
    """

    rows: Array
    joint: SparseMatrix | None = None
    size: int = 0
    mass: float = 0.0
    uneven: tuple[Array, Array] | None = None


def batches(links: Links, limit: int, n_views: int) -> Iterator[Batch]:
    """Yield batches of at most `limit` rows that hold every pair, with `n_views` views a row."""
    limit = max(limit, 2)
    is_even = links.weight.min() == links.weight.max()
    if links.size == 1:
        for sets in slices(len(links.members), limit):
            copies = np.broadcast_to(links.members[sets], (sets.stop - sets.start, n_views))
            yield from _runs(Links(copies, links.weight[sets]), is_even, 1, limit)
        return
    # Edges of one weight that share no row are runs of two, which need fewer products.
    is_runs = links.size > 2 or (is_even and links.members.size == len(_used_rows(links.members)))
    is_even &= links.size == 2 or links.affinity is None
    for _ in range(n_views):
        if is_runs:
            yield from _runs(links, is_even, n_views, limit)
        else:
            yield from _edges(links.members, links.weight / n_views, limit)


def _runs(links: Links, is_even: bool, n_repeats: int, limit: int) -> Iterator[Batch]:
    size = links.size
    for sets in slices(len(links.members), max(limit // size, 1)):
        some = links._take(sets)
        if not is_even:
            mass, pull = some._masses() / n_repeats, _pulls(some) / np.sqrt(n_repeats)
        for part in slices(size, limit):
            rows = some.members[:, part].ravel()
            if is_even:
                yield Batch(rows, size=size, mass=some.weight[0] / size / n_repeats)
            else:
                yield Batch(rows, size=size, uneven=(mass[:, part].ravel(), pull[:, part].ravel()))


def _pulls(links: Links) -> Array:
    """Return a number for each member, such that a pair's weight is the product of its two."""
    affinity = np.ones(links.members.shape) if links.affinity is None else links.affinity
    if links.size == 1:
        return affinity
    return affinity * np.sqrt(links.weight / with_others(affinity).sum(axis=1))[:, None]


def _edges(ends: Array, weight: Array, limit: int) -> Iterator[Batch]:
    rows = _used_rows(ends)
    loops = np.flatnonzero(ends[:, 0] == ends[:, 1])
    n_slots = len(rows) + len(loops)
    if n_slots > limit:
        for part in slices(len(ends), -(-len(ends) // -(-n_slots // limit))):
            yield from _edges(ends[part], weight[part], limit)
        return
    slot_of = np.empty(rows[-1] - rows[0] + 1, dtype=np.int32)
    slot_of[rows - rows[0]] = np.arange(len(rows))
    first, second = slot_of[ends - rows[0]].T
    # A loop's second end gets a slot of its own, so that an augmenter views the row twice.
    second[loops] = np.arange(len(rows), n_slots)
    half = sparse.csr_array((weight / 2, (first, second)), shape=(n_slots, n_slots))
    yield Batch(np.concatenate([rows, ends[loops, 0]]), joint=half + half.T)


def _used_rows(rows: Array) -> Array:
    """Return the sorted distinct row numbers, without a sort."""
    low = rows.min()
    seen = np.zeros(rows.max() - low + 1, dtype=bool)
    seen[rows - low] = True
    return np.flatnonzero(seen) + low
