"""What the two few-label models share: their parameters, and the flow of a fit."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._geometry import Coordinates, Expansion, gram
from .._linalg import squares_from_products
from .._utils import (
    NEGLIGIBLE_WEIGHT,
    Array,
    Matrix,
    MatrixLike,
    MemoryLike,
    Seed,
    StageCache,
    all_or_nothing,
    check_rows,
    frame_library,
    gather_rows,
    progress_bar,
    serial_if,
)
from ..decomposition import LARGEST
from ..linear_model import PartlyLabeled, labeled_targets, labeled_weights
from ..pairs import NeighborPairs, Pairing, PairsLike
from ._average import Averaging
from ._geometry import Geometry
from ._importance import column_importances
from ._labels import Labels, merge_copies, turns_of
from ._pool import Pool
from ._ridge import FEW_LABELS

_VECTORIZE = (
    "Encode the table first, as in `make_pipeline(skrub.TableVectorizer(), {}())`. skrub comes "
    "with the `tables` extra."
)


class FewLabelModel(PartlyLabeled, metaclass=ABCMeta):
    """Pool → views → candidate kernels → a ridge fit on each → an average that the labels weigh."""

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["groups", "times", "node_ids", "nuisance"], True
    )

    _IS_CLASSES: ClassVar[bool]

    _function: Expansion
    #: None after `compact`, which keeps `_importances` in its place.
    _geometry: Geometry | None
    _importances: Array

    def __init__(
        self,
        *,
        pairs: PairsLike = None,
        bases: Sequence[BaseEstimator] | None = None,
        unlabeled: object = "auto",
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.pairs = pairs
        self.bases = bases
        self.unlabeled = unlabeled
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        node_ids: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from every row, and let the labels weigh the kernels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            All rows, labelled or not, as numbers in any units. NaN is allowed.
        y : array-like of shape (n_samples,), or (n_samples, n_outputs) in regression
            The labels, with the marker `unlabeled` where there is none.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group are held out together. `pairs` and `bases` receive them too.
        times, node_ids : array-like of shape (n_samples,), default=None
            What `pairs` and `bases` need to know about each row.
        nuisance : array-like of shape (n_samples,), default=None
            Ids, such as subjects or batches, that the slow functions of `pairs` (by default
            neighbours) should not tell apart. `bases` receive them too.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each label, in any unit. A row of weight 0 is left out altogether.

        Returns
        -------
        self : object
            The fitted model. If the fit fails or is interrupted, it is left as it was.
        """
        given = {"groups": groups, "times": times, "node_ids": node_ids, "nuisance": nuisance}
        with all_or_nothing(self):
            rows, metadata = self._rows(X, {**given, "sample_weight": sample_weight})
            labels, sets = self._labels(rows, y, metadata)
            pool = self._pool(rows, metadata, X)
            self._fit_labels(pool, labels, sets)
            if len(wild := self._wild_rows(labels, sets)):
                self._fit_labels(pool, *self._labels(rows, y, metadata, wild))
            self.transduction_ = self._function(pool.rows, self.n_jobs, self._predictions)
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Return the prediction for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in `fit`. NaN is allowed.

        Returns
        -------
        predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Classes, which are never the marker, or values.
        """
        check_is_fitted(self)
        return self._function(Coordinates(self._check(X)), self.n_jobs, self._predictions)

    @property
    def kernel_weights_(self) -> dict[str, float]:
        """The share of each kernel in the model, by name, largest first."""
        check_is_fitted(self)
        shares = sorted(self._function.kernels.mixture.items(), key=lambda item: -item[1])
        return {k.name: float(share) for k, share in shares}

    @property
    def feature_importances_(self) -> Array:
        """How much each column moves the predictions, as shares of one."""
        check_is_fitted(self)
        if self._geometry is None:
            return self._importances
        return column_importances(self._function, self._geometry.sample, self.n_jobs)

    @abstractmethod
    def _encode(self, y: Array) -> tuple[Array, Array]:
        """Return the checked labels, and numbers for them that are equal where the labels are."""

    @abstractmethod
    def _fitted_targets(self, values: Array, weights: Array) -> tuple[Array, Array, Array]:
        """Return the targets of the distinct labelled rows, their weights and their classes."""

    @abstractmethod
    def _calibrate(self, labels: Labels, held_out: Array, sets: Array) -> None:
        """Set the attributes that come from the held-out outputs."""

    @abstractmethod
    def _predictions(self, outputs: Array) -> Array:
        """Return the classes or values that the outputs stand for."""

    def _wild_rows(self, labels: Labels, sets: Array) -> Array:
        """Return the rows whose targets a first fit has shown to be errors."""
        return np.empty(0, dtype=np.intp)

    def _doubt(self, rows: Coordinates) -> Array:
        """Return how unsure the model is of each row, beyond its distance from the labels."""
        return np.ones(len(rows))

    def _rows(
        self, X: MatrixLike, given: Mapping[str, ArrayLike | None]
    ) -> tuple[Matrix, dict[str, Array]]:
        """Check the parameters, and return the validated rows and the metadata that came."""
        Pairing.of(self.pairs)
        if self.bases is not None and not (
            isinstance(self.bases, list | tuple)
            and all(hasattr(b, "transform") and not isinstance(b, type) for b in self.bases)
        ):
            raise ValueError(
                f"bases must be a list of transformers, such as [PCA(10)]; got {self.bases!r}."
            )
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise ValueError(
                f"n_jobs must be None or an integer other than 0; got {self.n_jobs!r}."
            )
        rows = gather_rows(self._check(X, reset=True), None, **given)
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return rows.X, rows.metadata | weights

    def _check(self, X: MatrixLike, reset: bool = False) -> Matrix:
        remedy = _VECTORIZE.format(type(self).__name__)
        return check_rows(
            X,
            self,
            reset=reset,
            min_rows=1 + reset,
            largest=LARGEST,
            allow_nan=True,
            text_remedy=remedy,
        )

    def _labels(
        self, X: Matrix, y: ArrayLike, metadata: dict[str, Array], wild: ArrayLike = ()
    ) -> tuple[Labels, Array]:
        """Return the distinct labelled rows, and for each of `labeled_rows_` its place there."""
        name = type(self).__name__
        rows, y = labeled_targets(y, self.unlabeled, X, name, is_classes=self._IS_CLASSES)
        weights = labeled_weights(metadata.get("sample_weight", 1.0), X.shape[0], rows)
        assert weights is not None
        kept = (weights > NEGLIGIBLE_WEIGHT * weights.max()) & ~np.isin(rows, wild)
        y, values = self._encode(y[kept])
        self.labeled_rows_ = rows = rows[kept]
        first, sets, units = merge_copies(X, rows, values, metadata.get("groups"))
        if len(first) < 2:
            raise ValueError(
                f"{name} needs at least 2 different labelled rows, but got 1 "
                "sample. Label more; suggest_rows says which."
            )
        masses = np.bincount(sets, weights[kept])
        targets, weights, classes = self._fitted_targets(values[first], masses)
        weights = weights / weights.mean()
        turns = turns_of(X[rows[first]], classes)
        return Labels(rows[first], y[first], targets, weights, masses, classes, units, turns), sets

    def _pool(self, X: Matrix, metadata: dict[str, Array], original: MatrixLike) -> Pool:
        cache = StageCache(self.memory, X)
        frame = (
            vars(self).get("feature_names_in_", vars(self).get("_names_in")),
            frame_library(original),
        )
        with progress_bar("Views of the rows", 5, self.verbose, "stages") as bar:
            pool = Pool.fit(X, metadata, cache.seed(self.random_state), cache, bar)
            pool.add_pairs(self.pairs, frame, cache)
            pool.add_bases(self.bases or [], frame, cache)
            bar.update(5 - bar.n)
        return pool

    def _fit_labels(self, pool: Pool, labels: Labels, sets: Array) -> None:
        with (
            progress_bar("Kernels", None, self.verbose, "fits") as bar,
            serial_if(len(labels) <= FEW_LABELS),
        ):
            self._function, held_out = Averaging(pool, self._IS_CLASSES, self.n_jobs, bar)(labels)
        self._geometry = pool.geometry
        self._calibrate(labels, held_out, sets)
        self.held_out_predictions_ = self._predictions(held_out)[sets]

    def _chart(self, X: Matrix) -> tuple[Array, Array]:
        """Return the predictions for validated rows, and the distances between them."""
        rows = Coordinates(X)
        K = gram(self._function.kernels.mixture, rows, rows)
        squares = squares_from_products(K, K.diagonal(), K.diagonal())
        return self._predictions(self._function(rows, self.n_jobs)), np.sqrt(squares)

    def _compact(self) -> None:
        if self.__sklearn_is_fitted__() and self._geometry is not None:
            self._importances, self._geometry = self.feature_importances_, None
            self._function.kernels.compact()
            for name in ("transduction_", "held_out_predictions_", "held_out_proba_"):
                self.__dict__.pop(name, None)

    def _default_for(self, name: str) -> object:
        return NeighborPairs() if name == "pairs" else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_function")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
