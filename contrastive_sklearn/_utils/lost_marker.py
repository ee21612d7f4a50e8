"""Warnings that the marker of unlabelled rows has become a label, or has swallowed one."""

import inspect

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
)
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.preprocessing import normalize
from sklearn.utils import _safe_indexing, check_array, indexable

from ..exceptions import LabelWarning
from .labels import as_column, has_value, is_missing, is_unlabeled, stands_apart
from .seeds import hash_rows, sample_rows
from .types import Array, MatrixLike, issparse
from .warning import warn

#: Inside a wrapper, a label of this many rows may be a recoded marker, even if most rows lack it.
RECODED_FEWEST = 30
#: Real targets repeat by rounding, so a suspect must be this many times as common as the next.
RECODED_TARGET_RATIO = 5
#: The rows of that label, and of all others, that a forest of this many trees tries to tell apart.
RECODED_ROWS = 300
RECODED_TREES = 40
#: The label is suspect if its AUC is this far, and two standard errors, below that of the others.
MIXTURE_AUC_GAP = 0.15
#: The label of most rows inside a wrapper is suspect under this AUC. On public tables, a marker
#: beside ten labels a class seldom reached it, and a real class seldom fell below it.
DOUBTED_AUC = 0.8

#: These recode y before their members see it, or learn from y themselves.
_WRAPPERS = (
    BaggingClassifier,
    CalibratedClassifierCV,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    StackingClassifier,
    StackingRegressor,
    TransformedTargetRegressor,
    VotingClassifier,
)
#: What a cast makes of -1 as an unsigned integer, and of NaN as a signed one.
_CAST_MARKERS = (2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1, -(2**31), -(2**63))
#: What a cast to strings makes of -1 and of missing values.
_CAST_WORDS = ("-", "None", "nan", "<NA>")


def warn_of_lost_marker(
    X: MatrixLike, y: MatrixLike | None, rows: Array, marker: object, owner: str, is_classes: bool
) -> None:
    """Warn when the `rows` that were found to have a label seem to be the wrong ones.

    X and y hold all rows. `marker` is the parameter `unlabeled`, of which "auto" stands for NaN,
    and among classes for -1 too.
    """
    if y is None or issparse(y):
        return
    y = as_column(y)
    labels = y[rows].reshape(len(rows), -1)
    first = labels[:, 0]
    if y.dtype.kind == "O" and all(map(np.isscalar, first)):
        first = np.array(first.tolist())
    if first.dtype.kind not in "biufUS":
        return
    if marker is not None and is_missing(np.array([marker], dtype=object))[0]:
        marker = np.nan
    problem = _undeclared(first, marker, is_classes) or _cut_short(y, marker)
    if len(rows) < len(y):
        problem = problem or _swallowed(y, labels, marker) or _counted_by_wrapper(y)
    elif marker is not None:
        problem = problem or _recoded_by_wrapper(marker) or _recoded(X, first, marker, is_classes)
    if problem:
        warn(f"{owner} {problem}", LabelWarning)


def _undeclared(labels: Array, marker: object, is_classes: bool) -> str | None:
    """Describe a usual marker that is among the labels. NaN as the marker says there is none."""
    if marker not in (None, -1, "auto"):
        return None
    values, counts = np.unique(labels, return_counts=True)
    for suspect in (-1, *(_CAST_WORDS if labels.dtype.kind in "US" else _CAST_MARKERS)):
        is_own = has_value(values, suspect)
        if not is_own.any():
            continue
        others, count = values[~is_own], counts[is_own].sum()
        is_most = 2 * count > len(labels)
        if not is_classes:
            is_heap = count >= RECODED_TARGET_RATIO * counts[~is_own].max(initial=1)
            is_marker = len(others) > 2 and (is_most or (is_heap and not np.any(others < 0)))
        elif suspect == -1:
            # Labels such as {-1, 1} and {-2, ..., 2} are ordinary. So is {-1, 0, 1}, unless -1 is
            # the label of most rows, as a marker would be.
            is_one, is_zero = has_value(others, 1), has_value(others, 0)
            is_scale = has_value(others, -2).any() or ((is_one | is_zero).all() and not is_most)
            is_marker = not is_one.all() and not is_scale
        elif isinstance(suspect, str):
            is_marker = is_most and stands_apart(values[is_own][0], others)
        else:  # {0, 255} is an ordinary mask.
            is_marker = stands_apart(values[is_own][0], others) or (is_most and others.any())
        if is_marker:
            kind = "a class" if is_classes else "a target"
            return (
                f"is learning {suspect!r} as {kind} ({count:,} of {len(labels):,} labels). If "
                f"{suspect!r} marks rows without a label, pass unlabeled={suspect!r}. If it is "
                f"{kind}, pass unlabeled=np.nan to silence this warning."
            )
    return None


