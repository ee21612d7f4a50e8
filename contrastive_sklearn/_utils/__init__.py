"""Validation, seeds, progress and other plumbing that every folder shares."""

from .adjacency import Adjacency, check_adjacency
from .atomic import all_or_nothing, without_underflow
from .backend import (
    NUMPY,
    Backend,
    arange,
    astype,
    check_device,
    cityblock,
    device_is_present,
    dtype_of,
    from_tensor,
    library_of,
    like,
    on_device,
    side_by_side,
    sparse_rows,
    to_numpy,
)
from .cache import StageCache, fingerprint
from .chunks import check_fits_in_memory, rows_per_chunk, slices, stack, to_dense
from .frames import as_frame, column_names, frame_library
from .inner import fit_clone, needs_labels, reads_labels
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
from .precision import full_precision
from .progress import ProgressBar, progress_bar
from .rows import NEGLIGIBLE_WEIGHT, Rows, gather_rows
from .seeds import as_generator, draw_seed, hash_rows, sample_rows
from .threads import (
    SMALL,
    even_slices,
    own_threads,
    serial_if,
    serial_if_small,
    serial_pool,
    thread_map,
)
from .types import (
    Array,
    Device,
    DeviceArray,
    Matrix,
    MatrixLike,
    MemoryLike,
    Seed,
    SparseMatrix,
    Weighting,
    issparse,
)
from .validation import (
    canonical,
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
from .warning import caught_warnings, warn
