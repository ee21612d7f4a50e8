"""A weighted sample of pairs with a bounded number of rows. Samples add, as moments do."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._compute import stack
from .._storage import stored_as
from .._typing import Array, Matrix, issparse
from .copies import find_copies

#: The views in the sample of pairs: about five for each landmark of a blend.
SAMPLE_ROWS = 3072
#: The most pairs in the sample for each view. That is enough for all neighbours of a small fit.
PAIRS_PER_VIEW = 16


@stored_as("pair_sample")
@dataclass
class PairSample:
    """Pairs, given by their `ends` among the `views`. It holds all pairs for as long as they fit.

    This is priority sampling (Duffield, Lund and Thorup, 2007). Each pair's priority is its weight
    over a uniform number, and the pairs whose priority is above `threshold` are kept.
    """

    views: Matrix
    ends: Array
    weight: Array
    priority: Array
    threshold: float = 0.0
    #: The features of the views, where they would take a search to find again.
    features: Array | None = None

    @classmethod
    def of(cls, views: Matrix, ends: Array, weight: Array, rng: np.random.Generator) -> Self:
        """Return a sample of these pairs. Equal pairs merge first, so copies take no room."""
        used, places = np.unique(ends, return_inverse=True)
        first, numbers = find_copies(views, used)
        if len(first) < len(used):
            codes = numbers[places.reshape(-1, 2)] @ np.array([len(first), 1])
            codes, merged = np.unique(codes, return_inverse=True)
            ends = used[first[np.column_stack(np.divmod(codes, len(first)))]]
            weight = np.bincount(merged, weight)
        return cls.of_distinct(views, ends, weight, rng)

    @classmethod
    def of_distinct(
        cls, views: Matrix, ends: Array, weight: Array, rng: np.random.Generator
    ) -> Self:
        """Return a sample of pairs whose `ends` name no two equal views."""
        return cls(views, ends, weight, weight / (1 - rng.random(len(weight))))._cut()

    @property
    def mass(self) -> Array:
        """The weight of all the pairs that each kept pair stands for."""
        return np.maximum(self.weight, self.threshold)

    def __add__(self, other: "PairSample") -> "PairSample":
        views = stack_views([self.views, other.views])
        first, numbers = find_copies(views)
        return PairSample(
            views,
            first[numbers[np.vstack([self.ends, other.ends + self.views.shape[0]])]],
            np.concatenate([self.weight, other.weight]),
            np.concatenate([self.priority, other.priority]),
            max(self.threshold, other.threshold),
        )._cut()

    def _cut(self) -> Self:
        """Return the pairs of highest priority that together need no more views than fit."""
        capacity, order = SAMPLE_ROWS, np.arange(len(self.weight))
        most = PAIRS_PER_VIEW * capacity
        if len(order) > most:
            order = np.argpartition(-self.priority, most)[: most + 1]
        order = order[np.argsort(-self.priority[order])]
        first_uses = np.sort(np.unique(self.ends[order], return_index=True)[1]) // 2
        n_kept = min(first_uses[capacity] if len(first_uses) > capacity else len(order), most)
        threshold = max(self.threshold, self.priority[order[n_kept]] if n_kept < len(order) else 0)
        kept = order[self.priority[order] > threshold]
        used, ends = np.unique(self.ends[kept], return_inverse=True)
        return replace(
            self,
            views=self.views[used],
            ends=ends.reshape(-1, 2),
            weight=self.weight[kept],
            priority=self.priority[kept],
            threshold=float(threshold),
        )


def stack_views(samples: list[Matrix]) -> Matrix:
    """Return the views of some samples. One dense chunk does not make a sparse stream's dense."""
    return stack([*map(sparse.csr_array, samples)] if any(map(issparse, samples)) else samples)
