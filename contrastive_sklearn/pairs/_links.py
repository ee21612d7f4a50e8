"""Positive pairs as row numbers, and their division into batches of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._utils import Array, Matrix, slices


class Batch(NamedTuple):
    """Rows to be viewed once each, and how those views pair.

    Either `joint` holds symmetric weights between them, or each view has weight `mass` and pairs
    with the others in its run of `size`. A run longer than the batch goes on in the next.
    """

    rows: Array
    joint: Matrix | None = None
    size: int = 0
    mass: float = 0.0


@dataclass
class Links:
    """Sets of rows of one size. A positive pair is two different members of a set, in any order.

    `members` has one set a row and `weight` the total weight of each set. Sets of two are edges
    and may overlap and differ in weight; larger sets all weigh the same. A set of one pairs a row
    with itself, which makes sense under an augmenter.
    """

    members: Array
    weight: Array

    @classmethod
    def uniform(cls, members: Array, weight: float) -> "Links":
        return cls(members, np.broadcast_to(np.float64(weight), len(members)))

    @property
    def size(self) -> int:
        return int(self.members.shape[1])

    def squared_weight(self) -> float:
        """Return Σ w² over the pairs, among which each set shares its weight."""
        with np.errstate(over="ignore"):
            return float(np.sum(self.weight**2)) / max(self.size * (self.size - 1) / 2, 1)

    def add_marginal(self, mass: Array) -> None:
        """Add to `mass` the weight with which each row appears in a pair."""
        np.add.at(mass, self.members.ravel(), np.repeat(self.weight / self.size, self.size))

    def draw(self, sets: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return one random pair of rows from each of the given sets."""
        first = rng.integers(self.size, size=len(sets))
        second = (first + rng.integers(1, max(self.size, 2), size=len(sets))) % self.size
        return self.members[sets, first], self.members[sets, second]

    def batches(self, limit: int, n_views: int) -> Iterator[Batch]:
        """Yield batches of at most `limit` rows that hold every pair, seeing `n_views` a row."""
        limit = max(limit, 2)
        if self.size == 1:
            for sets in slices(len(self.members), limit):
                copies = np.broadcast_to(self.members[sets], (sets.stop - sets.start, n_views))
                yield from _runs(copies, self.weight[0] / n_views, limit)
            return
        is_runs = self.size > 2 or self._is_matching()
        for _ in range(n_views):
            if is_runs:
                yield from _runs(self.members, self.weight[0] / self.size / n_views, limit)
            else:
                yield from _edges(self.members, self.weight / n_views, limit)

    def _is_matching(self) -> bool:
        """Tell whether the edges weigh the same and share no row."""
        if self.weight.min() < self.weight.max():
            return False
        return self.members.size == len(_distinct(self.members))


def _runs(members: Array, mass: float, limit: int) -> Iterator[Batch]:
    size = members.shape[1]
    for sets in slices(len(members), max(limit // size, 1)):
        for part in slices(size, limit):
            yield Batch(members[sets, part].ravel(), size=size, mass=mass)


def _edges(ends: Array, weight: Array, limit: int) -> Iterator[Batch]:
    rows = _distinct(ends)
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


def _distinct(rows: Array) -> Array:
    """Return the sorted distinct row numbers, without a sort."""
    low = rows.min()
    seen = np.zeros(rows.max() - low + 1, dtype=bool)
    seen[rows - low] = True
    return np.flatnonzero(seen) + low
