"""Devices, precision, chunks, threads, seeds and progress bars."""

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
from .chunks import canonical, check_fits_in_memory, rows_per_chunk, slices, stack, to_dense
from .precision import full_precision
from .progress import ProgressBar, progress_bar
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
