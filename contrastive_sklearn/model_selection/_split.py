"""Cross-validation splits in which only labelled rows are tested."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator, KFold, PredefinedSplit, StratifiedKFold
from sklearn.utils import _safe_indexing, indexable  # Both are in the public API reference.
from sklearn.utils.metadata_routing import get_routing_for_object

from .._utils import Array, Matrix, check_integer
from ._targets import count_rows, group_codes, labeled_targets

Split = tuple[Array, Array]


class SemiSupervisedSplit(BaseCrossValidator):
    """Split the labelled rows, and train on the unlabelled ones too.

    Every test set holds labelled rows only. Every training set holds the labelled rows that `cv`
    chose and all unlabelled rows, except those that share a group with a test row.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        How to split the labelled rows. An integer is a number of folds, which are stratified
        when the targets are classes and keep groups whole when `groups` is given. A splitter
        sees only the labelled rows, and keeps groups whole only if it is a group splitter such
        as `GroupKFold`. `PredefinedSplit` and explicit indices refer to all rows of X.
    unlabeled : scalar or None, default=-1
        The target of rows without a label. NaN stands for any missing value, and '-1' matches -1.

    Examples
    --------
    >>> from contrastive_sklearn.model_selection import SemiSupervisedSplit
    >>> y = [0, 0, 1, 1, -1, -1]
    >>> for train, test in SemiSupervisedSplit(2).split([[0]] * 6, y):
    ...     print(train, test)
    [1 3 4 5] [0 2]
    [0 2 4 5] [1 3]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, cv: Any = 5, unlabeled: Any = -1) -> None:
        # A search counts the splits before it draws them, which would exhaust a generator.
        self.cv: Any = list(cv) if isinstance(cv, Iterator) else cv
        self.unlabeled = unlabeled

    def split(self, X: Matrix, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the row numbers of each training set and test set.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            All rows, labelled or not.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, with the marker where there is none.
        groups : array-like of shape (n_samples,), default=None
            Group ids. A row with a missing id is a group of its own.

        Yields
        ------
        train : ndarray of int
            Sorted numbers of the training rows.
        test : ndarray of int
            Numbers of the test rows, all labelled.
        """
        n_rows = count_rows(X)
        rows, y = labeled_targets(y, self.unlabeled, n_rows, type(self).__name__)
        codes = None if groups is None else group_codes(groups, n_rows)
        spare = np.setdiff1d(np.arange(n_rows), rows, assume_unique=True)
        is_classes = y.ndim == 1 and (y.dtype.kind != "f" or bool((y == np.floor(y)).all()))
        for train, test in split_labeled(
            self.cv,
            take_rows(X, rows),
            y,
            None if codes is None else codes[rows],
            rows=rows,
            n_rows=n_rows,
            stratify=is_classes,
        ):
            kept = spare if codes is None else spare[~np.isin(codes[spare], codes[rows[test]])]
            yield np.sort(np.concatenate([rows[train], kept])), rows[test]

    def get_n_splits(self, X: Matrix = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : array-like, default=None
            As in `split`. They are needed where the number depends on them, as it does for
            `LeaveOneOut`.

        Returns
        -------
        n_splits : int
            How many splits `split` yields.
        """
        if isinstance(self.cv, Integral):
            return check_integer(self.cv, "cv", 2)
        if y is not None:
            X = np.empty((count_rows(y), 0)) if X is None else X
            return sum(1 for _ in self.split(X, y, groups))
        if not hasattr(self.cv, "get_n_splits"):
            return len(self.cv)
        try:
            return int(self.cv.get_n_splits())
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The number of splits of {type(self.cv).__name__} depends on which rows have "
                "labels. Pass y to get_n_splits, with the other arguments of split."
            ) from error


def take_rows(X: Matrix, rows: Array) -> Matrix:
    """Return distinct, sorted rows of any container, without a copy if they are all of it."""
    return X if len(rows) == count_rows(X) else _safe_indexing(indexable(X)[0], rows)


def split_labeled(
    cv: Any, X: Matrix, y: Array, groups: Array | None, *, rows: Array, n_rows: int, stratify: bool
) -> Iterator[Split]:
    """Yield splits as positions among the labelled rows, which X, y and `groups` describe.

    `rows` are their numbers among the `n_rows` that the user gave, to which explicit indices refer.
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


def _needs_groups(cv: Any) -> bool:
    # Other libraries' splitters may request groups and yet work without them.
    is_builtin = type(cv).__module__.startswith("sklearn.")
    return is_builtin and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _among_labeled(splits: Iterable[Any], rows: Array, n_rows: int) -> Iterator[Split]:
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


def _as_index(rows: Any) -> Array:
    return np.asarray(rows) if np.size(rows) else np.empty(0, dtype=np.intp)


def _folds(n_folds: int, y: Array, groups: Array | None, stratify: bool) -> Iterator[Split]:
    """Yield scikit-learn's usual folds where they exist, and dealt ones otherwise."""
    n = len(y)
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
    # StratifiedKFold and StratifiedGroupKFold refuse small classes, which few labels make usual.
    # Dealing the units like cards, class by class and largest first, spreads each class over the
    # folds and leaves no fold empty.
    counts = sparse.csr_array((np.ones(n), (units, classes)))
    order = np.lexsort((-np.bincount(units), np.ravel(counts.argmax(axis=1))))
    fold = (np.argsort(order) % n_folds)[units]
    for k in range(n_folds):
        yield np.flatnonzero(fold != k), np.flatnonzero(fold == k)
