"""The stages of the two closed-form estimators, whose feature map is fixed before the pairs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from .._compute import SMALL, draw_seed, own_threads, progress_bar
from .._input import Rows, is_dask
from .._typing import MatrixLike
from .._utils import StageCache, without_underflow
from ..kernels import Builder, FeatureMap, KernelLike, Span
from ..pairs import Pairing
from . import _dask
from ._checks import check_rows_vary
from ._drift import Coverage, can_miss, probe_of
from ._fit import Fit, Stream
from ._graph import Graph
from ._moment_pass import LinkSearch
from ._paired import AUTO_BLEND, ContrastiveTransformer, with_column_step
from ._pool import rows_of, with_rows
from ._settings import Settings, settings_of
from ._solvers import Solver
from ._subsample import check_subsample, gathered_size, subsampled
from ._weighting import GRAPH_BLOCK


class ClosedFormTransformer(ContrastiveTransformer[Fit]):
    """An estimator whose feature map does not depend on the pairs, so that its moments add."""

    kernel: KernelLike
    kernel_params: dict[str, Any] | None
    landmarks: MatrixLike | None
    #: A model that was stored without this parameter uses every row.
    subsample: int | str | None = None

    def _fewest_rows(self, is_chunk: bool, earlier: Fit | None) -> int:
        return 1 if earlier or (is_chunk and self.landmarks is not None) else 2

    def _stages(self, pairing: Pairing, rows: Rows, earlier: Fit | None, is_chunk: bool) -> Fit:
        pool = earlier.running.pool if earlier else None
        is_graph = (
            bool(pool) or (earlier.features.family if earlier else self._builder().kind) == "graph"
        )
        if is_graph and not pairing.neighbors and (is_chunk or is_dask(rows.X)):
            raise ValueError(
                f"Under {type(self.pairs).__name__}, kernel='graph' needs all rows at once and in "
                "memory, since a sample of them would break the pairs. Call fit on an array, or "
                "use kernel='rbf'."
            )
        if not (is_graph and is_chunk):
            # A fit on neighbours is a long series of small steps, unless the user adds large ones.
            is_small = is_graph or (self.n_landmarks or 0) <= SMALL
            with own_threads(pairing.guessed > 0 and is_small and not self._builder().fits_on_rows):
                return super()._stages(pairing, rows, earlier, is_chunk)
        # A graph cannot be added to. So a chunk joins a sample, on which the stages run later.
        seed = earlier.seed if earlier else draw_seed(self.random_state)
        pool = with_rows(pool, rows, gathered_size(rows, self.subsample), seed)
        waiting = clone(self).set_params(random_state=seed, memory=None, subsample=None)
        stream = Stream(self._settings(), pool=pool, waiting=waiting)
        return Fit(pairing, Span(None, np.empty(0)), seed, self._solver(), stream)

    @without_underflow
    def _model(self) -> Fit:
        return _solved(super()._model())

    def _links(
        self, pairing: Pairing, rows: Rows, cache: StageCache, earlier: Fit | None
    ) -> LinkSearch:
        builder = self._builder()
        rows = replace(rows, is_kernel=builder.kind == "precomputed")
        if rows.is_kernel and (is_dask(rows.X) or len(rows) != rows.X.shape[1]):
            raise ValueError(
                "kernel='precomputed' needs the square Gram matrix of the training rows, in "
                f"memory or as a memmap; got shape {rows.X.shape}."
            )
        size = self.subsample
        if builder.kind == "graph" and not earlier:
            size = gathered_size(rows, size) if is_dask(rows.X) else size
            for part in pairing.parts:
                if getattr(part.pairs, "mutual", None) == "auto":
                    part.pairs.set_params(mutual="graded")
        links = super()._links(
            pairing, rows if earlier else with_column_step(rows, cache), cache, earlier
        )
        seed = links.seed_of("subsample")
        links.rows = subsampled(links.rows, size, links.pairing, builder, seed)
        if len(links.rows) < len(rows):
            cache.narrow((len(links.rows), seed))
        return links

    def _feature_map(self, links: LinkSearch, cache: StageCache, earlier: Fit | None) -> Fit:
        rows, seed = links.rows, links.seed
        if earlier is not None:
            is_watched = any(earlier.running.coverages)
            probes = [probe_of(rows, earlier.pairing, seed)] if is_watched else []
            return self._continued(earlier, probes)
        solver, rng = self._solver_for(links.pairing), np.random.default_rng(seed)
        builder = replace(self._builder(), role="blend" if solver.blend else "alone")
        if is_dask(rows.X):
            if builder.fits_on_rows:
                raise ValueError(
                    "An estimator given as `kernel` cannot be fitted on a Dask array. Fit it "
                    "first, and wrap it in FrozenEstimator."
                )
            rows = _dask.sample(rows, seed, len(rows) if builder.kind == "graph" else 0)
        rows = with_column_step(rows, cache)
        chosen = builder.choose_rows(rows, rng)
        links.rows = replace(links.rows, column_step=rows.column_step) if chosen is rows else chosen
        links.pairing.fit_sources(rows, seed, cache)

        if builder.kind == "graph":
            links.rows = rows
            return self._on_graph(links, cache, solver)

        def build() -> tuple[Pairing, FeatureMap]:
            pairing = links.pairing.fit(rows)
            with progress_bar("Feature map", 1, self.verbose, "stage") as bar:
                features = builder.build(chosen, pairing, rng)
                bar.update()
            if features.family != "sources":
                pairing.forget_rows()  # Otherwise they would be stored, and sent to Dask's workers.
            return pairing, features

        pairing, features = cache.stage("feature map", (builder, seed), build)
        stream = Stream(self._settings())
        if self.landmarks is None and not rows.is_kernel and can_miss(features, rows.X.shape[1]):
            stream.coverages = (Coverage.of(probe_of(chosen, pairing, seed)),)
        return Fit(pairing, features, seed, solver, stream)

    def _on_graph(self, links: LinkSearch, cache: StageCache, solver: Solver) -> Fit:
        """Return the fit whose feature map is the slow functions of the graph of the pairs."""
        builder, pairing, rng = self._builder(), links.pairing, np.random.default_rng(links.seed)
        # The sparse solve finds whole blocks of functions, and a blend takes only the first.
        n_blocks = 1 if solver.blend else -(-self.n_components // GRAPH_BLOCK)
        count = GRAPH_BLOCK * 2 ** (n_blocks - 1).bit_length()

        def build() -> Graph:
            with progress_bar("Graph", 1, self.verbose, "stage") as bar:
                graph = Graph.fit(links.rows, pairing, builder, count, rng)
                bar.update()
            return graph

        settings = builder, pairing.parts, count, links.seed
        links.graph = graph = cache.stage("feature map", settings, build)
        solver.blend = self._blend_share(pairing, round(1 - graph.share, 2))
        solver.gamma = (self.kernel_params or {}).get("gamma")
        stream, rows = Stream(self._settings()), links.rows
        if pairing.neighbors:
            stream.pool = with_rows(None, rows, gathered_size(rows, self.subsample), links.seed)
        return Fit(pairing, graph.features, links.seed, solver, stream)

    def _moments(self, fit: Fit, links: LinkSearch, cache: StageCache) -> Fit:
        if links.graph is None:
            return super()._moments(fit, links, cache)
        moments, sample = links.graph.moments, links.graph.sample
        if fit.solver.blend:
            moments = replace(moments, sample=replace(sample, views=links.rows.X[sample.views]))
        return fit.with_chunk(moments, links.rows)

    def _settings(self) -> Settings:
        names = "pairs", "kernel", "kernel_params", "n_landmarks", "landmarks", "random_state"
        return settings_of(self, *names, "blend")

    def _uses_labels(self, pairing: Pairing | None = None) -> bool:
        return super()._uses_labels(pairing) or self._builder().uses_labels

    def _builder(self) -> Builder:
        kernel, params = self.kernel, self.kernel_params
        if isinstance(kernel, str) and kernel in ("auto", "exact"):
            neighbors = Pairing.of(self.pairs).neighbors
            if kernel == "exact":
                kernel = "graph" if neighbors else kernel
            # A graph would call the space in `transform`. Beside a graph, γ belongs to the blend.
            elif neighbors and neighbors.space is None and (not params or self._is_blended()):
                Builder("rbf", params, None)
                kernel, params = "graph", None
            else:
                kernel = "rbf"
        return Builder(kernel, params, self.n_landmarks, self.landmarks, self.pairs)

    def _hedges(self) -> bool:
        return super()._hedges() and self._builder().takes_points

    def _is_blended(self) -> bool:
        return super()._blend_share(Pairing.of(self.pairs)) > 0

    def _blend_share(self, pairing: Pairing, if_guessed: float = AUTO_BLEND) -> float:
        share = super()._blend_share(pairing, if_guessed)
        if self._builder().takes_points:
            return share
        if share and self.blend != "auto":
            raise ValueError(
                f"blend={self.blend!r} mixes in the plain geometry of the rows, but under "
                f"kernel={self.kernel!r} X does not hold points. Leave blend at 'auto'."
            )
        return 0.0

    def _check_parameters(self) -> Pairing:
        pairing, builder = super()._check_parameters(), self._builder()
        builder.check(pairing)
        check_subsample(self.subsample, pairing, builder)
        return pairing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags


def _solved(fit: Fit) -> Fit:
    """Return a fit or, if its graph waits for the rows that it has gathered, the fit on those."""
    if fit.stream is None or (waiting := fit.stream.waiting) is None:
        return fit
    if not waiting.__sklearn_is_fitted__():
        assert fit.stream.pool is not None
        rows = rows_of(fit.stream.pool)
        check_rows_vary(rows.X)
        pairing = waiting._check_parameters()
        solved = waiting._stages(pairing, rows, None, False)
        waiting._fit = replace(solved, stream=replace(solved.stream, pool=None))
    return waiting._fit
