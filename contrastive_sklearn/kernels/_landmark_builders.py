"""Builders for the kernels that are functions of two rows, and so are taken against landmarks."""

import inspect
from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils.validation import has_fit_parameter

from .._linalg import are_stray, canonical_order, find_copies, landmarks_in_blend, without_far_rows
from .._utils import (
    Matrix,
    Rows,
    check_number,
    draw_seed,
    hash_rows,
    issparse,
    sample_rows,
    serial_if_small,
    to_dense,
    tuning,
    warn,
)
from ..exceptions import OutlierWarning
from ._base import FeatureMap
from ._builder import Builder, Views, check_basis_size
from ._embedding import PositivePart
from ._functions import Gaussian, General, Named, default_gamma, require_non_negative
from ._nystrom import Nystrom
from ._plain import Columns

#: How often the default bandwidth may be halved to follow shapes in few dimensions.
BANDWIDTH_HALVINGS = 3
#: One of two views that varies in more dimensions than this gets this many times the bandwidth.
#: Landmarks cannot cover such data, so smoother functions carry over better to new rows.
VIEW_DIMENSION = 10
VIEW_WIDENING = 2.0
#: The slow functions keep all theirs down to this many rows. On clustered classes with a handful of
#: labels, their landmarks matter more than those of the plain geometry.
FULL_SLOW_ROWS = 1750


class OnLandmarks(Builder):
    """Nyström features on the given landmarks, or on views of random rows."""

    compares_rows = True

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        return Nystrom(self._function(self._landmarks(rows, views, rng), rows, rng))

    @abstractmethod
    def _function(self, landmarks: Matrix, rows: Rows, rng: np.random.Generator) -> General:
        """Return the kernel as a function of rows, against the landmarks."""

    def _landmarks(self, rows: Rows, views: Views, rng: np.random.Generator) -> Matrix:
        given = self._given_landmarks(rows)
        landmarks = self._draw(rows, views, rng) if given is None else given
        return landmarks[canonical_order(landmarks)]

    def _draw(self, rows: Rows, views: Views, rng: np.random.Generator) -> Matrix:
        check_basis_size(self._limit if views.augmenters else min(self._limit, len(rows)))
        if views.augmenters:
            return views.view(rows.X[rows._spread(self._limit, rng)], rng)
        X = rows.X[rows._sample(self._limit, rng)[0]]
        if views.traces_neighbors:  # Copies then count as one heavier row, as in the search.
            first = find_copies(X)[0]
            if 2 * len(first) < X.shape[0] and len(rows) > self._limit:
                # The draw is mostly copies, so it is made again from the distinct rows.
                X = rows._with_weight().X
                first = find_copies(X)[0]
                first = first[sample_rows(len(first), self._limit, rng)]
            X = X[np.sort(first)]
        return views.view(X, rng)

    def _refuse_sparse(self, landmarks: Matrix) -> None:
        if issparse(landmarks):
            raise ValueError(
                f"kernel={self.kernel!r} does not take sparse rows. Convert X with toarray(), "
                "reduce it with TruncatedSVD, or use kernel='rbf' or 'cosine'."
            )


class NamedBuilder(OnLandmarks):
    """A kernel of `sklearn.metrics.pairwise`."""

    def check(self, views: Views) -> None:
        accepted = list(inspect.signature(kernel_metrics()[self.kernel]).parameters)[2:]
        for key in self.params:
            if key not in accepted:
                raise ValueError(
                    f"kernel={self.kernel!r} has no parameter {key!r}. Remove it from "
                    f"kernel_params, which may hold {', '.join(map(repr, accepted)) or 'nothing'}."
                )

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        if self.kernel in ("poly", "polynomial"):
            _warn_of_strays(rows, self.kernel)
        return super().build(rows, views, rng)

    @property
    def _gamma(self) -> float | None:
        gamma = self.params.get("gamma")
        return None if gamma is None else check_number(gamma, "kernel_params['gamma']", above=True)

    def _function(self, landmarks: Matrix, rows: Rows, rng: np.random.Generator) -> General:
        landmarks, params = landmarks.astype(np.float64), dict(self.params)
        if (gamma := self._gamma or default_gamma(self.kernel, landmarks)) is not None:
            params["gamma"] = gamma
        return General(Named(self.kernel, params), landmarks)


