"""Random changes of category codes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._compute import Backend, rows_per_chunk, slices, to_dense
from .._linalg import select_columns
from .._typing import Array, DeviceArray, Matrix, issparse
from ._base import LikelihoodAugmenter, sources_of
from ._rows import LazyColumns, map_dense, per_column, row_slices, used_columns, with_new_columns


class CategoricalNoise(LikelihoodAugmenter):
    """Move each integer code to another value of its column with probability `rate`.

    In a column with m values, p(a|x) is 1 − rate for a = x and rate/(m − 1) for each other
    value. A column with one value stays as it is.

    A code that `fit` did not see moves to any of the column's values. In a view it says nothing
    about the source, so `log_likelihood` leaves that column out, as it would a missing value.

    Parameters
    ----------
    rate : float or array-like of shape (n_features,), default=0.2
        Probability that a code changes.

    Attributes
    ----------
    categories_ : list of ndarray
        The sorted codes of each column.
    """

    def __init__(self, rate: ArrayLike = 0.2) -> None:
        self.rate = rate

    def _fit(self, X: Matrix) -> None:
        self._rates = per_column(self.rate, "rate", X.shape[1], high=1)
        self._used_columns = used = used_columns(X)
        categories = [np.empty(0)] * (X.shape[1] if used is None else len(used))
        for rows in row_slices(X, columns=used):
            codes = X[rows]
            self._check_views(codes)
            block = to_dense(select_columns(codes, used))
            categories = [np.union1d(*both) for both in zip(categories, block.T, strict=True)]
        self.categories_ = [np.zeros(1)] * X.shape[1]
        for j, values in zip(range(X.shape[1]) if used is None else used, categories, strict=True):
            self.categories_[j] = values

    def _settings_of(self, used: Array | None) -> tuple[list[Array], Array]:
        """Return the codes and the rate of the columns `used`, or of all for None."""
        if used is None:
            return self.categories_, self._rates
        return [self.categories_[j] for j in used], self._rates[used]

    def _check_views(self, views: Matrix) -> None:
        values = views.data if issparse(views) else views
        if views.dtype.kind == "f" and (wrong := np.floor(values) != values).any():
            column = (views.indices[wrong] if issparse(views) else wrong.nonzero()[1])[0]
            name = getattr(self, "feature_names_in_", range(self.n_features_in_))[column]
            raise ValueError(
                f"CategoricalNoise needs integer codes, but column {name!r} holds "
                f"{values[wrong][0]}. Encode categories with OrdinalEncoder and do not scale them; "
                "use ColumnAugmenter to give other columns another augmenter."
            )

    def _sample(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        self._check_views(X)
        return map_dense(self._move, X, self._used_columns, rng)

    def _move(self, X: Array, used: Array | None, rng: np.random.Generator) -> Array:
        categories, rates = self._settings_of(used)
        views = X.copy()
        moves = rng.random(X.shape) < rates
        for j, values in enumerate(categories):
            rows = np.flatnonzero(moves[:, j])
            place, is_known = _locate(values, X[rows, j])
            # A step of 0 would keep a known code, so it is allowed only in a column with one value.
            step = rng.integers(is_known & (len(values) > 1), len(values))
            views[rows, j] = values[(place + step) % len(values)]
        return views

    def _log_likelihood(self, views: Matrix, backend: Backend) -> DeviceArray:
        """Return Σ log p(view's code | source's code) over columns, by one sparse product."""
        sources = sources_of(self)
        if (used := with_new_columns(self._used_columns, views, sources)) is not None:
            views, sources = views[:, used], LazyColumns(sources, used)
        categories, rates = self._settings_of(used)
        sizes = np.array([len(values) for values in categories])
        starts = np.cumsum(sizes + 1) - sizes - 1  # Each column has a slot for unseen codes.
        n_slots = int(sizes.sum() + len(sizes))
        slots = np.vstack([_places(sources[rows], categories) for rows in row_slices(sources)])
        slots += starts
        one_hot = sparse.csr_array(
            (np.ones(slots.size), slots.ravel(), np.arange(0, slots.size + 1, len(sizes))),
            shape=(len(slots), n_slots),
        )
        with np.errstate(divide="ignore"):
            stay = np.log1p(-rates * (sizes > 1))
            move = np.log(rates * (sizes > 1) / np.maximum(sizes - 1, 1))
            arrive = np.log(rates / sizes)

        result = np.empty((views.shape[0], len(slots)), dtype=views.dtype)
        for rows in slices(len(result), rows_per_chunk(24 * n_slots, 128)):
            places = _places(views[rows], categories).T
            table = np.repeat(np.repeat(move, sizes + 1)[:, None], places.shape[1], axis=1)
            table[starts + sizes] = arrive[:, None]
            table[places + starts[:, None], np.arange(places.shape[1])] = stay[:, None]
            table[np.repeat(places == sizes[:, None], sizes + 1, axis=0)] = 0
            result[rows] = (one_hot @ table).T
        return backend.asarray(result)


def _places(X: Matrix, categories: list[Array]) -> Array:
    """Return each code's place among its column's m values, or m if it is unseen."""
    places = np.empty(X.shape, dtype=np.intp)
    for j, (values, codes) in enumerate(zip(categories, to_dense(X).T, strict=True)):
        place, is_known = _locate(values, codes)
        places[:, j] = np.where(is_known, place, len(values))
    return places


def _locate(values: Array, codes: Array) -> tuple[Array, Array]:
    """Return the place of each code among sorted values, and whether it is there."""
    place = np.minimum(np.searchsorted(values, codes), len(values) - 1)
    return place, values[place] == codes
