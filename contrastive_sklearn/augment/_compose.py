"""Augmenters made of named parts, and the chain of them."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from .._typing import Array, Matrix
from ._base import Augmenter, AugmenterLike
from ._custom import as_augmenter
from ._draws import mix
from ._rows import ColumnSelection

#: A part as the user gave it: its name, its augmenter and, in a ColumnAugmenter, its columns.
Entry: TypeAlias = tuple[str, AugmenterLike, *tuple[ColumnSelection, ...]]


class Composite(Augmenter):
    """An augmenter whose parts, and their parameters, are reached by name."""

    #: The parameter that lists the parts.
    _parts_parameter: str

    @abstractmethod
    def _entries(self) -> list[Entry]:
        """Return the parts, or raise a ValueError if the parameter that lists them is malformed."""

    def _fresh_parts(self) -> list[tuple[str, Augmenter]]:
        """Return the checked name of each part, with an unfitted copy of its augmenter."""
        entries = self._entries()
        names = [entry[0] for entry in entries]
        for name in names:
            is_text = isinstance(name, str) and "__" not in name
            if not is_text or name == self._parts_parameter or names.count(name) > 1:
                raise ValueError(
                    f"{name!r} cannot name a part of {type(self).__name__}. Use distinct strings "
                    f"without '__', other than {self._parts_parameter!r}."
                )
        return [
            (name, clone(as_augmenter(part, f"The part {name!r}"))) for name, part, *_ in entries
        ]

    def _named_parts(self) -> dict[str, AugmenterLike]:
        try:
            return {entry[0]: entry[1] for entry in self._entries()}
        except (TypeError, ValueError):
            return {}  # As everywhere in scikit-learn, bad parameters are reported by fit.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep=False)
        for name, part in self._named_parts().items() if deep else ():
            params[name] = part
            if hasattr(part, "get_params") and not isinstance(part, type):
                params.update({f"{name}__{key}": v for key, v in part.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        if self._parts_parameter in params:
            setattr(self, self._parts_parameter, params.pop(self._parts_parameter))
        if params.keys() & self._named_parts().keys():
            entries = [(n, params.pop(n, part), *rest) for n, part, *rest in self._entries()]
            setattr(self, self._parts_parameter, entries)
        return super().set_params(**params)


class Compose(Composite):
    """Apply augmenters one after another. Each is fitted on the clean rows.

    Parameters
    ----------
    steps : list of augmenters, or of (str, augmenter) pairs
        The chain. A step without a name gets its class name in lower case, as in
        `make_pipeline`, so `gaussiannoise__scale` is a parameter that a search can set. The name
        alone replaces the step.

    Attributes
    ----------
    steps_ : list of (str, augmenter)
        The fitted steps.
    """

    _parts_parameter = "steps"

    def __init__(self, steps: Sequence[AugmenterLike | tuple[str, AugmenterLike]]) -> None:
        self.steps = steps

    def _entries(self) -> list[Entry]:
        steps = self.steps if isinstance(self.steps, list | tuple) else []
        if not steps or any(isinstance(s, list | tuple) and len(s) != 2 for s in steps):
            raise ValueError(
                "steps must be a non-empty list of augmenters or of (name, augmenter) pairs; "
                f"got {self.steps!r}."
            )
        named = make_pipeline(*steps).steps
        return [(s[0], s[1]) if isinstance(s, list | tuple) else (name, s) for name, s in named]

    def _fit(self, X: Matrix) -> None:
        names = getattr(self, "feature_names_in_", None)
        self.steps_ = [(name, step._fit_named(X, names)) for name, step in self._fresh_parts()]
        used = [step._used_columns for _, step in self.steps_ if step._used_columns is not None]
        is_narrow = len(used) == len(self.steps_)
        self._used_columns = np.unique(np.concatenate(used)) if is_narrow else None

    def _weigh(self, X: Matrix, weights: Array) -> None:
        for _, step in self.steps_:
            step._weigh(X, weights)

    def _set_sources(self, X: Matrix | None) -> None:
        for _, step in self.steps_:
            step._set_sources(None)  # A chain has no likelihood, so no step needs sources.

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        for _, step in self.steps_:
            X = step._sample(X, rng)
        return X

    def _sample_keyed(self, X: Matrix, keys: Array) -> Matrix:
        for _, step in self.steps_:
            keys = mix(keys)
            X = step._sample_keyed(X, keys)
        return X

    def _check_views(self, views: Matrix) -> None:
        self.steps_[-1][1]._check_views(views)