class GaussianBuilder(NamedBuilder):
    """The RBF kernel, whose default bandwidth suits the landmarks and the pairs."""

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        landmarks = self._landmarks(rows, views, rng)
        with serial_if_small(landmarks.shape[0]):
            kernel = Gaussian(landmarks, self._gamma)
            if self.is_view and self._gamma is None and _dimension(kernel) > VIEW_DIMENSION:
                kernel = Gaussian(landmarks, kernel.gamma / VIEW_WIDENING**2)
            features = Nystrom(kernel)
            if features.n_features < landmarks.shape[0] and self._takes_few(rows, views):
                # Dependent landmarks mean few dimensions, whose shapes need the narrow bandwidth
                # that only many landmarks allow.
                return replace(self, n_landmarks=self._limit).build(rows, views, rng)
            is_spanning = 2 * features.n_features >= landmarks.shape[0]
            if is_spanning or self._gamma is not None or not views.traces_neighbors:
                return features
            # In few dimensions the median bandwidth spans too few functions to follow the shapes,
            # such as two moons, that neighbours trace. So it is halved until half of the distinct
            # landmarks are linearly independent.
            n_distinct = len(np.unique(hash_rows(landmarks)))
            for _ in range(BANDWIDTH_HALVINGS):
                if 2 * features.n_features >= n_distinct:
                    break
                kernel = Gaussian(landmarks, 4 * kernel.gamma)
                features = Nystrom(kernel)
            return features

    @property
    def _limit(self) -> int:
        return self.n_landmarks or (
            tuning.BLENDED_LANDMARKS if self.is_blended else tuning.LANDMARKS
        )

    def _takes_few(self, rows: Rows, views: Views) -> bool:
        """Tell whether this is a small blend whose landmarks are left to the package."""
        is_free = self.n_landmarks is None and self.landmarks is None and not views.augmenters
        return self.is_blended and is_free and len(rows) < tuning.FULL_SIZE_ROWS

    def _draw(self, rows: Rows, views: Views, rng: np.random.Generator) -> Matrix:
        if self._takes_few(rows, views):
            drawn = views.view(_few_landmarks(rows._with_weight(), rng), rng)
        else:
            drawn = super()._draw(rows, views, rng)
        # A far landmark describes no other row, and its size would round the others' distances.
        return without_far_rows(drawn) if self._gamma is None else drawn


def _few_landmarks(rows: Rows, rng: np.random.Generator) -> Matrix:
    """Return the landmarks of a small blend. They depend on neither row order nor copies."""
    first, numbers = find_copies(rows.X)
    distinct = Rows(rows.X[first], weights=np.bincount(numbers, rows.weights).astype(float))
    most, fewest = tuning.BLENDED_LANDMARKS, tuning.FEWEST_SLOW_LANDMARKS
    size = landmarks_in_blend(most, fewest, len(first), FULL_SLOW_ROWS)
    return distinct.X[distinct._sample(size, rng)[0]]


def _dimension(kernel: Gaussian) -> float:
    """Return the d for which Gaussian rows have squared distances as even as the landmarks'."""
    gram = kernel.gram()
    squares = -np.log(np.maximum(gram[np.triu_indices_from(gram, 1)], 1e-300))
    return float(2 * squares.mean() ** 2 / max(squares.var(), 1e-300))


def _warn_of_strays(rows: Rows, kernel: str) -> None:
    """Warn of a few wild rows, which an unbounded kernel lets outweigh all others."""
    is_stray = are_stray(rows.X) & (rows.weights is None or rows.weights > 0)
    if is_stray.any():
        stray, usual = (
            to_dense(rows.X[[row]])[0] for row in (is_stray.argmax(), is_stray.argmin())
        )
        column = np.abs(stray.astype(float) - usual).argmax()
        warn(
            f"{is_stray.sum():,} row(s) hold a value far beyond all others, such as "
            f"{stray[column]:g} in column {column}. Under kernel={kernel!r} they outweigh the "
            "other rows. Correct or impute such values, give those rows sample_weight 0, or use "
            "kernel='rbf'.",
            OutlierWarning,
        )


