"""Labels and ids as arrays, and which of their entries are missing or marked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from .lazy import in_memory

#: A value such as 255 is a marker if it lies this many of the labels' widest gaps away from them.
MARKER_GAP = 4


def as_column(values: ArrayLike) -> Array:
    """Return labels or ids as an array, without turning a NaN among strings into 'nan'.

    The masked entries of a masked array become missing values.
    """
    values = in_memory(values)
    array = np.asarray(values)
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        filled = array.copy() if array.dtype.kind in "fmM" else array.astype(object)
        filled[np.ma.getmaskarray(values)] = None  # NumPy stores it as NaN or NaT where it can.
        return filled
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and not isinstance(values, np.ndarray)):
        return np.asarray(values, dtype=object)
    # Missing values turn a column of integers into floats, in which long ids would also merge.
    if array.dtype.kind == "f" and "float" not in str(getattr(values, "dtype", "float")).lower():
        return np.array(list(values), dtype=object)
    return array


def is_missing(values: Array) -> Array:
    """Mark None, NaN, NaT and pandas' NA."""
    if values.dtype.kind in "mM":
        return np.isnat(values)
    if values.dtype.kind == "f":
        return np.isnan(values)
    if values.dtype.kind != "O":
        return np.zeros(values.shape, dtype=bool)
    # pandas' NA is neither equal nor unequal to itself, so compare the answer with True.
    missing = [
        v is None or ((v == v) is not True and (v == v) is not np.True_) for v in values.flat
    ]
    return np.array(missing, dtype=bool).reshape(values.shape)


def encode_ids(ids: Array) -> Array:
    """Return a number from 0 for each distinct id, of any type, and -1 for missing ones."""
    present = ~is_missing(ids)
    codes = np.full(len(ids), -1, dtype=np.int32)
    if ids.dtype.kind == "O":  # Mixed types cannot be sorted.
        seen: dict[object, int] = {}
        codes[present] = [seen.setdefault(value, len(seen)) for value in ids[present]]
    else:
        ids = ids if present.all() else ids[present]
        codes[present] = np.searchsorted(np.unique(ids), ids)
    return codes


def is_unlabeled(y: ArrayLike, marker: object, classes: Array | None = None) -> Array:
    """Mark the entries of y that hold the marker or are missing. Blank text is missing too.

    A negative marker that the dtype of y cannot hold matches what the dtype makes of it: -1 is 255
    in uint8, and '-' among single letters. That value is a label after all if it is one of the
    fitted `classes`, or, without those, if it does not stand apart from the other labels.
    """
    column, number = as_column(y), _canonical(marker)
    marked = is_missing(column) | (found := has_value(column, marker))
    if column.dtype.kind in "OUS":
        # A cast to text makes words of missing values. Only None takes those literally.
        words = [""] if marker is None else ["", "nan", "<NA>"]
        marked |= np.isin(np.strings.strip(column.astype(str)), words)
    if column.dtype.kind not in "uUS" or found.any():
        return marked
    if not (isinstance(number, float) and number < 0 and number.is_integer()):
        return marked
    stored = np.array(int(number)).astype(column.dtype)
    is_stored = column == stored
    if classes is not None:
        return marked | is_stored & (stored.item() not in classes.tolist())
    others = np.unique(column[~is_stored & ~marked])
    return marked | is_stored & (is_stored.all() or stands_apart(stored, others))


def stands_apart(value: Array, others: Array) -> bool:
    """Tell whether a value is unlike the other sorted, distinct labels, as 255 is beside 0, 1, 2.

    It is not in {0, 255}, {0, 128, 255} or {'+', '-', '0'}.
    """
    if len(others) < 2:
        return False
    if others.dtype.kind in "US":
        return "+" not in others.astype(str)
    numbers = others.astype(float)
    return bool(np.abs(numbers - float(value)).min() > MARKER_GAP * np.diff(numbers).max())


def has_value(y: Array, marker: object) -> Array:
    """Mark the entries of y that equal the marker in any type: -1, -1.0 and '-1' are the same."""
    if np.asarray(marker).ndim != 0:
        raise ValueError(f"unlabeled must be one value, such as -1 or NaN; got {marker!r}.")
    if is_missing(np.array([marker], dtype=object))[0]:
        return np.zeros(y.shape, dtype=bool)
    wanted = _canonical(marker)
    if y.dtype.kind in "biuf":
        return y == wanted if isinstance(wanted, float) else np.zeros(y.shape, dtype=bool)
    names, inverse = np.unique(y.astype(str), return_inverse=True)
    return np.array([_canonical(name) == wanted for name in names], dtype=bool)[inverse]


def _canonical(value: Any) -> float | str:
    try:
        return str(value) if np.isnan(number := float(value)) else number
    except (TypeError, ValueError):
        return str(value)


def labeled_rows(y: ArrayLike | None, marker: object, n_rows: int) -> Array:
    """Mark the rows that have a label, of which there may be none."""
    if y is not None and (shape := as_column(y).shape)[:1] != (n_rows,):
        raise ValueError(f"y must have an entry for each of the {n_rows} rows; got {shape}.")
    marked = np.ones(n_rows, dtype=bool) if y is None else is_unlabeled(y, marker)
    return np.asarray(~marked.reshape(n_rows, -1).all(axis=1))


def are_classes(y: Array) -> bool:
    """Say whether targets without missing values are one column of whole numbers or strings."""
    if y.dtype.kind == "O":
        return y.ndim == 1 and all(isinstance(label, str) for label in y)
    return y.ndim == 1 and (y.dtype.kind != "f" or bool((y == np.floor(y)).all()))
