"""Apply a function of a sparse Laplacian by Chebyshev polynomials, with no eigenvectors."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import fft, sparse

from .._compute import rows_per_chunk, slices, to_dense
from .._typing import Array, Matrix, SparseMatrix

MAX_TERMS = 2**14
#: About as many bytes as stay in the processor's cache.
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


def apply_series(
    L: SparseMatrix,
    bound: float,
    series: Array,
    F: Matrix,
    rows: Array | None = None,
    n_threads: int = 1,
) -> Array:
    """Return these rows of Σ c_k T_k(2L / bound − I) F, in the dtype of c. F is dense or CSC."""
    (n, n_columns), dtype = F.shape, series.dtype
    doubled = (L * (4 / bound) - 2 * sparse.eye_array(n, format="csr")).astype(dtype)
    # Narrow blocks of a small graph stay in cache. On a large graph every row read is a cache miss
    # anyway, so it pays to read as many columns with it as memory allows.
    column = n * dtype.itemsize
    width = 32 if 32 * column <= 8 * _BLOCK_BYTES else rows_per_chunk(3 * column, 128)
    height = 2 * _BLOCK_BYTES // (min(width, n_columns) * dtype.itemsize)
    strips = [(span, doubled[span]) for span in slices(n, height)]

    def step(k: int, strip: tuple[slice, SparseMatrix]) -> None:
        """Overwrite a strip of T_{k−2} F with T_k F, and add it to the total while in cache."""
        span, matrix = strip
        product = matrix @ current
        if k == 1:
            product *= 0.5
        np.subtract(product, previous[span], out=previous[span])
        total[span] += np.multiply(previous[span], series[k], out=product)

    result = np.empty((n if rows is None else len(rows), n_columns), dtype=dtype)
    with ThreadPoolExecutor(n_threads) as pool:
        run = pool.map if n_threads > 1 and len(strips) > 1 else map
        for columns in slices(n_columns, width):
            current = np.array(to_dense(F[:, columns]), dtype=dtype, order="C")
            previous, total = np.zeros_like(current), series[0] * current
            for k in range(1, len(series)):
                list(run(partial(step, k), strips))
                previous, current = current, previous
            result[:, columns] = total if rows is None else total[rows]
    return result
