"""Positive pairs among the user's rows, and means over those pairs with their standard errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._compute import check_fits_in_memory, rows_per_chunk, slices
from .._input import (
    Rows,
    check_integer,
    check_rows,
    encode_ids,
    float_dtype,
    gather_rows,
    is_missing,
)
from .._typing import Array, Matrix, MatrixLike
from ..augment import view_width
from ..decomposition import Inspection
from ..pairs import Pairing, PairSampler, PairsLike

#: A function that gives a row of values for each view.
OnViews: TypeAlias = Callable[[Matrix], Array]


@dataclass
class PairedRows:
    """Rows with a fitted pairing.

    `located` holds the same rows in the coordinates in which neighbours are searched. `is_sparser`
    is true if there are so few rows that their neighbours lie further apart than those of the fit.
    """

    rows: Rows
    located: Rows
    pairing: Pairing
    is_sparser: bool = False

    @classmethod
    def of(cls, pairs: PairsLike, X: MatrixLike, **metadata: ArrayLike | None) -> Self:
        """Pair the rows as `pairs` says, fitting its augmenters on them."""
        pairing = Pairing.of(pairs)
        if not pairing.uses_labels:
            metadata["y"] = None
        rows = gather_rows(check_rows(X, min_rows=2), X, **metadata)
        return cls(rows, rows, pairing.fit(rows))

    @classmethod
    def like_fit(cls, fit: Inspection, X: MatrixLike, **metadata: ArrayLike | None) -> Self:
        """Pair the rows as a fitted estimator paired its own.

        The k nearest of fewer rows are further away, which would look like overfitting. So k is
        scaled to cover the same share of the rows as it did in the fit.
        """
        rows = fit.rows(X, fit.pairing, 2, **metadata)
        parts, is_sparser = [], False
        for part in fit.pairing.parts:
            pairs, is_further = part.pairs._for_fewer_rows(len(rows) / fit.chunk_rows)
            parts.append(replace(part, pairs=pairs))
            is_sparser |= is_further
        return cls(rows, fit.locate(rows), Pairing(parts), is_sparser)

    def count_pairs(self, n_pairs: int | None) -> int:
        """Return `n_pairs`, by default so many that more pairs would hardly reduce the error."""
        if n_pairs is not None:
            return check_integer(n_pairs, "n_pairs", 2)
        most = 8192 if self.pairing.augmenters else 32768
        return int(np.clip(16 * len(self.rows), 4096, most))

    def sampler(self, rng: np.random.Generator) -> PairSampler:
        """Return a sampler of pairs of views of the rows."""
        return PairSampler(self.pairing, self.rows.X, self.pairing.links(self.located, rng))

    def evaluate(
        self, function: OnViews, n_pairs: int, rng: np.random.Generator, width: int
    ) -> tuple[Array, Array, Array]:
        """Return a function's values on both members of random pairs, and their row numbers.

        `width` is how many temporary numbers the function needs for a view.
        """
        X = self.rows.X
        size = rows_per_chunk(48 * (view_width(X, self.pairing.augmenters) + width), 1024)

        def checked(views: Matrix) -> Array:
            values = function(views.astype(float_dtype(views), copy=False)).astype(np.float64)
            check_fits_in_memory(
                80.0 * n_pairs * values.shape[1],
                f"{values.shape[1]:,} columns on {n_pairs:,} pairs",
                "Lower n_pairs, or measure fewer columns.",
            )
            return values

        sampler = self.sampler(rng)
        if not self.pairing.augmenters:
            # Each row is its own only view, so the function is evaluated once for each row.
            ends = sampler.choose(n_pairs, rng)[0]
            used, place = np.unique(ends.ravel(), return_inverse=True)
            values = np.vstack([checked(X[used[chunk]]) for chunk in slices(len(used), size)])
            return values[place[::2]], values[place[1::2]], ends
        blocks = []
        for chunk in slices(n_pairs, size):
            first, second, ends = sampler.draw_with_rows(chunk.stop - chunk.start, rng)
            blocks.append((checked(first), checked(second), ends))
        first, second, ends = (np.vstack(block) for block in zip(*blocks, strict=True))
        return first, second, ends


def squares(first: Array, second: Array) -> tuple[Array, Array]:
    """Return for each pair (f(a) − f(b))², and the mean of its two squared deviations from E f."""
    mean = (first.mean(axis=0) + second.mean(axis=0)) / 2
    return (first - second) ** 2, ((first - mean) ** 2 + (second - mean) ** 2) / 2


def _clusterings(paired: PairedRows) -> list[Array]:
    """Return each way in which rows depend on each other, as a cluster number for every row."""
    rows = paired.rows
    found = [np.arange(len(rows))]
    groups = np.zeros(len(rows), dtype=np.intp)
    if "groups" in rows.metadata:
        groups = encode_ids(rows.metadata["groups"])
        found.append(np.where(groups < 0, len(rows) + found[0], groups))
    if paired.pairing.joins("times"):
        # A row of a series depends on many earlier rows, so stretches of rows are the units.
        times = rows.metadata.get("times", found[0])
        known = np.flatnonzero(~is_missing(times))
        order = known[np.argsort(times[known], kind="stable")]
        order = order[np.argsort(groups[order], kind="stable")]
        stretch = np.zeros(len(rows), dtype=np.intp)
        stretch[order] = np.arange(len(order)) // int(np.sqrt(len(rows)))
        found.append(stretch)
    return found


class PairAverager:
    """Estimates ratios Σ top / Σ bottom over pairs whose rows are `ends`, of shape (n_pairs, 2).

    Two pairs are taken as dependent when they touch one cluster. With S the sum of the residuals
    top − ratio · bottom over some pairs, divided by the sum of `bottom` over the others, the
    variance is Σ S² over the pairs that touch each cluster, less Σ S² over the pairs between each
    two clusters, which were counted twice. The largest result among the clusterings is used.
    """

    def __init__(self, ends: Array, paired: PairedRows) -> None:
        self._sums = [_memberships(cluster[ends]) for cluster in _clusterings(paired)]
        counts = [touching.shape[0] for touching, _ in self._sums]
        #: The fewest clusters in any clustering. One with a single cluster cannot measure an error.
        self.n_units = min((count for count in counts if count > 1), default=1)

    def ratio(self, top: Array, bottom: Array) -> tuple[Array, Array]:
        """Return the ratio and its standard error for each column; 0 / 0 counts as 0."""
        bottom = np.broadcast_to(bottom, top.shape)
        total = np.maximum(bottom.sum(axis=0), 1e-300)
        ratio = top.sum(axis=0) / total
        residual, share = (top - ratio * bottom) / total, bottom / total

        def spread(residual: Array, share: Array) -> Array:
            return ((residual / np.maximum(1 - share, 1e-6)) ** 2).sum(axis=0)

        variance = spread(residual, share)
        for touching, between in self._sums:
            clustered = spread(touching @ residual, touching @ share)
            variance = np.maximum(variance, clustered - spread(between @ residual, between @ share))
        return ratio, np.sqrt(variance)


def _memberships(ends: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return which pairs touch each cluster, and which lie between each two clusters."""
    n_pairs = len(ends)
    low, high = np.sort(np.unique(ends, return_inverse=True)[1].reshape(ends.shape), axis=1).T
    crossing = np.flatnonzero(low != high)
    couples = np.unique(low[crossing] * (high.max() + 1) + high[crossing], return_inverse=True)[1]

    def table(sets: Array, pairs: Array) -> sparse.csr_array:
        shape = sets.max(initial=0) + 1, n_pairs
        return sparse.csr_array((np.ones(len(sets)), (sets, pairs)), shape=shape)

    touching = table(np.r_[low, high[crossing]], np.r_[np.arange(n_pairs), crossing])
    return touching, table(couples, crossing)
