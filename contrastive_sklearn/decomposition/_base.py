"""What the three estimators share: validation, caching, the choice of columns, and their use."""

import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._storage import Estimator
from .._utils import (
    Array,
    Matrix,
    all_or_nothing,
    cached,
    check_choice,
    check_device,
    check_integer,
    check_rows,
    check_weights,
    device_is_present,
    draw_seed,
    issparse,
    slices,
    to_dense,
)
from ..pairs import NeighborPairs, Pairing, Rows
from . import _dask
from ._basis import Basis
from ._model import Model, Projection
from ._score import pair_score

_METADATA = {"groups": True, "times": True, "node_ids": True}
#: Between this size and its inverse, sums of squares neither overflow nor underflow.
_LARGEST = 1e120


class ContrastiveTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, metaclass=ABCMeta
):
    """Rows → pairs → feature map → moments → eigenproblem → ordered, weighted columns.

    A subclass supplies `_fit_model`, the steps up to the eigenproblem.
    """

    __metadata_request__fit: ClassVar = _METADATA
    __metadata_request__partial_fit: ClassVar = _METADATA
    __metadata_request__score: ClassVar = _METADATA

    #: Parameters that `_fit_model` does not read, which therefore stay out of the cache key.
    _AFTER_SOLVING: ClassVar[set[str]] = {
        "n_components",
        "weighting",
        "n_transform_views",
        "verbose",
        "memory",
    }
    _ACCEPTS_DASK = False

    n_components: int
    pairs: Any
    weighting: Any
    center: bool
    n_transform_views: int | None
    memory: Any
    device: Any
    verbose: bool
    random_state: Any

    @abstractmethod
    def _fit_model(self, rows: Rows, pairing: Pairing, seed: int) -> Model:
        """Fit the pairing, and return a solved model with every column there is.

        The result may come from the cache, so this must not write to `self`.
        """

    def _solve(self, model: Model) -> Model:
        """Return the model with its basis; only subclasses that postpone the solve need this."""
        return model

    def fit(
        self, X: Matrix, y: Any = None, groups: Any = None, times: Any = None, node_ids: Any = None
    ) -> Self:
        """Find the ordered features.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, labelled or not.
        y : array-like of shape (n_samples,), default=None
            Labels, read only by `LabelPairs`.
        groups, times, node_ids : array-like of shape (n_samples,), default=None
            What the pair source needs to know about each row. They never change the method.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it is left as it was.
        """
        with all_or_nothing(self):
            pairing = self._check_parameters()
            rows = self._rows(X, pairing, y, groups, times, node_ids, reset=True, min_rows=2)
            self._keep(self._cached_model(rows, pairing))
        return self

    def transform(self, X: Matrix) -> Array:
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
        check_is_fitted(self)
        project = replace(self._output_map(), n_views=self._transform_views())
        if _dask.is_dask(X):
            return _dask.map_rows(project, _dask.check_blocks(X, self), self.n_components_)
        return project(check_rows(X, self, largest=_LARGEST), self.verbose)

    def score(
        self,
        X: Matrix,
        y: Any = None,
        groups: Any = None,
        times: Any = None,
        node_ids: Any = None,
        sample_weight: Any = None,
    ) -> float:
        """Measure on held-out pairs, without labels, how much of the pairs' structure is captured.

        The score is 2 E₊[k] − E[k²] for k = Σ max(λ, 0) f f' over the unweighted, centred columns.
        True eigenfunctions give Σ λ², and useless ones 0 or less. It always prefers weaker
        augmentation, so search the parameters of `pairs` with a supervised scorer only.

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
        check_is_fitted(self)
        if _dask.is_dask(X):
            raise ValueError("score takes rows in memory. Pass a held-out part, as X.compute().")
        model, basis = self._solved()
        rows = self._rows(X, model.pairing, y, groups, times, node_ids, min_rows=2)
        g = self._projection(np.sqrt(np.maximum(basis.invariance, 0)), centred=True)
        weights = check_weights(sample_weight, len(rows))
        rng = np.random.default_rng([model.seed, 1])
        return pair_score(replace(g, allows_float32=False), rows, self._located(rows), weights, rng)

    def get_metadata_routing(self) -> Any:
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
        return self._solved()[1].eigenvalues

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return len(self._solved()[1])

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _check_parameters(self) -> Pairing:
        """Check the parameters before any work is done, and return the unfitted pairing."""
        check_integer(self.n_components, "n_components")
        check_choice(self.center, "center", [True, False])
        self._check_weighting()
        if self.device is not None:
            check_device(self.device)
        pairing = Pairing.of(self.pairs)
        self._transform_views(pairing)
        return pairing

    def _cached_model(self, rows: Rows, pairing: Pairing) -> Model:
        check_rows_vary(rows.X)
        seed = draw_seed(self.random_state)
        key = {k: v for k, v in self.get_params(False).items() if k not in self._AFTER_SOLVING}
        if self.random_state is not None:
            key["random_state"] = seed
        key["estimator"] = type(self)
        return cached(self.memory, (key, rows), lambda: self._fit_model(rows, pairing, seed))

    def _fit_as_kernel(self, rows: Rows) -> Self:
        """Fit on another estimator's rows, as its `kernel`. The columns then go unused."""
        self.n_features_in_ = rows.X.shape[1]
        if rows.names is not None:
            self.feature_names_in_ = rows.names
        self._state = [self._kernel_model(rows, self._check_parameters())]
        return self

    def _kernel_model(self, rows: Rows, pairing: Pairing) -> Model:
        """Return a model that suffices for `gram`."""
        return self._cached_model(rows, pairing)

    def _uses_labels(self, pairing: Pairing) -> bool:
        return pairing.uses_labels

    def _check_weighting(self) -> None:
        if not callable(self.weighting):
            check_choice(self.weighting, "weighting", ["auto", "unit", "sqrt_eigenvalue"])

    def _transform_views(self, pairing: Pairing | None = None) -> int | None:
        if self.n_transform_views is None:
            return None
        if not (pairing or self._solved()[0].pairing).augmenters:
            raise ValueError(
                "n_transform_views averages views of each row, but `pairs` has no augmenter to "
                "draw them. Leave it at None, or give `pairs` an augmenter."
            )
        return check_integer(self.n_transform_views, "n_transform_views")

    def _rows(
        self,
        X: Matrix,
        pairing: Pairing,
        y: Any = None,
        groups: Any = None,
        times: Any = None,
        node_ids: Any = None,
        *,
        reset: bool = False,
        min_rows: int = 1,
    ) -> Rows:
        if not _dask.is_dask(X):
            X = check_rows(X, self, reset=reset, min_rows=min_rows, largest=_LARGEST)
        elif self._ACCEPTS_DASK:
            X = _dask.check_blocks(X, self, reset=reset)
        else:
            raise ValueError(
                f"{type(self).__name__} cannot be fitted on a Dask array. Pass its blocks to "
                "partial_fit, or use a memmap."
            )
        y = y if self._uses_labels(pairing) else None
        names = getattr(self, "feature_names_in_", None)
        return Rows.of(X, names, y=y, groups=groups, times=times, node_ids=node_ids)

    def _located(self, rows: Rows) -> Rows:
        """Return held-out rows in the coordinates in which their neighbours are found."""
        if not self.__sklearn_tags__().input_tags.pairwise:
            return rows
        # A precomputed kernel does not compare held-out rows; its Nyström features do.
        features: Any = self._solved()[0].features
        factor = linalg.cholesky(features.metric(), lower=True)
        columns = to_dense(rows.X[:, features.kernel.columns])
        return replace(rows, X=linalg.solve_triangular(factor, columns.T, lower=True).T)

    def _keep(self, model: Model) -> None:
        """Store a model. The list is the private cache in which a postponed solve completes."""
        self._state = [model if model.basis is None else self._leading(model)]

    def _solved(self) -> tuple[Model, Basis]:
        check_is_fitted(self)
        if self._state[0].basis is None:
            self._state[0] = self._leading(self._solve(self._state[0]))
        model = self._state[0]
        assert model.basis is not None
        return model, model.basis

    def _leading(self, model: Model) -> Model:
        """Return the model with only the columns asked for."""
        assert model.basis is not None
        if len(model.basis) < self.n_components:
            warnings.warn(
                f"n_components={self.n_components} was asked for, but only {len(model.basis)} "
                "components exist for these data and this kernel, and those are returned.",
                stacklevel=3,
            )
        needed = model.n_classes - bool(self.center)
        if self.n_components < needed:
            warnings.warn(
                f"The pairs form at least {model.n_classes} disconnected classes, whose indicators "
                f"all have eigenvalue 1, so n_components={self.n_components} keeps an arbitrary "
                f"few. Ask for at least {needed} components, or link the classes with more pairs.",
                stacklevel=3,
            )
        basis = model.basis.select(slice(self.n_components))
        basis.weights(self.weighting)
        return replace(model, basis=basis)

    def _weights(self) -> Array:
        self._check_weighting()
        return self._solved()[1].weights(self.weighting)

    def _output_map(self) -> Projection:
        """Return the map from views to what `transform` gives."""
        return self._projection(self._weights())

    def _projection(self, weights: Array, centred: bool = False) -> Projection:
        """Return the map from views to the columns times `weights`."""
        model, basis = self._solved()
        offset = basis.offset + basis.mean if centred else basis.offset
        # A model fitted on a GPU also serves on a machine that has none.
        device = self.device if self.device is not None and device_is_present(self.device) else None
        is_single = model.moments is not None and model.moments.dtype == "float32"
        coef, offset = basis.coef * weights, offset * weights
        return Projection(
            model.pairing, model.features, coef, offset, model.seed, None, is_single, device
        )

    def _default_for(self, name: str) -> Any:
        return NeighborPairs() if name == "pairs" else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def check_rows_vary(X: Matrix) -> None:
    """Refuse rows that are all the same, or too close to square their differences."""
    if _dask.is_dask(X):
        return  # The landmarks, or else the moments, show it without a pass of its own.
    spread = 0.0
    for rows in slices(X.shape[0], 64):
        block = X[rows].astype(np.float64)
        first = X[np.zeros(block.shape[0], dtype=int)] if issparse(X) else X[:1]
        spread = max(spread, float(abs(block - first).max()))
        if spread > 1 / _LARGEST:
            return
    if spread > 0:
        raise ValueError(
            f"The rows differ by at most {spread:g}, which is too small to square. Multiply X by a "
            "constant."
        )
    raise ValueError(
        f"The data do not vary: all {X.shape[0]} rows are the same. Check the steps that produce X."
    )
