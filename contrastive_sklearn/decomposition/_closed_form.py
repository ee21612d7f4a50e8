"""The stages of the two closed-form estimators, whose feature map is fixed before the pairs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._utils import MatrixLike, Rows, StageCache, is_dask, progress_bar
from ..kernels import Builder, FeatureMap, KernelLike
from ..pairs import Pairing
from . import _dask
from ._drift import Coverage, can_miss, probe_of
from ._fit import Fit, Stream
from ._moment_pass import LinkSearch
from ._paired import ContrastiveTransformer, with_column_step
from ._settings import Settings, settings_of
from ._subsample import check_subsample, subsampled


class ClosedFormTransformer(ContrastiveTransformer[Fit]):
    """An estimator whose feature map does not depend on the pairs, so that its moments add."""

    kernel: KernelLike
    kernel_params: dict[str, Any] | None
    landmarks: MatrixLike | None
    #: A model that was stored without this parameter uses every row.
    subsample: int | str | None = None

    def _fewest_rows(self, is_chunk: bool, earlier: Fit | None) -> int:
        return 1 if earlier or (is_chunk and self.landmarks is not None) else 2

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
        links = super()._links(pairing, rows if earlier else with_column_step(rows), cache, earlier)
        seed = links.seed_of("subsample")
        links.rows = subsampled(links.rows, self.subsample, links.pairing, builder, seed)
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
            rows = _dask.sample(rows, seed)
        rows = with_column_step(rows)
        chosen = builder.choose_rows(rows, rng)
        links.rows = replace(links.rows, column_step=rows.column_step) if chosen is rows else chosen
        links.pairing.fit_sources(rows, seed, cache)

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
        if not rows.is_kernel and can_miss(features, rows.X.shape[1]):
            first = probe_of(chosen, pairing, seed)
            stream.coverages = (Coverage.of(first, builder.given_landmarks(rows)),)
        return Fit(pairing, features, seed, solver, stream)

    def _settings(self) -> Settings:
        names = "pairs", "kernel", "kernel_params", "n_landmarks", "landmarks", "random_state"
        return settings_of(self, *names, "blend")

    def _uses_labels(self, pairing: Pairing | None = None) -> bool:
        return super()._uses_labels(pairing) or self._builder().uses_labels

    def _builder(self) -> Builder:
        return Builder(
            self.kernel, self.kernel_params, self.n_landmarks, self.landmarks, self.pairs
        )

    def _blend_share(self, pairing: Pairing) -> float:
        share = super()._blend_share(pairing)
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
