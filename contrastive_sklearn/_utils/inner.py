"""Transformers that a user hands to one of the package's estimators, to be fitted inside it."""

from collections.abc import Mapping

from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .types import Array, MatrixLike


def needs_labels(transformer: BaseEstimator) -> bool:
    """Tell whether some part of it is supervised, and so needs a label for every row."""
    # The tags of the univariate selectors leave that to their score function.
    return any(
        get_tags(part).target_tags.required or hasattr(part, "score_func")
        for part in _parts(transformer)
    )


def reads_labels(transformer: BaseEstimator) -> bool:
    """Tell whether fitting it reads y. The package's own transformers ask their pairs."""
    ours = (part for part in _parts(transformer) if hasattr(part, "_fit_as_kernel"))
    return needs_labels(transformer) or any(part._uses_labels() for part in ours)


def fit_clone(
    transformer: BaseEstimator,
    X: MatrixLike,
    y: Array | None,
    metadata: Mapping[str, Array],
    seed: int,
) -> BaseEstimator:
    """Return a fitted clone, in which each step got the metadata that its `fit` names.

    Parts that have no seed of their own get this one.
    """
    transformer = clone(transformer)
    for part in _parts(transformer):
        if getattr(part, "random_state", 0) is None:
            part.set_params(random_state=seed)
    with config_context(enable_metadata_routing=False):
        transformer.fit(X, y, **_fit_params(transformer, metadata))
    return transformer


def _parts(estimator: object) -> list[BaseEstimator]:
    """Return the estimator and those inside it, except what is frozen."""
    if isinstance(estimator, list | tuple):
        return [part for item in estimator for part in _parts(item)]
    if not isinstance(estimator, BaseEstimator) or isinstance(estimator, FrozenEstimator):
        return []
    return [estimator, *_parts(list(estimator.get_params(deep=False).values()))]


def _fit_params(estimator: BaseEstimator, metadata: Mapping[str, Array]) -> dict[str, Array]:
    if not isinstance(estimator, Pipeline):
        return {k: v for k, v in metadata.items() if has_fit_parameter(estimator, k)}
    steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
    return {
        f"{name}__{key}": value
        for name, step in steps
        for key, value in _fit_params(step, metadata).items()
    }
