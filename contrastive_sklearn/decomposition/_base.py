"""What all the transformers share: the flow through the stages, and the use of its result."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compute import check_device, on_device
from .._input import Rows, check_choice, check_integer, check_number, is_auto, is_dask
from .._linalg import Moments
from .._storage import Estimator
from .._typing import Array, Device, Matrix, MatrixLike, MemoryLike, Seed, Weighting
from .._utils import StageCache, all_or_nothing
from ..pairs import SINGLE_ROWS, Pairing, hedge
from . import _dask, _nuisance
from ._basis import Basis
from ._checks import check_rows_vary
from ._drift import Probe
from ._fit import Fit
from ._moment_pass import LinkSearch, MomentPass
from ._projection import Projection
from ._score import pair_score
from ._settings import Settings, refuse_changes
from ._solvers import Solver
from ._weighting import check_weighting, column_weights

F = TypeVar("F", bound=Fit)
#: What came with X, by name. It holds y too, which for two views is a matrix.
Metadata: TypeAlias = Mapping[str, Any]

#: The links of more rows than this are not cached, since they would all be in memory at once.
_MOST_CACHED_ROWS = 2**20
#: For this X, `transform` returns no rows, in the container that `set_output` has chosen.
NO_ROWS = np.empty((0, 0))


class StagedTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, Generic[F], metaclass=ABCMeta
):
    """Rows → links → feature map → moments → solve → blend → output.

    A stage's result may come from the cache, so no stage writes to `self`. Where a subclass lacks
    one of the parameters below, its value here holds.
    """

    #: The `method` of the estimator's `Solver`.
    _METHOD: ClassVar[str]

    n_components: int
    weighting: Weighting
    memory: MemoryLike
    device: Device
    verbose: bool
    random_state: Seed
    n_landmarks: int | None
    center: bool = True
    regularization: float | str = 0.0
    n_views: int | None = None
    n_transform_views: int | None = None
    nuisance_penalty: float | None = None
    _fit: F

    def _run(
        self, X: MatrixLike, metadata: Metadata, sample_weight: ArrayLike | None, is_chunk: bool
    ) -> Self:
        """Run the stages for `fit` or, if the rows are a chunk, for `partial_fit`."""
        with all_or_nothing(self):
            pairing, earlier = self._check_parameters(), None
            if is_chunk and self.__sklearn_is_fitted__():
                earlier = self._fit
                refuse_changes(earlier.running.settings, self._settings())
            fewest = self._fewest_rows(is_chunk, earlier)
            rows = self._rows(
                X, pairing, metadata, sample_weight, reset=not earlier, min_rows=fewest
            )
            if fewest > 1:
                check_rows_vary(rows.X)
            self._fit = self._stages(pairing, rows, earlier, is_chunk)
        return self

    def _stages(self, pairing: Pairing, rows: Rows, earlier: F | None, is_chunk: bool) -> F:
        """Return the fit on checked rows."""
        rows = replace(rows, device=self._solver().device)
        cache = StageCache(None if is_chunk else self.memory, rows)
        with on_device(self.device):
            links = self._links(pairing, rows, cache, earlier)
            fit = self._moments(self._feature_map(links, cache, earlier), links, cache)
            return self._output(self._nuisance(fit, links, cache), links, cache, is_chunk)

    def _fewest_rows(self, is_chunk: bool, earlier: F | None) -> int:
        """Return the rows that a call needs: two if they fix the feature map, otherwise one."""
        return 1 if earlier else 2

    @abstractmethod
    def _rows(
        self,
        X: MatrixLike,
        pairing: Pairing,
        metadata: Metadata,
        sample_weight: ArrayLike | None = None,
        *,
        reset: bool = False,
        min_rows: int = 1,
    ) -> Rows:
        """Return the validated rows, with the metadata that `pairing` reads."""

    def _links(
        self, pairing: Pairing, rows: Rows, cache: StageCache, earlier: F | None
    ) -> LinkSearch:
        """Return the search for the pairs among the rows."""
        if earlier is None:
            self._survey(pairing, rows)
            return LinkSearch(pairing, rows, cache.seed(self.random_state), 0)
        return LinkSearch(earlier.pairing, rows, earlier.seed, earlier.running.n_chunks)

    def _survey(self, pairing: Pairing, rows: Rows) -> None:
        pairing.survey(rows)
        if self._hedges():
            hedge(pairing, rows, solver_refuses=self._METHOD == "slowest")

    def _hedges(self) -> bool:
        """Tell whether the fit decides for itself how far to trust the pairs."""
        return False

    @abstractmethod
    def _feature_map(self, links: LinkSearch, cache: StageCache, earlier: F | None) -> F:
        """Return a fit that has its fitted pairing and its feature map, which give its kernel."""

    def _continued(self, earlier: F, probes: list[Probe]) -> F:
        """Return the earlier fit, or refuse a chunk that lies outside its landmarks."""
        seen = zip(earlier.running.coverages, probes, strict=False)
        coverages = tuple(coverage and coverage.after(probe) for coverage, probe in seen)
        solver = self._solver(earlier.solver.blend, earlier.solver.n_plain)
        return replace(earlier, solver=solver, stream=replace(earlier.running, coverages=coverages))

    def _moments(self, fit: F, links: LinkSearch, cache: StageCache) -> F:
        """Return the fit with the moments of its features over the links added."""
        rows, with_cross = links.rows, fit.solver.needs_cross(fit.features)
        # A stored chain through centres does not follow the pairs.
        pairing = (
            SINGLE_ROWS if fit.features.family == "centres" and not with_cross else fit.pairing
        )
        task = MomentPass.sized_for(
            len(rows), fit.features, pairing, with_cross, self.n_views, self.device
        )
        task.keeps_sample = fit.solver.blend > 0 or self._METHOD == "canonical"

        def run() -> Moments:
            if is_dask(rows.X):
                return _dask.moments(task, pairing, rows, links.seed_of("moments"), self.verbose)
            found = replace(links, pairing=pairing)
            if cache.is_active and len(rows) <= _MOST_CACHED_ROWS:
                found.hold(cache)
            rng = np.random.default_rng(links.seed_of("moments"))
            return task.run(rows.X, pairing.parts, found, rng, verbose=fit.solver.verbose)

        settings = with_cross, task.n_views, task.dtype, task.device, task.keeps_sample, links.seed
        return fit.with_chunk(cache.stage("moments", settings, run, "feature map"), rows)

    def _nuisance(self, fit: F, links: LinkSearch, cache: StageCache) -> F:
        """Return the fit with the sums over these rows' `nuisance` ids added."""
        if not self.nuisance_penalty:
            return fit
        stream, task = fit.running, MomentPass.sized_for(len(links.rows), fit.features, fit.pairing)
        task.keeps_sample = fit.solver.blend > 0
        run = partial(_nuisance.measure, links.rows, fit.pairing, task, links.seed_of("nuisance"))
        sums, sample = cache.stage("nuisance", task.keeps_sample, run, "feature map")
        if stream.id_sums is not None:
            sums = stream.id_sums + sums
        if stream.id_sample is not None:
            sample = stream.id_sample if sample is None else stream.id_sample + sample
        return replace(fit, stream=replace(stream, id_sums=sums, id_sample=sample))

    def _output(self, fit: F, links: LinkSearch, cache: StageCache, is_chunk: bool) -> F:
        """Return the fit with the columns that were asked for. After a chunk, those wait."""
        if is_chunk:
            return fit
        basis = fit.solve(cache)
        n_classes = max(basis.n_classes, links.pairing.count_classes(links.rows))
        basis = self._leading(fit, replace(basis, n_classes=n_classes))
        column_weights(basis, self.weighting)  # A faulty callable fails now, not in transform.
        return replace(fit, solved=basis)

    def _leading(self, fit: F, basis: Basis) -> Basis:
        return fit.leading(basis)

    def _solver(self, blend: float = 0.0, n_plain: int | None = None) -> Solver:
        return Solver(
            self._METHOD,
            self.center,
            np.nan if isinstance(self.regularization, str) else self.regularization,
            float(self.nuisance_penalty or 0),
            blend,
            n_plain,
            self.n_components,
            None if self.device is None else str(self.device),
            self.verbose,
        )

    @abstractmethod
    def _settings(self) -> Settings:
        """Return the parameters that the first chunk of a stream fixes."""

    def _check_parameters(self) -> Pairing:
        """Check the parameters before any work is done, and return the unfitted pairing."""
        check_integer(self.n_components, "n_components")
        check_choice(self.center, "center", [True, False])
        check_weighting(self.weighting)
        if not (self._METHOD == "canonical" and is_auto(self.regularization)):
            check_number(self.regularization, "regularization")
        if self.nuisance_penalty is not None:
            check_number(self.nuisance_penalty, "nuisance_penalty")
        if self.n_views is not None:
            check_integer(self.n_views, "n_views")
        if self.device is not None:
            check_device(self.device)
        return SINGLE_ROWS

    def _project(self, project: Projection, X: Matrix) -> Array:
        """Return the output for checked rows. It is lazy if X is, unless it must be a frame."""
        if X is NO_ROWS:
            return np.empty((0, len(project.offset)))
        if not is_dask(X):
            return project(X, self.verbose)
        lazy = _dask.map_rows(project, X)
        return lazy if isinstance(self.transform(NO_ROWS), np.ndarray) else lazy.compute()

    def _checked(self, X: MatrixLike) -> Matrix:
        return X if X is NO_ROWS else _dask.check_lazily(X, self)

    def _score(self, fit: Fit, rows: Rows, weights: Array) -> float:
        g = fit.projection(column_weights(fit.basis, "sqrt_eigenvalue"), self.device, centred=True)
        located = fit.locate(rows, self.__sklearn_tags__().input_tags.pairwise)
        rng = np.random.default_rng([fit.seed, 1])
        return pair_score(replace(g, allows_float32=False), rows, located, weights, rng)

    @property
    def eigenvalues_(self) -> Array:
        """One eigenvalue for each output column."""
        return self._model().basis.eigenvalues

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return len(self.eigenvalues_)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _model(self) -> F:
        """Return the fitted state. A caller reads it once, since another thread may replace it."""
        check_is_fitted(self)
        return self._fit

    def _held_out_model(self) -> Fit:
        """Return the fitted state in the form in which held-out rows are measured."""
        return self._model()

    def _transform_views(self, pairing: Pairing) -> int | None:
        if self.n_transform_views is None:
            return None
        if not pairing.augmenters:
            raise ValueError(
                "n_transform_views averages views of each row, but `pairs` has no augmenter to "
                "draw them. Leave it at None, or give `pairs` an augmenter."
            )
        return check_integer(self.n_transform_views, "n_transform_views")

    def _compact(self) -> None:
        if self.__sklearn_is_fitted__():
            self._fit = self._model().compacted()

    def _default_for(self, name: str) -> object:
        return {} if name in ("kernel_params", "net_params") else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
