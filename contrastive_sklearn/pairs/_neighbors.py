"""Pairs of nearby rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from .._compute import (
    Backend,
    astype,
    check_fits_in_memory,
    draw_seed,
    like,
    rows_per_chunk,
    side_by_side,
    slices,
    to_dense,
    to_numpy,
)
from .._geometry import (
    GRAPH_WIDTH,
    SEARCH_WIDTH,
    ColumnStep,
    Coordinates,
    Linear,
    NeighborTable,
    View,
    search_space,
)
from .._input import Rows, check_choice, check_integer, float_dtype
from .._linalg import (
    REGION_SIZE,
    columns_in_use,
    is_searched_exactly,
    nearest_neighbors,
    regions,
    select_columns,
    smallest,
    squared_norms,
)
from .._typing import Array, Matrix, issparse
from .._utils import StageCache, reads_labels
from ..augment import AugmenterLike
from ._base import PairSource
from ._distinct import TIE_JITTER, DistinctRows
from ._links import Links
from ._space import as_view, check_space, embed, fit_space

#: Under mutual=True a row keeps this many of its nearest rows even if they do not name it, at this
#: share of a mutual pair's weight. So no row is left alone, and few form islands.
WEAK_LINKS = 2
WEAK_LINK_STRENGTH = 0.1
#: Under mutual="graded", the weight that the nearest row gets even if it does not name the other.
ONE_SIDED_STRENGTH = 0.04


@dataclass
class Placed:
    """A fit's distinct rows, ordered by value, in the coordinates of a table of neighbours."""

    table: NeighborTable
    #: The first of each set of equal rows, and each row's set. A row of no weight has any set.
    first: Array
    numbers: Array
    #: What `table.locate` gives for the sets.
    points: Matrix
    lengths: Array
    found: list[tuple[int, Links]]


