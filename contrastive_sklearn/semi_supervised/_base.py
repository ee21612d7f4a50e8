"""What the two few-label models share: their parameters, and the flow of a fit."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compute import (
    check_device,
    device_is_present,
    on_device,
    own_threads,
    progress_bar,
    to_dense,
)
from .._geometry import Coordinates, Mixture, gram, in_blocks, mix
from .._input import NEGLIGIBLE_WEIGHT, as_column, check_rows, frame_library, gather_rows
from .._linalg import squares_from_products
from .._typing import Array, Device, Matrix, MatrixLike, MemoryLike, Seed
from .._utils import StageCache, all_or_nothing, warn
from ..decomposition import LARGEST
from ..exceptions import ScoreWarning
from ..linear_model import PartlyLabeled, labeled_targets, labeled_weights
from ..pairs import NeighborPairs, Pairing, PairsLike
from ._average import EXACT_LABELS, Averaging
from ._estimates import Estimate
from ._geometry import Geometry
from ._importance import column_importances
from ._labels import Column
from ._outputs import Output
from ._pool import Pool

#: What `compact` drops, beside the geometry.
_OF_THE_POOL = "transduction_", "held_out_predictions_", "held_out_proba_", "_held_out", "_known"
OutputT = TypeVar("OutputT", bound=Output)


@dataclass
class Result(Generic[OutputT]):
    """One fitted output, with its `values` for each label by the fits that leave it out."""

    output: OutputT
    column: Column
    held_out: Array
    estimate: Estimate
    prior: Array | None = None


class FewLabelModel(PartlyLabeled, Generic[OutputT], metaclass=ABCMeta):
    """Pool → views → candidate kernels → a ridge fit on each → an average that the labels weigh."""

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["groups", "times", "node_ids", "nuisance"], True
    )

    _IS_CLASSES: ClassVar[bool]

    _outputs: list[OutputT]
    #: Whether y had one column, so that predictions have no axis of outputs.
    _is_flat: bool
    #: None after `compact`, which keeps `_importances` in its place.
    _geometry: Geometry | None
    _importances: Array
    #: For models that were stored without this parameter.
    device: Device = None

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
        device: Device = None,
    ) -> None:
        self.pairs = pairs
        self.bases = bases
        self.unlabeled = unlabeled
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.device = device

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
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels, with the marker `unlabeled` in each cell that has none. Several outputs of
            a classifier hold 0 and 1. Each output is fitted by itself.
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
            columns = self._read(rows, self._columns(y), metadata)
            pool = self._pool(rows, metadata, X)
            self._report(pool, self._fit_columns(pool, columns))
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
        return self._map(self._coordinates(X), self._predict)

    def score_samples(self, X: MatrixLike) -> Array:
        """Return how much each row is like those that have a label.

        It is minus the distance to the nearest labelled row, in the standardised columns, their
        ranks and their slow functions together. With several outputs, the lowest score counts.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            At most 0. The lowest are the most likely to be of a kind that has no label yet.
        """
        rows = self._coordinates(X)
        return -self._each(rows, lambda output, some: output.support.distances(some)).max(axis=1)

    @property
    def kernel_weights_(self) -> dict[str, float]:
        """The share of each kernel in the model, by name, largest first."""
        check_is_fitted(self)
        shares: dict[str, float] = {}
        for kernel, share in self._mixture.items():
            shares[kernel.name] = shares.get(kernel.name, 0) + float(share)
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @property
    def feature_importances_(self) -> Array:
        """How much each column moves the predictions, as shares of one."""
        check_is_fitted(self)
        if self._geometry is None:
            return self._importances

        def outputs(rows: Coordinates) -> Array:
            return self._each(rows, lambda o, some: o.function.of(some)).reshape(len(rows), -1)

        return column_importances(outputs, self._geometry.sample)

    @property
    def _mixture(self) -> Mixture:
        return mix([o.function.kernels.mixture for o in self._outputs], [1] * len(self._outputs))

    @abstractmethod
    def _encode(self, y: Array) -> tuple[Array, Array]:
        """Return one output's checked labels, and the numbers of their classes."""

    @abstractmethod
    def _fit_column(self, average: Averaging, column: Column) -> Result[OutputT]:
        """Fit one output."""

    @abstractmethod
    def _predictions(self, values: Array) -> Array:
        """Return the classes or numbers for the outputs' values, by row and output."""

    def _doubt(self, rows: Coordinates) -> Array:
        """Return how unsure the model is of each row, beyond its distance from the labels."""
        return np.ones(len(rows))

    def _map(self, rows: Coordinates, function: Callable[[Coordinates], Array]) -> Array:
        """Apply a function to small blocks of the rows, on which the outputs' views are known."""
        known = {view: Z for output in self._outputs for view, Z in output.centres.items()}
        centres = Coordinates(max(known.values(), key=lambda Z: Z.shape[0]), known)
        with on_device(self.device if device_is_present(self.device) else None) as backend:
            rows = replace(rows, backend=backend)
            return np.concatenate([*in_blocks(function, rows, None, centres, self.n_jobs)])

    def _each(self, rows: Coordinates, function: Callable[[OutputT, Coordinates], Array]) -> Array:
        """Return a function of each output, by row and output."""
        return self._map(rows, lambda some: np.stack([function(o, some) for o in self._outputs], 1))

    def _values(self, rows: Coordinates) -> Array:
        """Return the outputs' values on one block of rows, by row and output."""
        return np.stack([output.values(rows) for output in self._outputs], axis=1)

    def _predict(self, rows: Coordinates) -> Array:
        return self._shaped(self._predictions(self._values(rows)))

    def _shaped(self, by_output: Array) -> Array:
        return by_output[:, 0] if self._is_flat else by_output

    def _coordinates(self, X: MatrixLike) -> Coordinates:
        check_is_fitted(self)
        return Coordinates(self._check(X))

    def _columns(self, y: ArrayLike) -> Sequence[ArrayLike]:
        table = np.empty(0) if y is None else as_column(to_dense(y))
        return list(table.T) if table.ndim == 2 and table.shape[1] > 1 else [y]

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
        remedy = (
            "Encode the table first, as in `make_pipeline(skrub.TableVectorizer(), "
            f"{type(self).__name__}())`. skrub comes with the `tables` extra."
        )
        return check_rows(
            X,
            self,
            reset=reset,
            min_rows=1 + reset,
            largest=LARGEST,
            allow_nan=True,
            text_remedy=remedy,
        )

    def _read(
        self, X: Matrix, parts: Sequence[ArrayLike], metadata: dict[str, Array]
    ) -> list[Column]:
        """Return the labels of each output."""
        name, columns = type(self).__name__, []
        for number, part in enumerate(parts):
            owner = name if len(parts) == 1 else f"Output {number} of {name}"
            rows, y = labeled_targets(part, self.unlabeled, X, owner, is_classes=self._IS_CLASSES)
            weights = labeled_weights(metadata.get("sample_weight", 1.0), X.shape[0], rows)
            assert weights is not None
            self._is_flat = len(parts) == 1 and (y.ndim == 1 or self._IS_CLASSES)
            kept, groups = weights > NEGLIGIBLE_WEIGHT * weights.max(), metadata.get("groups")
            columns.append(Column.of(X, rows[kept], *self._encode(y[kept]), weights[kept], groups))
        return columns

    def _pool(self, X: Matrix, metadata: dict[str, Array], original: MatrixLike) -> Pool:
        device = None if self.device is None else check_device(self.device)
        cache = StageCache(self.memory, (X, device))
        names = vars(self).get("feature_names_in_", vars(self).get("_names_in"))
        frame = names, frame_library(original)
        with progress_bar("Views of the rows", 5, self.verbose, "stages") as bar:
            pool = Pool.fit(X, metadata, cache.seed(self.random_state), cache, bar, device)
            pool.add_pairs(self.pairs, frame, cache)
            pool.add_bases(self.bases or [], frame, cache)
            bar.update(5 - bar.n)
        return pool

    def _fit_columns(self, pool: Pool, columns: list[Column]) -> list[Result[OutputT]]:
        leading, results = pool.geometry.leading, []
        with (
            on_device(pool.device),
            own_threads(max(len(column.labels) for column in columns) <= EXACT_LABELS),
            progress_bar("Kernels", None, self.verbose, "fits") as bar,
        ):
            average = Averaging(pool, self._IS_CLASSES, self.n_jobs, bar)
            others = leading(pool.geometry.sample)
            for column in columns:
                if column.n_groups < 2:
                    Z = leading.of_rows(pool.rows, column.labels.rows)
                    column = column.with_near_copies(Z, others)
                results.append(self._fit_column(average, column))
        self._geometry, self._outputs = pool.geometry, [result.output for result in results]
        return results

    def _report(self, pool: Pool, results: list[Result[OutputT]]) -> None:
        """Set the public attributes."""
        self.transduction_ = self._map(pool.rows, self._predict)
        self.labeled_rows_ = rows = np.unique(np.concatenate([r.column.rows for r in results]))
        self._held_out = np.empty((len(rows), len(results), results[0].held_out.shape[1]))
        #: The number of the class or the value in each cell, or NaN.
        self._known = np.full(self._held_out.shape[:2], np.nan)
        for j, result in enumerate(results):
            column, labels = result.column, result.column.labels
            known = labels.classes if self._IS_CLASSES else labels.y
            own = rows.searchsorted(column.rows)
            self._held_out[own, j] = result.held_out[column.places]
            self._known[own, j] = known[column.places]
        if (is_empty := np.isnan(self._known)).any():
            # An output has never seen a row whose cell is empty, so its own values are held out.
            self._held_out[is_empty] = self._map(pool.rows.take(rows), self._values)[is_empty]
        self.held_out_predictions_ = self._shaped(self._predictions(self._held_out))
        score, low, high = np.mean([result.estimate for result in results], axis=0).tolist()
        doubt = None
        if any(result.column.n_groups == 1 for result in results):
            doubt = "All labelled rows are in one group. Label rows of other groups"
        elif not all(result.column.labels.predictable.any() for result in results):
            doubt = "Each class has one labelled row or group. Label a second one for each class"
        elif not (self._IS_CLASSES or all(np.ptp(result.column.labels.y) for result in results)):
            doubt = "All labels of an output are equal. Label rows that have other values"
        if doubt:
            score, low, high = np.nan, 0.0 if self._IS_CLASSES else -np.inf, 1.0
            warn(f"{doubt}. Until then estimated_score_ is NaN.", ScoreWarning)
        self.estimated_score_, self.estimated_score_interval_ = score, (low, high)

    def _chart(self, X: Matrix) -> tuple[Array, Array]:
        """Return the predictions for validated rows, and the distances between them."""
        rows = Coordinates(X)
        K = gram(self._mixture, rows, rows)
        squares = squares_from_products(K, K.diagonal(), K.diagonal())
        return self._map(rows, self._predict), np.sqrt(squares)

    def _compact(self) -> None:
        if self.__sklearn_is_fitted__() and self._geometry is not None:
            self._importances, self._geometry = self.feature_importances_, None
            for view in {view for output in self._outputs for view in output.centres}:
                view.compact()
            for name in _OF_THE_POOL:
                self.__dict__.pop(name, None)

    def _default_for(self, name: str) -> object:
        return NeighborPairs() if name == "pairs" else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_outputs")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
