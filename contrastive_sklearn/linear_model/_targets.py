"""Targets of which only some are known, and the row-aligned arrays that go with them."""

from collections.abc import Hashable, Mapping
from itertools import product
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array, column_or_1d

from .._input import (
    are_classes,
    as_column,
    count_rows,
    encode_ids,
    find_marker,
    is_missing,
    is_unlabeled,
    known_marker,
)
from .._typing import Array, MatrixLike, issparse
from .._utils import warn
from ..exceptions import OutlierWarning

ClassWeight: TypeAlias = Mapping[Hashable, float] | Literal["balanced"] | None
#: A far target is real if its held-out prediction goes this share of the way to it.
EXPLAINED_SHARE = 0.25
#: Among 30 labels of the suite, a real tail has reached 3.4 times the range of the other labels.
FAR_RATIO = 3.5


def labeled_targets(
    y: MatrixLike | None,
    unlabeled: object,
    X: MatrixLike,
    owner: str,
    *,
    is_classes: bool | None = None,
    fitted: BaseEstimator | None = None,
    allows_gaps: bool = False,
) -> tuple[Array, Array]:
    """Return the numbers of the labelled rows, and their targets.

    A row with several outputs is unlabelled when all of them hold the marker. A model that is
    `fitted` passes itself, so that a part of y is read as the whole was.
    """
    n_rows, classes = count_rows(X), getattr(fitted, "classes_", None)
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    given = y.toarray() if issparse(y) else y
    y = as_column(given)
    if y.ndim not in (1, 2) or y.size == 0:
        raise ValueError(
            f"y should be a 1d or 2d array with a target per row; got shape {y.shape}."
        )
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows and "
            f"y has {len(y)}. Give every row a target, with the marker where it is unknown."
        )
    if fitted is None:
        marker = find_marker(unlabeled, X, given, is_classes)
    else:
        classes = np.ravel(classes) if y.ndim == 1 and classes is not None else None
        marker = known_marker(unlabeled, classes)
    marked = is_unlabeled(given, marker, classes).reshape(n_rows, -1)
    rows = np.flatnonzero(~marked.all(axis=1))
    if len(rows) == 0:
        raise ValueError(
            f"{owner} got no labelled row: all {n_rows} targets are missing or the marker. In "
            "cross-validation, use SemiSupervisedSplit so that every fold has some. suggest_rows "
            "says which rows to label first."
        )
    if not allows_gaps and (partial := is_missing(y[rows]).reshape(len(rows), -1).any(1)).any():
        raise ValueError(
            f"Input y contains NaN in some outputs of row {rows[partial][0]}. A row must have all "
            "of its outputs or none; fit one model per output, or a few-label model."
        )
    y = _restore_dtype(y[rows])
    if fitted is None and unlabeled is not None and y.dtype.kind in "OU":
        _refuse_spellings(np.unique(y).tolist())
    return rows, y


def _refuse_spellings(names: list[object]) -> None:
    """Refuse labels that differ only in letter case or outer spaces."""
    first: dict[str, object] = {}
    for name in names:
        if (other := first.setdefault(str(name).strip().casefold(), name)) != name:
            raise ValueError(
                f"y has the labels {other!r} and {name!r}, which differ only in case or spaces. "
                "Give a class one spelling, as `y.str.strip().str.lower()` does. If they are "
                "different classes, pass unlabeled=None, and None for rows without a label."
            )


def _restore_dtype(y: Array) -> Array:
    """Return numeric labels in a numeric dtype. A marker such as None made their dtype object."""
    if y.dtype.kind != "O":
        return y
    is_text = [isinstance(value, str) for value in y.flat]
    if all(is_text):
        return y
    if any(is_text):
        other = y.flat[is_text.index(False)]
        raise ValueError(
            f"y mixes strings with {other!r}. If that value marks rows without a label, pass "
            f"unlabeled={other!r}; otherwise give all labels one type."
        )
    return np.array(y.tolist())


def check_classes(y: Array) -> Array:
    """Return the labels as one column, refusing targets that are not classes."""
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    # scikit-learn's own check warns when most labels are distinct, which is normal with few labels.
    if not are_classes(y):
        raise ValueError(
            "Unknown label type: y holds continuous values or objects, but classes must be whole "
            "numbers or strings. Use a regressor for a continuous target, or encode the classes."
        )
    return y


def check_numbers(y: Array) -> Array:
    """Return the targets as finite floats, refusing text."""
    try:
        return check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    except ValueError as error:
        raise ValueError(f"y must hold numbers. For classes, use a classifier. {error}") from None


