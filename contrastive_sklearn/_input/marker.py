"""What `unlabeled="auto"` means for a given y: the one rule, and its one test on X."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from .._compute import sample_rows, to_dense
from .._typing import Array, MatrixLike, issparse
from .labels import (
    are_classes,
    as_column,
    encode_ids,
    has_value,
    is_missing,
    labeled_rows,
    stands_apart,
)
from .lazy import count_rows, in_memory, take_rows
from .validation import is_auto

#: The test compares this many rows of a doubted value with as many of the other labels.
TESTED_ROWS = 300
#: The doubted rows are a mixture if they stand out under this share as well as the others do.
MIXTURE_SHARE = 0.4
#: Words that people type where there is no label.
_WORDS = ("?", "-", "na", "n/a", "#n/a", "none", "null", "unknown", "unlabeled", "unlabelled")


def known_marker(unlabeled: object, classes: Array | None) -> object:
    """Return the marker as a fitted model reads it. A regressor has no `classes`."""
    if not is_auto(unlabeled):
        return unlabeled
    return np.nan if classes is None or has_value(classes, -1).any() else -1


def find_marker(
    unlabeled: object, X: MatrixLike, y: ArrayLike, is_classes: bool | None, is_start: bool = False
) -> object:
    """Return the marker of a whole y: -1, NaN, or the one given. Raise if it cannot be known.

    `is_classes` is None where the caller cannot tell. `is_start` says that labelling may only just
    have begun, so that -1 beside +1 alone is no class.
    """
    if not is_auto(unlabeled):
        return unlabeled
    n_rows = count_rows(X)
    missing, marked = (~labeled_rows(y, marker, n_rows) for marker in (np.nan, -1))
    is_minus, rows = marked & ~missing, np.flatnonzero(~missing)
    y, n_minus = as_column(y).reshape(n_rows, -1)[rows, 0], np.count_nonzero(is_minus)
    if y.dtype.kind == "O" and len(y) and all(map(np.isscalar, y)):
        y = np.array(y.tolist())
    if y.dtype.kind not in "biufUS" or not len(y):
        return np.nan
    allows_zeros = not is_classes
    is_classes = are_classes(y) if is_classes is None else is_classes
    is_minus = is_minus[rows]
    if n_minus and is_classes:
        if (is_minus | has_value(y, 1)).all() and not is_minus.all():
            return -1 if is_start and not missing.any() else np.nan
        if 2 * n_minus > n_rows:
            return -1
        if not missing.any():
            if _is_mixture(X, rows, y, is_minus, is_classes, is_sure=True):
                return -1
            raise ValueError(
                f"y has -1 in {n_minus:,} of {n_rows:,} rows, and X does not show whether those "
                "lack a label. If they do, pass unlabeled=-1. If -1 is a class, pass "
                "unlabeled=np.nan."
            )
    values, counts = np.unique(y, return_counts=True)
    is_usual = _are_usual_markers(values, counts)
    if missing.any() and 2 * n_minus <= n_rows:
        counts = counts * ~has_value(values, -1)
    is_most = 2 * counts > len(y)
    doubted = np.argmax(weight := counts * (is_most | is_usual))
    value = values[doubted].item()
    if weight[doubted] and len(values) > 2 and not (allows_zeros and value == 0):
        is_likely = 2 * counts[doubted] > n_rows and is_usual[doubted]
        if _is_mixture(X, rows, y, y == values[doubted], is_classes, is_sure=not is_likely):
            raise ValueError(
                f"y has {value!r} in {counts[doubted]:,} of {n_rows:,} rows, which look like a "
                f"mixture of the other labels' rows. If they lack a label, pass unlabeled={value!r}"
                "; a wrapper or cross_val_predict may have recoded your marker, which LabeledOnly "
                f"around a wrapper avoids. If {value!r} is a label, pass unlabeled=np.nan."
            )
    return np.nan


def _are_usual_markers(values: Array, counts: Array) -> Array:
    """Mark the sorted values that are words such as "N/A", or heaps at an end such as -999."""
    if values.dtype.kind in "US":
        return np.isin(np.strings.lower(np.strings.strip(values.astype(str))), _WORDS)
    is_usual = np.zeros(len(values), dtype=bool)
    if len(values) > 2:
        is_usual[0] = values[0] < 0 <= values[1] or stands_apart(values[0], values[1:])
        is_usual[-1] = stands_apart(values[-1], values[:-1])
    return is_usual & (counts >= 10)


def _is_mixture(
    X: MatrixLike, rows: Array, y: Array, is_doubted: Array, is_classes: bool, is_sure: bool
) -> bool:
    """Tell whether the doubted rows look like a mixture of the rows of the other labels.

    Kernel ridge regression tries to tell them from the others, and the others from each other. Each
    skill is 2 AUC − 1 on rows that are left out. If the answer must be sure, the second skill has
    to be clear, and the first far below it. Otherwise a low first skill is enough.
    """
    rng = np.random.default_rng(0)
    sides = np.flatnonzero(is_doubted), np.flatnonzero(~is_doubted)
    some = np.sort(np.concatenate([s[sample_rows(len(s), TESTED_ROWS, rng)] for s in sides]))
    Z = _as_numbers(in_memory(take_rows(X, rows[some])))
    # Bagging repeats rows, and a copy would give the label of a row away.
    distinct = np.unique(np.c_[Z, encode_ids(y[some])], axis=0, return_index=True)[1]
    Z, some = Z[distinct], some[distinct]
    is_other = ~is_doubted[some]
    others = y[some][is_other]
    if not is_classes and y.dtype.kind in "iuf":
        others = others > np.median(np.unique(others))
    kinds = others[:, None] == np.unique(others)
    if kinds.shape[1] < 2 or is_other.all():
        return False
    K = _gram(Z) + _gram(stats.rankdata(Z, axis=0))
    apart, error = _skill(is_other[:, None], _held_out(K, is_other[:, None], np.ones(len(K), bool)))
    if not is_sure:
        return apart < MIXTURE_SHARE
    outputs = _held_out(K, kinds, is_other)
    among, by_chance = _skill(kinds, outputs[is_other])
    # A class that lies between the others overlaps them, but gets less decided outputs.
    apart = max(apart, 2 * _skill(is_other[:, None], outputs.std(axis=1, keepdims=True))[0] - error)
    is_lower = among - apart > 2.5 * np.hypot(error, by_chance * np.sqrt(1 - among**2))
    return bool(among > 3 * by_chance and apart < MIXTURE_SHARE * among and is_lower)


def _as_numbers(X: Any) -> Array:
    """Return a few rows of any container as dense floats. Text becomes indicators of its values."""
    if issparse(X):
        X = to_dense(X[:, np.argsort(-np.bincount(X.tocoo().col, minlength=1))[:2048]])
    X, columns = np.asarray(X, dtype=None if hasattr(X, "shape") else object), []
    for column in X.reshape(len(X), -1).T:
        try:
            values = np.where(is_missing(column), np.nan, column).astype(np.float64)
            known = np.isfinite(values)
            columns.append(np.where(known, values, np.median(values[known]) if known.any() else 0))
        except (TypeError, ValueError):
            columns.extend(encode_ids(column.astype(str)) == np.arange(32)[:, None])
    return np.array(columns, dtype=np.float64).T


def _gram(Z: Array) -> Array:
    """Return the sum of a linear and a Gaussian kernel, each of about unit size."""
    Z = Z - Z.mean(axis=0)
    Z = Z / (np.abs(Z).max() or 1)
    Z /= np.sqrt(np.mean(np.sum(Z**2, axis=1))) or 1
    return Z @ Z.T + np.exp(-2 * cdist(Z, Z, "sqeuclidean"))


def _held_out(K: Array, kinds: Array, is_fitted: Array) -> Array:
    """Return every row's outputs for the 0/1 columns of some rows, each left out of its own fit."""
    inverse = np.linalg.inv(K[np.ix_(is_fitted, is_fitted)] + np.eye(len(kinds)))
    targets = kinds - kinds.mean(axis=0)
    outputs = K[:, is_fitted] @ (dual := inverse @ targets)
    outputs[is_fitted] = targets - dual / inverse.diagonal()[:, None]
    return outputs.round(9)


def _skill(kinds: Array, outputs: Array) -> tuple[float, float]:
    """Return the mean 2 AUC − 1 of outputs for 0/1 columns, and its standard error by chance."""
    aucs = [roc_auc_score(*columns) for columns in zip(kinds.T, outputs.T, strict=True)]
    counts = kinds.sum(axis=0)
    shares, variances = counts / counts.sum(), (1 / counts + 1 / (len(kinds) - counts)) / 3
    # The columns of k classes hold k − 1 independent results.
    error = np.sqrt(shares**2 @ variances * len(counts) / max(len(counts) - 1, 1))
    return min(float(2 * shares @ aucs - 1), 1), float(error)
