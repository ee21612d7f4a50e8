"""Checks of X and of parameters, with errors that name the cause and the remedy."""

import datetime
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from .._compute import canonical, rows_per_chunk, slices
from .._typing import Array, Matrix, MatrixLike, issparse
from .frames import column_names
from .labels import is_missing
from .lazy import in_memory

_TIMES = datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64
_ENCODE = (
    "Encode it in an earlier step, such as OneHotEncoder inside a ColumnTransformer, or "
    "OrdinalEncoder for ids."
)
_ENCODE_IDS = " Encode them with OrdinalEncoder, and do not scale them."


def check_rows(
    X: MatrixLike,
    estimator: BaseEstimator | None = None,
    *,
    reset: bool = False,
    min_rows: int = 1,
    accept_sparse: bool = True,
    largest: float = np.inf,
    allow_nan: bool = False,
    text_remedy: str = _ENCODE,
    first_row: int = 0,
) -> Matrix:
    """Return X as a finite, two-dimensional array or canonical CSR matrix of numbers.

    Numeric arrays keep their dtype and are not copied, so a memmap stays on disk; callers convert
    chunk by chunk to `float_dtype(X)`. With an estimator, the count and names of the columns are
    recorded (`reset`) or compared. Values must be smaller in size than `largest`. Masked
    entries are missing values. Errors count the rows from `first_row`.
    """
    X = in_memory(X)
    refuse_series(X)
    if np.ma.is_masked(X):
        X = _masked_as_nan(X, allow_nan, first_row)
    _refuse_text_columns(X, text_remedy)
    is_numeric = getattr(getattr(X, "dtype", None), "kind", "O") in "biuf"
    options = {
        "accept_sparse": "csr" if accept_sparse else False,
        "dtype": None if is_numeric else [np.float64, np.float32],
        "ensure_all_finite": False,
        "ensure_min_samples": 0,
    }
    names = column_names(X)
    rows: Matrix = check_array(_objects_as_nan(X), estimator=estimator, input_name="X", **options)
    if estimator is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        _check_order(estimator, names, reset)
    check_length(rows.shape[0], min_rows)
    rows = canonical(rows) if issparse(rows) else rows
    _refuse_non_finite(rows, names, largest, allow_nan, first_row)
    return rows


def _objects_as_nan(X: Any) -> Any:
    """Return X with NaN in place of pandas' NA, which a column of objects cannot be cast from."""
    dtypes = X.dtypes if hasattr(X, "iloc") and X.ndim == 2 else [getattr(X, "dtype", float)]
    if not isinstance(X, list) and not any(getattr(d, "kind", "") == "O" for d in dtypes):
        return X
    values = np.asarray(X)
    return np.where(is_missing(values), np.nan, values) if values.dtype.kind == "O" else X


def _check_order(estimator: BaseEstimator, names: Array | None, reset: bool) -> None:
    """Compare the columns of frames whose names scikit-learn cannot see, such as a later polars."""
    state = vars(estimator)
    if reset:
        state.pop("_names_in", None)
    if names is None or not all(isinstance(name, str) for name in names):
        return
    if reset and "feature_names_in_" not in state:
        state["_names_in"] = names
    check_names(names, state.get("feature_names_in_", state.get("_names_in")), "X")


def check_names(names: Iterable[str] | None, fitted: Iterable[str] | None, owner: str) -> None:
    """Refuse columns whose names are known, and differ from those in the fit."""
    if names is not None and fitted is not None and list(names) != list(fitted):
        raise ValueError(
            f"The columns of {owner} have other names, or another order, than in fit. Select them "
            f"as there, where they began with {list(fitted)[:5]}."
        )


def check_length(n_rows: int, min_rows: int) -> None:
    """Refuse an X of too few rows."""
    if n_rows < min_rows:
        raise ValueError(
            f"Found X with {n_rows} sample(s) while a minimum of {min_rows} is required. "
            "Check the filter or split that produced it."
        )


def float_dtype(X: Matrix) -> type[np.float32 | np.float64]:
    """Return the dtype of results: float32 for float32 input, float64 for any other."""
    return np.float32 if X.dtype == np.float32 else np.float64


def refuse_series(X: Any) -> None:
    """Refuse a 3-D array or a collection of series, and show how to make rows of it."""
    shape = getattr(X, "shape", ())
    holds_objects = len(shape) == 1 and getattr(X, "dtype", None) == np.dtype(object)
    if len(shape) > 2:
        got = f"an array with dim {len(shape)}, of shape {tuple(shape)}"
    elif (holds_objects or isinstance(X, list | tuple | dict)) and _holds_series(X):
        got = f"{len(X)} series, or rows of different lengths, in a {type(X).__name__}"
    else:
        return
    raise ValueError(
        f"X must have two dimensions, rows and columns; got {got}. If X lists series of shape "
        "(n_steps, n_features), stack them and number each one: `fit(numpy.concatenate(X), "
        "groups=numpy.repeat(range(len(X)), [len(series) for series in X]))`. If each entry is one "
        "window or image, flatten it: `numpy.reshape(X, (len(X), -1))`."
    )


def _holds_series(X: Any) -> bool:
    """Tell whether the entries of X have two dimensions or more, or differ in length."""
    entries = list(X.values() if isinstance(X, dict) else X)
    if not entries or not all(hasattr(e, "shape") or isinstance(e, list | tuple) for e in entries):
        return False
    lengths = {entry.shape[:1] if hasattr(entry, "shape") else (len(entry),) for entry in entries}
    first = entries[0] if hasattr(entries[0], "shape") else np.array(entries[0][:1], dtype=object)
    return len(lengths) > 1 or len(first.shape) > 1


