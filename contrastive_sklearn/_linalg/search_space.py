"""The coordinates in which rows are compared when their neighbours are wanted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.decomposition import PCA

from .._storage import stored_as
from .._utils import (
    Array,
    Matrix,
    issparse,
    rows_per_chunk,
    sample_rows,
    serial_if_small,
    slices,
    thread_map,
    to_dense,
    tuning,
)
from .columns import columns_in_use, select_columns
from .outliers import without_stray_rows
from .signs import fix_signs

#: With variance in more directions than this, rows near the mean are near every other row, so
#: rows are compared by angle.
ANGLE_DIRECTIONS = 10


@stored_as("search_space")
@dataclass
class SearchSpace:
    """Rows as they are if they have at most 50 columns, else their denoised principal components.

    Two things spoil neighbours in wide data. Noise adds to every distance, so each of the leading
    50 components gives up the variance of the 51st, as in probabilistic PCA. And rows near the
    mean are near everything, so where the variance is spread over more than ten directions, rows
    are compared by their angle about the mean.

    `mean` and `axes` refer to the `columns` that are read, which are all if that is None.
    """

    mean: Array
    axes: Array | None = None
    by_angle: bool = False
    columns: Array | None = None

    @classmethod
    def fit(cls, X: Matrix, rng: np.random.Generator) -> Self:
        size = 4096 if issparse(X) else int(np.clip(2**24 // X.shape[1], 256, 4096))
        sample = without_stray_rows(X[sample_rows(X.shape[0], size, rng)])
        columns, width = columns_in_use(X), tuning.SEARCH_WIDTH
        is_narrow = (X.shape[1] if columns is None else len(columns)) <= width
        if not is_narrow:  # The axes are zero on columns that the sample leaves empty.
            columns = columns_in_use(sample, 0)
        sample = select_columns(sample, columns)
        mean = np.asarray(sample.mean(axis=0, dtype=np.float64)).ravel()
        if is_narrow:
            return cls(mean, columns=columns)
        with serial_if_small(min(sample.shape)):
            variances, axes = _principal_axes(sample, mean)
        axes = axes * fix_signs(axes)
        if len(variances) > width and variances[width] < variances[0]:
            tiny = np.finfo(variances.dtype).tiny  # Rows of low rank have variances of zero.
            shrink = np.sqrt(1 - variances[width] / np.maximum(variances[:width], tiny))
            variances, axes = variances[:width], axes[:, :width] * shrink
        by_angle = variances.sum() ** 2 > ANGLE_DIRECTIONS * (variances**2).sum()
        return cls(mean, axes, bool(by_angle), columns)

    def __call__(self, X: Matrix, rows: Array | None = None) -> Array:
        """Return the coordinates of the given rows of X, or of all."""
        n_rows = X.shape[0] if rows is None else len(rows)
        Z = np.empty((n_rows, len(self.mean) if self.axes is None else self.axes.shape[1]))
        width = Z.shape[1] if issparse(X) else X.shape[1]

        def locate(chunk: slice) -> None:
            block = select_columns(X[chunk] if rows is None else X[rows[chunk]], self.columns)
            if self.axes is None:
                Z[chunk] = to_dense(block) - self.mean
            elif issparse(block):
                Z[chunk] = block @ self.axes - self.mean @ self.axes
            else:
                Z[chunk] = (block - self.mean) @ self.axes

        chunks = slices(n_rows, rows_per_chunk(24 * width, 2**17 // width + 1))
        list(thread_map(locate, chunks))
        return unit_rows(Z) if self.by_angle else Z


def unit_rows(Z: Array) -> Array:
    """Scale each row to length one, in place. Zero rows stay zero."""
    Z /= np.maximum(np.sqrt(np.einsum("ij,ij->i", Z, Z)), 1e-300)[:, None]
    return Z


def _principal_axes(sample: Matrix, mean: Array) -> tuple[Array, Array]:
    """Return up to 51 variances, in any common unit, and their axes."""
    n_axes = tuning.SEARCH_WIDTH + 1
    if issparse(sample) and min(sample.shape) > 2 * n_axes and sample.count_nonzero():
        pca = PCA(n_axes, svd_solver="arpack", random_state=0).fit(sample.astype(np.float64))
        return pca.explained_variance_, pca.components_.T
    if issparse(sample):  # So few rows or columns are in use that they can be dense.
        used = np.union1d(sample.indices, [0])
        variances, used_axes = _principal_axes(sample[:, used].toarray(), mean[used])
        axes = np.zeros((len(mean), len(variances)))
        axes[used] = used_axes
        return variances, axes
    centred = sample - mean.astype(np.result_type(sample.dtype, np.float32))
    centred /= max(centred.max(), -centred.min()) or 1
    centred = centred.astype(np.float32, copy=False)
    if min(centred.shape) > 1024:
        pca = PCA(n_axes, svd_solver="randomized", iterated_power=4, random_state=0).fit(centred)
        return pca.explained_variance_, pca.components_.T.astype(np.float64)
    is_tall = len(centred) >= centred.shape[1]
    gram = centred.T @ centred if is_tall else centred @ centred.T
    count = min(n_axes, len(gram), max(len(centred) - 1, 1))  # Centring takes one direction away.
    leading = (len(gram) - count, len(gram) - 1)
    variances, axes = linalg.eigh(gram, subset_by_index=leading, check_finite=False)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1].astype(np.float64)
    if not is_tall:
        # Past the rows' rank the products are rounding error that lies along the earlier axes.
        # Scaling them to length one would count those axes twice, so they are made orthogonal.
        axes = linalg.qr(centred.T @ axes, mode="economic", check_finite=False)[0]
    return variances, np.ascontiguousarray(axes)
