"""The fair sample of a stream's rows, on which its graph is built when a result is needed.

This is priority sampling (Duffield, Lund and Thorup, 2007). A chunk's random numbers depend on its
own rows, so the sample does not depend on the order of the chunks.
"""

from typing import Any, TypedDict

import numpy as np

from .._input import Rows
from .._linalg import stack_views
from .._typing import Array, Matrix
from .._utils import fingerprint
from . import _dask


class _Part(TypedDict):
    """What is kept of a chunk. `columns` holds the metadata, the "weight" and the "priority"."""

    key: int
    X: Matrix
    columns: dict[str, Array]


class Pool(TypedDict):
    """The rows whose priority is above `threshold`. It is a dict, so that it is stored as it is."""

    parts: list[_Part]
    n_rows: int
    threshold: float
    #: The rows that the graph gets, and the names and library of their columns.
    size: int
    frame: dict[str, Any]


def with_rows(pool: Pool | None, rows: Rows, size: int, seed: int) -> Pool:
    """Return the pool with a further chunk, which is copied."""
    frame = {"names": rows.names, "library": rows.library}
    pool = pool or Pool(parts=[], n_rows=0, threshold=0.0, size=size, frame=frame)
    key = int(fingerprint(_dask.take(rows.X, np.arange(min(len(rows), 8))))[:15], 16)
    weight = np.ones(len(rows)) if rows.weights is None else rows.weights
    priority = weight / (1 - np.random.default_rng([seed, key]).random(len(rows)))
    threshold = max(pool["threshold"], _beyond(priority, size))
    kept = np.flatnonzero(priority > threshold)
    columns = rows.metadata | {"weight": weight, "priority": priority}
    parts = [_taken(_Part(key=key, X=rows.X, columns=columns), kept)] if len(kept) else []
    pool = pool | {"parts": pool["parts"] + parts, "threshold": threshold, "size": size}
    pool["n_rows"] += len(kept)
    # Cutting copies the rows, so it waits until there are a quarter too many.
    return _cut(pool) if pool["n_rows"] > 1.25 * size else pool


def rows_of(pool: Pool) -> Rows:
    """Return the sample, with weights that stand for all the rows of the stream."""
    pool = _cut(pool)
    parts = sorted(pool["parts"], key=lambda part: part["key"])
    columns = {}
    for name in {name for part in parts for name in part["columns"]} - {"priority"}:
        each = [p["columns"].get(name, np.full(p["X"].shape[0], None)) for p in parts]
        is_mixed = len({values.dtype.kind for values in each}) > 1
        columns[name] = np.concatenate(each, dtype=object if is_mixed else None)
    weights = np.maximum(columns.pop("weight"), pool["threshold"])
    X, is_even = stack_views([part["X"] for part in parts]), (weights == weights[0]).all()
    return Rows(X, columns, weights=None if is_even else weights, **pool["frame"])


def _cut(pool: Pool) -> Pool:
    priorities = [part["columns"]["priority"] for part in pool["parts"]]
    threshold = max(pool["threshold"], _beyond(np.concatenate(priorities), pool["size"]))
    if not threshold:
        return pool
    kept = [np.flatnonzero(priority > threshold) for priority in priorities]
    parts = [_taken(p, some) for p, some in zip(pool["parts"], kept, strict=True) if len(some)]
    return pool | {"parts": parts, "n_rows": sum(map(len, kept)), "threshold": threshold}


def _beyond(priority: Array, size: int) -> float:
    """Return the highest priority that is not among the `size` highest, or 0."""
    return float(-np.partition(-priority, size)[size]) if len(priority) > size else 0.0


def _taken(part: _Part, rows: Array) -> _Part:
    columns = {name: values[rows] for name, values in part["columns"].items()}
    X = part["X"]
    # An array that cannot change, such as a read-only memmap, needs no copy.
    is_fixed = isinstance(X, np.ndarray) and not X.flags.writeable and len(rows) == len(X)
    return _Part(key=part["key"], X=X if is_fixed else _dask.take(X, rows), columns=columns)
