"""Positive pairs as row numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array


@dataclass
class Links:
    """Sets of rows, all of one size. A positive pair is two different members of a set.

    Sets of two are edges. A set of one pairs a row with itself, which makes sense under an
    augmenter. Sets may overlap. A set costs time linear in its size, not in its number of pairs.

    Parameters
    ----------
    members : array-like of shape (n_sets, size)
        Row numbers.
    weight : array-like of shape (n_sets,)
        The total weight of each set's pairs.
    affinity : array-like of shape (n_sets, size), default=None
        A set's weight is shared among its pairs in proportion to the product of their members'
        affinities. None shares it equally.
    """

    members: Array
    weight: Array
    affinity: Array | None = None

    def __post_init__(self) -> None:
        self.members = np.asarray(self.members)
        if self.members.ndim != 2 or self.members.dtype.kind not in "iu" or not self.size:
            raise ValueError(
                "The members of Links must be whole row numbers, with a row for each set; got "
                f"{self.members.dtype} of shape {self.members.shape}."
            )
        shape = self.members.shape
        self.weight = checked_weights(self.weight, "The weight of Links", shape[:1], "sets")
        if self.affinity is not None:
            self.affinity = checked_weights(self.affinity, "The affinity of Links", shape, "rows")

    @classmethod
    def uniform(cls, members: ArrayLike, weight: float = 1.0) -> Self:
        """Return sets that all have one weight.

        Parameters
        ----------
        members : array-like of shape (n_sets, size)
            Row numbers.
        weight : float, default=1.0
            The total weight of each set's pairs.

        Returns
        -------
        links : Links
            The sets.
        """
        members = np.asarray(members)
        return cls(members, np.broadcast_to(np.float64(weight), members.shape[:1]))

    @property
    def size(self) -> int:
        """The number of rows in a set."""
        return int(self.members.shape[1])

    def _take(self, sets: Array | slice) -> Links:
        affinity = None if self.affinity is None else self.affinity[sets]
        return Links(self.members[sets], self.weight[sets], affinity)

    def _with_pairs(self) -> Links:
        """Return the sets that hold a pair of positive weight."""
        has_pairs = self.weight > 0
        if self.affinity is not None and self.size > 1:
            has_pairs &= np.count_nonzero(self.affinity, axis=1) > 1
        return self if has_pairs.all() else self._take(has_pairs)

    def _by_geometric_mean(self, weights: Array) -> Links:
        """Return the links with each pair scaled by the geometric mean of its rows' weights."""
        if self.size == 1:
            return Links(self.members, self.weight * weights[self.members[:, 0]])
        before = np.ones(self.members.shape) if self.affinity is None else self.affinity
        after = before * np.sqrt(weights[self.members])
        factor = with_others(after).sum(axis=1) / with_others(before).sum(axis=1)
        return Links(self.members, self.weight * factor, after)

    def _masses(self) -> Array:
        """Return the weight with which each member is the first of a pair."""
        if self.affinity is None or self.size <= 2:
            return np.broadcast_to(self.weight[:, None] / self.size, self.members.shape)
        products = with_others(self.affinity)
        return products * (self.weight / products.sum(axis=1))[:, None]

    def _squared_weight(self) -> float:
        """Return Σ w² over the pairs, as if each set shared its weight equally."""
        with np.errstate(over="ignore"):
            return float(np.sum(self.weight**2)) / max(self.size * (self.size - 1) / 2, 1)


def with_others(affinity: Array) -> Array:
    """Return each entry times the sum of the other entries in its row.

    The sums are built from both ends. Subtracting an entry from the total would lose the others
    if that entry were far larger.
    """
    others = np.zeros_like(affinity)
    others[:, 1:] = np.cumsum(affinity[:, :-1], axis=1)
    others[:, :-1] += np.cumsum(affinity[:, :0:-1], axis=1)[:, ::-1]
    return affinity * others


def sets_by_size(codes: Array, fewest: int = 1) -> list[Array]:
    """Return the sets of `fewest` or more rows that share a code, in one array for each size.

    Each array has a row for each set. Rows with the code -1 are in no set.
    """
    counts = np.bincount(codes + 1, minlength=1).astype(np.int32)
    counts[0] = 0
    sizes = counts[codes + 1]
    order, n_rows = np.lexsort((codes, sizes)), np.bincount(sizes)
    ends, found = np.cumsum(n_rows), np.flatnonzero(n_rows)
    return [order[ends[size - 1] : ends[size]].reshape(-1, size) for size in found[found >= fewest]]


def checked_weights(given: ArrayLike, name: str, shape: tuple[int, ...], items: str) -> Array:
    """Return finite, non-negative numbers in this shape as float64, and refuse any others."""
    values = np.asarray(given, np.float64)
    low, high = values.min(initial=0), values.max(initial=0)
    if values.shape != shape or not 0 <= low <= high < np.inf:
        raise ValueError(
            f"{name} must hold a finite, non-negative number for each of the {np.prod(shape)} "
            f"{items}, in the shape {shape}; got {values.shape}, from {low:g} to {high:g}."
        )
    return values
