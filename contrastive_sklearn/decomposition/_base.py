"""What the three transformers share: the flow through the stages, and the use of its result."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from .._storage import Estimator
from .._utils import (
    Array,
    Device,
    MatrixLike,
    MemoryLike,
    Rows,
    Seed,
    StageCache,
    Weighting,
    all_or_nothing,
    check_choice,
    check_device,
    check_integer,
    check_number,
    check_weights,
    gather_rows,
    is_dask,
    own_threads,
    tuning,
)
from ..pairs import NeighborPairs, Pairing, PairsLike
from . import _dask
from ._basis import Basis
from ._blend import Blend
from ._checks import check_rows_vary
from ._fit import Fit
from ._links import LinkSearch
from ._moment_pass import MomentPass
from ._nuisance import Nuisance
from ._projection import Projection
from ._score import pair_score
from ._settings import Settings
from ._solvers import Solver
from ._weighting import check_weighting, column_weights

#: The share of the plain geometry under blend="auto".
AUTO_BLEND = 0.72

F = TypeVar("F", bound=Fit)

_METADATA = {"groups": True, "times": True, "node_ids": True}
_FIT_METADATA = _METADATA | {"sample_weight": False, "nuisance": True}


class ContrastiveTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, Generic[F], metaclass=ABCMeta
):
    """Rows → links → feature map → moments → solve → blend → output.

    A subclass supplies the first three stages and the solver. A stage's result may come from the
    cache, so no stage writes to `self`.
    """

    __metadata_request__fit: ClassVar = _FIT_METADATA
    __metadata_request__partial_fit: ClassVar = _FIT_METADATA
    __metadata_request__score: ClassVar = _METADATA

    _ACCEPTS_DASK = False

    n_components: int
    pairs: PairsLike
    weighting: Weighting
    center: bool
    n_transform_views: int | None
    memory: MemoryLike
    device: Device
    verbose: bool
    random_state: Seed
    n_landmarks: int | None
    #: A model that was stored without this parameter has no blend.
    blend: float | str = 0
    nuisance_penalty: float | None = None
    _fit: F

    def fit(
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
        """Find the ordered features.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, labelled or not.
        y : array-like of shape (n_samples,), default=None
            Labels, read only by `LabelPairs`. For a second view, use `TwoViewEigenbasis`.
        groups, times, node_ids : array-like of shape (n_samples,), default=None
            What the pair source needs to know about each row. They never change the method.
        sample_weight : array-like of shape (n_samples,), default=None
            The mass of each row: a weight of w counts as w copies, and 0 leaves the row out. Each
            pair source says what that means for its pairs.
        nuisance : array-like of shape (n_samples,), default=None
            Ids of any type, such as subjects, batches or devices, that the features should not tell
            apart. They are read only under a `nuisance_penalty`, and may be missing for some rows.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it is left as it was.
        """
        metadata = {
            "y": y,
            "groups": groups,
            "times": times,
            "node_ids": node_ids,
            "nuisance": nuisance,
        }
        with all_or_nothing(self):
            pairing = self._check_parameters()
            rows = self._rows(X, pairing, metadata, sample_weight, reset=True, min_rows=2)
            cache = self._cache(rows)

            with own_threads(max(rows.X.shape)) if pairing.is_guess else nullcontext():
                links = self._links(pairing, rows, cache.seed(self.random_state), cache)
                fit = self._feature_map(links, cache)
                fit = self._nuisance(self._moments(fit, links, cache), links, cache)
                settings, after = (fit.solver, fit.nuisance_penalty), ("moments", "nuisance")
                basis = cache.stage("solve", settings, lambda: self._decompose(fit), *after)
                self._fit = self._output(fit, fit.blended(basis, cache), links)
        return self

    @abstractmethod
    def _links(self, pairing: Pairing, rows: Rows, seed: int, cache: StageCache) -> LinkSearch:
        """Return the search for the pairs among the rows."""

    @abstractmethod
    def _feature_map(self, links: LinkSearch, cache: StageCache) -> F:
        """Return a fit that has its fitted pairing and its feature map, which give its kernel."""

    @abstractmethod
    def _moments(self, fit: F, links: LinkSearch, cache: StageCache) -> F:
        """Return the fit with the moments of its features over the links added."""

    @abstractmethod
    def _solver(self) -> Solver:
        """Return the estimator's eigenproblem."""

    @abstractmethod
    def _has_default_kernel(self) -> bool:
        """Tell whether the kernel and its penalty leave the choice of method to the package."""

    @abstractmethod
    def _settings(self) -> Settings:
        """Return the parameters that the first chunk of a stream fixes."""

    def _blend_share(self, pairing: Pairing) -> float:
        """Return the share of the plain geometry: for "auto", none unless the pairs are a guess."""
        if not isinstance(self.blend, str):
            return check_number(self.blend, "blend", high=1)
        if self.blend != "auto":
            raise ValueError(f"blend must be 'auto' or a number in [0, 1]; got {self.blend!r}.")
        is_guess = pairing.is_guess
        return AUTO_BLEND if is_guess and self.center and self._has_default_kernel() else 0.0

    def _blend(self, links: LinkSearch) -> Blend | None:
        """Return the stage that hedges the slow functions, if there is to be one."""
        n_landmarks = min(self.n_landmarks or tuning.PLAIN_LANDMARKS, tuning.PLAIN_LANDMARKS)
        share = self._blend_share(links.pairing)
        follows_rows = self.n_landmarks is None
        return Blend(share, max(n_landmarks, 2), links.seed, follows_rows) if share else None

    def _nuisance(self, fit: F, links: LinkSearch, cache: StageCache) -> F:
        """Return the fit with its `nuisance_penalty`, and with the sums over these rows' ids."""
        if not self.nuisance_penalty:
            return replace(fit, nuisance_penalty=0.0)
        rows, seed = links.rows, [fit.seed, 6, fit.n_chunks]
        task = MomentPass.sized_for(len(rows), fit.features, fit.pairing)
        task.keeps_sample = fit.blend is not None
        run = partial(Nuisance.of, rows, fit.pairing, task, seed)
        found = cache.stage("nuisance", task.keeps_sample, run, "feature map")
        total = found if fit.nuisance is None else fit.nuisance + found
        return replace(fit, nuisance=total, nuisance_penalty=float(self.nuisance_penalty))

    def _decompose(self, fit: F) -> Basis:
        """Return every column that exists."""
        return fit.solve()

    def _output(self, fit: F, basis: Basis, links: LinkSearch) -> F:
        """Return the fit with the columns that were asked for."""
        n_classes = max(basis.n_classes, links.pairing.count_classes(links.rows))
        basis = fit.leading(replace(basis, n_classes=n_classes))
        column_weights(basis, self.weighting)  # A faulty callable fails now, not in transform.
        return replace(fit, solved=basis)

    def transform(self, X: MatrixLike) -> Array:
        """Return the ordered features of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Views, or clean rows if `n_transform_views` is set. A Dask array gives a lazy result.

        Returns
        -------
        features : ndarray of shape (n_samples, `n_components_`)
            Float32 for float32 input, otherwise float64.
        """
        fit = self._model()
        project = replace(self._output_map(fit), n_views=self._transform_views(fit.pairing))
        return _dask.map_rows(project, _dask.check_lazily(X, self), self, self.verbose)

    def score(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Measure on held-out pairs, without labels, how much of the pairs' structure is captured.

        The score is 2 E₊[k] − E[k²] for k = Σ max(λ, 0) f f' over the unweighted, centred columns.
        True eigenfunctions give Σ λ², and useless ones 0 or less. It always prefers weaker
        augmentation, so search the parameters of `pairs` with a supervised scorer only. The same
        holds for `nuisance_penalty`, since it rewards columns that identify the ids.

        E[k²] is taken between different rows. Under `GroupPairs` it is taken between different
        groups, so hold out whole groups, and several at a time.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Held-out rows, among which pairs are formed as in `fit`.
        y, groups, times, node_ids : array-like of shape (n_samples,), default=None
            As in `fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            A pair weighs the geometric mean of its rows' weights.

        Returns
        -------
        score : float
            Higher is better.
        """
        fit = self._model()
        if is_dask(X):
            raise ValueError("score takes rows in memory. Pass a held-out part, as X.compute().")
        metadata = {"y": y, "groups": groups, "times": times, "node_ids": node_ids}
        rows = self._rows(X, fit.pairing, metadata, min_rows=2)
        g = fit.projection(column_weights(fit.basis, "sqrt_eigenvalue"), self.device, centred=True)
        weights = check_weights(sample_weight, len(rows))
        rng = np.random.default_rng([fit.seed, 1])
        return pair_score(replace(g, allows_float32=False), rows, fit.locate(rows), weights, rng)

    def get_metadata_routing(self) -> MetadataRequest:
        """Get the metadata requests. An alias set for `fit` also serves `score`.

        So after `set_fit_request(groups="replicate")`, a search does not score on pairs made from
        its splitter's `groups`. An alias given to `set_score_request` takes precedence. The
        searches of scikit-learn 1.6 do not ask this method, and need the alias set for both.

        Returns
        -------
        routing : sklearn.utils.metadata_routing.MetadataRequest
            The requests of each method.
        """
        routing = super().get_metadata_routing()
        for name, alias in routing.fit.requests.items():
            if isinstance(alias, str) and routing.score.requests.get(name) is True:
                routing.score.add_request(param=name, alias=alias)
        return routing

    @property
    def eigenvalues_(self) -> Array:
        """One eigenvalue for each output column."""
        return self._model().basis.eigenvalues

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return len(self._model().basis)

    @property
    def blend_(self) -> float:
        """The share of the output that goes to the rows' plain geometry."""
        return blend.share if (blend := self._model().blend) else 0.0

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _model(self) -> F:
        """Return the fitted state. A caller reads it once, since another thread may replace it."""
        check_is_fitted(self)
        return self._fit

    def _continued(self) -> F:
        """Return the fitted state for `partial_fit` to go on from."""
        return self._fit.continued(type(self).__name__, self._settings())

    def _compact(self) -> None:
        if self.__sklearn_is_fitted__():
            self._fit = self._fit.compacted()

    def _output_map(self, fit: F) -> Projection:
        """Return the map from views to what `transform` gives."""
        return fit.projection(column_weights(fit.basis, self.weighting), self.device)

    def _fit_as_kernel(self, rows: Rows) -> None:
        """Fit on another estimator's rows, as its `kernel`."""
        if self.nuisance_penalty:
            raise ValueError(
                f"nuisance_penalty does not change the kernel of a {type(self).__name__}, which is "
                "all that is used here. Set it on the estimator that takes this one as `kernel`."
            )
        self.n_features_in_ = rows.X.shape[1]
        if rows.names is not None:
            self.feature_names_in_ = rows.names
        pairing, cache = self._check_parameters(), self._cache(rows)
        links = self._links(pairing, rows, cache.seed(self.random_state), cache)
        self._fit = self._kernel_stages(links, cache)

    def _kernel_stages(self, links: LinkSearch, cache: StageCache) -> F:
        """Run as many stages as `gram` needs."""
        return self._feature_map(links, cache)

    def _cache(self, rows: Rows) -> StageCache:
        """Return the cache of a fit on these rows, after checking that they vary."""
        check_rows_vary(rows.X)
        return StageCache(self.memory, rows)

    def _check_parameters(self) -> Pairing:
        """Check the parameters before any work is done, and return the unfitted pairing."""
        check_integer(self.n_components, "n_components")
        check_choice(self.center, "center", [True, False])
        check_weighting(self.weighting)
        if self.nuisance_penalty is not None:
            check_number(self.nuisance_penalty, "nuisance_penalty")
        if self.device is not None:
            check_device(self.device)
        pairing = Pairing.of(self.pairs)
        self._transform_views(pairing)
        self._blend_share(pairing)
        return pairing

    def _uses_labels(self, pairing: Pairing | None = None) -> bool:
        return (pairing or Pairing.of(self.pairs)).uses_labels

    def _transform_views(self, pairing: Pairing) -> int | None:
        if self.n_transform_views is None:
            return None
        if not pairing.augmenters:
            raise ValueError(
                "n_transform_views averages views of each row, but `pairs` has no augmenter to "
                "draw them. Leave it at None, or give `pairs` an augmenter."
            )
        return check_integer(self.n_transform_views, "n_transform_views")

    def _rows(
        self,
        X: MatrixLike,
        pairing: Pairing,
        metadata: Mapping[str, ArrayLike | None],
        sample_weight: ArrayLike | None = None,
        *,
        reset: bool = False,
        min_rows: int = 1,
    ) -> Rows:
        if is_dask(X) and not self._ACCEPTS_DASK:
            raise ValueError(
                f"{type(self).__name__} cannot be fitted on a Dask array. Pass its blocks to "
                "partial_fit, or use a memmap."
            )
        checked = _dask.check_lazily(X, self, reset=reset, min_rows=min_rows)
        if not self._uses_labels(pairing):
            metadata = {**metadata, "y": None}
        rows = gather_rows(
            checked, getattr(self, "feature_names_in_", None), sample_weight, **metadata
        )
        if self.nuisance_penalty and "nuisance" in metadata:  # Only the fitting methods take it.
            rows.require("nuisance", self)
        return rows

    def _default_for(self, name: str) -> object:
        return NeighborPairs() if name == "pairs" else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
