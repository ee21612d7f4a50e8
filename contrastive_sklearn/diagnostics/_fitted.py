"""Reaching the package's estimator inside whatever the user fitted, and its unweighted columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils import Array, Matrix, check_rows
from ..decomposition import Basis, ContrastiveTransformer, Projection


def steps_of(estimator: Any) -> Iterator[Any]:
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


def holds_basis(estimator: Any) -> bool:
    """Tell whether one of the three estimators is among the steps."""
    return any(isinstance(step, ContrastiveTransformer) for step in steps_of(estimator))


def unwrap(estimator: Any, X: Matrix = None) -> tuple[Any, Matrix]:
    """Return the last of the three estimators among the steps, and X as it reaches that step."""
    steps = list(steps_of(estimator))
    places = [i for i, step in enumerate(steps) if isinstance(step, ContrastiveTransformer)]
    if not places:
        raise ValueError(
            "Expected a fitted PositivePairEigenbasis, ContrastiveKernelPCA or "
            "NeuralContrastiveKernel, or a fitted Pipeline, FrozenEstimator or search that has one "
            f"as a step; got {type(estimator).__name__}."
        )
    check_is_fitted(steps[places[-1]])
    if hasattr(X, "dask"):
        raise ValueError("Diagnostics take rows in memory. Pass a held-out part, as X.compute().")
    if X is not None:
        for step in steps[: places[-1]]:
            X = step.transform(X)
    return steps[places[-1]], X


def basis_of(estimator: Any) -> Basis:
    """Return the fitted components, which a network has even if it outputs its embedding."""
    return unwrap(estimator)[0]._solved()[1]


def unit_projection(core: ContrastiveTransformer) -> Projection:
    """Return the map from views to the components at E f² = 1."""
    return core._projection(np.ones(len(basis_of(core))))


def unit_columns(estimator: Any, X: Matrix) -> Array:
    """Return the components that `weighting="unit"` would give for the rows."""
    core, X = unwrap(estimator, X)
    return replace(unit_projection(core), n_views=core._transform_views())(check_rows(X, core))
