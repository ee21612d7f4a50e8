"""Augmenters that users write: a function, or an object of their own."""

from collections.abc import Callable

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._compute import Backend, canonical, draw_seed, to_dense
from .._storage import stored_as
from .._typing import Array, DeviceArray, Matrix, MatrixLike, issparse
from ._base import Augmenter, AugmenterLike, LikelihoodAugmenter, sources_of


class FunctionAugmenter(Augmenter):
    """Draw views with a function of your own.

    Parameters
    ----------
    func : callable
        `func(X, rng)` takes a batch of shape (n_samples, n_features), dense or CSR as the data
        are, and a `numpy.random.Generator`, and returns one view of each row in the same shape.
        It gets a copy, which it may write to. Draw from `rng` alone, or seeds will not repeat a
        fit. A model can be pickled only if the function can, which rules out a lambda.
    """

    def __init__(self, func: Callable[[Matrix, np.random.Generator], MatrixLike]) -> None:
        self.func = func

    def _fit(self, X: Matrix) -> None:
        if not callable(self.func):
            raise ValueError(f"func must be a function func(X, rng); got {self.func!r}.")

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        return _checked_views(self.func(X.copy(), rng), X, "FunctionAugmenter's func")


@stored_as("augmenter_adapter")
class _Adapter(LikelihoodAugmenter):
    """Runs a user's augmenter through its public methods, and checks what they return."""

    def __init__(self, augmenter: AugmenterLike) -> None:
        self.augmenter = augmenter

    def _has_likelihood(self) -> bool:
        return hasattr(self.augmenter, "log_likelihood")

    def _fit(self, X: Matrix, **fit_params: Array) -> None:
        self.augmenter_ = clone(self.augmenter, safe=False)
        # Users' code expects a NumPy or SciPy matrix, so `LazyColumns` are read in full.
        is_matrix = isinstance(X, np.ndarray) or issparse(X)
        self.augmenter_.fit(X if is_matrix else X[:], **fit_params)
        super()._set_sources(X)

    def _weigh(self, X: Matrix, weights: Array) -> None:
        if has_fit_parameter(self.augmenter, "sample_weight"):
            self._fit(X, sample_weight=weights.copy())
        elif isinstance(self.augmenter_, Augmenter):  # A subclass of FeatureSwap uses weights.
            self.augmenter_._weigh(X, weights)

    def _set_sources(self, X: Matrix | None) -> None:
        # The object's likelihood refers to the rows it was fitted on, so new sources need a refit.
        if self._has_likelihood() and X is not None and X is not self._sources:
            self._fit(X)
        super()._set_sources(X)

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        # An integer suits both default_rng and check_random_state, whichever the user calls.
        views = self.augmenter_.sample(X.copy(), random_state=draw_seed(rng))
        return _checked_views(views, X, f"{type(self.augmenter).__name__}.sample")

    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        shape = views.shape[0], sources_of(self).shape[0]
        result = np.array(to_dense(self.augmenter_.log_likelihood(views)), dtype=views.dtype)
        who = f"{type(self.augmenter).__name__}.log_likelihood"
        if result.shape != shape:
            raise ValueError(
                f"{who} returned shape {result.shape}. It must return {shape}: a row for each "
                "view and a column for each fitted row."
            )
        if not (result < np.inf).all():
            raise ValueError(
                f"{who} returned NaN or plus infinity. Return minus infinity for an impossible "
                "view, and finite numbers otherwise."
            )
        return backend.asarray(result)


def as_augmenter(obj: object, name: str = "An augmenter") -> Augmenter:
    """Return one of the package's augmenters as it is, and a user's augmenter in an adapter.

    The package calls the private hooks, which would bypass a user's public methods. The adapter
    also hands the user's code real matrices and copies of batches, and checks its results.
    """
    if isinstance(obj, Augmenter) and not _has_user_methods(obj):
        return obj
    if isinstance(obj, type):
        raise ValueError(f"{name} must be an instance, not a class: write {obj.__name__}(...).")
    if not (hasattr(obj, "fit") and hasattr(obj, "sample")):
        remedy = " Wrap a function in FunctionAugmenter." if callable(obj) else ""
        raise ValueError(
            f"{name} must have the methods fit(X) and sample(X, random_state), as those of "
            f"contrastive_sklearn.augment do; got {obj!r}.{remedy}"
        )
    return _Adapter(obj)


def _has_user_methods(augmenter: Augmenter) -> bool:
    """Tell whether a class outside the package defines how the augmenter fits or draws."""
    ours = f"{__name__.partition('.')[0]}."
    return any(
        vars(cls).keys() & {"fit", "_fit", "sample", "_sample", "log_likelihood"}
        for cls in type(augmenter).__mro__
        if not cls.__module__.startswith(ours)
    )


def _checked_views(result: MatrixLike | None, X: Matrix, who: str) -> Matrix:
    """Return what a user's code gave for the batch X, in its dtype."""
    if result is None:
        raise ValueError(f"{who} returned None. It must return the views, even if made in place.")
    views = result.tocsr() if issparse(result) else np.asarray(result)
    if views.shape != X.shape or views.dtype.kind not in "biuf":
        raise ValueError(
            f"{who} returned {views.dtype} of shape {views.shape} for a batch of shape {X.shape}. "
            "It must return numbers in the batch's shape, one flat view for each row."
        )
    with np.errstate(over="ignore"):
        views = views.astype(X.dtype, copy=False)
    if not np.isfinite(views.data if issparse(views) else views).all():
        raise ValueError(f"{who} returned NaN or infinity. Make it clip or fill such values.")
    return canonical(views) if issparse(views) else views
