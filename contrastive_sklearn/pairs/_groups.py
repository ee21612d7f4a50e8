"""Pairs of rows that share an id or a label."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils import Array, is_missing, is_unlabeled
from ._base import PairSource
from ._links import Links
from ._rows import Rows


class GroupPairs(PairSource):
    """Pair two different rows that have the same `groups` value, such as replicates.

    Each row weighs the same, and the cost is linear in the size of a group. Rows that are alone
    in their group, or whose id is missing, get no partner.

    Parameters
    ----------
    augmenter : augmenter, default=None
        Applied to both members of each pair.

    Examples
    --------
    >>> from contrastive_sklearn.pairs import GroupPairs, sample_pairs
    >>> a, b = sample_pairs(GroupPairs(), [[1], [2], [7]], groups=["u", "u", "v"], n_pairs=2)
    >>> (a + b).ravel()
    array([3., 3.])
    """

    def __init__(self, *, augmenter: Any = None):
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        links = _within(encode(rows.require("groups", self)))
        if not links:
            raise ValueError(
                "GroupPairs found no pairs: no two rows share a `groups` value. Give rows that "
                "belong together the same id, and keep them together when splitting (GroupKFold)."
            )
        return iter(links)


class LabelPairs(PairSource):
    """Pair two different rows of one class. Each labelled row weighs the same.

    The features then depend on `y`, so cross-validation must wrap the whole pipeline.

    Parameters
    ----------
    unlabeled : scalar or None, default=-1
        The label of rows that have none. These get no partner, nor do rows whose label is missing.
    augmenter : augmenter, default=None
        Applied to both members of each pair.
    """

    _uses_labels = True

    def __init__(self, unlabeled: Any = -1, *, augmenter: Any = None):
        self.unlabeled = unlabeled
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        y = rows.require("y", self)
        links = _within(np.where(is_unlabeled(y, self.unlabeled), -1, encode(y)))
        if not links:
            raise ValueError(
                "LabelPairs found no pairs: no two labelled rows share a class. Label at least "
                "two rows of a class, or use NeighborPairs, which needs no labels."
            )
        return iter(links)


def encode(ids: Array) -> Array:
    """Return a number from 0 for each distinct id, of any type, and -1 for missing ones."""
    present = ~is_missing(ids)
    codes = np.full(len(ids), -1, dtype=np.int32)
    if ids.dtype.kind == "O":  # Mixed types cannot be sorted.
        seen: dict[Any, int] = {}
        codes[present] = [seen.setdefault(value, len(seen)) for value in ids[present]]
    else:
        ids = ids if present.all() else ids[present]
        order = np.argsort(ids)
        ids = ids[order]
        ranks = np.zeros(len(ids), dtype=np.int32)
        ranks[order[1:]] = np.cumsum(ids[1:] != ids[:-1], dtype=np.int32)
        codes[present] = ranks
    return codes


def _within(codes: Array) -> list[Links]:
    """Return the groups of two or more rows, gathered by size."""
    counts = np.bincount(codes + 1)
    counts[0] = 1
    sizes = counts.astype(np.int32)[codes + 1]
    order = np.lexsort((codes, sizes))
    n_groups = np.bincount(counts[counts > 1])
    links, start = [], np.count_nonzero(sizes == 1)
    for size in np.flatnonzero(n_groups):
        stop = start + size * n_groups[size]
        links.append(Links.uniform(order[start:stop].reshape(-1, size), float(size)))
        start = stop
    return links
