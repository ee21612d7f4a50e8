"""Cross-validation splits in which only labelled rows are tested."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from .._input import are_classes, check_integer, count_rows, take_rows, with_length
from .._typing import MatrixLike
from ..linear_model import CrossValidation, Split, group_codes, labeled_targets, split_labeled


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
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds -1 where it clearly
        marks rows among classes, and refuses what may be another marker.
    partition : bool, default=False
        Whether each test set also gets a share of the unlabelled rows, so that every row is tested
        once, as `cross_val_predict` requires. They stay in the training sets, and go with their
        group if it has a label. Leave it off for a scorer, which would count them.

    Examples
    --------
    >>> from contrastive_sklearn.model_selection import SemiSupervisedSplit
    >>> y = [0, 0, 1, 1, None, None]
    >>> for train, test in SemiSupervisedSplit(2).split([[0]] * 6, y):
    ...     print(train, test)
    [1 3 4 5] [0 2]
    [0 2 4 5] [1 3]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    #: A splitter that was stored without this parameter tests labelled rows only.
    partition = False

    def __init__(
        self, cv: CrossValidation = 5, unlabeled: object = "auto", *, partition: bool = False
    ) -> None:
        # A search counts the splits before it draws them, which would exhaust a generator.
        self.cv: CrossValidation = list(cv) if isinstance(cv, Iterator) else cv
        self.unlabeled = unlabeled
        self.partition = partition

    def split(
        self, X: MatrixLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[Split]:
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
            Numbers of the test rows, all labelled unless `partition` is set.
        """
        X = with_length(X)
        n_rows = count_rows(X)
        rows, y = labeled_targets(y, self.unlabeled, X, type(self).__name__, allows_gaps=True)
        codes = None if groups is None else group_codes(groups, n_rows)
        unlabeled = np.setdiff1d(np.arange(n_rows), rows, assume_unique=True)
        splits: Iterable[Split] = split_labeled(
            self.cv,
            take_rows(X, rows),
            y,
            None if codes is None else codes[rows],
            rows=rows,
            n_rows=n_rows,
            stratify=are_classes(y),
        )
        codes = np.arange(n_rows) if codes is None else codes
        if self.partition:
            # An unlabelled row is tested in the first split that tests its group. If its group has
            # no label, its row number decides the split.
            splits = list(splits)
            is_free = ~np.isin(codes[unlabeled], codes[rows])
            turn = np.where(is_free, unlabeled % max(len(splits), 1), -1)
            is_untested = np.ones(len(unlabeled), dtype=bool)
        for number, (train, test) in enumerate(splits):
            test = rows[test]
            is_related = np.isin(codes[unlabeled], codes[test])
            if self.partition:
                is_own = is_untested & (is_related | (turn == number))
                is_untested &= ~is_own
                test = np.sort(np.r_[test, unlabeled[is_own]])
            yield np.sort(np.concatenate([rows[train], unlabeled[~is_related]])), test

    def get_n_splits(
        self,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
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
        if isinstance(self.cv, int | Integral):
            return check_integer(self.cv, "cv", 2)
        if y is not None:
            X = np.zeros((count_rows(y), 1)) if X is None else X
            return sum(1 for _ in self.split(X, y, groups))
        cv = self.cv
        if not hasattr(cv, "get_n_splits"):
            return len(list(cv))
        try:
            return int(cv.get_n_splits())
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The number of splits of {type(self.cv).__name__} depends on which rows have "
                "labels. Pass y to get_n_splits, with the other arguments of split."
            ) from error
