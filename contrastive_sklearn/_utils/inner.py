"""Transformers that a user hands to one of the package's estimators, to be fitted inside it."""

from collections.abc import Mapping

from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._typing import Array, MatrixLike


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
    # Routing is the only way to reach the members of a FeatureUnion or a ColumnTransformer.
    with config_context(enable_metadata_routing=True):
        for part in filter(lambda part: hasattr(part, "set_fit_request"), _parts(transformer)):
            if named := [name for name in metadata if has_fit_parameter(part, name)]:
                part.set_fit_request(**dict.fromkeys(named, True))
        wanted = metadata and get_routing_for_object(transformer).consumes("fit", metadata)
        transformer.fit(X, y, **{name: metadata[name] for name in wanted})
    return transformer


def _parts(estimator: object) -> list[BaseEstimator]:
    """Return the estimator and those inside it, except what is frozen."""
    if isinstance(estimator, list | tuple):
        return [part for item in estimator for part in _parts(item)]
    if not isinstance(estimator, BaseEstimator) or isinstance(estimator, FrozenEstimator):
        return []
    return [estimator, *_parts(list(estimator.get_params(deep=False).values()))]
