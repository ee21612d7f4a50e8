"""The last stage: the map from rows to output columns."""

from dataclasses import dataclass, replace

import numpy as np

from .._compute import (
    check_fits_in_memory,
    hash_rows,
    like,
    on_device,
    progress_bar,
    rows_per_chunk,
    slices,
    stack,
    to_numpy,
)
from .._geometry import Coordinates, View, graph_in
from .._input import float_dtype
from .._typing import Array, Device, Matrix, issparse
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
        width += self.features.n_features
        n_views, shape = self.n_views or 1, (X.shape[0], len(self.offset))
        n_bytes = np.dtype(float_dtype(X)).itemsize * shape[0] * shape[1]
        check_fits_in_memory(n_bytes, f"Features of shape {shape}", "Transform X in parts.")
        check_fits_in_memory(
            24 * width * n_views, f"{n_views:,} views of a row", "Lower n_transform_views."
        )
        result = np.empty(shape, dtype=float_dtype(X))
        size, start = max(self.features.block_rows // n_views, 1), 0

        def of_block(block: Coordinates) -> Array:
            X = block.X.astype(result.dtype, copy=False)
            if self.n_views is None:
                self.pairing.check_views(X)
                return self._of(replace(block, X=X))
            columns = self._of(Coordinates(self._draw_views(X, n_views), backend=block.backend))
            return columns.reshape(-1, n_views, shape[1]).mean(1)

        is_safe = self.features.is_thread_safe and self.n_views is None
        with (
            on_device(self.device) as backend,
            progress_bar("Transform", len(result), verbose and len(result) > size) as bar,
        ):
            rows, held = Coordinates(X, backend=backend), [graph_in(self.features)]
            rows.dtype = result.dtype if self.allows_float32 else np.float64
            for chunk in rows.map(of_block, width * n_views, size, None, held, is_safe):
                result[start : (start := start + len(chunk))] = to_numpy(chunk)
                bar.update(len(chunk))
        return result

    def of_views(self, views: Matrix) -> Array:
        """Return the columns of one chunk of floating-point views."""
        with on_device(self.device) as backend:
            return to_numpy(self._of(Coordinates(views, backend=backend)))

    def _of(self, rows: Coordinates) -> Array:
        dtype = rows.X.dtype if self.allows_float32 else np.float64
        F = self.features.of(replace(rows, dtype=dtype))
        F = F @ like(self.coef, F)
        return F - like(self.offset, F, np.float64)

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
