"""How the built-in encoders standardise their input, whatever a few wild values in it are."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from .._linalg import above_gap
from .._utils import Array, Matrix, issparse, to_dense, tuning
from ._layers import Standardize

#: A column is scaled so that its ordinary values stay within this distance of its mean.
_EDGE = 5


def standardize_columns(views: Matrix) -> Standardize:
    """Return a layer that gives each column its own mean and scale."""
    mean, variance = _column_moments(views)
    low, high = (to_dense(bound).ravel() for bound in (views.min(axis=0), views.max(axis=0)))
    for j, column in _filled_columns(views):
        if (wild := above_gap(np.abs(column - np.median(column)))).any():
            rest = column[~wild]
            mean[j], variance[j], low[j], high[j] = rest.mean(), rest.var(), rest.min(), rest.max()
    scale = np.maximum(np.sqrt(variance), np.maximum(high - mean, mean - low) / _EDGE)
    varies = high > low
    # The weights of a constant column are never trained. It gets the largest scale, so that a
    # different value in later rows has little effect.
    scale = np.where(varies, scale, scale.max() if varies.any() else 1)
    return Standardize(mean, scale, edge=_EDGE)


def standardize_channels(views: Matrix, n_channels: int) -> Standardize:
    """Return a layer that gives each channel of an image one mean and scale."""
    pixels = to_dense(views).reshape(views.shape[0], -1, n_channels)
    # An augmenter smears a wild pixel over its neighbours, so whole images are left out.
    peaks = np.maximum(pixels.max(axis=1), -pixels.min(axis=1)).astype(np.float64)
    pixels = pixels[~np.any([above_gap(channel) for channel in peaks.T], axis=0)]
    moments = _column_moments(pixels.reshape(len(pixels), -1))
    means, variances = (part.reshape(-1, n_channels) for part in moments)
    mean, scale = means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    scale = np.where(scale > 0, scale, 1)
    reach = np.maximum(pixels.max(axis=(0, 1)) - mean, mean - pixels.min(axis=(0, 1))) / scale
    return Standardize(mean, scale, edge=max(float(reach.max()), 1))


def _column_moments(views: Matrix) -> tuple[Array, Array]:
    scaler = StandardScaler(with_mean=False).fit(views.astype(np.float64))
    return scaler.mean_, scaler.var_


def _filled_columns(views: Matrix) -> Iterator[tuple[int, Array]]:
    """Yield each column, with its number, that stores enough values for one of them to be wild."""
    if issparse(views):
        views = sparse.csc_array(views)
        for j in np.flatnonzero(np.diff(views.indptr) * tuning.STRAY_SHARE >= 0.5):
            yield int(j), views[:, j : j + 1].toarray()[:, 0].astype(np.float64)
    else:
        yield from enumerate(views.T.astype(np.float64, order="C"))
