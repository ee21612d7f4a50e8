"""The last stage: the map from rows to output columns."""

from dataclasses import dataclass, replace

import numpy as np

from .._geometry import Coordinates, NeighborTable, View, table_in
from .._utils import (
    Array,
    Backend,
    Device,
    Matrix,
    check_fits_in_memory,
    float_dtype,
    full_precision,
    hash_rows,
    issparse,
    like,
    progress_bar,
    rows_per_chunk,
    slices,
    stack,
    thread_map,
    to_numpy,
)
from ..augment import view_width
from ..kernels import FeatureMap
from ..pairs import Pairing


@dataclass
class Projection:
    """The map from rows to output columns, φ(view) @ coef − offset, in bounded memory."""

    pairing: Pairing
    features: FeatureMap
    coef: Array
    offset: Array
    seed: int = 0
    n_views: int | None = None
    allows_float32: bool = False
    device: Device = None

    def __call__(self, X: Matrix, verbose: bool = False) -> Array:
        is_compact = issparse(X) and self.n_views is None
        width = 0 if is_compact else view_width(X, self.pairing.augmenters)
        row_bytes = 24 * (self.features.n_features + width)
        n_views, shape = self.n_views or 1, (X.shape[0], len(self.offset))
        n_bytes = np.dtype(float_dtype(X)).itemsize * shape[0] * shape[1]
        check_fits_in_memory(n_bytes, f"Features of shape {shape}", "Transform X in parts.")
        check_fits_in_memory(
            row_bytes * n_views, f"{n_views:,} views of a row", "Lower n_transform_views."
        )
        result = np.empty(shape, dtype=float_dtype(X))
        size = max(rows_per_chunk(2 * row_bytes, self.features.block_rows) // n_views, 1)

        def fill(part: tuple[slice, Coordinates]) -> int:
            rows, block = part
            if self.n_views is None:
                self.pairing.check_views(block.X)
                result[rows] = self._of(block)
            else:
                columns = self.of_views(self._draw_views(block.X, n_views))
                result[rows] = columns.reshape(-1, n_views, result.shape[1]).mean(axis=1)
            return len(block)

        # A table of neighbours needs far larger blocks than a kernel, and has its own threads.
        table = table_in(self.features)
        is_safe = table is not None or self.features.is_thread_safe
        is_parallel = is_safe and self.n_views is None and self.device is None
        with progress_bar("Transform", len(result), verbose and len(result) > size) as bar:
            outer = rows_per_chunk(16 * (X.shape[1] if width else 64), NeighborTable.block_rows)
            for some in slices(len(result), max(outer // size, 1) * size):
                held = Coordinates(X[some].astype(result.dtype, copy=False)).only([table])
                parts = [
                    (slice(some.start + rows.start, some.start + rows.stop), held.take(rows))
                    for rows in slices(len(held), size)
                ]
                bar.update(sum(thread_map(fill, parts, is_parallel)))
        return result

    def of_views(self, views: Matrix) -> Array:
        """Return the columns of one chunk of floating-point views."""
        return self._of(Coordinates(views))

    def _of(self, rows: Coordinates) -> Array:
        dtype = rows.X.dtype if self.allows_float32 else np.float64
        backend = Backend(self.device)
        with full_precision(backend.device):
            F = self.features.of(replace(rows.copy(), backend=backend, dtype=dtype))
            return to_numpy(F @ like(self.coef, F)) - self.offset

    def _draw_views(self, X: Matrix, n_views: int) -> Matrix:
        """Return views of each row in turn, seeded by its values and not by its position."""
        return stack(
            [
                self.pairing.view(X[np.full(n_views, i)], np.random.default_rng([self.seed, key]))
                for i, key in enumerate(hash_rows(X).tolist())
            ]
        )


def evaluate(view: View, pairing: Pairing, X: Matrix) -> Matrix:
    """Return a view of rows that must be possible views, which are checked chunk by chunk."""
    blocks = []
    for rows in slices(X.shape[0], rows_per_chunk(2**16, 2048)):
        pairing.check_views(block := X[rows].astype(float_dtype(X), copy=False))
        blocks.append(view(block))
    return stack(blocks)