class LinearBuilder(NamedBuilder):
    """The columns themselves, unless they outnumber the landmarks."""

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        _warn_of_strays(rows, "linear")
        if self.landmarks is None and rows.X.shape[1] <= self._limit and not self.params:
            features: FeatureMap = Columns(self._draw(rows, views, rng))
        else:
            features = super().build(rows, views, rng)
        features.is_linear = True
        return features


class SigmoidBuilder(NamedBuilder):
    """The sigmoid kernel, cut to its positive eigenvalues on the landmarks."""

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        landmarks = self._landmarks(rows, views, rng)
        return Columns(landmarks, PositivePart(self._function(landmarks, rows, rng)))


class ChiSquaredBuilder(NamedBuilder):
    """The two kernels between histograms."""

    def _function(self, landmarks: Matrix, rows: Rows, rng: np.random.Generator) -> General:
        self._refuse_sparse(landmarks)
        require_non_negative(landmarks)
        return super()._function(landmarks, rows, rng)


class CallableBuilder(OnLandmarks):
    """A function of two matrices, which is called with `kernel_params`."""

    def check(self, views: Views) -> None:
        """Accept any parameters, since only the function knows its own."""

    def _function(self, landmarks: Matrix, rows: Rows, rng: np.random.Generator) -> General:
        function = partial(self.kernel, **self.params) if self.params else self.kernel
        return General(function, landmarks.astype(np.float64))


class GaussianProcessBuilder(OnLandmarks):
    """A kernel object of `sklearn.gaussian_process`."""

    def _function(self, landmarks: Matrix, rows: Rows, rng: np.random.Generator) -> General:
        self._refuse_sparse(landmarks)
        return General(clone(self.kernel, safe=False), landmarks.astype(np.float64))


class EstimatorBuilder(OnLandmarks):
    """An estimator with `gram(A, B)`. A copy of it is fitted, unless it is frozen.

    The package's own estimators offer `_fit_as_kernel`, which skips their eigenproblem, and
    `_kernel_parts`, with which the landmarks are embedded only once.
    """

    @property
    def fits_on_rows(self) -> bool:
        return not isinstance(self.kernel, FrozenEstimator)

    @property
    def uses_labels(self) -> bool:
        if not self.fits_on_rows:
            return False
        if hasattr(self.kernel, "_fit_as_kernel"):
            return bool(self.kernel._uses_labels())
        tags = getattr(self.kernel, "__sklearn_tags__", None)
        return tags is not None and bool(tags().target_tags.required)

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        features = super().build(rows, views, rng)
        features.is_learned = True
        return features

    def _function(self, landmarks: Matrix, rows: Rows, rng: np.random.Generator) -> General:
        if self.fits_on_rows:
            kernel = clone(self.kernel, safe=False)
            own = kernel.get_params(deep=False) if hasattr(kernel, "get_params") else {}
            for name, value in {"pairs": self.pairs, "random_state": draw_seed(rng)}.items():
                if own.get(name, False) is None:
                    kernel.set_params(**{name: value})
            if hasattr(kernel, "_fit_as_kernel"):
                kernel._fit_as_kernel(rows)
            elif hasattr(kernel, "fit"):
                rows = rows if has_fit_parameter(kernel, "sample_weight") else rows._with_weight()
                weights = {} if rows.weights is None else {"sample_weight": rows.weights}
                given = (rows.metadata | weights).items()
                kernel.fit(rows.X, **{k: v for k, v in given if has_fit_parameter(kernel, k)})
        else:
            kernel = self.kernel.estimator
            width = int(getattr(kernel, "n_features_in_", 0) or rows.X.shape[1])
            rows._check_columns(
                width, getattr(kernel, "feature_names_in_", None), "The frozen kernel"
            )
        if hasattr(kernel, "_kernel_parts"):
            embed, function = kernel._kernel_parts()
            return General(function, embed(landmarks), embed)
        return General(kernel.gram, landmarks)
