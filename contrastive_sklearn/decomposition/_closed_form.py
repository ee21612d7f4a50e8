"""The stages of the two closed-form estimators, whose feature map is fixed before the pairs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._linalg import Moments
from .._utils import (
    MatrixLike,
    Rows,
    StageCache,
    all_or_nothing,
    check_integer,
    is_dask,
    progress_bar,
)
from ..kernels import Builder, FeatureMap, KernelLike, builder_of
from ..pairs import Pairing, Part, SameRow
from . import _dask
from ._base import ContrastiveTransformer
from ._drift import Coverage, Probe
from ._fit import Fit
from ._links import LinkSearch
from ._moment_pass import MomentPass
from ._settings import Settings, settings_of
from ._subsample import check_subsample, default_subsample, subsampled

#: The links of more rows than this are not cached, since they would all be in memory at once.
_MOST_CACHED_ROWS = 2**20


def _takes_chunks(estimator: ClosedFormTransformer) -> bool:
    if estimator.__sklearn_tags__().input_tags.pairwise:
        raise AttributeError(
            "kernel='precomputed' cannot be fitted in chunks, since a chunk holds no kernel values "
            "among its own rows. Use fit, or a named or callable kernel."
        )
    return True


class ClosedFormTransformer(ContrastiveTransformer[Fit]):
    """An estimator whose feature map does not depend on the pairs, so that its moments add."""

    _ACCEPTS_DASK = True

    kernel: KernelLike
    kernel_params: dict[str, Any] | None
    landmarks: MatrixLike | None
    n_views: int | None
    #: A model that was stored without this parameter uses every row.
    subsample: int | str | None = None

    @available_if(_takes_chunks)
    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
    ) -> Self:
        """Add the pairs within a chunk of rows.

        The first chunk fixes the landmarks, the bandwidth and the exact kernel's sources, and a
        `DriftWarning` says if later chunks lie outside them. A change of `pairs`, the kernel, the
        landmarks, the blend or `random_state` is refused. The eigenproblem is solved when a result
        is next needed, with the parameters as they are during this call. `memory` is not used.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A chunk of rows.
        y, groups, times, node_ids : array-like of shape (n_samples,), default=None
            As in `fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            As in `fit`, and in the same unit for every chunk.
        nuisance : array-like of shape (n_samples,), default=None
            As in `fit`. An id may span chunks, and a chunk may hold a single id.

        Returns
        -------
        self : object
            The estimator. A chunk that is refused leaves it as it was.
        """
        metadata = {
            "y": y,
            "groups": groups,
            "times": times,
            "node_ids": node_ids,
            "nuisance": nuisance,
        }
        with all_or_nothing(self):
            pairing, cache = self._check_parameters(), StageCache()
            if self.__sklearn_is_fitted__():
                fit = self._continued()
                rows = self._rows(X, fit.pairing, metadata, sample_weight)
                rows = self._subsampled(rows, fit.pairing, fit.seed, fit.n_chunks)
                links = LinkSearch(fit.pairing, rows, fit.seed, _generator(fit.seed, fit.n_chunks))
                fit = replace(
                    fit, solver=self._solver(), n_components=self.n_components, verbose=self.verbose
                )
                if fit.coverages:
                    fit = fit.watching(Probe.of(rows, fit.pairing, fit.seed))
            else:
                min_rows = 2 if self.landmarks is None else 1
                rows = self._rows(
                    X, pairing, metadata, sample_weight, reset=True, min_rows=min_rows
                )
                links = self._links(pairing, rows, cache.seed(self.random_state), cache)
                fit = self._feature_map(links, cache)
            self._fit = self._nuisance(self._moments(fit, links, cache), links, cache)
        return self

    def _links(self, pairing: Pairing, rows: Rows, seed: int, cache: StageCache) -> LinkSearch:
        rows = replace(rows, is_kernel=self._builder().takes_gram)
        if rows.is_kernel and (is_dask(rows.X) or len(rows) != rows.X.shape[1]):
            raise ValueError(
                "kernel='precomputed' needs the square Gram matrix of the training rows, in "
                f"memory or as a memmap; got shape {rows.X.shape}."
            )
        sample = self._subsampled(rows, pairing.survey(rows), seed, 0)
        if sample is not rows:
            cache.narrow((len(sample), seed))
        return LinkSearch(pairing, sample, seed, _generator(seed, 0))

    def _subsampled(self, rows: Rows, pairing: Pairing, seed: int, chunk_number: int) -> Rows:
        size = self.subsample
        if isinstance(size, str):
            is_blended = self._blend_share(pairing) > 0
            size = default_subsample(rows, pairing, self._builder()) if is_blended else None
        return subsampled(rows, size, [seed, 8, chunk_number])

    def _feature_map(self, links: LinkSearch, cache: StageCache) -> Fit:
        rows, rng, blend = links.rows, np.random.default_rng(links.seed), self._blend(links)
        builder = replace(self._builder(), is_blended=blend is not None)
        if is_dask(rows.X):
            if builder.fits_on_rows:
                raise ValueError(
                    "An estimator given as `kernel` cannot be fitted on a Dask array. Fit it "
                    "first, and wrap it in FrozenEstimator."
                )
            rows = _dask.sample(rows, links.seed)
        if (chosen := builder.choose_rows(rows, rng)) is not rows:
            links.rows = chosen
        links.pairing.fit_sources(rows, links.seed, cache)

        def build() -> tuple[Pairing, FeatureMap]:
            pairing = links.pairing.fit(rows)
            with progress_bar("Feature map", 1, self.verbose, "stage") as bar:
                features = builder.build(chosen, pairing, rng)
                bar.update()
            if not features.holds_sources:
                pairing.forget_rows()  # Otherwise they would be stored, and sent to Dask's workers.
            return pairing, features

        pairing, features = cache.stage("feature map", (builder, links.seed), build)
        coverages = []
        if not rows.is_kernel and features.can_miss(rows.X.shape[1]):
            first = Probe.of(chosen, pairing, links.seed)
            coverages.append(Coverage.of(first, builder._given_landmarks(rows)))
        return Fit(
            pairing,
            features,
            links.seed,
            self._solver(),
            self.n_components,
            blend=blend,
            verbose=self.verbose,
            settings=self._settings(),
            coverages=tuple(coverages),
        )

    def _moments(self, fit: Fit, links: LinkSearch, cache: StageCache) -> Fit:
        rows, pairing, with_cross = links.rows, fit.pairing, fit.solver.needs_cross(fit.features)
        if fit.features.links_rows_itself and not with_cross:
            pairing = Pairing([Part(SameRow(), None, 1.0)])
        task = MomentPass.sized_for(
            len(rows), fit.features, pairing, with_cross, self.n_views, self.device
        )

        task.keeps_sample = fit.blend is not None

        def run() -> Moments:
            if is_dask(rows.X):
                seed = _seed(fit.seed, fit.n_chunks)
                return _dask.moments(task, pairing, rows, seed, self.verbose)
            found = replace(links, pairing=pairing)
            # An augmenter draws its views from the search's generator between one set of links and
            # the next. Finding all links first would then change the result.
            if cache.is_active and not pairing.augmenters and len(rows) <= _MOST_CACHED_ROWS:
                found.hold(cache)
            return task.run(rows.X, pairing.parts, found, found.rng, verbose=self.verbose)

        settings = with_cross, task.n_views, task.dtype, task.device, task.keeps_sample, links.seed
        return fit.with_chunk(cache.stage("moments", settings, run, "feature map"), len(rows))

    def _settings(self) -> Settings:
        names = "pairs", "kernel", "kernel_params", "n_landmarks", "landmarks", "random_state"
        # blend="auto" follows other parameters, so it is the share that must stay.
        return settings_of(self, *names) | {"blend_": self._blend_share(Pairing.of(self.pairs))}

    def _uses_labels(self, pairing: Pairing | None = None) -> bool:
        return super()._uses_labels(pairing) or self._builder().uses_labels

    def _builder(self) -> Builder:
        params = {} if self.kernel_params is None else self.kernel_params
        if not isinstance(params, Mapping):
            raise ValueError(f"kernel_params must be a dict or None; got {params!r}.")
        kind = builder_of(self.kernel)
        return kind(self.kernel, dict(params), self.n_landmarks, self.landmarks, self.pairs)

    def _check_parameters(self) -> Pairing:
        pairing = super()._check_parameters()
        for name in ("n_landmarks", "n_views"):
            if getattr(self, name) is not None:
                check_integer(getattr(self, name), name)
        builder = self._builder()
        builder.check(pairing)
        check_subsample(self.subsample, pairing, builder)
        if self._blend_share(pairing) and not builder.has_geometry:
            raise ValueError(
                f"blend={self.blend!r} mixes in the plain geometry of the rows, but under "
                f"kernel={self.kernel!r} X does not hold points. Leave blend at 'auto'."
            )
        return pairing

    def _default_for(self, name: str) -> object:
        return {} if name == "kernel_params" else super()._default_for(name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags


def _seed(seed: int, chunk_number: int) -> list[int]:
    """Return the seed of a chunk's pairs and views."""
    return [seed, 3, chunk_number]


def _generator(seed: int, chunk_number: int) -> np.random.Generator:
    return np.random.default_rng(_seed(seed, chunk_number))
