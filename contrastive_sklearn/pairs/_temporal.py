"""Pairs of rows a fixed time apart."""

import datetime
from collections.abc import Iterator

import numpy as np

from .._utils import (
    Array,
    Matrix,
    Rows,
    check_integer,
    check_number,
    is_missing,
    issparse,
    sample_rows,
    slices,
    to_dense,
    warn,
)
from ..augment import AugmenterLike
from ..exceptions import PairsWarning
from ._base import PairSource
from ._groups import encode
from ._links import Links


class TemporalPairs(PairSource):
    """Pair rows that are `lag` apart in `times`, in any row order, never across `groups`.

    Without `times`, rows are taken to be in order, one step apart within each group. Pass `times`
    whenever rows are shuffled or split at random. Rows whose time or group is missing get no
    partner. Under `sample_weight`, a pair weighs the geometric mean of its rows' weights.

    Parameters
    ----------
    lag : number or timedelta, default=1
        For numeric times, a difference in their units. For dates, a timedelta, or a number of
        steps, where a step is the smallest gap in any group (counted in calendar months if every
        date is equally far from the start, or the end, of one). Dates that all have one local time
        of day are whole days apart, whatever daylight saving does.
    augmenter : augmenter, default=None
        Applied to both members of each pair.

    Examples
    --------
    >>> from contrastive_sklearn.pairs import TemporalPairs, sample_pairs
    >>> a, b = sample_pairs(TemporalPairs(), [[5], [9], [6]], times=[0, 7, 1], n_pairs=2)
    >>> (a + b).ravel()
    array([11., 11.])
    """

    _joins_times = True

    def __init__(
        self,
        lag: float | datetime.timedelta | np.timedelta64 = 1,
        *,
        augmenter: AugmenterLike | None = None,
    ):
        self.lag = lag
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        groups, times = rows.metadata.get("groups"), rows.metadata.get("times")
        codes = np.zeros(len(rows), np.int32) if groups is None else encode(groups)
        if times is None:
            ends = _by_position(codes, check_integer(self.lag, "Without `times`, lag"))
            if not rows.is_kernel and not hasattr(rows.X, "dask"):
                _warn_if_shuffled(rows.X, _by_position(codes, 1), rng)
        else:
            ends = self._by_time(codes, times)
        if not len(ends):
            raise ValueError(
                f"TemporalPairs found no pairs: no two rows of a group are lag={self.lag!r} apart. "
                "Choose a lag that is a multiple of the sampling interval, or pass each row's "
                "step number as `times` if the sampling is irregular."
            )
        if times is not None and len(ends) < len(rows) / 10:
            warn(
                f"Only {len(ends):,} of {len(rows):,} rows have a row lag={self.lag!r} later. If "
                "the sampling is irregular, round `times` or pass each row's step number.",
                PairsWarning,
            )
        for chunk in slices(len(ends), 2**20):
            yield Links.uniform(ends[chunk], 1.0)

    def _by_time(self, codes: Array, times: Array) -> Array:
        known = np.flatnonzero((codes >= 0) & ~is_missing(times))
        if not len(known):
            return np.empty((0, 2), dtype=np.intp)
        times = _as_numbers_or_dates(times[known])
        order = np.lexsort((times, codes[known]))
        known, times = known[order], times[order]
        within = np.diff(codes[known]) == 0
        repeated = np.flatnonzero(within & (times[1:] == times[:-1]))
        if len(repeated):
            raise ValueError(
                f"Rows {known[repeated[0]]} and {known[repeated[0] + 1]} have the same time, "
                f"{times[repeated[0]]}. Pass `groups` to tell separate series apart, or average "
                "the repeats."
            )
        if not within.any():
            return np.empty((0, 2), dtype=np.intp)
        clock, lag, tolerance = self._clock(times, within)
        # Complex numbers sort by real part first, so one search respects the groups.
        keys = codes[known] + 1j * clock
        ends = []
        for chunk in slices(len(keys), 2**20):
            later = np.searchsorted(keys, keys[chunk] + 1j * (lag - tolerance))
            later = np.minimum(later, len(keys) - 1)
            gap = keys[later] - keys[chunk]
            found = (gap.real == 0) & (np.abs(gap.imag - lag) <= tolerance)
            ends.append(np.column_stack([known[chunk][found], known[later[found]]]))
        return np.concatenate(ends)

    def _clock(self, times: Array, within: Array) -> tuple[Array, float, float]:
        """Return the times and the lag as plain numbers, and how far rounding may move a gap."""
        if times.dtype.kind not in "mM":
            if isinstance(self.lag, datetime.timedelta | np.timedelta64):
                raise ValueError(f"lag={self.lag!r} needs dates as `times`; use a number.")
            clock = (times - times.min()).astype(np.float64)
            lag = check_number(self.lag, "lag", above=True)
        elif isinstance(self.lag, datetime.timedelta | np.timedelta64):
            step = np.timedelta64(self.lag)
            if not step > np.zeros_like(step):
                raise ValueError(f"lag must be a positive duration; got {self.lag!r}.")
            clock, lag = (times - times.min()) / step, 1.0
        else:
            if times.dtype.kind == "M" and _is_monthly(times):
                times = times.astype("M8[M]")
            clock = (times - times.min()) / np.diff(times)[within].min()
            lag = check_number(self.lag, "lag", above=True)
        rounding = 2 * np.spacing(np.abs(times).max() if times.dtype.kind == "f" else clock.max())
        return clock, lag, min(max(1e-9 * lag, float(rounding)), np.diff(clock)[within].min() / 4)