class NeighborPairs(PairSource):
    """Pair each row with one of its nearest rows. This is the default source of pairs.

    Exact copies of a row count as one heavier row, and are not its neighbours. Ties are broken at
    random. The search is exact up to 8,192 rows and approximate beyond. Past 32,768 rows, unless
    the kernel is the graph, it runs within regions of nearby rows, so that memory is bounded.

    Parameters
    ----------
    n_neighbors : int, default=7
        How many neighbours each row has. With no more distinct rows than this, all are neighbours.
    metric : {"auto", "euclidean", "cosine"}, default="auto"
        "auto" is Euclidean for up to 50 columns. Wider rows are compared on 50 denoised principal
        components, or 80 under mutual="graded", by their angle about the mean if the variance is
        spread over more than ten directions. The other two use every column. Wild values are pulled
        in first. A precomputed kernel gives its own distances.
    augmenter : augmenter, default=None
        Applied to both members of each pair.
    mutual : bool, "graded" or "auto", default="auto"
        Whether to keep only neighbours that name each other, which makes fewer wrong pairs. Every
        row also keeps a weak link to its nearest two, so that none is left alone. "graded" takes
        twice as many neighbours. Those that name each other at ranks r and s weigh 1/√(rs), and
        the others little. "auto" is "graded" in a fit with the graph as kernel, and else False.
    space : transformer, default=None
        Neighbours are sought in its output, under `metric`, while the features remain functions of
        X. A clone is fitted with the estimator, unless it is in a `FrozenEstimator`. The clone gets
        the fit's seed where its own is None, `y` if it needs labels, and the `sample_weight`,
        `groups`, `times` and `node_ids` that its `fit` names. `transform` does not call it, unless
        you choose the kernel "graph" or "exact", which place new rows by it.

    Examples
    --------
    >>> from contrastive_sklearn.pairs import NeighborPairs, sample_pairs
    >>> a, b = sample_pairs(NeighborPairs(1), [[0], [1], [10], [11]], n_pairs=3, random_state=0)
    >>> abs(a - b).ravel()
    array([1., 1., 1.])
    """

    _uses_weights, _joins = True, "neighbors"
    #: For sources that were stored without these parameters.
    mutual: bool | str = False
    space: BaseEstimator | None = None

    def __init__(
        self,
        n_neighbors: int = 7,
        *,
        metric: str = "auto",
        augmenter: AugmenterLike | None = None,
        mutual: bool | str = "auto",
        space: BaseEstimator | None = None,
    ):
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.augmenter = augmenter
        self.mutual = mutual
        self.space = space

    @property
    def _uses_labels(self) -> bool:  # type: ignore[override]
        return self.space is not None and reads_labels(check_space(self.space))

    @property
    def _guessed(self) -> float:
        return float(self.space is None)

    def _fitted(self, rows: Rows, seed: int, cache: StageCache) -> Self:
        """Return the source with a frozen space, so that later rows are searched in the same."""
        if self.space is None:
            return self
        check_space(self.space)
        if rows.is_kernel:
            raise ValueError(
                "space transforms rows, but under kernel='precomputed' X is a Gram matrix. Leave "
                "space at None, or pass the rows with a named or callable kernel."
            )
        if isinstance(self.space, FrozenEstimator):
            return self
        space = cache.stage("space", (self.space, seed), lambda: fit_space(self.space, rows, seed))
        return clone(self).set_params(space=space)

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        present = None if rows.weights is None else np.flatnonzero(rows.weights)
        rows = rows._with_weight()
        distinct = DistinctRows(rows)
        if self.space is not None:
            # Copies are found in X, since different rows that the space merges are good pairs.
            rows = embed(self._fitted(rows, draw_seed(rng), StageCache()).space, rows)
        for region, neighbors in self._search(rows, distinct, rng):
            ends, weight = distinct.edges(region, neighbors, self._strength(neighbors), rng)
            yield Links(ends if present is None else present[ends], weight)

    def _placed(self, rows: Rows, rng: np.random.Generator, with_links: bool) -> Placed:
        """Locate all the rows at once, for a graph, whose pairs must cross every region."""
        present = np.arange(len(rows)) if rows.weights is None else np.flatnonzero(rows.weights)
        numbers, rows = np.zeros(len(rows), np.intp), rows._with_weight()
        distinct, source = DistinctRows(rows), self.space and as_view(self.space, rows)
        k = self._count(len(distinct.rows), len(distinct.rows))
        if self.space is not None:  # It gets floats here, as it will from `transform`.
            rows = embed(
                self.space, replace(rows, X=rows.X.astype(float_dtype(rows.X), copy=False))
            )
        view, stays_sparse = self._view(rows, distinct.rows, rng), self._stays_sparse(rows.X)
        table = NeighborTable(source, replace(view, is_unit=False), view.is_unit, stays_sparse)
        points, lengths = table.locate(_on_device(rows), distinct.rows)
        if view.is_unit and self.metric == "auto":
            table.longest = float(lengths.max())
        found, everywhere = [], np.arange(len(lengths))
        if with_links:
            neighbors = self._among(points, distinct, everywhere, k, rng)
            ends, weight = distinct.edges(everywhere, neighbors, self._strength(neighbors), rng)
            found = [(0, Links(present[ends], weight))]
        numbers[present], order = distinct.numbers, np.argsort(distinct.numbers[distinct.rows])
        first = present[distinct.rows[order]]
        return Placed(table, first, numbers, points[order], lengths[order], found)

    def _for_fewer_rows(self, share: float) -> tuple[Self, bool]:
        """Scale `n_neighbors`, so that neighbours cover the same share of the rows."""
        k = self.n_neighbors * share
        n_neighbors = int(np.clip(round(k), 1, 8 * self.n_neighbors))
        return clone(self).set_params(n_neighbors=n_neighbors), k < 0.5

    def _count(self, n_distinct: int, n_together: int) -> int:
        """Check the parameters, and return how many neighbours to find for each row."""
        check_choice(self.metric, "metric", ["auto", "euclidean", "cosine"])
        check_choice(self.mutual, "mutual", [True, False, "graded", "auto"])
        k = check_integer(self.n_neighbors, "n_neighbors") * (1 + (self.mutual == "graded"))
        if (k := min(k, n_distinct - 1)) == 0:
            raise ValueError(
                "NeighborPairs needs at least 2 rows, but got 1 sample of positive weight."
            )
        check_fits_in_memory(
            64.0 * k * max(n_together, k),
            f"Pairing each of {n_distinct:,} rows with {k:,} neighbours",
            "Lower n_neighbors; 5 to 30 suit most data.",
        )
        return k

    def _search(
        self, rows: Rows, distinct: DistinctRows, rng: np.random.Generator
    ) -> Iterator[tuple[Array, Array]]:
        """Yield regions of distinct rows, and the positions within each of its rows' neighbours."""
        X, kept = rows.X, distinct.rows
        k = self._count(len(kept), len(rows) if rows.is_kernel else min(len(rows), REGION_SIZE))
        if rows.is_kernel:
            every, diagonal = np.arange(len(kept)), X.diagonal()[kept]
            found = _by_kernel(lambda some: X[kept[some]][:, kept], diagonal, distinct, every, k)
            yield every, found
            return
        if isinstance(rows.column_step, Linear):
            rows = replace(rows, X=(X := select_columns(X, columns_in_use(X))))
        view, stays_sparse = self._view(rows, kept, rng), self._stays_sparse(X)
        # Sparse rows are divided into regions by their principal components.
        dense = cache(lambda: search_space(X, view.source, rng) if stays_sparse else view)

        def locate(region: Array) -> Array:
            # A projection may keep the precision of X. Without one, float64 keeps ties exact.
            dtype = np.float64 if dense().factors is None else np.float32
            return dense().of_rows(replace(_on_device(rows), dtype=dtype), kept[region])

        for region in regions(locate, len(kept), k + 1, rng):
            Z = sparse.csr_array(view(X[kept[region]])) if stays_sparse else locate(region)
            yield region, self._among(Z, distinct, region, k, rng)

    def _stays_sparse(self, X: Matrix) -> bool:
        return self.metric != "auto" and issparse(X) and X.shape[1] > SEARCH_WIDTH

    def _view(self, rows: Rows, kept: Array, rng: np.random.Generator) -> Linear:
        """Return the view in which the `metric` is the Euclidean distance."""
        X = rows.X
        step: View | None
        if isinstance(rows.column_step, Linear):  # The columns are to be taken as they are.
            is_centred = self.metric == "euclidean" and not issparse(X)
            step = Linear(shift=np.median(X, axis=0) if is_centred else None)
        elif self.metric == "cosine":  # Angles are about the user's origin, so it must not move.
            step = ColumnStep.for_far_values(X)
        else:
            step = rows.column_step or ColumnStep.fit(X)
        if self.metric == "auto":
            # The axes are fitted on the distinct rows only if they are few enough to copy.
            is_small = len(kept) < len(rows) and len(kept) <= 4096
            n_axes = GRAPH_WIDTH if self.mutual == "graded" else SEARCH_WIDTH
            return search_space(X[kept] if is_small else X, step, rng, n_axes)
        if not self._stays_sparse(X):
            check_fits_in_memory(
                24 * min(X.shape[0], REGION_SIZE) * X.shape[1],
                f"A neighbour search on all {X.shape[1]:,} columns",
                "Use metric='auto', which searches on 50 principal components.",
            )
        return Linear(step, is_unit=self.metric == "cosine")

    def _among(
        self, Z: Matrix, distinct: DistinctRows, region: Array, k: int, rng: np.random.Generator
    ) -> Array:
        """Return the neighbours among a region's coordinates."""
        if issparse(Z):
            used = select_columns(Z, columns_in_use(Z))
            transposed = sparse.csr_array(used.T)
            # Under the cosine an empty row must not be nearer than rows that share some columns.
            diagonal = np.ones(len(region)) if self.metric == "cosine" else squared_norms(used)
            return _by_kernel(lambda some: used[some] @ transposed, diagonal, distinct, region, k)
        if self.metric == "cosine" and (is_empty := ~(Z != 0).any(1)).any():
            # An empty row has the cosine 0 with all others, so it gets an axis of its own.
            Z = side_by_side([Z, like(is_empty, Z)[:, None]])
        if is_searched_exactly(Z, k):  # The other search shuffles the rows to break ties.
            Z, squares = astype(Z, np.float64, copy=True), to_numpy(squared_norms(Z))
            # If most rows are at the origin, the others set the scale. Ties would slow a tree.
            typical = np.median(squares) or squares[squares > 0].min(initial=1)
            Z = distinct.jittered(region, Z, float(np.sqrt(typical / Z.shape[1])))
        return nearest_neighbors(Z, k, rng)

    def _strength(self, neighbors: Array) -> Array | float:
        """Return the weight of each neighbour, which under `mutual` follows the row's own rank."""
        if self.mutual in (False, "auto"):
            return 1.0
        ranks = np.arange(1, neighbors.shape[1] + 1)
        # The rank at which each neighbour names the row in turn, or 0.
        back = np.empty(neighbors.shape)
        for rows in slices(len(back), 2**18 // len(ranks) ** 2 + 1):
            own = np.arange(rows.start, rows.stop)[:, None, None]
            back[rows] = (neighbors[neighbors[rows]] == own) @ ranks.astype(np.float32)
        if self.mutual == "graded":
            return (back > 0) / np.sqrt(ranks * np.maximum(back, 1)) + ONE_SIDED_STRENGTH / ranks
        return np.where(back > 0, 1.0, WEAK_LINK_STRENGTH * (ranks <= WEAK_LINKS))


def _on_device(rows: Rows) -> Coordinates:
    return Coordinates(rows.X, backend=Backend(rows.device))


def _by_kernel(
    K: Callable[[slice], Matrix], diagonal: Array, distinct: DistinctRows, region: Array, k: int
) -> Array:
    """Return neighbours under d² = Kii + Kjj − 2Kij, whose first term changes no ranking."""
    diagonal = diagonal.astype(np.float64)
    # These rows have no coordinates to move, so the products of tiny vectors break the ties.
    noise = distinct.jittered(region, np.zeros((len(region), 4)))
    scaled_noise = noise.T * np.median(np.abs(diagonal)) / TIE_JITTER
    neighbors = np.empty((len(diagonal), k), dtype=np.intp)
    for rows in slices(len(diagonal), rows_per_chunk(32 * len(diagonal), 1024)):
        distances = diagonal - 2.0 * to_dense(K(rows))
        distances += noise[rows] @ scaled_noise
        np.fill_diagonal(distances[:, rows], np.inf)
        neighbors[rows] = smallest(distances, k)[0]
    return neighbors
