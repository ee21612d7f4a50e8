"""Sums of features for each id, and a sample of rows with their ids. Both are bounded, and add."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._compute import to_dense
from .._storage import stored_as
from .._typing import Array, Matrix
from .sample import SAMPLE_ROWS, stack_views

#: The most ids whose sums are kept. Their table is then as large as the moments.
NUISANCE_IDS = 2048
#: What ids explain is free up to this many standard deviations above chance. Otherwise the noise in
#: the means of many small ids would reorder the slow functions.
NUISANCE_MARGIN = 4.0
#: A blend's sample takes rows of one id in runs of this length, which give a usable mean.
NUISANCE_RUN = 8


@stored_as("id_sums")
@dataclass
class IdSums:
    """For each id: its key, which is a 64-bit hash, Σ w, its independent units, and Σ w φ.

    If there are too many ids, it holds a priority sample of them, as `PairSample` does of pairs.
    An id's key is its random number, so every chunk of a stream prefers the same ids.
    """

    keys: Array
    weight: Array
    n_units: Array
    sums: Array
    threshold: float = 0.0

    @classmethod
    def of(cls, keys: Array, groups: Array, weight: Array, F: Array) -> Self:
        """Return the sums of the rows of F.

        An id's rows with one key in `groups` are replicates, and make one unit. The key 0 means no
        group. Such a row is a unit by itself, or several if its weight stands for copies.
        """
        _, cells, sizes = np.unique(keys + 3 * groups, return_inverse=True, return_counts=True)
        n_units = np.where(groups == 0, np.maximum(weight, 1), 1 / sizes[cells])
        return cls(keys, weight, n_units, F * weight[:, None])._merged()

    def __add__(self, other: "IdSums") -> "IdSums":
        return IdSums(
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.weight, other.weight]),
            np.concatenate([self.n_units, other.n_units]),
            np.vstack([self.sums, other.sums]),
            max(self.threshold, other.threshold),
        )._merged()

    def between(self) -> tuple[Array, float]:
        """Return A, for which A'A is the covariance of the ids' means, and a level of chance.

        The level is the share of a function's variance that unrelated ids might explain: its mean
        c, plus some standard deviations √(2c(1 − c) / n) for n units.
        """
        share = np.maximum(self.weight, self.threshold)
        share /= share.sum()
        means, n = self.sums / self.weight[:, None], self.n_units.sum()
        c = np.clip(share @ ((1 - share) / self.n_units), 0, 1)
        chance = c + NUISANCE_MARGIN * np.sqrt(2 * c * (1 - c) / n)
        return (means - share @ means) * np.sqrt(share)[:, None], float(chance)

    def _merged(self) -> Self:
        """Return one entry for each of the ids of highest priority, sorted by key."""
        keys, slots = np.unique(self.keys, return_inverse=True)
        weight, n_units = (np.bincount(slots, column) for column in (self.weight, self.n_units))
        priority = weight * 2.0**64 / (keys + 1.0)
        kept, dropped = np.split(np.argsort(-priority), [NUISANCE_IDS])
        kept.sort()
        sums = sum_by_slot(self.sums, slots, np.ones(len(slots)), len(keys))[kept]
        threshold = float(priority[dropped].max(initial=self.threshold))
        return type(self)(keys[kept], weight[kept], n_units[kept], sums, threshold)


@stored_as("id_sample")
@dataclass
class IdSample:
    """The views of highest `priority`, with the keys of their ids and groups, and their weights."""

    views: Matrix
    keys: Array
    groups: Array
    weight: Array
    priority: Array

    @staticmethod
    def choose(keys: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the sorted positions of the rows to keep, and their priorities.

        Rows of one id are drawn in runs, so that even among very many ids some rows share one.
        """
        priority = np.empty(len(keys))
        runs = np.arange(len(keys)) // NUISANCE_RUN
        priority[np.lexsort((rng.random(len(keys)), keys))] = rng.random(len(keys))[runs]
        kept = _highest(priority)
        return kept, priority[kept]

    def __add__(self, other: "IdSample") -> "IdSample":
        priority = np.concatenate([self.priority, other.priority])
        kept = _highest(priority)
        return IdSample(
            stack_views([self.views, other.views])[kept],
            np.concatenate([self.keys, other.keys])[kept],
            np.concatenate([self.groups, other.groups])[kept],
            np.concatenate([self.weight, other.weight])[kept],
            priority[kept],
        )


def sum_by_slot(F: Matrix, slots: Array, weight: Array, n_slots: int) -> Array:
    """Return the weighted sum of the rows of F in each slot."""
    table = sparse.csr_array((weight, (slots, np.arange(len(slots)))), shape=(n_slots, len(slots)))
    return to_dense(table @ F)


def _highest(priority: Array) -> Array:
    return np.sort(np.argsort(-priority, kind="stable")[:SAMPLE_ROWS])
