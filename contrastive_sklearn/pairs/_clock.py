"""Timestamps as plain numbers, and the step at which they were sampled."""

import datetime
import re
from dataclasses import dataclass
from typing import Self, TypeAlias, TypeGuard

import numpy as np

from .._input import check_number
from .._typing import Array

#: Leaving out half the rows of a series or more makes over a quarter of its gaps shorter than this
#: share of the median. Jitter and a few early readings make far fewer so, hence the second share.
SHORT_GAP = 0.7
SHORT_GAPS_SHARE = 0.2
#: Times lie on a grid if this share of their gaps are within this many steps of a multiple of its
#: step. By chance, half of them would be.
REGULAR_SHARE = 0.9
GRID_SLACK = 0.25

#: A number of steps or of the times' own units, or a duration.
Span: TypeAlias = float | datetime.timedelta | np.timedelta64

_ZONED_TEXT = re.compile(r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$")


@dataclass
class Clock:
    """Times as `ticks` since the earliest. A `tick` is a duration, or None for numeric times."""

    ticks: Array
    tick: np.timedelta64 | None
    #: The sampling interval in ticks, and how far floating point may move a difference of ticks.
    step: float
    rounding: float

    @classmethod
    def of(cls, times: Array, within: Array, counts_months: bool) -> Self:
        """Read sorted series of times. `within` marks the gaps that lie within a series."""
        if times.dtype.kind == "M":
            is_monthly = counts_months and _is_monthly(times)
            times = times.astype("M8[M]" if is_monthly else np.result_type(times, "M8[D]"))
        elapsed = times - times.min()
        tick = np.ones(1, elapsed.dtype)[0] if elapsed.dtype.kind == "m" else None
        ticks = elapsed.astype(np.float64)
        largest = np.abs(times).max() if times.dtype.kind == "f" else ticks.max()
        step = _typical_gap(np.diff(times)[within].astype(np.float64))
        return cls(ticks, tick, step, min(2 * float(np.spacing(largest)), step / 4))

    def length(self, span: Span, name: str, *, above: bool = False) -> float:
        """Return in ticks a parameter that is not negative, or positive if `above`."""
        if not is_duration(span):
            return check_number(span, name, above=above) * (1 if self.tick is None else self.step)
        if self.tick is None:
            raise ValueError(f"{name}={span!r} needs dates as `times`; use a number.")
        length = float(np.timedelta64(span) / self.tick)
        if not (length > 0 if above else length >= 0):
            raise ValueError(f"{name} must be a positive duration; got {span!r}.")
        return length

    def describe(self, length: float) -> str:
        """Return a number of ticks as a message shows it."""
        if self.tick is None:
            return f"{length:g}"
        if np.datetime_data(self.tick.dtype)[0] == "M":
            return f"{length:g} months"
        return f"{length * (self.tick / np.timedelta64(1, 's')):g} s"


def is_duration(span: object) -> TypeGuard[datetime.timedelta | np.timedelta64]:
    return isinstance(span, datetime.timedelta | np.timedelta64)


def as_numbers_or_dates(times: Array) -> Array:
    """Return times, none of them missing, in a NumPy type. Dates with a time zone become UTC."""
    if times.dtype.kind in "OU":
        values = times.tolist()
        try:
            if isinstance(values[0], int | float | np.number) and not is_duration(values[0]):
                times = np.array(values) + 0
            else:
                times = np.array(_in_utc(values), "m8[us]" if is_duration(values[0]) else "M8[us]")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"`times` must hold numbers or dates ({error}). Convert it with pandas.to_datetime."
            ) from None
    if times.dtype.kind not in "iufmM":
        raise ValueError(f"`times` must hold numbers or dates; got {times.dtype}.")
    if times.dtype.kind == "f" and not np.isfinite(times).all():
        raise ValueError("`times` contains infinity. Use NaN for a time that is not known.")
    # A difference may not fit a narrower type.
    return times.astype(np.int64, copy=False) if times.dtype.kind == "i" else times


def _in_utc(values: list[object]) -> list[object]:
    """Return dates without their time zones, as NumPy needs them and polars already gives them."""
    values = [
        datetime.datetime.fromisoformat(v) if isinstance(v, str) and _ZONED_TEXT.search(v) else v
        for v in values
    ]
    zoned: list[object] = [
        v.astimezone(datetime.UTC).replace(tzinfo=None)
        for v in values
        if isinstance(v, datetime.datetime) and v.tzinfo is not None
    ]
    if 0 < len(zoned) < len(values):
        raise ValueError("some have a time zone and others have none")
    return zoned or values


def _is_monthly(dates: Array) -> bool:
    months = dates.astype("M8[M]")
    offsets = (dates - start for start in (months, months + np.timedelta64(1, "M")))
    return any((offset == offset[0]).all() for offset in offsets)


def _typical_gap(gaps: Array) -> float:
    """Return the sampling interval, given the gaps between consecutive readings.

    That is about the median gap, unless many rows were left out, as by a random split. Shorter
    gaps are then common, and the interval is the longest of which nearly all gaps are multiples.
    """
    some = np.sort(gaps)[:: len(gaps) // 2048 + 1]
    step = median = some[(len(some) - 1) // 2]
    short = some[some < SHORT_GAP * median]
    if len(short) >= SHORT_GAPS_SHARE * len(some):
        for candidate in median / np.unique(np.rint(median / short)):
            off_grid = np.abs(some / candidate - np.rint(some / candidate))
            if np.mean(off_grid < GRID_SLACK) >= REGULAR_SHARE:
                step = candidate
                break
    single = gaps[np.abs(gaps - step) < step / 2]
    if not len(single) or np.mean(single == step) >= REGULAR_SHARE:
        return float(step)
    # Jitter and rounding cancel in the mean. In one gap they would be multiplied by the lag.
    return float(single.mean())
