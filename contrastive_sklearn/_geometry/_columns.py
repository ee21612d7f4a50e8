"""The column step, from which every distance, product and ridge fit on a user's columns starts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._compute import arange, astype, library_of, like, sample_rows, side_by_side, to_dense
from .._linalg import by_value, find_copies, interpolate, scale_rows, squared_norms
from .._storage import stored_as
from .._typing import Array, DeviceArray, Matrix, issparse
from ._ranges import GAP, TAIL_KNOTS, column_extremes, shortened_tail, usual_range, values_by_column
from ._views import Coordinates, View

#: Up to this width, sparse rows are made dense, and kernels on ranks are used. Wider rows are
#: mostly images, counts or embeddings, which gain little from ranks.
DENSE_COLUMNS = 256
#: The rows from which quantiles are taken. The outermost then has twenty rows beyond it.
SAMPLE_SIZE = 2048
#: A standardised column's scale is at least this share of its range, so that the rows of a rare
#: category do not become outliers.
SMALLEST_SCALE = 0.125
#: A value is far if it lies this many spans outside the usual range. Heavy tails seldom get there.
FAR = 10


@stored_as("column_step")
@dataclass(eq=False)
class ColumnStep(View):
    """Fills gaps, drops constant columns, centres on the medians and pulls in wild values.

    A column's *span* is the width of its usual range. If the columns keep their units, it is at
    least the usual distance between rows, so a value counts as wild only if it also dwarfs the
    other columns. Values up to a span outside the usual range are left as they are. Those beyond
    keep their order, but the gaps between them shrink. So a code such as 999999 ends a few spans
    out, and so does a rare class, which stays apart from the other rows. New values that are well
    outside all fitted ones grow only by a logarithm.

    The fields are applied in their order. Each is skipped where it is None or empty.
    """

    source: View | None = None
    #: The columns that are read, and what replaces NaN in them.
    kept: Array | None = None
    fill: Array | None = None
    #: The columns that get a further column, which is 1 where they are NaN.
    flagged: Array | None = None
    origin: Array | None = None
    scale: Array | None = None
    #: Rows of `low`, `high` and `reach`. A value e beyond a bound ends reach · log(1 + e / reach)
    #: beyond it.
    bounds: Array = field(default_factory=lambda: np.empty((3, 0)))
    #: For each column with values beyond its bounds: a row of such values, and what they become.
    tails: dict[int, Array] = field(default_factory=dict)
    #: Longer rows are shortened to this, since a row may be wild in every column.
    radius: float | None = None

    @classmethod
    def fit(
        cls,
        X: Matrix,
        sample: Matrix | None = None,
        *,
        standardize: bool = False,
        drop: bool = True,
        fill: bool = False,
    ) -> Self:
        """Return the step for X. Quantiles come from a `sample`, and extremes from it and all of X.

        `standardize` divides each column by its deviation. Without `drop`, or if no column varies,
        constant columns stay, and are treated like the widest of the others. With `fill`, new rows
        may hold NaN even if X does not.
        """
        step = cls._fit(X, sample, standardize, drop)[0]
        return replace(step, fill=step.origin) if fill and step.fill is None else step

    @classmethod
    def for_far_values(cls, X: Matrix) -> Self | None:
        """Return a step that changes only columns with far values, or None if there are none.

        It serves where the user has asked for a formula, such as a named kernel, which should be
        exact on ordinary data and go on past their range.
        """
        step, limits = cls._fit(X, None, standardize=False, drop=False)
        assert step.origin is not None
        return step.moved(-step.origin).only(np.flatnonzero(np.isfinite(limits[0])).tolist())

    @classmethod
    def for_codes(cls, X: Matrix) -> Self:
        """Return a step that puts the median in place of far values. Each column has its own span.

        It serves a linear model, which would extrapolate to a value that is only pulled in.
        """
        step, limits = cls._fit(X, None, standardize=True, drop=False)
        assert step.origin is not None
        beyond = np.nextafter(limits, [[-np.inf], [np.inf]])
        knots = np.array([[beyond[0], *limits, beyond[1]], [step.origin, *limits, step.origin]])
        tails = {j: knots[..., j] for j in np.flatnonzero(np.isfinite(limits[0])).tolist()}
        return cls(bounds=np.vstack([limits, np.full(X.shape[1], 1e-300)]), tails=tails)

    @classmethod
    def for_gaps(cls, sample: Matrix) -> Self:
        """Return a step that only puts the median of its column in place of each NaN."""
        return cls(fill=usual_range(sample)[0])

    @classmethod
    def _fit(
        cls, X: Matrix, sample: Matrix | None, standardize: bool, drop: bool
    ) -> tuple[Self, Array]:
        """Return the step, and two rows of limits past which values are far, or ±∞ if none is."""
        blocks = [X] if sample is None else [X, sample]
        least, most, has_gaps = column_extremes(blocks)
        sample = blocks[-1]
        sample = sample[sample_rows(sample.shape[0], SAMPLE_SIZE, np.random.default_rng(0))]
        sample = sample[find_copies(sample)[0]]  # So a weight and repeated rows have one effect.
        kept = np.flatnonzero(most > least) if drop and any(most > least) else np.arange(X.shape[1])
        step = cls(kept=kept if len(kept) < X.shape[1] else None)
        least, most = least[kept], most[kept]
        if has_gaps is not None:
            step.fill = np.clip(usual_range(step(sample))[0], least, most)
            step.flagged = np.flatnonzero(has_gaps)
            n_flags = len(step.flagged)
            least, most = np.r_[least, np.zeros(n_flags)], np.r_[most, np.ones(n_flags)]

        median, low, high, inner_low, inner_high = usual_range(step(sample))
        step.origin, Z = median, replace(step, origin=median)(sample)
        least, most = least - median, most - median
        size = np.where(most > least, most - least, (most - least).max() or 1)
        span = width = np.where(high > low, high - low, size)
        if not standardize:
            lengths = np.sqrt(squared_norms(by_value(np.clip, Z, low, high)))
            lengths = lengths if lengths.any() else np.sqrt(squared_norms(Z))
            distance = 2 * np.median(lengths[lengths > 0]) if lengths.any() else size.max()
            # A column that is mostly one value has grown across any gap, even the one to a code.
            wide = np.flatnonzero(high - low > GAP * distance)
            if len(wide):
                low[wide], high[wide] = usual_range(Z[:, wide], distance)[1:3]
                lengths = np.sqrt(squared_norms(by_value(np.clip, Z, low, high)))
            span = np.maximum(high - low, distance)
            step.radius = float(lengths.max() + 4 * span.max())
        limits = np.array([low - FAR * span, high + FAR * span])
        is_far = (least < limits[0]) | (most > limits[1])
        limits = np.where(is_far, limits + median, [[-np.inf], [np.inf]])
        # New rows may pass a fitted extreme by as much as that passes the 8% or 92% quantile.
        low = np.maximum(low - span, np.where(most > least, 2 * least - inner_low, -size))
        high = np.minimum(high + span, np.where(most > least, 2 * most - inner_high, size))
        step.bounds = np.array([low, high, np.minimum(width, span) / 20])
        with_tails = np.flatnonzero((most > high) | (least < low))
        for j, values in zip(with_tails, values_by_column(blocks, kept, with_tails), strict=True):
            values -= median[j]
            below, above = (shortened_tail(e, span[j]) for e in (low[j] - values, values - high[j]))
            step.tails[int(j)] = np.hstack([low[j] - below[:, ::-1], high[j] + above])
        if standardize:
            size = np.where(most > least, np.minimum(high, most) - np.maximum(low, least), size)
            # In units of the range, the squares cannot underflow.
            Z = by_value(lambda z, a, b, s: np.clip(z, a, b) / s, Z, low, high, size)
            variance = squared_norms(Z.T) / Z.shape[0] - np.ravel(Z.mean(axis=0)) ** 2
            step.scale = size * np.sqrt(np.maximum(variance, SMALLEST_SCALE**2))
            step.bounds /= step.scale
            step.tails = {j: knots / step.scale[j] for j, knots in step.tails.items()}
        return step, limits

    def of(self, rows: Coordinates) -> DeviceArray:
        if self.origin is None and self.source is None:
            # Filling or pulling in keeps the precision of X.
            rows = replace(rows, dtype=np.float32)
        elif not 1e-10 < (self.radius or 1) < 1e10:  # Squared lengths would leave float32.
            rows = replace(rows, dtype=np.float64)
        Z = rows.floats(self.source, self.kept)
        if self.fill is not None:
            Z = by_value(lambda z, fill: library_of(z).where(z != z, fill, z), Z, self.fill)
        if self.flagged is not None:
            flags = by_value(lambda x: like(x != x, x), rows.floats(self.source, self.flagged))
            Z = side_by_side([Z, flags])
        if self.origin is not None and Z.shape[1] <= DENSE_COLUMNS:
            Z = to_dense(Z)
        with np.errstate(over="ignore"):
            # After each branch Z is a copy, which the later steps may overwrite.
            origin = np.zeros(Z.shape[1]) if self.origin is None else self.origin
            if issparse(Z):  # Most sparse columns have a median of zero, so Z stays sparse.
                ones = sparse.csr_array(np.ones((Z.shape[0], 1), Z.dtype))
                Z = sparse.csr_array(Z) - ones @ sparse.csr_array(like(origin[None], Z))
            elif self.kept is None:
                Z = Z - like(origin, Z)
            else:
                Z -= like(origin, Z)
            if self.scale is not None:
                Z = by_value(lambda z, s: z / s, Z, self.scale)
            self.pull(*(Z.data, Z.indices) if issparse(Z) else (Z,))
            if self.radius is not None and (lengths := squared_norms(Z) ** 0.5).max() > self.radius:
                Z = scale_rows(Z, self.radius / lengths.clip(self.radius))
        return Z

    def pull(self, Z: DeviceArray, columns: Array | slice = slice(None)) -> None:
        """Pull in, in place, centred and scaled values. Their last axis holds these `columns`."""
        if not self.bounds.size:
            return
        xp, own = library_of(Z), arange(self.bounds.shape[1], Z)[columns]
        low, high = like(self.bounds, Z)[:2, columns]
        if not (is_outside := (low > Z) | (high < Z)).any():
            return
        own, values = xp.broadcast_to(own, Z.shape)[is_outside], xp.nan_to_num(Z[is_outside])
        low, high, reach = like(self.bounds, Z, np.float64)[:, own]
        pulled = edge = (values := astype(values, np.float64)).clip(low, high)
        if met := sorted(self.tails.keys() & xp.unique(own).tolist()):
            # The last knot is repeated, so that all tails have one length.
            places = np.arange(2 * TAIL_KNOTS + 2)
            tails = np.stack([self.tails[j].take(places, 1, mode="clip") for j in met], axis=1)
            (knots, ends), numbers = like(tails, values), like(np.array(met), own)
            slot = xp.searchsorted(numbers, own).clip(0, len(met) - 1)
            has_tail = numbers[slot] == own
            edge = xp.where(has_tail, values.clip(knots[slot, 0], knots[slot, -1]), edge)
            pulled = xp.where(has_tail, interpolate(edge, slot, knots, ends), pulled)
        growth = reach * (xp.log(reach + abs(values - edge)) - xp.log(reach))
        Z[is_outside] = like(pulled + xp.copysign(growth, values - edge), Z)

    def moved(self, shift: Array) -> Self:
        """Return the step whose output is lower by `shift`."""
        assert self.origin is not None
        return replace(
            self,
            origin=self.origin + shift * (1 if self.scale is None else self.scale),
            bounds=self.bounds - np.outer([1, 1, 0], shift),
            tails={j: knots - shift[j] for j, knots in self.tails.items()},
        )

    def only(self, columns: Collection[int]) -> Self | None:
        """Return a step that pulls in no other columns than these, or None if there are none."""
        is_chosen = np.isin(np.arange(self.bounds.shape[1]), list(columns))
        bounds = np.where(is_chosen, self.bounds, [[-np.inf], [np.inf], [1.0]])
        tails = {j: self.tails[j] for j in columns}
        return type(self)(bounds=bounds, tails=tails) if tails else None

    def wild_cells(self, X: Matrix) -> tuple[Array, Array]:
        """Return the rows and columns of the values of X that a step made by `only` pulls in."""
        columns = np.array(list(self.tails))
        values, (low, high, _) = to_dense(X[:, columns]), self.bounds[:, columns]
        rows, places = np.nonzero((values < low) | (values > high))
        return rows, columns[places]
