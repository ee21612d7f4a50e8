"""The coordinates in which rows are compared when their neighbours are wanted."""

import numpy as np
from scipy import linalg
from sklearn.decomposition import PCA

from .._compute import sample_rows, serial_if_small
from .._linalg import are_far, columns_in_use, fix_signs, scale_rows, select_columns, squared_norms
from .._typing import Array, Matrix, issparse
from ._columns import ColumnStep
from ._views import Coordinates, Linear, View

#: Wider rows are compared on this many principal components, since the rest is mostly noise.
SEARCH_WIDTH = 50
#: A graph takes more of them, which tell fine classes apart.
GRAPH_WIDTH = 80
#: With variance in more directions than this, rows near the mean are near every other row, so
#: rows are compared by angle.
ANGLE_DIRECTIONS = 10


def search_space(
    X: Matrix, source: View | None, rng: np.random.Generator, n_axes: int = SEARCH_WIDTH
) -> Linear:
    """Return a view as it is if it has at most 50 columns, else its denoised principal components.

    Two things spoil neighbours in wide data. Noise adds to every distance, so each component gives
    up the variance of the 51st, as in probabilistic PCA. Noise has a flat spectrum, so with more
    than 50 axes that amount is lowered by the fall from the 21st to the 51st. And rows near the
    mean are near everything, so where the variance is spread over more than ten directions, rows
    are compared by their angle about the mean.
    """
    size = 4096 if issparse(X) else int(np.clip(2**24 // X.shape[1], 256, 4096))
    sample = Coordinates(X[sample_rows(X.shape[0], size, rng)], dtype=np.float32).floats(source)
    if isinstance(source, ColumnStep):
        # A few long rows get an axis of their own, but must not hold most of the variance.
        lengths = np.sqrt(squared_norms(sample))
        if 0 < (limit := 1.5 * np.quantile(lengths, 0.95)) < lengths.max():
            sample = scale_rows(sample, limit / np.maximum(lengths, limit))
    else:
        sample = sample[~are_far(sample, after_gap=True)]
    is_narrow = sample.shape[1] <= SEARCH_WIDTH
    # The axes are zero on columns that the sample leaves empty.
    columns = None if is_narrow else columns_in_use(sample, 0)
    sample = select_columns(sample, columns)
    mean = np.asarray(sample.mean(axis=0, dtype=np.float64)).ravel()
    if is_narrow:
        return Linear(source, shift=mean)
    with serial_if_small(min(sample.shape)):
        variances, axes = _principal_axes(sample, mean, n_axes + 1)
    axes = axes * fix_signs(axes)
    if len(variances) > SEARCH_WIDTH and variances[SEARCH_WIDTH] < variances[0]:
        noise = variances[SEARCH_WIDTH]
        if n_axes > SEARCH_WIDTH:
            noise = max(2 * noise - variances[20], 0)
            n_axes = min(n_axes, int(np.sum(variances > max(noise, 1e-7 * variances[0]))))
        variances = variances[:n_axes]
        tiny = np.finfo(variances.dtype).tiny  # Rows of low rank have variances of zero.
        axes = axes[:, :n_axes] * np.sqrt(1 - noise / np.maximum(variances, tiny))
    leading = variances[: SEARCH_WIDTH + 1]
    by_angle = leading.sum() ** 2 > ANGLE_DIRECTIONS * (leading**2).sum()
    return Linear(source, axes, offset=mean @ axes, columns=columns, is_unit=bool(by_angle))


def _principal_axes(sample: Matrix, mean: Array, n_axes: int) -> tuple[Array, Array]:
    """Return up to so many variances, in any common unit, and their axes."""
    if issparse(sample) and min(sample.shape) > 2 * n_axes and sample.count_nonzero():
        pca = PCA(n_axes, svd_solver="arpack", random_state=0).fit(sample.astype(np.float64))
        return pca.explained_variance_, pca.components_.T
    if issparse(sample):  # So few rows or columns are in use that they can be dense.
        used = np.union1d(sample.indices, [0])
        variances, used_axes = _principal_axes(sample[:, used].toarray(), mean[used], n_axes)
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
