"""From an estimator's kernel parameters to its feature map."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import linalg
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import pairwise
from sklearn.utils.validation import has_fit_parameter

from .._compute import draw_seed, to_dense
from .._geometry import Between, ColumnStep, Coordinates, Kernel, KernelSum, Linear, View, typical
from .._input import (
    Rows,
    check_choice,
    check_ids,
    check_integer,
    check_number,
    check_rows,
    float_dtype,
    gather_rows,
)
from .._linalg import canonical_order, fix_signs, squared_norms
from .._typing import Array, Matrix, MatrixLike, issparse
from .._utils import reads_labels
from ..pairs import Pairing
from ._base import FeatureMap
from ._landmarks import (
    BLENDED_LANDMARKS,
    LANDMARKS,
    check_basis_size,
    distinct_rows,
    draw_landmarks,
    gaussian,
    small_fit_size,
)
from ._posterior import ExactPosterior, limit_sources
from ._spans import Nystrom, Span, States


class HasGram(Protocol):
    def gram(self, A: Matrix, B: Matrix) -> Array: ...


KernelLike: TypeAlias = str | Callable[..., Matrix] | HasGram

#: The kernels that are no functions of two rows.
_SPECIAL = ("precomputed", "discrete", "exact", "graph", "auto")
#: For the named kernels that have a γ, the sizes whose median is its default inverse.
_SIZES: dict[str, Callable[[Matrix], Array]] = {
    "laplacian": pairwise.manhattan_distances,
    "chi2": lambda Z: -pairwise.additive_chi2_kernel(np.abs(Z)),
    **dict.fromkeys(["poly", "polynomial", "sigmoid"], squared_norms),
}


@dataclass
class Builder:
    """The parameters that describe a feature map, checked on creation. `pairs` is as given."""

    kernel: Any
    params: Any
    n_landmarks: int | None
    landmarks: MatrixLike | None = None
    pairs: object = None
    #: What the map is for: it stands "alone", is part of a "blend", or serves one of "two views".
    role: str = "alone"

    def __post_init__(self) -> None:
        if not isinstance(self.params, Mapping | None):
            raise ValueError(f"kernel_params must be a dict or None; got {self.params!r}.")
        self.params = dict(self.params or {})
        if self.n_landmarks is not None:
            check_integer(self.n_landmarks, "n_landmarks")
        if self.kind == "function":
            return  # Only the function knows its own parameters.
        function = pairwise.kernel_metrics().get(self.kind)
        accepted = list(inspect.signature(function).parameters)[2:] if function else []
        if wrong := self.params.keys() - set(accepted):
            raise ValueError(
                f"kernel={self.kernel!r} has no parameter {min(wrong)!r}. Remove it from "
                f"kernel_params, which may hold {', '.join(map(repr, accepted)) or 'nothing'}."
            )
        if self.params.get("gamma") is not None:
            check_number(self.params["gamma"], "kernel_params['gamma']", above=True)

    @property
    def kind(self) -> str:
        """The kernel's name, or "estimator", "Gaussian process" or "function"."""
        if not isinstance(self.kernel, type):
            if hasattr(self.kernel, "gram"):
                return "estimator"
            if callable(self.kernel):
                return "Gaussian process" if hasattr(self.kernel, "hyperparameters") else "function"
        check_choice(self.kernel, "kernel", [*pairwise.kernel_metrics(), *_SPECIAL])
        return str(self.kernel)

    @property
    def takes_points(self) -> bool:
        """Whether the rows of X are points, between which lines and distances have a meaning."""
        return self.kind not in ("precomputed", "discrete")

    @property
    def fits_on_rows(self) -> bool:
        """Whether building fits a model, for which a sample of the rows is not enough."""
        return self.kind == "estimator" and not isinstance(self.kernel, FrozenEstimator)

    @property
    def uses_labels(self) -> bool:
        """Whether building may read `y`."""
        return self.fits_on_rows and reads_labels(self.kernel)

    def check(self, pairs: Pairing) -> None:
        """Refuse pairs that cannot go with the kernel."""
        if self.role == "two views" and (self.kind in _SPECIAL or self.fits_on_rows):
            raise ValueError(
                f"kernel={self.kernel!r} cannot serve for two views, which each need a fixed "
                "function of two rows. Use a kernel such as 'rbf' or 'linear', one-hot encode "
                "ids, or fit an estimator first and wrap it in FrozenEstimator."
            )
        if self.kind == "precomputed" and pairs.augmenters:
            raise ValueError(
                "kernel='precomputed' cannot go with an augmenter, because the kernel of a new "
                "view is unknown. Pass the rows with a named or callable kernel."
            )
        if self.kind == "graph" and pairs.augmenters:
            raise ValueError(
                f"kernel='graph' cannot go with {type(pairs.augmenters[0]).__name__}, whose views "
                "are not rows of X. Use kernel='rbf', or pairs without an augmenter."
            )
        if self.kind == "discrete" and self.pairs is None:
            raise ValueError(
                "kernel='discrete' needs explicit `pairs`, since state ids have no neighbours. "
                "Use TemporalPairs, GroupPairs, GraphPairs or FiniteAugmenter."
            )
        if self.kind == "exact" and pairs.exact_augmenter is None:
            raise ValueError(
                "kernel='exact' needs neighbours, or an augmenter with a likelihood such as "
                f"GaussianNoise, and {type(self.pairs).__name__} is not one. Use "
                "PositivePairEigenbasis with its default kernel, which takes any pairs."
            )

    def choose_rows(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Return the rows to fit on, which are all unless the kernel cannot take so many."""
        takes_all = self.kind != "exact" or self.landmarks is not None
        return rows if takes_all else limit_sources(rows, self.n_landmarks, rng)

    def given_landmarks(self, rows: Rows) -> Matrix | None:
        """Return the user's landmarks, checked against the rows."""
        if (given := self.landmarks) is None:
            return None
        if self.kind == "discrete" and np.ndim(given) == 1:
            given = np.asarray(given)[:, None]
        landmarks = gather_rows(check_rows(given), given)
        rows._check_columns(landmarks.X.shape[1], landmarks.names, "`landmarks`")
        check_basis_size(len(landmarks))
        return landmarks.X.astype(float_dtype(landmarks.X))

    def build(self, rows: Rows, pairs: Pairing, rng: np.random.Generator) -> FeatureMap:
        """Return any feature map but a graph's, for rows in memory and fitted augmenters."""
        if self.role == "two views":  # Copies count as one heavier row, and take one landmark.
            rows = replace(distinct_rows(rows), column_step=ColumnStep.fit(rows.X))
        special = {
            "rbf": self._gaussian,
            "precomputed": self._precomputed,
            "discrete": self._discrete,
            "exact": self._exact,
        }
        return special.get(self.kind, self._by_formula)(rows, pairs, rng)

    def _landmarks(self, rows: Rows, pairs: Pairing, size: int, rng: np.random.Generator) -> Matrix:
        if (given := self.given_landmarks(rows)) is not None:
            return given[canonical_order(given)]
        return draw_landmarks(rows, pairs, self.n_landmarks or size, rng)

    def _gaussian(self, rows: Rows, pairs: Pairing, rng: np.random.Generator) -> FeatureMap:
        size, gamma = LANDMARKS, self.params.get("gamma")
        if self.role == "blend":
            size = BLENDED_LANDMARKS
            is_free = self.n_landmarks is None and self.landmarks is None and not pairs.augmenters
            if is_free and len(rows) < 3000:
                # On clustered classes with a handful of labels, these landmarks matter more than
                # those of the plain geometry. So they reach their full number at fewer rows.
                rows = replace(distinct_rows(rows._with_weight()), column_step=rows.column_step)
                few = draw_landmarks(rows, pairs, small_fit_size(len(rows), 128, size, 1750), rng)
                features = gaussian(rows.column_step, few, gamma)
                # If some are linearly dependent, the data have few dimensions and need them all.
                if features.n_features == few.shape[0]:
                    return features
        landmarks = self._landmarks(rows, pairs, size, rng)
        if self.landmarks is not None:  # The user has fixed the functions.
            step = ColumnStep.for_far_values(landmarks)
        else:
            step = ColumnStep.fit(rows.X, landmarks) if pairs.augmenters else rows.column_step
        # Landmarks cannot cover a view that varies in over ten dimensions. Twice the bandwidth then
        # gives smoother functions, which carry over better to new rows.
        is_wide = self.role == "two views" and _dimension(Coordinates(landmarks)[step]) > 10
        return gaussian(step, landmarks, gamma, 4 if is_wide else 1, pairs.traces_neighbors)

    def _by_formula(self, rows: Rows, pairs: Pairing, rng: np.random.Generator) -> FeatureMap:
        """Return the map of a kernel that the user has named or written, or of an estimator's."""
        kind, shape, params = self.kind, self.kernel, dict(self.params)
        landmarks = self._landmarks(rows, pairs, LANDMARKS, rng)
        if issparse(landmarks) and ("chi2" in kind or kind == "Gaussian process"):
            raise ValueError(
                f"kernel={self.kernel!r} does not take sparse rows. Convert X with toarray(), "
                "reduce it with TruncatedSVD, or use kernel='rbf' or 'cosine'."
            )
        view: View | None = None  # The user's own code may read X as ids, so it gets X as it is.
        if kind == "estimator":
            view, shape = self._learned(rows, rng)
        elif kind == "Gaussian process":
            shape = clone(shape, safe=False)
        elif kind != "function":
            view = ColumnStep.for_far_values(rows._with_weight().X)
        is_narrow = rows.X.shape[1] <= (self.n_landmarks or LANDMARKS) and self.landmarks is None
        if kind == "linear" and is_narrow:
            features: FeatureMap = Span.centred(view, landmarks)
        else:
            centres = Coordinates(landmarks).only([view])
            if kind in _SIZES and params.get("gamma") is None:
                params["gamma"] = 1 / typical(_SIZES[kind](centres[view].astype(np.float64)))
            kernels = KernelSum({Kernel(view, shape, params=params): 1}, centres)
            is_definite = kind != "sigmoid"
            features = Nystrom.on(kernels) if is_definite else _positive_part(kernels, landmarks)
        if kind in ("linear", "estimator"):
            features.family = "linear" if kind == "linear" else "learned"
        return features

    def _learned(self, rows: Rows, rng: np.random.Generator) -> tuple[View | None, Any]:
        """Return the view and the shape of an estimator's kernel. A copy is fitted, unless frozen.

        The package's own estimators offer `_fit_as_kernel`, which skips their eigenproblem, and
        `_kernel_parts`, with which the landmarks are embedded only once.
        """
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
            names = getattr(kernel, "feature_names_in_", None)
            rows._check_columns(width, names, "The frozen kernel")
        return kernel._kernel_parts() if hasattr(kernel, "_kernel_parts") else (None, kernel.gram)

    def _precomputed(self, rows: Rows, pairs: Pairing, rng: np.random.Generator) -> FeatureMap:
        K = rows.X
        if self.landmarks is None:
            columns = rows._sample(self.n_landmarks or LANDMARKS, rng)[0]
        elif np.ndim(self.landmarks) == 1:
            columns = check_ids(self.landmarks, len(rows), "landmarks", remedy="")
        else:
            raise ValueError("With kernel='precomputed', landmarks must be a list of row numbers.")
        check_basis_size(len(columns))
        block = to_dense(K[columns][:, columns] if issparse(K) else K[np.ix_(columns, columns)])
        return Nystrom(block.astype(float_dtype(block)), lambda kept: Linear(columns=columns[kept]))

    def _discrete(self, rows: Rows, pairs: Pairing, rng: np.random.Generator) -> FeatureMap:
        if (ids := self.given_landmarks(rows)) is None:
            listed = [states for states in pairs.listed_views if states is not None]
            if len(listed) < len(pairs.listed_views):
                X = rows._with_weight().X
                listed.append(to_dense(X if X.shape[1] == 1 else X[:1]))
            ids = np.vstack(listed)
        states = States(ids)
        check_basis_size(states.n_features, "Merge rare states, or describe them by features.")
        return states

    def _exact(self, rows: Rows, pairs: Pairing, rng: np.random.Generator) -> FeatureMap:
        given, rows = self.given_landmarks(rows), rows._with_weight()
        return ExactPosterior.over(pairs.exact_augmenter, rows if given is None else Rows(given))


def _positive_part(kernels: KernelSum, landmarks: Matrix) -> Span:
    """Return k(a, S) U Λ^(-1/2) on the positive eigenvalues Λ of k(S, S) = U Λ U'.

    The sigmoid kernel is indefinite on nearly all data, and only this part has a feature space.
    """
    values, vectors = linalg.eigh(kernels.gram())
    if not (kept := values > 1e-8 * np.abs(values).max()).any():
        raise ValueError(
            "The kernel has no positive eigenvalue on the landmarks. Raise 'coef0' in "
            "kernel_params, or use kernel='rbf'."
        )
    whitener = vectors[:, kept] * fix_signs(vectors[:, kept]) / np.sqrt(values[kept])
    return Span.centred(Linear(kernels, whitener), landmarks)


def _dimension(Z: Matrix) -> float:
    """Return the d for which Gaussian rows have squared distances as even as these rows have."""
    squares = Between.of(Z).squares[np.triu_indices(Z.shape[0], 1)]
    return float(2 / max((squares / squares.mean()).var(), 1e-300)) if squares.any() else 0.0
