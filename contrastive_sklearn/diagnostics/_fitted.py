"""Reaching the package's estimator inside whatever the user fitted."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._input import is_dask
from .._typing import Array, MatrixLike
from ..decomposition import Inspection, StagedTransformer

M = TypeVar("M", bound=MatrixLike | None)


def steps_of(estimator: object) -> Iterator[BaseEstimator]:
    """Yield the steps in order, looking inside pipelines, frozen estimators and searches."""
    if isinstance(estimator, FrozenEstimator):
        yield from steps_of(estimator.estimator)
    elif isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if step is not None and not isinstance(step, str):
                yield from steps_of(step)
    elif hasattr(estimator, "best_estimator_"):
        yield from steps_of(estimator.best_estimator_)
    else:
        yield estimator


def holds_transformer(estimator: object) -> bool:
    """Tell whether one of the package's transformers is among the steps."""
    return any(isinstance(step, StagedTransformer) for step in steps_of(estimator))


def inspect_fit(estimator: object, X: M) -> tuple[Inspection, M]:
    """Return the fit of the package's last transformer among the steps, and X as it gets there."""
    steps = list(steps_of(estimator))
    while steps and not isinstance(steps[-1], StagedTransformer):
        steps.pop()
    if not steps:
        raise ValueError(
            "Expected a fitted PositivePairEigenbasis, ContrastiveKernelPCA, "
            "NeuralContrastiveKernel or TwoViewEigenbasis, or a fitted Pipeline, FrozenEstimator "
            f"or search that has one as a step; got {type(estimator).__name__}."
        )
    *earlier, transformer = steps
    check_is_fitted(transformer)
    if is_dask(X):
        raise ValueError("Diagnostics take rows in memory. Pass a held-out part, as X.compute().")
    fit = Inspection(transformer)
    if X is not None:
        for step in earlier:
            X = step.transform(X)
        if fit.names is None and not fit.is_gram:
            fit.names = _names_after(earlier, fit.n_inputs)
    return fit, X


def numbered_names(n_columns: int) -> Array:
    """Return the names that scikit-learn gives to columns without any."""
    return np.array([f"x{j}" for j in range(n_columns)], dtype=object)


def _names_after(steps: list[BaseEstimator], n_columns: int) -> Array | None:
    """Return the names of the columns that leave these steps, unless they are only numbered."""
    names = None
    for step in steps:
        try:
            given = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
            names = np.array([*map(str, given)], dtype=object)
        except (AttributeError, TypeError, ValueError):  # A step need not be able to name columns.
            names = None
    if names is None or len(names) != n_columns:
        return None
    return None if np.array_equal(names, numbered_names(n_columns)) else names
