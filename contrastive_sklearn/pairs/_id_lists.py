"""From a list of pairs of ids, in any container, to row numbers."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._input import as_column, encode_ids, is_missing
from .._typing import Array, issparse


def as_id_columns(pairs: Any) -> list[Array]:
    """Return the first and the second id of every pair. The two may differ in type."""
    if issparse(pairs) or hasattr(pairs, "is_directed"):
        raise ValueError(
            "ListedPairs takes a list of pairs, not a graph. Pass "
            "`numpy.column_stack(adjacency.nonzero())` or `list(graph.edges)`, or use GraphPairs."
        )
    if hasattr(pairs, "columns") and hasattr(pairs, "dtypes") and pairs.shape[1] == 2:
        table = getattr(pairs, "iloc", pairs)
        return [as_column(table[:, 0]), as_column(table[:, 1])]
    if hasattr(pairs, "shape") and len(pairs.shape) != 1:
        if pairs.shape[1:] == (2,):
            return list(np.asarray(pairs).T)
        got = f"shape {tuple(pairs.shape)}"
    elif isinstance(pairs, Collection) and not isinstance(pairs, dict):
        entries = list(pairs)
        wrong = [
            entry
            for entry in entries
            if isinstance(entry, str | bytes | dict)
            or not hasattr(entry, "__len__")
            or len(entry) != 2
        ]
        if not wrong:
            return list(np.fromiter((i for pair in entries for i in pair), object).reshape(-1, 2).T)
        got = f"the entry {wrong[0]!r:.60}"
    else:
        got = f"a {type(pairs).__name__}, which must first be made a list"
    raise ValueError(
        f"pairs must hold two ids for each pair, in the shape (n_pairs, 2); got {got}. Transpose "
        "a list that has two rows, and pass any third column as `weights`."
    )


def as_row_numbers(columns: list[Array], n_rows: int) -> Array:
    """Return the pairs as row numbers, refusing any other ids."""
    ends = np.column_stack([_as_objects(ids) if ids.dtype.kind in "mM" else ids for ids in columns])
    if ends.dtype.kind == "O" and all(isinstance(i, int | float | np.number) for i in ends.flat):
        ends = ends.astype(np.float64)
    wrong = ends
    if ends.dtype.kind in "iuf":
        wrong = ends[(ends < 0) | (ends >= n_rows) | (ends != np.floor(ends))]
    if wrong.size:
        raise ValueError(
            f"Without `node_ids`, ListedPairs needs row numbers from 0 to {n_rows - 1}, but the "
            f"list holds ids such as {wrong.flat[0]}. Give each row's id with "
            "`fit(X, node_ids=...)`, or `<step>__node_ids=...` in a Pipeline or a search. If X is "
            "split into folds or chunks, row numbers need that too, as numpy.arange(len(X))."
        )
    return ends.astype(np.intp)


def rows_named(columns: list[Array], node_ids: Array) -> Array:
    """Return the pairs as positions in `node_ids`, with -1 for an id that it lacks."""
    ids, n_rows = [node_ids, *columns], len(node_ids)
    if len({column.dtype.kind for column in ids}) > 1:  # NumPy would round them, or make them text.
        ids = [_as_objects(column) for column in ids]
    codes = encode_ids(np.concatenate(ids))
    named = np.flatnonzero(codes[:n_rows] >= 0)
    positions = np.full(codes.max() + 2, -1)  # The last entry serves the code -1.
    positions[codes[named]] = named
    if len(repeated := named[positions[codes[named]] != named]):
        raise ValueError(
            f"`node_ids` gives the id {node_ids[repeated[0]]} to several rows. Give each row an id "
            "of its own, or use GroupPairs to pair the rows that share one."
        )
    ends = positions[codes[n_rows:]].reshape(2, -1).T
    for column, found in zip(columns, ends.T, strict=True):
        if (found < 0).all():
            _check_comparable(column, node_ids)
    return ends


def _as_objects(ids: Array) -> Array:
    """Return Python objects. Dates in nanoseconds would become integers, so they are coarsened."""
    return (ids.astype(f"{ids.dtype.kind}8[us]") if ids.dtype.kind in "mM" else ids).astype(object)


def _check_comparable(listed: Array, node_ids: Array) -> None:
    """Refuse ids that are all text on one side and never on the other, since none can match."""
    sides = [_as_objects(ids[~is_missing(ids)]) for ids in (listed, node_ids)]
    is_text = [{isinstance(i, str) for i in ids} for ids in sides]
    if all(is_text) and is_text[0].isdisjoint(is_text[1]):
        raise ValueError(
            f"The list holds ids such as {sides[0][0]!r}, but `node_ids` holds ids such as "
            f"{sides[1][0]!r}. Convert both to one type."
        )
