"""Apply a function of a sparse Laplacian by Chebyshev polynomials, with no eigenvectors."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import fft, sparse

from ..._utils import Array, Matrix, SparseMatrix, rows_per_chunk, slices, to_dense

MAX_TERMS = 2**14
_BLOCK_BYTES = 2**19


def chebyshev_series(g: Callable[[Array], Array], bound: float, tol: float) -> Array | None:
    """Return c with g(μ) ≈ Σ c_k T_k(2μ / bound − 1) on [0, bound], within `tol` of max |g|.

    Returns None if `MAX_TERMS` terms are too few, as for a step function.
    """
    # The nodes include both ends, so that a narrow peak at μ = 0 is always sampled.
    n = 256
    while n <= 2 * MAX_TERMS:
        values = g(bound * np.cos(np.linspace(0, np.pi / 2, n + 1)) ** 2)
        series = fft.dct(values, type=1) / n
        series[[0, -1]] /= 2
        size = np.abs(series) / max(np.abs(values).max(), np.finfo(float).tiny)
        tail = np.cumsum(np.where(size > 2e-16, size, 0)[::-1])[::-1]
        if tail[n // 2] <= tol:
            return series[: max(2, np.argmax(tail <= tol))]
        n *= 2
    return None


class ChebyshevFilter:
    """The matrix Σ c_k T_k(2L / bound − I), applied to a few columns at a time."""

    def __init__(
        self, L: SparseMatrix, bound: float, series: Array, dtype: type = np.float64
    ) -> None:
        n = L.shape[0]
        self.doubled = (L * (4 / bound) - 2 * sparse.eye_array(n, format="csr")).astype(dtype)
        self.series: Array = series.astype(dtype)
        self.dtype = np.dtype(dtype)
        # Narrow blocks of a small graph stay in cache. On a large graph every row read is a
        # cache miss anyway, so it pays to read as many columns with it as memory allows.
        column = n * self.dtype.itemsize
        self.width = 32 if 32 * column <= 8 * _BLOCK_BYTES else rows_per_chunk(3 * column, 128)

    def __call__(self, F: Matrix, rows: Array | None = None, n_threads: int = 1) -> Array:
        """Return the filtered columns of a dense or CSC matrix, at all rows or those given."""
        n, n_columns = F.shape
        result = np.empty((n if rows is None else len(rows), n_columns), dtype=self.dtype)
        height = 2 * _BLOCK_BYTES // (min(self.width, n_columns) * self.dtype.itemsize)
        strips = [(span, self.doubled[span]) for span in slices(n, height)]
        with ThreadPoolExecutor(n_threads) as pool:
            run = pool.map if n_threads > 1 and len(strips) > 1 else map
            for columns in slices(n_columns, self.width):
                current = np.array(to_dense(F[:, columns]), dtype=self.dtype, order="C")
                previous = np.zeros_like(current)
                total = self.series[0] * (current if rows is None else current[rows])
                for k, c in enumerate(self.series[1:], start=1):
                    step = partial(_step, current, previous, k, c, total if rows is None else None)
                    list(run(step, strips))
                    previous, current = current, previous
                    if rows is not None:
                        total += c * current[rows]
                result[:, columns] = total
        return result


def _step(
    current: Array,
    previous: Array,
    k: int,
    c: float,
    total: Array | None,
    strip: tuple[slice, SparseMatrix],
) -> None:
    """Overwrite a strip of T_{k−2} F with T_k F, and add it to the total while it is in cache."""
    span, doubled = strip
    product = doubled @ current
    if k == 1:
        product *= 0.5
    np.subtract(product, previous[span], out=previous[span])
    if total is not None:
        total[span] += np.multiply(previous[span], c, out=product)