def _is_monthly(dates: Array) -> bool:
    months = dates.astype("M8[M]")
    offsets = (dates - start for start in (months, months + np.timedelta64(1, "M")))
    return any((offset == offset[0]).all() for offset in offsets)


def _as_numbers_or_dates(times: Array) -> Array:
    if times.dtype.kind == "f" and not np.isfinite(times).all():
        raise ValueError("`times` contains infinity. Use NaN for a time that is not known.")
    if times.dtype.kind == "i":
        return times.astype(np.int64, copy=False)  # A difference may not fit a narrower type.
    if times.dtype.kind in "ufmM":
        return times
    values = times.tolist()
    try:
        if isinstance(values[0], int | float | np.number):
            return np.array(values) + 0
        if getattr(values[0], "tzinfo", None) is not None:
            if len({value.time() for value in values}) > 1:
                values = [value.astimezone(datetime.UTC) for value in values]
            values = [value.replace(tzinfo=None) for value in values]
        is_duration = isinstance(values[0], datetime.timedelta)
        return np.array(values, dtype="m8[us]" if is_duration else "M8[us]")
    except (TypeError, ValueError, AttributeError) as error:
        raise ValueError(
            f"`times` must hold numbers or dates ({error}). Convert it with pandas.to_datetime."
        ) from None


def _by_position(codes: Array, lag: int) -> Array:
    order = np.argsort(codes, kind="stable")
    codes = codes[order]
    earlier = np.flatnonzero((codes[:-lag] == codes[lag:]) & (codes[lag:] >= 0))
    return np.column_stack([order[earlier], order[earlier + lag]])


def _warn_if_shuffled(X: Matrix, adjacent: Array, rng: np.random.Generator) -> None:
    """Warn if no column is significantly more alike in adjacent rows than in random ones."""
    adjacent = adjacent[sample_rows(len(adjacent), min(4096, 2**21 // X.shape[1] + 32), rng)]
    if len(adjacent) < 20:
        return
    sample = X[adjacent.T.ravel()]
    sample = sample[:, np.union1d(sample.indices, [0])] if issparse(sample) else sample
    a, b = np.split(to_dense(sample).astype(np.float64), 2)
    products = (a - a.mean(axis=0)) * (b - b.mean(axis=0))
    products = np.column_stack([products, products.sum(axis=1)])
    z = products.sum(axis=0) / np.maximum(np.linalg.norm(products, axis=0), 1e-300)
    if z.max() < np.sqrt(2 * np.log(a.shape[1])) + 1.5 and z[-1] < 3:
        warn(
            "TemporalPairs pairs rows by position, but adjacent rows are no closer than random "
            "ones. If the rows were shuffled, as train_test_split does, pass `times`.",
            PairsWarning,
        )