def _cut_short(y: Array, marker: object) -> str | None:
    """Describe a label that is the start of a marker for which the strings of y are too short."""
    if y.dtype.kind not in "US" or marker is None:
        return None
    whole = "nan" if marker == "auto" else str(marker)
    cut = np.array(whole).astype(y.dtype)
    is_cut, shown = y == cut, str(cut.astype(str))
    if shown == whole or has_value(y, marker).any() or len(np.unique(y)) < 3:
        return None
    # "n" and "na" are common as classes too.
    if is_cut.sum() <= (y.size / 2 if whole == "nan" else 0) or shown.startswith("-"):
        return None
    return (
        f"is learning {shown!r} as a class, which is what the dtype {y.dtype} keeps of the marker "
        f"{whole!r}. Convert with `y.astype(object)` before marking rows; that also silences this "
        f"warning if {shown!r} is a class."
    )


def _swallowed(y: Array, labels: Array, marker: object) -> str | None:
    """Describe signs that the rows of -1, which were left out, had a real label."""
    if marker not in (-1, "auto") or has_value(labels, -1).all(axis=1).any():
        return None
    count = has_value(y, -1).reshape(len(y), -1).all(axis=1).sum()
    if not count:
        return None
    if len(labels) > 1 and (labels == labels.flat[0]).all():
        sign = f"every other label is {labels.ravel()[:1].tolist()[0]!r}"
    elif has_value(labels, -1).any():
        sign = "other rows have -1 in some of their outputs"
    elif has_value(labels, -2).any() and 2 * count <= len(y):
        sign = "-2 is a label"
    elif marker == "auto" and (has_value(y, np.nan) | has_value(y, "")).any():
        sign = "other rows have a missing value for that purpose"
    else:
        return None
    return (
        f"leaves out the {count:,} rows of -1 as unlabelled, although {sign}. If -1 is a label, "
        "pass unlabeled=np.nan, and mark rows without one by NaN."
    )


def _counted_by_wrapper(y: Array) -> str | None:
    """Describe a wrapper that takes the marked rows as labelled, whatever its members do."""
    wrapper = next(iter(_enclosing_wrappers()), None)
    if wrapper is None or isinstance(wrapper, BaggingClassifier | TransformedTargetRegressor):
        return None
    if is_missing(y).any():  # A wrapper refuses these, so they are a member's own held-out rows.
        return None
    params = wrapper.get_params()
    final = (name for name in params if name.startswith("final_estimator__"))
    if params.get("voting") == "hard" or any(name.endswith("__unlabeled") for name in final):
        return None
    name = type(wrapper).__name__
    return (
        f"leaves out the rows that `unlabeled` marks, but the {name} around it takes the marker "
        f"for a label, so its predictions may be wrong. Use LabeledOnly({name}(...))."
    )


def _recoded_by_wrapper(marker: object) -> str | None:
    """Describe a wrapper that has the marker among its classes, and has given it another number."""
    marker = -1 if marker == "auto" else marker
    for wrapper in _enclosing_wrappers():
        classes, name = np.ravel(getattr(wrapper, "classes_", [])), type(wrapper).__name__
        if is_unlabeled(classes, marker).any() and len(classes) > 2:
            return (
                f"is learning the marker {marker!r} as a class, because it was recoded by the "
                f"{name}. Use LabeledOnly({name}(...)). If it is a class, pass unlabeled=None to "
                "silence this warning."
            )
    return None


