"""Pairs of rows a fixed time apart."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from .._compute import slices
from .._input import Rows, check_integer, check_number, encode_ids, is_dask, is_missing
from .._linalg import are_unrelated
from .._typing import Array
from .._utils import warn
from ..augment import AugmenterLike
from ..exceptions import PairsWarning
from ._base import PairSource
from ._clock import Clock, Span, as_numbers_or_dates, is_duration
from ._links import Links

#: A warning is given if the median partner misses the lag by more than this share of it. Times that
#: are spread at random miss by about a quarter.
LAG_MISS = 1 / 6
#: A warning is given past this share of rows without a partner in time. A random half of a series
#: has 0.25, and a held-out fifth has 0.64.
UNPAIRED_TIMES = 0.3
UNPAIRED_HELD_OUT = 0.8

_REMEDY = (
    "Choose a lag that is a multiple of the sampling interval, or raise `tolerance`. If the "
    "sampling is irregular, pass each row's step number as `times`."
)


class TemporalPairs(PairSource):
    """Pair each row with the one `lag` later in `times`, in any row order, never across `groups`.

    Without `times`, rows are taken to be in order, one step apart within each group, so pass it
    if they are shuffled or split at random. Rows whose time or group is missing get no partner.

    Parameters
    ----------
    lag : number, timedelta or list of them, default=1
        For numeric times, a difference in their units. For dates, a timedelta, or a number of
        steps, where a step is the typical gap between consecutive rows of a group (counted in
        calendar months if every date is equally far from the start, or the end, of one). Dates with
        a time zone are compared in UTC. A list gives the pairs of every lag, all of one weight.
    augmenter : augmenter, default=None
        Applied to both members of each pair.
    tolerance : "auto", number or timedelta, default="auto"
        How far the row nearest to the time `lag` later may be from that time, in the units of
        `lag`. "auto" allows less than half a step and less than half the lag. That absorbs jitter,
        rounding and daylight saving, and does not reach across a missing row.

    Examples
    --------
    >>> from contrastive_sklearn.pairs import TemporalPairs, sample_pairs
    >>> X, times = [[5], [9], [6], [5]], [0, 2.02, 1.01, 7]
    >>> a, b = sample_pairs(TemporalPairs([1, 2]), X, times=times)
    >>> sorted(set((a + b).ravel().tolist()))
    [11.0, 14.0, 15.0]
    """

    _joins = "times"
    #: For sources that were stored without this parameter.
    tolerance: Span | str = "auto"

    def __init__(
        self,
        lag: Span | Collection[Span] = 1,
        *,
        augmenter: AugmenterLike | None = None,
        tolerance: Span | str = "auto",
    ):
        self.lag = lag
        self.augmenter = augmenter
        self.tolerance = tolerance

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        lags = self._checked_lags()
        groups, times = rows.metadata.get("groups"), rows.metadata.get("times")
        codes = np.zeros(len(rows), np.int32) if groups is None else encode_ids(groups)
        if times is None:
            found = [_by_position(codes, check_integer(k, "Without `times`, lag")) for k in lags]
        else:
            found = self._by_time(lags, codes, times, rows.is_held_out)
        unmet = [lag for lag, ends in zip(lags, found, strict=True) if not len(ends)]
        if len(unmet) == len(lags):
            raise ValueError(
                f"TemporalPairs found no pairs: no two rows of a group are lag={self.lag!r} apart. "
                + _REMEDY
            )
        if unmet:
            warn(
                f"No two rows of a group are {' or '.join(map(str, unmet))} apart, so only the "
                "other lags are used. Keep to multiples of the sampling interval that are shorter "
                "than the series.",
                PairsWarning,
            )
        for ends in found:
            for chunk in slices(len(ends), 2**20):
                yield Links.uniform(ends[chunk], 1.0)

    def _survey(self, rows: Rows) -> None:
        if "times" not in rows.metadata and not rows.is_kernel and not is_dask(rows.X):
            groups = rows.metadata.get("groups", np.zeros(len(rows), np.int32))
            if are_unrelated(rows.X, _by_position(encode_ids(groups), 1)):
                raise ValueError(
                    "TemporalPairs pairs rows by position, but adjacent rows are no closer than "
                    "random ones. If the rows were shuffled, as train_test_split does, pass "
                    "`times`. If their order is right, pass `times=numpy.arange(len(X))`."
                )

    def _checked_lags(self) -> list[Span]:
        """Check the parameters as far as that needs no times, and return the lags as a list."""
        if isinstance(self.tolerance, str):
            if self.tolerance != "auto":
                raise ValueError(
                    f"tolerance must be 'auto', a number or a timedelta; got {self.tolerance!r}."
                )
        elif not is_duration(self.tolerance):
            check_number(self.tolerance, "tolerance")
        lags: list[Any] = list(self.lag) if isinstance(self.lag, Collection) else [self.lag]
        if not lags or not all(isinstance(lag, Span | int | np.number) for lag in lags):
            raise ValueError(
                f"lag must be a number, a timedelta, or a list of them; got {self.lag!r}."
            )
        return lags

    def _by_time(
        self, lags: list[Span], codes: Array, times: Array, is_held_out: bool
    ) -> list[Array]:
        """Return the pairs of each lag, and warn if they suit the times badly."""
        known, times, within = _in_order(codes, times)
        if not within.any():
            return [np.empty((0, 2), dtype=np.intp) for _ in lags]
        clock = Clock.of(times, within, not any(map(is_duration, [*lags, self.tolerance])))
        # Complex numbers sort by real part first, so one search respects the groups.
        keys = codes[known] + 1j * clock.ticks
        found, is_paired, doubts = [], np.zeros(len(known), dtype=bool), []
        for lag in lags:
            length = clock.length(lag, "lag", above=True)
            ends, misses = _nearest_later(keys, length, self._allowance(clock, length))
            found.append(known[ends])
            is_paired[ends] = True
            miss = float(np.median(misses)) if len(ends) and self.tolerance == "auto" else 0.0
            if miss > LAG_MISS * length:
                doubts.append(f"Partners typically miss the lag {lag} by {clock.describe(miss)}.")
        limit = UNPAIRED_HELD_OUT if is_held_out else UNPAIRED_TIMES
        if limit < np.mean(~is_paired) < 1:
            n_starts = len(np.unique(np.concatenate(found)[:, 0]))
            doubts.append(
                f"Only {n_starts:,} of {len(known):,} rows have a row lag={self.lag!r} later, and "
                f"{np.mean(~is_paired):.0%} have no partner at all."
            )
        if doubts:
            step = f"The typical gap in `times` is {clock.describe(clock.step)}."
            warn(" ".join([*doubts, step, _REMEDY]), PairsWarning)
        return found

    def _allowance(self, clock: Clock, lag: float) -> float:
        """Return the tolerance in ticks. Rounding decides no case that lies on its border."""
        if isinstance(self.tolerance, str):
            half = min(clock.step, lag) / 2
            return max(half * (1 - 1e-6) - clock.rounding, half / 2)
        return clock.length(self.tolerance, "tolerance") + max(1e-9 * lag, clock.rounding)


def _in_order(codes: Array, times: Array) -> tuple[Array, Array, Array]:
    """Return the known rows by group and time, their times, and which gaps lie within a group."""
    known = np.flatnonzero((codes >= 0) & ~is_missing(times))
    times = as_numbers_or_dates(times[known]) if len(known) else known
    order = np.lexsort((times, codes[known]))
    known, times = known[order], times[order]
    within = np.diff(codes[known]) == 0
    repeated = np.flatnonzero(within & (times[1:] == times[:-1]))
    if len(repeated):
        raise ValueError(
            f"Rows {known[repeated[0]]} and {known[repeated[0] + 1]} have the same time, "
            f"{times[repeated[0]]}. Pass `groups` to tell separate series apart, or average the "
            "repeats. If the clock is coarser than the sampling, pass each row's step number."
        )
    return known, times, within


def _nearest_later(keys: Array, lag: float, tolerance: float) -> tuple[Array, Array]:
    """Return pairs of positions in the sorted group + i·time, and how far each misses the lag."""
    ends, misses = [], []
    for chunk in slices(len(keys), 2**18):
        own = np.arange(chunk.start, chunk.stop)
        after = np.searchsorted(keys, keys[chunk] + 1j * lag)
        around = np.clip([after - 1, after], 0, len(keys) - 1)
        gap = keys[around] - keys[chunk]
        miss = np.where((gap.real == 0) & (around > own), np.abs(gap.imag - lag), np.inf)
        nearest, miss = np.where(miss[0] <= miss[1], *around), miss.min(axis=0)
        ends.append(np.column_stack([own, nearest])[miss <= tolerance])
        misses.append(miss[miss <= tolerance])
    return np.concatenate(ends), np.concatenate(misses)


def _by_position(codes: Array, lag: int) -> Array:
    order = np.argsort(codes, kind="stable")
    codes = codes[order]
    earlier = np.flatnonzero((codes[:-lag] == codes[lag:]) & (codes[lag:] >= 0))
    return np.column_stack([order[earlier], order[earlier + lag]])
