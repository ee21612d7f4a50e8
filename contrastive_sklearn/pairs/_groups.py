"""Pairs of rows that share an id or a label."""

import numpy as np

from .._input import Rows, encode_ids, find_marker, is_auto, is_unlabeled
from .._typing import Array
from ..augment import AugmenterLike
from ._base import PairSource
from ._links import Links, sets_by_size, with_others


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

    _uses_weights, _joins = True, "groups"
    _if_no_pairs = (
        "no two rows share a `groups` value. Give rows that belong together the same id, and keep "
        "them together when splitting (GroupKFold)."
    )

    def __init__(self, *, augmenter: AugmenterLike | None = None):
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> list[Links]:
        return _within(encode_ids(rows.require("groups", self)), rows.weights)


class LabelPairs(PairSource):
    """Pair two different rows of one class. Each labelled row weighs the same.

    The features then depend on `y`, so cross-validation must wrap the whole pipeline.

    Parameters
    ----------
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value get no partner. "auto" adds -1 where it
        clearly marks rows among classes, and refuses what may be another marker.
    augmenter : augmenter, default=None
        Applied to both members of each pair.
    """

    _uses_labels = _uses_weights = True
    _if_no_pairs = (
        "no two labelled rows share a class. Label at least two rows of a class, or use "
        "NeighborPairs, which needs no labels."
    )

    def __init__(self, unlabeled: object = "auto", *, augmenter: AugmenterLike | None = None):
        self.unlabeled = unlabeled
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> list[Links]:
        y = rows.require("y", self)
        # Unless the fit has met -1 as a class, it marks rows in later chunks and held-out rows.
        marker = -1 if is_auto(self.unlabeled) else self.unlabeled
        return _within(np.where(is_unlabeled(y, marker), -1, encode_ids(y)), rows.weights)

    def _survey(self, rows: Rows) -> None:
        y = rows.require("y", self)
        marker = find_marker(self.unlabeled, rows.X, y, is_classes=True)
        if (is_unlabeled(y, -1) != is_unlabeled(y, np.nan)).any():
            self.unlabeled = marker


def _within(codes: Array, weights: Array | None) -> list[Links]:
    """Return the pairs within groups. Each row, or each copy of a weighted row, weighs 1.

    In a group of total weight S, rows i and j pair with weight wᵢwⱼ / D, and a row with itself with
    wᵢ(wᵢ − 1) / D. For whole weights D is S − 1, the number of partners of a copy. A row lighter
    than 1 is taken as one light copy, so in general D = S (1 − 1/N) for N = Σ max(wᵢ, 1) copies.
    """
    if weights is None:
        return [Links.uniform(members, members.shape[1]) for members in sets_by_size(codes, 2)]
    codes = np.where(weights > 0, codes, -1)
    total = np.bincount(codes + 1, weights)
    n_copies = np.maximum(np.bincount(codes + 1, np.maximum(weights, 1)), 1)
    divisor = (total * (n_copies - 1) / n_copies)[codes + 1]
    links = []
    for members in sets_by_size(codes, 2):
        weight = with_others(weights[members]).sum(axis=1) / divisor[members[:, 0]]
        links.append(Links(members, weight, weights[members]))
    heavy = np.flatnonzero((weights > 1) & (codes >= 0))
    if len(heavy):
        links.append(Links(heavy[:, None], weights[heavy] * (weights[heavy] - 1) / divisor[heavy]))
    return links
