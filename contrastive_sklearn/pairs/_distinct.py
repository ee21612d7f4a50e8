"""Rows with their exact copies merged, for the neighbour search."""

import numpy as np

from .._compute import like
from .._geometry import SEARCH_WIDTH
from .._input import Rows
from .._linalg import find_copies
from .._typing import Array
from ..augment import draw_entries, running_sum

#: Ties are broken by moving rows this much, relative to their spread. That is far above the
#: rounding of a distance, and far below the gaps between distances that differ.
TIE_JITTER = 1e-9


class DistinctRows:
    """`rows` holds the first of each set of equal rows, in order of appearance.

    If all rows are equal they are taken as distinct, since they have only each other to pair with.
    """

    def __init__(self, rows: Rows) -> None:
        first, numbers = find_copies(rows.X)
        if len(first) == 1:
            first = numbers = np.arange(len(rows))
        #: For each distinct row, its place in an order that depends only on the values.
        self._by_value = np.argsort(first)
        self.rows = first[self._by_value]
        #: For each row, its place among the distinct ones in that order.
        self.numbers = numbers
        self._is_plain = len(first) == len(rows) and rows.weights is None
        if not self._is_plain:
            self._weights = np.ones(len(rows)) if rows.weights is None else rows.weights
            self._masses = np.bincount(numbers, self._weights)
            self._copies = np.argsort(numbers, kind="stable")
            self._starts = np.r_[0, np.cumsum(np.bincount(numbers))]
            self._shares = running_sum((self._weights / self._masses[numbers])[self._copies])

    def jittered(self, region: Array, Z: Array, spread: float = 1.0) -> Array:
        """Add tiny random numbers to the coordinates of a region's rows, in place.

        They break ties between distances, in the same way for any order of the rows.
        """
        order, rng = np.argsort(self._by_value[region]), np.random.default_rng(0)
        width = min(Z.shape[1], SEARCH_WIDTH)
        draws = rng.random((len(order), width)) - 0.5
        Z[order, :width] += like(spread * TIE_JITTER * draws, Z)
        return Z

    def edges(
        self, region: Array, neighbors: Array, strength: Array | float, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return the ends and weights of edges from every copy of the region's rows.

        A row shares its weight among its neighbours in proportion to the weight of all their
        copies, and each edge leads to a random one of those copies. The weight is then multiplied
        by `strength`, which is one number or has one for each of the `neighbors`.
        """
        k = neighbors.shape[1]
        if self._is_plain:
            ends = np.column_stack([np.repeat(region, k), region[neighbors.ravel()]])
            return ends, np.broadcast_to(strength / k, neighbors.shape).reshape(-1)
        sets = self._by_value[region]
        counts = np.diff(self._starts)[sets]
        places = np.arange(counts.sum()) + np.repeat(
            self._starts[sets] + counts - counts.cumsum(), counts
        )
        own, others = self._copies[places], np.repeat(sets[neighbors], counts, axis=0)
        masses = self._masses[others]
        weight = self._weights[own, None] * masses / masses.sum(axis=1, keepdims=True)
        weight *= np.repeat(np.broadcast_to(strength, neighbors.shape), counts, axis=0)
        bounds = self._starts[others.ravel()], self._starts[others.ravel() + 1]
        partners = self._copies[draw_entries(self._shares, *bounds, 1, rng.spawn(1)[0])[:, 0]]
        return np.column_stack([np.repeat(own, k), partners]), weight.ravel()
