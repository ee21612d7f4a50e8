"""The pass over the data: pairs in, moments of their features out, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._compute import (
    NUMPY,
    Backend,
    ProgressBar,
    full_precision,
    progress_bar,
    rows_per_chunk,
    slices,
    thread_map,
    to_dense,
)
from .._input import Rows
from .._linalg import PAIRS_PER_VIEW, REGION_SIZE, SAMPLE_ROWS, Moments, PairSample, project_rows
from .._typing import Array, Device, DeviceArray, Matrix, issparse
from .._utils import StageCache
from ..augment import view_width
from ..kernels import FeatureMap
from ..pairs import Batch, Found, Links, Pairing, PairSampler, Part, batches
from ._graph import Graph

#: The views that an augmenter draws in all by default: some tens for each landmark.
TOTAL_VIEWS = 2**15
#: More views of one row add little, since the rows themselves then limit the precision.
MOST_VIEWS = 64
#: Past this many multiplications, float32 saves enough time to be worth its rounding.
FLOAT32_WORK = 4e9

#: The most bytes of features held at once.
_BATCH_BYTES = 2**28


#: The number that each random stage adds to a fit's seed, so that its draws are its own.
_STAGES = {"links": 3, "training": 4, "nuisance": 6, "subsample": 8, "moments": 9}


@dataclass
class LinkSearch:
    """The pairs among the rows of a chunk. They are found as they are read, unless they are held.

    So memory stays bounded for any number of rows, and a fit whose later stages are all cached
    never searches.
    """

    pairing: Pairing
    rows: Rows
    seed: int
    chunk_number: int
    held: list[tuple[int, Links]] | None = None
    #: The pairs as a graph, if that is the kernel.
    graph: Graph | None = None

    def seed_of(self, stage: str) -> list[int]:
        """Return the seed of a stage on this chunk."""
        return [self.seed, _STAGES[stage], self.chunk_number]

    def __iter__(self) -> Iterator[tuple[int, Links]]:
        if self.held is not None:
            return iter(self.held)
        return self.pairing.links(self.rows, np.random.default_rng(self.seed_of("links")))

    def hold(self, cache: StageCache) -> None:
        """Find all pairs now, or take them from the cache, and keep them."""
        if self.held is None:
            sources = [(part.pairs, part.share) for part in self.pairing.parts]
            settings = sources, self.rows.is_kernel, len(self.rows), self.seed
            self.held = cache.stage("links", settings, lambda: list(self))


@dataclass
class MomentPass:
    """How moments are taken. `n_views` views are drawn of each row that an augmenter sees."""

    features: FeatureMap
    with_cross: bool = True
    n_views: int = 1
    dtype: str = "float64"
    device: Device = None
    #: Whether the moments also carry a sample of the pairs, for a blend.
    keeps_sample: bool = False

    @classmethod
    def sized_for(
        cls,
        n_rows: int,
        features: FeatureMap,
        pairing: Pairing,
        with_cross: bool = True,
        n_views: int | None = None,
        device: Device = None,
    ) -> Self:
        """Return the pass whose precision, and by default whose views, suit so many rows."""
        if not pairing.augmenters:
            n_views = 1
        elif n_views is None:
            wanted = -(-TOTAL_VIEWS // n_rows)
            # The exact kernel has a feature for each source, so each source needs several views.
            n_views = int(np.clip(wanted, 8 if features.family == "sources" else 1, MOST_VIEWS))
        is_long = float(n_rows) * n_views * features.n_features**2 > FLOAT32_WORK
        # Listed views make every expectation exact, which float32 would spoil.
        is_sampled = all(views is None for views in pairing.listed_views)
        is_single = features.allows_float32 and is_long and is_sampled
        return cls(features, with_cross, n_views, "float32" if is_single else "float64", device)

    def run(
        self,
        X: Matrix,
        parts: list[Part],
        found: Found,
        rng: np.random.Generator,
        *,
        scale: Array | None = None,
        verbose: bool = False,
    ) -> Moments:
        """Return the moments of the pairs `found` in X, each row's features times its `scale`."""
        total = Moments.zeros(self.features.n_features, self.with_cross, self.dtype)
        with (
            full_precision(self._backend.device),
            progress_bar("Pairs and moments", None, verbose, "views") as bar,
        ):
            for number, links in found:
                part = parts[number]
                if self.keeps_sample:
                    sample = _sample_of(X, part, links, rng)
                    total.sample = sample if total.sample is None else total.sample + sample
                if part.views is not None:
                    self._add_exactly(total, X, part, links, scale)
                    continue
                n_views = 1 if part.augmenter is None else self.n_views
                if links.size == 1 and self.with_cross:
                    n_views = max(n_views, 2)

                def features_of(batch: Batch, part: Part = part) -> DeviceArray:
                    F = self._features(total, X, part, batch, rng, bar)
                    return F if scale is None else F * scale[batch.rows, None]

                # This total is an estimate, since the pairs are not all known yet.
                bar.total = X.shape[0] * n_views
                in_batches = batches(links, self._batch_rows(), n_views)
                add_batches(total, in_batches, features_of, self._backend)
                total.n_pairs += len(links.members) * max((links.size - 1), 1)
                total.squared_weight += links._squared_weight()
            bar.total = bar.n
        return total

    @property
    def _is_sparse(self) -> bool:
        """Whether the features are a SciPy sparse array, which stays on the CPU."""
        return self.features.family in ("states", "centres")

    @property
    def _backend(self) -> Backend:
        return NUMPY if self._is_sparse else Backend(self.device)

    def _batch_rows(self) -> int:
        width = 64 if self._is_sparse else self.features.n_features
        row_bytes = width * np.dtype(self.dtype).itemsize
        # A region of neighbours fits in one batch, so its rows are evaluated only once.
        return rows_per_chunk(3 * row_bytes, min(REGION_SIZE, _BATCH_BYTES // row_bytes))

    def _features(
        self,
        total: Moments,
        X: Matrix,
        part: Part,
        batch: Batch,
        rng: np.random.Generator,
        bar: ProgressBar,
    ) -> DeviceArray:
        """Return the features of one view of each row of a batch."""
        backend, n_rows = self._backend, len(batch.rows)
        if part.augmenter is None:
            width = 0 if issparse(X) else X.shape[1]
        else:
            width = view_width(X, [part.augmenter])
        row_bytes = 24 * (self.features.n_features + width)
        chunks = list(slices(n_rows, rows_per_chunk(2 * row_bytes, self.features.block_rows)))
        probe, origin = np.empty(n_rows), to_dense(X[:1]).astype(np.float64)
        is_array = backend.device is None and not self._is_sparse
        F = np.empty((n_rows, self.features.n_features), self.dtype) if is_array else None

        def compute(chunk: slice) -> DeviceArray | None:
            views = part.view(X[batch.rows[chunk]], rng)
            if not total.pairs_differ:
                # A large constant column would round the others away, so a row is subtracted.
                probe[chunk] = project_rows(views if issparse(views) else views - origin)
            block = self.features(views, backend, self.dtype)
            bar.update(views.shape[0])
            if F is None:
                return block
            F[chunk] = block
            return None

        # Views are drawn in order from one generator, so an augmenter rules out threads.
        is_parallel = self.features.is_thread_safe and part.augmenter is None
        blocks = list(thread_map(compute, chunks, is_parallel and backend.device is None))
        total.pairs_differ = total.pairs_differ or _any_pair_differs(probe, batch)
        if F is not None:
            return F
        return sparse.vstack(blocks, "csr") if self._is_sparse else backend.xp.cat(blocks)

    def _add_exactly(
        self, total: Moments, X: Matrix, part: Part, links: Links, scale: Array | None
    ) -> None:
        """Add pairs whose augmenter lists its views, by first finding the views' joint table.

        That table is the cross moment of the features p(view | row).
        """
        views, augmenter = part.views, part.augmenter
        assert views is not None
        assert augmenter is not None

        def table_of(batch: Batch) -> Matrix:
            listed = augmenter._list_views(X[batch.rows])
            assert listed is not None
            table = listed[1]
            table = sparse.csr_array(table) if issparse(table) else np.asarray(table, float)
            return table if scale is None else table * scale[batch.rows, None]

        table = Moments.zeros(len(views))
        limit = rows_per_chunk(24 * len(views), 8192)
        add_batches(table, batches(links, limit, 2 if links.size == 1 else 1), table_of, NUMPY)
        assert table.cross is not None
        possible = np.flatnonzero(table.first > 0)
        joint = sparse.csr_array(np.maximum(table.cross[np.ix_(possible, possible)], 0))
        F = self.features(views[possible], self._backend, self.dtype)
        total.add_graph(F, joint, self._backend)
        total.n_pairs = np.inf
        total.pairs_differ |= bool(joint.diagonal().sum() < (1 - 1e-12) * joint.sum())


def _sample_of(X: Matrix, part: Part, links: Links, rng: np.random.Generator) -> PairSample:
    """Return a sample of the pairs. Plain edges are taken as they are; others are drawn."""
    if part.augmenter is None and links.size <= 2:
        return PairSample.of(X, links.members[:, [0, -1]], links.weight, rng)
    sampler, n_pairs = PairSampler(Pairing([part]), X, [(0, links)]), SAMPLE_ROWS
    if part.augmenter is None:
        n_pairs *= PAIRS_PER_VIEW
        views, ends = X, sampler.choose(n_pairs, rng)[0]
    else:
        n_pairs //= 2
        views = sampler.view(*sampler.choose(n_pairs, rng), rng)
        ends = np.arange(2 * n_pairs).reshape(-1, 2)
    return PairSample.of(views, ends, np.full(n_pairs, links.weight.sum() / n_pairs), rng)


def add_batches(
    total: Moments,
    in_batches: Iterable[Batch],
    features_of: Callable[[Batch], DeviceArray],
    backend: Backend,
) -> None:
    """Add the pairs of each batch to the moments."""
    open_sum, open_rows = np.zeros_like(total.first), 0
    for batch in in_batches:
        F, is_whole = features_of(batch), len(batch.rows) >= batch.size
        if batch.joint is not None:
            total.add_graph(F, batch.joint, backend)
        elif batch.uneven is not None:
            part_sum = total.add_uneven_groups(F, batch.size, *batch.uneven, backend)
        elif is_whole:
            total.add_groups(F, batch.size, batch.mass)
        else:
            part_sum = total.add_part_of_group(F, batch.size, batch.mass)
        del F  # Otherwise two batches of features would be in memory at once.
        if not is_whole:
            open_sum, open_rows = open_sum + part_sum, open_rows + len(batch.rows)
            if open_rows == batch.size:
                total.close_group(open_sum)
                open_sum, open_rows = np.zeros_like(open_sum), 0


def _any_pair_differs(probe: Array, batch: Batch) -> bool:
    if batch.joint is not None:
        firsts = np.repeat(probe, np.diff(batch.joint.indptr))
        return bool((firsts != probe[batch.joint.indices]).any())
    runs = probe.reshape(-1, min(batch.size, len(probe)))
    return batch.size == 1 or bool((runs != runs[:, :1]).any())