def _masked_as_nan(X: Any, allow_nan: bool, first_row: int) -> Array:
    if not allow_nan and X.ndim == 2:
        row, column = np.unravel_index(X.mask.argmax(), X.shape)
        raise ValueError(
            f"Input X has masked entries, first in column {column} (row {first_row + row}). Pass "
            "`X.astype(float).filled(numpy.nan)` through sklearn.impute.SimpleImputer first."
        )
    return np.where(X.mask, np.nan, X.data)


def _refuse_text_columns(X: Any, remedy: str) -> None:
    if hasattr(X, "column_names"):  # An Arrow table.
        columns: Iterable[tuple[object, Any]] = zip(X.column_names, X.columns, strict=True)
    elif hasattr(X, "columns") and hasattr(X, "dtypes"):
        columns = (
            (name, X.iloc[:, j] if hasattr(X, "iloc") else X[name])
            for j, (name, dtype) in enumerate(zip(X.columns, X.dtypes, strict=True))
            if getattr(dtype, "kind", "O") not in "biuf"
        )
    elif getattr(X, "ndim", 0) == 2 and getattr(getattr(X, "dtype", 0), "kind", "f") in "OUSmM":
        columns = ((j, X[:, j]) for j in range(X.shape[1]))
    elif isinstance(X, list) and X and isinstance(X[0], list | tuple):
        columns = ((j, [v]) for j, v in enumerate(X[0]) if isinstance(v, str | _TIMES))
    else:
        return
    for name, column in columns:
        values = np.asarray(column)
        if values.dtype.kind in "biuf":
            continue
        try:
            values = values[~is_missing(values)]
            # A period of pandas is the only date that is not of Python's or NumPy's types.
            if any(isinstance(v, _TIMES) or hasattr(v, "to_timestamp") for v in values[:1]):
                raise ValueError("it holds dates or durations")
            values.astype(float)
        except ValueError as error:
            raise ValueError(f"Column {name!r} of X is not numeric ({error}). {remedy}") from None
        except TypeError:
            continue  # scikit-learn's own message for such objects is the expected one.


def _refuse_non_finite(
    X: Matrix, names: Iterable[object] | None, largest: float, allow_nan: bool, first_row: int
) -> None:
    if X.dtype.kind != "f":
        return
    values = X.data[:, None] if issparse(X) else X
    for rows in slices(len(values), rows_per_chunk(values.shape[1], 2**22 // values.shape[1] + 1)):
        # NaN fails both comparisons.
        if -largest < float(values[rows].min()) and float(values[rows].max()) < largest:
            continue
        sizes = np.abs(values[rows])
        wrong = sizes >= np.float64(largest) if allow_nan else ~(sizes < np.float64(largest))
        if not wrong.any():
            continue
        row, column = np.argwhere(wrong)[0]
        row += rows.start
        value = values[row, column]
        if issparse(X):
            row, column = np.searchsorted(X.indptr, row, side="right") - 1, X.indices[row]
        row += first_row
        name = int(column) if names is None else list(names)[column]
        if np.isfinite(value):
            raise ValueError(
                f"Input X contains {value:g} in column {name!r} (row {row}), which is too large to "
                "square and sum. Clip such values, or rescale X with MaxAbsScaler."
            )
        if np.isnan(value):
            raise ValueError(
                f"Input X contains NaN, first in column {name!r} (row {row}). Fill missing values "
                "in an earlier step, such as sklearn.impute.SimpleImputer."
            )
        raise ValueError(
            f"Input X contains infinity, first in column {name!r} (row {row}). Clip such values, "
            "or replace them by NaN and add sklearn.impute.SimpleImputer."
        )


def check_ids(values: ArrayLike, n_ids: int, what: str, remedy: str = _ENCODE_IDS) -> Array:
    """Return whole numbers from 0 to `n_ids` − 1 as integers, refusing anything else."""
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be whole numbers from 0 to {n_ids - 1}; got {values.dtype}.")
    wrong = (values < 0) | (values >= n_ids) | (values != np.floor(values))
    if wrong.any():
        raise ValueError(
            f"{what} must be whole numbers from 0 to {n_ids - 1}; got {values[wrong][0]}.{remedy}"
        )
    return values.astype(np.intp)


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    """Return one finite, non-negative weight for each row; None means equal weights."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.shape not in [(), (n_rows,)] or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"sample_weight must hold a finite, non-negative number for each of the {n_rows} rows."
        )
    return np.broadcast_to(weights, n_rows)


def check_integer(value: object, name: str, minimum: int = 1) -> int:
    """Return a parameter that must be an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
    return int(value)


def check_number(
    value: object, name: str, low: float = 0.0, high: float = np.inf, *, above: bool = False
) -> float:
    """Return a parameter that must be a finite number in [low, high], or (low, high] if `above`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if np.isfinite(number) and low <= number <= high and not (above and number == low):
            return number
    bounds = f"{'(' if above else '['}{low:g}, {high:g}{']' if np.isfinite(high) else ')'}"
    raise ValueError(f"{name} must be a number in {bounds}; got {value!r}.")


def check_choice(value: object, name: str, choices: Collection[object]) -> None:
    """Refuse a parameter that is not one of `choices`."""
    if not np.isscalar(value) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def is_auto(value: object) -> bool:
    """Tell whether a parameter of any type is "auto"."""
    return isinstance(value, str) and value == "auto"