def _recoded(X: MatrixLike, y: Array, marker: object, is_classes: bool) -> str | None:
    """Describe a label that seems to be the absent marker, renumbered or rescaled."""
    values, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(values) < 3 or y.dtype.kind not in "iuf":
        return None
    suspect = int(counts.argmax())
    wrapper = None if is_classes else next(iter(_enclosing_wrappers()), None)
    if is_classes:
        # Labels are sorted before they are numbered: -1 is first, NaN last and a word anywhere.
        is_word = isinstance(marker, str) and marker != "auto"
        if 2 * counts[suspect] <= len(y) or not (is_word or suspect == len(values) - 1):
            suspect = len(values) - 1 if marker is np.nan else 0
        is_likely = np.array_equal(values, np.arange(len(values)))
    else:
        # NaN is never rescaled to a number, and ordinary targets are often mostly zero.
        is_likely = values[suspect] != 0 if wrapper is None else marker != "auto"
        is_likely &= marker is not np.nan
        is_likely &= counts[suspect] >= RECODED_TARGET_RATIO * np.sort(counts)[-2]
    is_suspect, is_most = codes == suspect, 2 * counts[suspect] > len(y)
    is_common = is_most or (wrapper is not None and counts[suspect] >= RECODED_FEWEST)
    if not is_likely or not is_common:
        return None
    codes = codes if is_classes else y > np.median(y[~is_suspect])
    if not _is_mixture(X, np.where(is_suspect, -1, codes), wrapper is not None and is_most):
        return None
    value = values[suspect].item()
    if wrapper is None:
        remedy = f"recoded by an encoder, a scaler or cross_val_predict, pass unlabeled={value!r}"
    else:
        remedy = "recoded by the {0}, use LabeledOnly({0}(...))".format(type(wrapper).__name__)
    return (
        f"found no row that unlabeled={marker!r} marks, and is learning {value:g} as a label "
        f"({counts[suspect]:,} of {len(y):,} rows), although X does not set its rows apart from "
        f"the others. If it is the marker, {remedy}. If it is a label, pass unlabeled=None "
        "to silence this warning."
    )


def _is_mixture(X: MatrixLike, codes: Array, is_doubted: bool) -> bool:
    """Tell whether the rows of code -1 look like a random sample of all rows.

    A small forest must be much worse at telling them from the others, out of bag, than at telling
    the others from each other. If the rows are doubted already, it is enough that it does poorly.
    """
    rng = np.random.default_rng(0)
    sides = np.flatnonzero(codes < 0), np.flatnonzero(codes >= 0)
    rows = np.sort(
        np.concatenate([side[sample_rows(len(side), RECODED_ROWS, rng)] for side in sides])
    )
    try:
        votes, codes = _out_of_bag(_safe_indexing(indexable(X)[0], rows), codes[rows])
    except (TypeError, ValueError):  # X may hold text, or anything else that a forest refuses.
        return is_doubted
    known = codes >= 0
    others = np.unique(codes[known])
    if known.all() or len(others) < 2:
        return is_doubted
    auc = roc_auc_score(~known, votes[:, 0])
    if is_doubted:
        return bool(auc < DOUBTED_AUC)
    shares = normalize(votes[known, 1:], "l1")
    usual = roc_auc_score(codes[known, None] == others, shares, average="weighted")
    # An AUC has a standard error of about 0.3 over the root of the rows on its smaller side.
    error = 0.3 / np.sqrt(min(known.sum(), (~known).sum()))
    return bool(auc < usual - MIXTURE_AUC_GAP - 2 * error)


def _out_of_bag(X: MatrixLike, codes: Array) -> tuple[Array, Array]:
    """Return a forest's out-of-bag probabilities for the distinct rows, and their codes."""
    with np.errstate(over="ignore"):
        rows = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
    if issparse(rows):  # Empty columns would cost time.
        rows = rows[:, np.unique(rows.indices)]
    # Bagging repeats rows, and a copy in the bag would give a row's code away.
    kept = np.unique(hash_rows(rows), return_index=True)[1]
    forest = ExtraTreesClassifier(
        RECODED_TREES, min_samples_leaf=2, bootstrap=True, oob_score=True, random_state=0
    )
    return forest.fit(rows[kept], codes[kept]).oob_decision_function_, codes[kept]


def _enclosing_wrappers() -> list[BaseEstimator]:
    """Return the wrappers whose fits are calling, unless the marked rows were removed before them.

    The innermost is first. A member receives only arrays, so the call stack is the only sign of a
    wrapper. It does not reach into another thread or process.
    """
    frame, wrappers = inspect.currentframe(), []
    while frame is not None:
        caller = frame.f_locals.get("self") if frame.f_code.co_name == "fit" else None
        if isinstance(caller, _WRAPPERS):
            wrappers.append(caller)
        elif wrappers and hasattr(caller, "unlabeled"):
            return []
        frame = frame.f_back
    return wrappers
