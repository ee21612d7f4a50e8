"""Means over pairs, with standard errors that allow for pairs sharing rows, groups or times."""

import numpy as np
from scipy import sparse

from .._utils import Array, encode_ids, is_missing
from ._held_out import PairedRows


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
