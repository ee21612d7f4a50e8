"""Copies of fitted models that keep only what serving needs."""

import copy
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

T = TypeVar("T", bound=BaseEstimator)


def compact(estimator: T) -> T:
    """Return a copy of a fitted estimator that keeps only what `transform` and `predict` need.

    The copy gives the same output. It lacks the moments, the sampled rows, the landmarks' Gram
    matrix, and a network's optimizer and history, so `partial_fit` raises on it.

    Parameters
    ----------
    estimator : estimator
        A fitted estimator. The estimators inside it are compacted too, such as the steps of a
        Pipeline, the parts of a ColumnTransformer and the best model of a search.

    Returns
    -------
    compacted : estimator
        The copy. The given estimator is unchanged.

    Examples
    --------
    >>> import pickle
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn import PositivePairEigenbasis, compact
    >>> basis = PositivePairEigenbasis(8, random_state=0).fit(load_digits().data)
    >>> len(pickle.dumps(compact(basis))) < len(pickle.dumps(basis)) / 2
    True
    """
    check_is_fitted(estimator)
    result = copy.deepcopy(estimator)
    compact_within(result)
    return result


def compact_within(value: object, seen: set[int] | None = None) -> None:
    """Compact, in place, every estimator that the value is or holds."""
    seen = set() if seen is None else seen
    if id(value) in seen:
        return
    if isinstance(value, BaseEstimator):
        seen.add(id(value))
        # The class is asked, since FrozenEstimator passes unknown attributes on.
        if drop := getattr(type(value), "_compact", None):
            drop(value)
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            compact_within(item, seen)


def halved(values: Any) -> Any:
    """Return a float32 array in half precision if that loses nothing, or else the argument."""
    if getattr(values, "dtype", None) != np.float32:
        return values
    with np.errstate(over="ignore", under="ignore"):
        return half if np.array_equal(half := values.astype(np.float16), values) else values


def unhalved(values: Any) -> Any:
    """Undo `halved`."""
    return values.astype(np.float32) if getattr(values, "dtype", None) == np.float16 else values
