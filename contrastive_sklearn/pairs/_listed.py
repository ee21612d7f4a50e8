"""Pairs that the user lists, with neighbours for the rows that the list does not reach."""

from collections.abc import Collection, Iterator
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._input import Rows, is_dask
from .._linalg import find_copies
from .._typing import Array
from .._utils import warn
from ..augment import AugmenterLike
from ..exceptions import PairsWarning
from ._base import PairSource
from ._id_lists import as_id_columns, as_row_numbers, rows_named
from ._links import Links, checked_weights
from ._neighbors import NeighborPairs


class ListedPairs(PairSource):
    """Pair the rows that a list names, such as duplicates that were found, or co-clicks.

    Repeats add up, in either order, and a row listed with itself is ignored. Pairs with an id that
    `node_ids` lacks are left out, so cross-validation does not leak through them.

    Parameters
    ----------
    pairs : array-like of shape (n_pairs, 2)
        A list or set of tuples, an array or a data frame. It holds ids of any type, which `fit`
        looks up in `node_ids`, or row numbers of X if there are no `node_ids`. Pass `node_ids`
        whenever X is split or shuffled, as in cross-validation and streams.
    weights : array-like of shape (n_pairs,), default=None
        The relative weight of each pair, such as a count. None gives equal weights.
    fill : {"neighbors", None}, default="neighbors"
        "neighbors" pairs each row that the list does not reach with its nearest rows, and gives
        both kinds of rows the same mean weight. The filled rows are a guess, which `blend="auto"`
        hedges. With None, they get no partner.
    augmenter : augmenter, default=None
        Applied to both members of each pair.

    Examples
    --------
    >>> from contrastive_sklearn.pairs import ListedPairs, sample_pairs
    >>> pairs = ListedPairs([("u", "w")], fill=None)
    >>> a, b = sample_pairs(pairs, [[1], [2], [7]], node_ids=["u", "v", "w"], n_pairs=2)
    >>> (a + b).ravel()
    array([8., 8.])
    """

    _uses_weights, _may_miss_rows = True, False
    _if_no_pairs = (
        "no listed pair of positive weight joins two different rows of X. Check that the list and "
        "`node_ids` hold the same ids, and keep listed rows together when splitting."
    )
    _neighbors = NeighborPairs()
    #: The number of rows in the fit, to which row numbers refer.
    _n_rows: int | None = None
    #: The share of those rows that were paired with their neighbours.
    _filled = 0.0

    def __init__(
        self,
        pairs: ArrayLike | Collection[tuple[object, object]],
        weights: ArrayLike | None = None,
        fill: str | None = "neighbors",
        *,
        augmenter: AugmenterLike | None = None,
    ):
        self.pairs = pairs
        self.weights = weights
        self.fill = fill
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        listed = self._among(rows)
        if self.fill is None:
            yield listed
            return
        unreached = _unreached(listed, rows)
        if len(listed.members):
            # A row's neighbours share its weight, so the listed pairs share that of their rows.
            mass = np.sum(~unreached if rows.weights is None else rows.weights[~unreached])
            yield Links(listed.members, listed.weight / listed.weight.sum() * mass)
        else:
            message = f"ListedPairs found no pairs: {self._if_no_pairs}"
            warn(f"{message} Every row is paired with its neighbours.", PairsWarning)
        for start, block in _blocks_with(unreached, rows):
            for links in self._neighbors._checked_links(block, rng):
                links = Links(links.members + start, links.weight)
                yield links._take(unreached[links.members[:, 0]])

    def _survey(self, rows: Rows) -> None:
        self._n_rows = len(rows)
        if self.fill is not None:
            unreached = _unreached(self._among(rows), rows)
            self._filled = float(np.average(unreached, weights=rows.weights))

    @property
    def _guessed(self) -> float:
        # The hedge is whole until the list reaches half the rows, and then fades.
        return min(2 * self._filled, 1)

    def _for_fewer_rows(self, share: float) -> tuple[Self, bool]:
        source = copy(self)
        source._neighbors, is_further = self._neighbors._for_fewer_rows(share)
        return source, is_further and self.fill is not None

    def _among(self, rows: Rows) -> Links:
        """Return the listed pairs of positive weight that join two of these rows."""
        if self.fill is not None and not (isinstance(self.fill, str) and self.fill == "neighbors"):
            raise ValueError(f"fill must be 'neighbors' or None; got {self.fill!r}.")
        columns = as_id_columns(self.pairs)
        if "node_ids" in rows.metadata or self._n_rows not in (None, len(rows)):
            ends = rows_named(columns, rows.require("node_ids", self))
        else:
            ends = as_row_numbers(columns, len(rows))
        if self.weights is not None and isinstance(self.pairs, set | frozenset):
            raise ValueError("A set of pairs has no order for `weights` to follow. Pass a list.")
        given = np.ones(len(ends)) if self.weights is None else self.weights
        weight = checked_weights(given, "weights", (len(ends),), "listed pairs")
        if rows.weights is not None:
            weight = weight * rows.weights[ends].prod(axis=1)
        is_kept = (ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1])
        # Merging the repeats also sorts the pairs, so that the list's order has no effect.
        edges = sparse.coo_array((weight[is_kept], np.sort(ends[is_kept]).T), (len(rows),) * 2)
        edges.sum_duplicates()
        listed = Links(np.column_stack(edges.coords).astype(np.intp), edges.data)._with_pairs()
        if self.fill is None or not len(listed.members) or is_dask(rows.X):
            return listed
        # A pair of exact copies says nothing, so it must not keep its rows from their neighbours.
        used, places = np.unique(listed.members, return_inverse=True)
        first, second = find_copies(rows.X, used)[1][places.reshape(-1, 2).T]
        if (first == second).all() and (ends >= 0).all() and self.augmenter is None:
            raise ValueError(
                "Every listed pair joins identical rows, so the list says nothing about which "
                "differences do not matter. List rows that differ, or use NeighborPairs."
            )
        return listed._take((first != second) | (self.augmenter is not None))


def _unreached(listed: Links, rows: Rows) -> Array:
    """Mark the rows of positive weight that are in none of the pairs."""
    unreached = np.ones(len(rows), dtype=bool) if rows.weights is None else rows.weights > 0
    unreached[listed.members] = False
    return unreached


def _blocks_with(wanted: Array, rows: Rows) -> Iterator[tuple[int, Rows]]:
    """Yield the first row number and the rows of each block in which `wanted` rows have neighbours.

    Rows in memory are one block. The blocks of a Dask array are read one at a time.
    """
    X: Any = rows.X
    if not is_dask(X):
        if wanted.any():
            yield 0, rows
        return
    for start, stop in pairwise(np.cumsum((0, *X.chunks[0]))):
        weights = None if rows.weights is None else rows.weights[start:stop]
        n_rows = stop - start if weights is None else np.count_nonzero(weights)
        if n_rows > 1 and wanted[start:stop].any():
            yield start, Rows(X[start:stop].compute(), weights=weights)
