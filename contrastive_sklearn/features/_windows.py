"""Levels, spectra and couplings of the channels in a window of a recording."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, signal
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from .._geometry import ColumnStep, Coordinates
from .._input import check_integer
from .._typing import Array, Matrix
from ._base import FrontEnd, in_chunks

#: The variance of a window's means, band energies, skewnesses, correlations and leads, each in sum.
#: The last three are noisier in a short window.
WINDOW_SHARES = (1.0, 1.0, 0.3, 0.3, 0.3)
#: These shares of a channel's usual variance within a window are added to each window's variance
#: and to each band's energy. Otherwise the noise of a sensor at rest would be magnified to the size
#: of a signal. The first is also added to each feature's variance, so that a flat kind stays small.
QUIET_VARIANCE = 0.01
QUIET_ENERGY = 0.002
#: With more channels than this, their couples would make over a thousand columns.
COUPLED_CHANNELS = 32
#: Beyond this size a scaled feature grows only by a logarithm, with this reach. A whole ordinary
#: row has a length of about 1.7.
LARGEST_FEATURE = 8.0
FEATURE_REACH = 0.1


class WindowFeatures(FrontEnd):
    """Describe windows of a recording in ways that do not depend on where a rhythm starts.

    Two windows of one activity are far apart as flat rows, since their peaks fall on different
    samples. This gives five kinds of features for which they are near:

    - each channel's mean;
    - the logarithm of its energy in bands about an octave wide;
    - its skewness;
    - the correlation of every two channels;
    - the correlation of one with the other's slope, whose sign says which of them leads.

    The last two are left out for more than 32 channels. Each kind is centred and scaled as a whole,
    so that the first two make most of a distance. The output does not depend on a channel's unit or
    origin, and should not be standardised again. Beyond ±8 a feature grows only by a logarithm, so
    a faulty reading does not carry its window far away, whether or not `fit` saw such readings.

    Parameters
    ----------
    n_channels : int
        The number of channels. A row holds all samples of the first channel in time order, then
        those of the second, and so on.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features_out,)
        What is subtracted from each feature, and what it is then divided by.
    n_features_in_ : int
        The number of values in a window.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from contrastive_sklearn.features import WindowFeatures
    >>> windows = np.random.default_rng(0).normal(size=(100, 3, 64))
    >>> WindowFeatures(3).fit_transform(windows.reshape(100, -1)).shape
    (100, 30)
    """

    _HOW_TO_FLATTEN = (
        "For the shape (windows, channels, samples) pass `X.reshape(len(X), -1)`. If the channels "
        "are on the last axis, take `X.transpose(0, 2, 1)` first."
    )

    #: What pulls in wild features. A stored model may have none.
    _column_step: ColumnStep | None = None

    def __init__(self, n_channels: int) -> None:
        self.n_channels = n_channels

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Get the names of the output columns, such as "energy_2_band0" for channel 2.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only compared with the names that `fit` saw.

        Returns
        -------
        names : ndarray of str objects
            Channels are numbered from 0, and bands from the lowest.
        """
        check_is_fitted(self)
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([name for kind in self._names() for name in kind], dtype=object)

    def _fit_sample(self, X: Matrix, sample: Array, rng: np.random.Generator) -> None:
        n_channels = check_integer(self.n_channels, "n_channels")
        length, left_over = divmod(X.shape[1], n_channels)
        if left_over:
            raise ValueError(
                f"X has {X.shape[1]} columns, which n_channels={n_channels} does not divide. Each "
                "row must hold equally many samples of every channel, and no other columns."
            )

        def moments(rows: Array) -> Array:
            windows = rows.reshape(len(rows), n_channels, length)
            return np.stack([windows.mean(axis=2), windows.var(axis=2)], axis=1)

        means, variances = np.moveaxis(in_chunks(moments, X, sample), 1, 0)
        within, between = _ordinary(variances).mean(axis=0).data, _ordinary(means).var(axis=0).data
        # A channel may be constant, up to rounding, within each window or throughout.
        level = np.abs(_ordinary(means)).max(axis=0).data
        deviations = np.sqrt([within, between, variances.mean(axis=0) + means.var(axis=0)])
        self._units = np.select(deviations > 1e-12 * level, deviations, np.maximum(level, 1))
        self._bands = _octave_bands(length)
        n_coupled = n_channels if n_channels <= COUPLED_CHANNELS else 0
        self._couples = np.array(np.triu_indices(n_coupled, 1))
        F = _ordinary(in_chunks(self._describe, X, sample))
        self.mean_ = F.mean(axis=0).data
        kind = np.repeat(np.arange(5), [len(names) for names in self._names()])
        # A mean is measured against its channel's whole deviation, so that a wandering baseline
        # does not outweigh the other channels.
        sizes = np.ones(len(kind))
        sizes[:n_channels] = np.maximum(np.sqrt(within + between) / self._units, 1)
        totals = np.bincount(kind, F.var(axis=0).data / sizes**2 + QUIET_VARIANCE, minlength=5)
        self.scale_ = sizes * np.sqrt(totals / WINDOW_SHARES)[kind]
        bounds = [-LARGEST_FEATURE, LARGEST_FEATURE, FEATURE_REACH]
        self._column_step = ColumnStep(bounds=np.outer(bounds, np.ones(len(kind))))

    def _features(self, X: Array) -> Array:
        return Coordinates((self._describe(X) - self.mean_) / self.scale_)[self._column_step]

    def _describe(self, X: Array) -> Array:
        """Return the five kinds of features side by side, before they are scaled."""
        windows = X.reshape(len(X), len(self._units), -1) / self._units[:, None]
        length, means = windows.shape[2], windows.mean(axis=2)
        windows -= means[..., None]
        taper = signal.windows.hann(length + 2)[1:-1]
        power = np.abs(fft.rfft(windows * taper, norm="forward")[..., 1:]) ** 2
        energies = np.log(power @ self._bands + QUIET_ENERGY)
        deviations = np.sqrt(np.mean(windows**2, axis=2) + QUIET_VARIANCE)
        waves = windows / deviations[..., None]
        slopes = np.diff(windows)
        slopes /= np.sqrt(np.sum(slopes**2, axis=2) / length + QUIET_VARIANCE)[..., None]
        first, second = self._couples
        coupled = slice(second.max(initial=0) + 1)
        midway = (waves[:, coupled, 1:] + waves[:, coupled, :-1]) / 2
        return np.hstack(
            [
                means,
                energies.reshape(len(X), -1),
                np.mean(waves * waves * waves, axis=2),
                (waves[:, coupled] @ waves[:, coupled].mT)[:, first, second] / length,
                (midway @ slopes[:, coupled].mT)[:, first, second] / length,
            ]
        )

    def _names(self) -> list[list[str]]:
        channels, bands = range(len(self._units)), range(self._bands.shape[1])
        return [
            [f"mean_{c}" for c in channels],
            [f"energy_{c}_band{b}" for c in channels for b in bands],
            [f"skewness_{c}" for c in channels],
            [f"correlation_{a}_{b}" for a, b in self._couples.T],
            [f"lead_{a}_{b}" for a, b in self._couples.T],
        ]


def _ordinary(values: Array) -> np.ma.MaskedArray:
    """Mask the wild values of each column, so that a few faulty readings do not set a scale."""
    step = ColumnStep.fit(values, standardize=True, drop=False)
    Z, (low, high, _) = step(values), step.bounds
    return np.ma.array(values, mask=(low > Z) | (high < Z))


def _octave_bands(length: int) -> Array:
    """Return each frequency's weight in each band: triangles in log frequency that sum to one."""
    octaves = np.log2(np.arange(1, length // 2 + 1))
    if not len(octaves):
        return np.empty((0, 0))
    centres = np.linspace(0, octaves[-1], round(octaves[-1]) + 1)
    return np.column_stack([np.interp(octaves, centres, band) for band in np.eye(len(centres))])
