"""Splits of the labelled rows, for every form that the parameter `cv` takes."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold
from sklearn.utils.metadata_routing import get_routing_for_object

from .._input import check_integer
from .._typing import Array, MatrixLike

Split: TypeAlias = tuple[Array, Array]


class Splitter(Protocol):
    """A cross-validation splitter with scikit-learn's interface."""

    def split(self, X: MatrixLike, y: Array, groups: Array | None, /) -> Iterable[Split]: ...

    def get_n_splits(self) -> int: ...


#: A number of folds, a splitter, or the row numbers of each (train, test).
CrossValidation: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]


def split_labeled(
    cv: CrossValidation,
    X: MatrixLike,
    y: Array,
    groups: Array | None,
    *,
    rows: Array,
    n_rows: int,
    stratify: bool,
) -> Iterator[Split]:
    """Yield splits as positions among the labelled rows.

    X, y and `groups` hold the labelled rows only. Explicit indices in `cv` refer to all `n_rows`
    rows that the user gave, and `rows` holds the numbers of the labelled ones among those.
    """
    if isinstance(cv, Integral):
        yield from _folds(check_integer(cv, "cv", 2), y, groups, stratify)
    elif isinstance(cv, PredefinedSplit):
        if len(cv.test_fold) != n_rows:
            raise ValueError(
                f"The PredefinedSplit has {len(cv.test_fold)} entries, but X has {n_rows} rows. "
                "Give one for each row, labelled or not."
            )
        yield from _among_labeled(cv.split(), rows, n_rows)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        if groups is None and _needs_groups(cv):
            raise ValueError(
                f"{type(cv).__name__} needs `groups`, but none were given. Pass `groups=...` to "
                "fit. For a step of a Pipeline pass `<step>__groups=...`, or enable metadata "
                "routing and pass `groups=...`."
            )
        yield from cv.split(X, y, groups)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        yield from _among_labeled(cv, rows, n_rows)
    else:
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of (train, test); got {cv!r}."
        )


def _needs_groups(cv: object) -> bool:
    # Other libraries' splitters may request groups and yet work without them.
    is_builtin = type(cv).__module__.startswith("sklearn.")
    return is_builtin and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _among_labeled(
    splits: Iterable[tuple[ArrayLike, ArrayLike]], rows: Array, n_rows: int
) -> Iterator[Split]:
    position = np.full(n_rows, -1)
    position[rows] = np.arange(len(rows))
    for train, test in splits:
        try:
            train, test = position[_as_index(train)], position[_as_index(test)]
        except IndexError as error:
            raise ValueError(
                f"The splits in cv must hold row numbers of X, which has {n_rows} rows ({error})."
            ) from None
        if (test >= 0).any():
            yield train[train >= 0], test[test >= 0]


def _as_index(rows: ArrayLike) -> Array:
    return np.asarray(rows) if np.size(rows) else np.empty(0, dtype=np.intp)


def _folds(n_folds: int, y: Array, groups: Array | None, stratify: bool) -> Iterator[Split]:
    """Yield scikit-learn's usual folds, or round-robin folds given groups or small classes."""
    n = len(y)
    if groups is not None and len(np.unique(groups)) == n:
        groups = None  # Groups of one row each constrain nothing.
    units = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    if units.max() + 1 < n_folds:
        raise ValueError(
            f"Cannot make {n_folds} folds from {units.max() + 1} labelled "
            f"{'rows' if groups is None else 'groups'}. Lower cv, or label more."
        )
    classes = np.unique(y, return_inverse=True)[1] if stratify else np.zeros(n, dtype=np.intp)
    if groups is None and np.bincount(classes).min() >= n_folds:
        yield from (StratifiedKFold if stratify else KFold)(n_folds).split(units, classes)
        return
    # StratifiedKFold and StratifiedGroupKFold refuse small classes, which are common with few
    # labels.
    fold = deal_folds(units, classes, n_folds)
    for k in range(n_folds):
        yield np.flatnonzero(fold != k), np.flatnonzero(fold == k)


def deal_folds(units: Array, classes: Array, n_folds: int) -> Array:
    """Return the fold of each row, given the numbers of its unit (a group, or itself) and class.

    The units are sorted by class and decreasing size, and assigned to the folds in turn. This
    spreads each class over the folds, and leaves none empty if there are enough units.
    """
    counts = sparse.csr_array((np.ones(len(units)), (units, classes)))
    order = np.lexsort((-np.bincount(units), np.ravel(counts.argmax(axis=1))))
    return (np.argsort(order) % n_folds)[units]
