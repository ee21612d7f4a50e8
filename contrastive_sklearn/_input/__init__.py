"""Checks of X, labels, ids, graphs and parameters, in the containers that users pass."""

from .adjacency import Adjacency, check_adjacency
from .frames import as_frame, column_names, frame_library
from .labels import (
    are_classes,
    as_column,
    encode_ids,
    has_value,
    is_missing,
    is_unlabeled,
    labeled_rows,
)
from .lazy import count_rows, in_memory, is_dask, take_rows, with_length
from .marker import find_marker, known_marker
from .rows import NEGLIGIBLE_WEIGHT, Rows, gather_rows
from .validation import (
    check_choice,
    check_ids,
    check_integer,
    check_length,
    check_names,
    check_number,
    check_rows,
    check_weights,
    float_dtype,
    is_auto,
    refuse_series,
)
