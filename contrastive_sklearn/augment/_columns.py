"""A different augmenter for each set of columns."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .._compute import Backend, to_dense
from .._typing import Array, DeviceArray, Matrix, issparse
from ._base import Augmenter, AugmenterLike, LikelihoodAugmenter, sources_of
from ._compose import Composite, Entry
from ._rows import (
    ColumnSelection,
    LazyColumns,
    place_columns,
    unchanged_log_likelihood,
    used_columns,
    with_new_columns,
)

T = TypeVar("T")


class ColumnAugmenter(Composite, LikelihoodAugmenter):
    """Apply a different augmenter to each set of columns, independently.

    Columns keep their places, and those that no part covers pass through unchanged. The
    likelihood is the product of the parts'. An uncovered column counts too: only sources that
    agree with a view on it can give that view, so cover continuous columns for the exact kernel.

    Parameters
    ----------
    augmenters : list of (str, augmenter, columns)
        Columns are given as a number, a list of numbers, a slice, a boolean mask or, after a fit
        on a data frame, names. No column may be in two parts. A search reaches the parameters of
        a part as `name__parameter`, and replaces the part by `name`.

    Attributes
    ----------
    augmenters_ : list of (str, augmenter, ndarray)
        The fitted parts with their column numbers. Parts without columns are left out.
    """

    _parts_parameter = "augmenters"

    def __init__(self, augmenters: Sequence[tuple[str, AugmenterLike, ColumnSelection]]) -> None:
        self.augmenters = augmenters

    def _has_likelihood(self) -> bool:
        return all(hasattr(part, "log_likelihood") for part in self._named_parts().values())

    def _entries(self) -> list[Entry]:
        parts = self.augmenters if isinstance(self.augmenters, list | tuple) else []
        if not parts or not all(isinstance(p, list | tuple) and len(p) == 3 for p in parts):
            raise ValueError(
                "augmenters must be a non-empty list of (name, augmenter, columns); "
                f"got {self.augmenters!r}."
            )
        return [(name, part, selection) for name, part, selection in parts]

    def _fit(self, X: Matrix) -> None:
        names = getattr(self, "feature_names_in_", None)
        n_uses = np.zeros(X.shape[1], dtype=int)
        self.augmenters_: list[tuple[str, Augmenter, Array]] = []
        for (name, part), (*_, selection) in zip(self._fresh_parts(), self.augmenters, strict=True):
            columns = column_numbers(selection, self, f"The part {name!r}")
            np.add.at(n_uses, columns, 1)
            if n_uses.max() > 1:
                raise ValueError(
                    f"The part {name!r} uses column {n_uses.argmax()}, which is already taken. "
                    "List each column once, and use Compose to give it two augmenters."
                )
            if len(columns):
                part._fit_named(LazyColumns(X, columns), None if names is None else names[columns])
                self.augmenters_.append((name, part, columns))
        self._uncovered = np.flatnonzero(n_uses == 0)
        self._used_columns = used_columns(X)
        if self._used_columns is not None:
            filled = [
                columns if part._used_columns is None else columns[part._used_columns]
                for _, part, columns in self.augmenters_
            ]
            self._used_columns = np.unique(np.concatenate([self._used_columns, *filled]))

    def _weigh(self, X: Matrix, weights: Array) -> None:
        for _, part, columns in self.augmenters_:
            part._weigh(LazyColumns(X, columns), weights)

    def _set_sources(self, X: Matrix | None) -> None:
        super()._set_sources(X)
        for _, part, columns in self.augmenters_:
            part._set_sources(None if self._sources is None else LazyColumns(X, columns))

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        if not issparse(X):
            views = np.array(X)
            for _, part, columns in self.augmenters_:
                views[:, columns] = to_dense(part._sample(X[:, columns], rng))
            return views
        views = place_columns(X[:, self._uncovered], self._uncovered, X.shape[1])
        for _, part, columns in self.augmenters_:
            views += place_columns(type(X)(part._sample(X[:, columns], rng)), columns, X.shape[1])
        return views

    def _check_views(self, views: Matrix) -> None:
        for _, part, columns in self.augmenters_:
            part._check_views(views[:, columns])

    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        sources, fixed = sources_of(self), self._uncovered
        if (used := with_new_columns(self._used_columns, views, sources)) is not None:
            fixed = used[np.isin(used, fixed)]
        result = backend.asarray(unchanged_log_likelihood(views, sources, fixed))
        for _, part, columns in self.augmenters_:
            assert isinstance(part, LikelihoodAugmenter)
            result += part._log_likelihood(views[:, columns], backend)
        return result


def column_numbers(selection: ColumnSelection, augmenter: Augmenter, who: str) -> Array:
    """Return the numbers of the columns selected among those an augmenter is being fitted on."""
    numbers = np.arange(augmenter.n_features_in_)
    places = {name: j for j, name in enumerate(getattr(augmenter, "feature_names_in_", ()))}

    def number(name: T) -> T | int:
        if not isinstance(name, str):
            return name
        if name not in places:
            cause = (
                f"X has only {list(places)}"
                if places
                else "X has no column names. Give column numbers, or keep the data frame with "
                "set_output(transform='pandas') on the earlier steps"
            )
            raise ValueError(f"{who} selects the column {name!r}, but {cause}.")
        return places[name]

    try:
        if isinstance(selection, slice):
            # A slice of names includes its end, as in pandas and ColumnTransformer.
            stop = number(selection.stop)
            if isinstance(selection.stop, str):
                stop += 1
            return numbers[number(selection.start) : stop : selection.step]
        index = [number(item) for item in np.atleast_1d(np.asarray(selection, object)).tolist()]
        return numbers[np.array(index)].reshape(-1) if index else numbers[:0]
    except (IndexError, TypeError):
        raise ValueError(
            f"{who} selects {selection!r}, which does not fit the {len(numbers)} columns of X. "
            "Give column numbers, names, a slice, or a mask with one entry for each column."
        ) from None