def check_two_classes(y: Array, owner: BaseEstimator) -> None:
    """Refuse labels that are all of one class."""
    if (y == y[0]).all():
        hint = " If -1 is a class, pass unlabeled=np.nan." * (str(owner.unlabeled) == "-1")
        raise ValueError(
            f"{type(owner).__name__} needs at least 2 classes, but the labelled rows of positive "
            f"weight hold only one class, {y[:1].tolist()[0]!r}. Label rows of another.{hint}"
        )


def labeled_weights(sample_weight: ArrayLike | None, n_rows: int, rows: Array) -> Array | None:
    """Return the weights of `rows` as float64, or None. Other rows' weights are not checked."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have shape ({n_rows},), one weight for each row of X whether "
            f"labelled or not; got {weights.shape}."
        )
    weights = weights[rows]
    wrong = ~np.isfinite(weights) | (weights < 0)
    if wrong.any():
        raise ValueError(
            f"sample_weight must be finite and not negative; row {rows[wrong][0]} has "
            f"{weights[wrong][0]}."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for all labelled rows. Give some a positive weight."
        )
    return weights


def label_count(weights: Array) -> float:
    """Return the number of rows, or their total weight if larger, as if rows were repeated."""
    return max(float(weights.sum()), len(weights))


def class_factors(class_weight: ClassWeight, classes: Array, totals: Array) -> Array:
    """Return the weight of each class, given its total weight among the training rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        mean = totals.sum() / np.count_nonzero(totals)
        return mean / np.where(totals > 0, totals, mean)
    if not isinstance(class_weight, Mapping) or not all(
        isinstance(value, Real) and 0 < float(value) < np.inf for value in class_weight.values()
    ):
        raise ValueError(
            "class_weight must be None, 'balanced' or a dict from class to a positive, finite "
            f"number; got {class_weight!r}. To ignore a class, give its rows sample_weight 0."
        )
    names = classes.tolist()
    unknown = [key for key in class_weight if key not in names]
    # As in scikit-learn, spare keys are allowed if no class lacks one: a fold may miss a class.
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(
            f"class_weight has the keys {unknown}, which are not among the classes {names}. "
            "Use the labels as they appear in y."
        )
    return np.array([class_weight.get(name, 1) for name in names], dtype=np.float64)


def group_codes(groups: ArrayLike, n_rows: int) -> Array:
    """Number the groups in sorted order. A row with a missing id is a group of its own."""
    groups = as_column(groups)
    if groups.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must have shape ({n_rows},), one id for each row of X whether labelled or "
            f"not; got {groups.shape}."
        )
    groups = groups.ravel()
    codes = encode_ids(groups).astype(np.intp)
    missing = codes < 0
    if groups.dtype.kind == "O":  # These are numbered in order of appearance.
        names = groups[~missing][np.unique(codes[~missing], return_index=True)[1]].astype(str)
        codes[~missing] = np.argsort(np.argsort(names))[codes[~missing]]
    codes[missing] = codes.max() + 1 + np.arange(missing.sum())
    return codes


def far_targets(y: Array) -> Array:
    """Mark the few targets, of shape (rows, outputs), that a gap sets apart from all others.

    Measured from the other end, such a value is to the next as that is to the median, or more. So
    the gap is wide on a logarithmic scale too, and the tail of a skewed target is not marked.
    """
    is_far, most = np.zeros(y.shape, dtype=bool), max(len(y) // 20, 2) * (len(y) >= 10)
    for j, sign in product(range(y.shape[1]), (1, -1)):
        values, counts = np.unique(sign * y[:, j], return_counts=True)
        is_few = np.cumsum(counts[::-1])[::-1] <= most
        for i in (np.flatnonzero(is_few[4:]) + 4).tolist():
            median, last, first = values[[i // 2, i - 1, i]] - values[min(i // 10, most)]
            if first / last > max(last / median, FAR_RATIO):
                is_far[:, j] |= sign * y[:, j] >= values[i]
                break
    return is_far


def wild_rows(y: Array, held_out: Array, rows: Array) -> Array:
    """Mark the rows with a far target that its held-out prediction does not point to, and warn."""
    y, held_out = y.reshape(len(y), -1), held_out.reshape(len(y), -1)
    with np.errstate(all="ignore"):
        explained = (held_out - np.median(y, axis=0)) / (y - np.median(y, axis=0))
    is_wild = far_targets(y) & ~(explained > EXPLAINED_SHARE)
    if is_wild.any():
        warn(
            f"y has {y[is_wild][0]:g} in row {rows[is_wild.any(axis=1)][0]}, far beyond the other "
            f"labels, and X does not explain it. {is_wild.any(axis=1).sum()} such row(s) are left "
            "out of the fit. Check them for a misplaced decimal point or a code.",
            OutlierWarning,
        )
    return np.asarray(is_wild.any(axis=1))
