"""Whether the later chunks of a stream lie where the landmarks are."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from .._geometry import squared_distances
from .._input import Rows, encode_ids
from .._storage import stored_as
from .._typing import Array, Matrix
from ..kernels import FeatureMap
from ..pairs import Pairing
from . import _dask

#: The rows of a chunk that are compared. They measure a share to about 3 points.
DRIFT_ROWS = 256
#: A row is outside if it is this many times as far from the landmarks as this share of the first
#: chunk's rows are. The margin is small, since distances in many dimensions differ little.
DRIFT_MARGIN = 1.05
DRIFT_QUANTILE = 0.9
#: It must also be this share of the median distance away, since a kernel reaches that far.
DRIFT_FLOOR = 0.25
#: A chunk is refused past this share outside, plus this multiple of 1 / √n for the independent rows
#: of each of the two samples. A fair chunk has a tenth or less.
DRIFT_SHARE = 0.1
DRIFT_ERRORS = 1.2
#: A chunk counts as this many runs of dependent rows. The second number is for a series, in which
#: three rows in four are closer to the row before than to any row of another run.
DRIFT_RUNS = (32, 8)
#: Small chunks are counted together until they hold this many independent rows.
DRIFT_UNITS = 64

#: Some views of a chunk, in order, and a number for each that dependent ones share.
Probe: TypeAlias = tuple[Matrix, Array]


def probe_of(rows: Rows, pairing: Pairing, seed: int) -> Probe:
    """Return a probe of these rows."""
    rng = np.random.default_rng([seed, 7])
    chosen = rows._sample(min(DRIFT_ROWS, 2**23 // rows.X.shape[1] + 32), rng)[0]
    units = np.arange(len(chosen))
    if "groups" in rows.metadata and (ids := encode_ids(rows.metadata["groups"][chosen])).any():
        units = np.where(ids < 0, -1 - units, ids)
    return pairing.view(_dask.take(rows.X, chosen), rng), units


def _count_units(units: Array) -> float:
    """Return the number of independent views. A long group counts as several."""
    return float(max(len(np.unique(units)), len(units) // DRIFT_RUNS[0]))


def can_miss(features: FeatureMap, n_inputs: int) -> bool:
    """Tell whether rows unlike the first chunk's would silently be described worse."""
    spans_all = features.family == "linear" and features.n_features >= n_inputs
    return features.family != "states" and not spans_all


@stored_as("coverage")
@dataclass
class Coverage:
    """The region within `radius` of some `points`, which holds nearly all of a fair chunk."""

    points: Matrix
    radius: float
    #: The independent rows or groups on which the radius was measured.
    n_units: float
    #: Those seen since the last verdict, and how many of them lay outside.
    n_seen: float = 0.0
    n_outside: float = 0.0

    @classmethod
    def of(cls, first: Probe) -> Self:
        """Measure how far a new view lies from those of a chunk."""
        points, units = first
        distances, n_units = np.sqrt(squared_distances(points, points)), _count_units(units)
        nearest = _to_strangers(distances, units, DRIFT_RUNS[0])
        if (np.diag(distances, 1) < nearest[1:]).sum() > 0.75 * len(nearest):  # A series.
            nearest = _to_strangers(distances, units, DRIFT_RUNS[1])
            n_units = min(n_units, float(DRIFT_RUNS[1]))
        usual = np.quantile(nearest, DRIFT_QUANTILE, method="higher")
        radius = max(DRIFT_MARGIN * usual, DRIFT_FLOOR * np.median(distances[::4]))
        return cls(points, float(radius), n_units)

    def after(self, chunk: Probe) -> Self:
        """Count a chunk, or refuse it if more lies outside than a fair stream would give."""
        views, n_units = chunk[0], _count_units(chunk[1])
        is_outside = np.sqrt(squared_distances(views, self.points)).min(axis=1) > self.radius
        n_seen = self.n_seen + n_units
        n_outside = self.n_outside + n_units * float(is_outside.mean())
        by_chance = DRIFT_SHARE + DRIFT_ERRORS * (self.n_units**-0.5 + n_seen**-0.5)
        if n_outside > by_chance * n_seen:
            raise ValueError(
                f"The stream is sorted or drifts: {n_outside / n_seen:.0%} of one chunk lies "
                "outside another, and the landmarks come from one chunk. Shuffle the rows, by "
                "group or series if they are paired so. Or start afresh, with a first chunk or "
                "with `landmarks` drawn from the whole stream."
            )
        if n_seen >= DRIFT_UNITS:
            n_seen = n_outside = 0.0
        return replace(self, n_seen=n_seen, n_outside=n_outside)


def _to_strangers(distances: Array, units: Array, n_runs: int) -> Array:
    """Return each view's distance to those of other units, over 1 / `n_runs` of the chunk away.

    Replicates and adjacent rows of a series are closer than a new row would be. The second nearest
    is taken, which also allows for a near copy that nothing marks.
    """
    places = np.arange(len(units))
    is_kin = (units[:, None] == units) | (abs(places[:, None] - places) <= len(units) // n_runs)
    second = min(1, len(units) - 1)
    return np.partition(np.where(is_kin, np.inf, distances), second, axis=1)[:, second]
