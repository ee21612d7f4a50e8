"""Transformers as views: the package's slow functions, and the bases that a user supplies."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._linalg import unit_rows
from .._storage import compact, stored_as
from .._utils import Array, Matrix, MatrixLike, check_rows, issparse, tuning
from ..decomposition import ContrastiveTransformer, PositivePairEigenbasis
from ..exceptions import DimensionWarning


def slow_functions(**params: object) -> PositivePairEigenbasis:
    """Return an eigenbasis of the size that a blend uses, without the blend."""
    basis = PositivePairEigenbasis(tuning.BLENDED_COLUMNS, n_landmarks=tuning.BLENDED_LANDMARKS)
    return basis.set_params(blend=0, **params)


@stored_as("few_label_frame")
@dataclass
class Frame:
    """The library and the column names of the user's data frame, which a basis may rely on."""

    library: str
    names: list[str]

    @classmethod
    def of(cls, X: MatrixLike, names: Array | None) -> Self | None:
        library = type(X).__module__.partition(".")[0]
        return cls(library, list(names)) if names is not None and library in _FRAMES else None

    def __call__(self, X: Matrix) -> MatrixLike:
        if issparse(X):
            return X
        return import_module(self.library).DataFrame(dict(zip(self.names, X.T, strict=True)))


_FRAMES = ("pandas", "polars")


@stored_as("few_label_basis")
@dataclass
class Basis:
    """A transformer's output. With `by_direction`, each row is scaled to length one."""

    transformer: BaseEstimator
    frame: Frame | None = None
    by_direction: bool = False

    @property
    def needs_labels(self) -> bool:
        """Whether some part of it is supervised, and so can take labelled rows only."""
        return any(get_tags(part).target_tags.required for part in _parts(self.transformer))

    @property
    def reads_labels(self) -> bool:
        ours = (p for p in _parts(self.transformer) if isinstance(p, ContrastiveTransformer))
        return self.needs_labels or any(part._uses_labels() for part in ours)

    def fitted(self, X: Matrix, y: Array | None, metadata: Mapping[str, Array], seed: int) -> Basis:
        """Return a fitted copy. Each step gets the metadata that its `fit` names."""
        transformer = clone(self.transformer)
        for part in _parts(transformer):
            if getattr(part, "random_state", 0) is None:
                part.set_params(random_state=seed)
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
            if self.by_direction:  # The user did not choose the number of columns.
                warnings.simplefilter("ignore", DimensionWarning)
            transformer.fit(self._input(X), y, **_fit_params(transformer, metadata))
        if self.by_direction:
            transformer = compact(transformer).set_output(transform="default")
        return Basis(transformer, self.frame, self.by_direction)

    def __call__(self, X: Matrix) -> Matrix:
        Z = check_rows(self.transformer.transform(self._input(X))).astype(np.float64)
        return unit_rows(Z) if self.by_direction else Z

    def _input(self, X: Matrix) -> MatrixLike:
        return X if self.frame is None else self.frame(X)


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
