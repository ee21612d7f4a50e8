"""How far rows are from the labelled ones, and what that says of the pool."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._compute import sample_rows, slices, to_numpy
from .._geometry import Between, Coordinates, View
from .._typing import Array, Matrix
from ..linear_model import group_codes
from ._average import EXACT_LABELS
from ._labels import Column
from ._pool import Pool

#: A model is trusted in full up to this quantile of the labelled rows' distances to each other.
FAMILIAR_QUANTILE = 0.9
#: The most unlabelled rows from which the classes' shares and the score are corrected.
SURVEYED_ROWS = 3000


@dataclass
class Support:
    """Labelled rows in some views, each of which is divided by its total variance."""

    views: list[View]
    centres: list[Matrix]
    variances: list[float]
    radius: float = np.inf

    @classmethod
    def of(cls, centres: Coordinates, probe: Coordinates) -> Self:
        """Return the support in the views that are known of the centres."""
        variances = [Between.of(probe[view]).squares.mean() / 2 or 1.0 for view in centres.known]
        return cls([*centres.known], [*centres.known.values()], variances)

    def squares(self, rows: Coordinates) -> Array:
        """Return the squared distance from each row to each centre."""
        total: Any = 0
        for view, Z, variance in zip(self.views, self.centres, self.variances, strict=True):
            squares = Between.of(rows[view], Z, None, rows.backend).squares
            squares *= 1 / float(variance)
            total += squares
        return total

    def distances(self, rows: Coordinates) -> Array:
        """Return each row's distance to the nearest centre."""
        return _root(to_numpy(rows.backend.xp.amin(self.squares(rows), 1)))

    def trust(self, distances: Array, least_radius: float = 0.0) -> Array:
        """Return min(1, radius / distance)²."""
        return np.maximum(distances / max(self.radius, least_radius), 1) ** -2.0


@dataclass
class Survey:
    """Where the labelled rows of one output lie, and a sample of the other rows."""

    support: Support
    #: Each label's distance to the nearest one outside its unit.
    gaps: Array
    #: The sample, its distances to the labels, and how many rows it stands for.
    rows: Coordinates
    distances: Array
    n_unlabeled: int
    #: Marks the rows that are like held-out ones: no copy of a labelled row, and not in its group.
    is_new: Array

    @classmethod
    def of(cls, pool: Pool, column: Column) -> Self:
        labels, labeled = column.labels, column.rows  # The rows include the labels' copies.
        some = labels.sample(EXACT_LABELS, pool.seed)
        support = Support.of(pool.rows.take(some.rows).only(pool.geometry.familiar), pool.probe)
        order = np.argsort(labels.rows)
        units = labels.units[order[labels.rows.searchsorted(some.rows, sorter=order)]]
        gaps, apart = np.empty((2, len(labels)))
        for part in slices(len(labels), 1024):
            D = _root(support.squares(pool.rows.take(labels.rows[part])))
            D[labels.units[part, None] == units] = np.inf
            gaps[part], apart[part] = D.min(axis=1), D.min(axis=1, where=D > 0, initial=np.inf)
        gaps[np.isinf(gaps)] = 0  # The centres may all be of one unit.
        support.radius = float(np.quantile(apart, FAMILIAR_QUANTILE, method="higher"))

        weights = pool.metadata.get("sample_weight", np.ones(len(pool.rows)))
        others = np.setdiff1d(np.flatnonzero(weights), labeled, assume_unique=True)
        sample = others[sample_rows(len(others), SURVEYED_ROWS, np.random.default_rng(pool.seed))]
        # With every label known, one row stands in for the sample, and counts for nothing.
        rows = pool.rows.take(sample if len(sample) else labeled[:1])
        distances = support.distances(rows)
        is_new = (distances >= gaps.min() / 10) & bool(len(sample))
        if "groups" in pool.metadata and len(sample):
            groups = group_codes(pool.metadata["groups"], len(pool.rows))
            is_new &= ~np.isin(groups[sample], groups[labeled])
        return cls(support, gaps, rows, distances, len(others), is_new)

    @property
    def new_share(self) -> float:
        """The share of the new rows among those and the labelled ones."""
        n_new = self.n_unlabeled * self.is_new.mean()
        return float(n_new / (n_new + len(self.gaps)))

    @property
    def unknown_share(self) -> float:
        """The share of the pool that gets under half the trust, beyond what the labels show."""
        new, own = (self.support.trust(d) < 0.5 for d in (self.distances[self.is_new], self.gaps))
        excess = new.sum() / max(len(new), 1) - (own.sum() + 2) / len(own)
        return float(self.new_share * max(excess, 0))

    @property
    def spread(self) -> float:
        """By how many standard errors labels lie further apart than random rows, as suggested do.

        It is the Mann–Whitney statistic of the gaps against the new rows' distances.
        """
        if not len(new := np.sort(self.distances[self.is_new])):
            return 0.0
        excess = np.mean(new.searchsorted(self.gaps)) / len(new) - 0.5
        return float(max(excess, 0) * np.sqrt(12 / (1 / len(self.gaps) + 1 / len(new))))


def _root(squares: Array) -> Array:
    """Return distances, under which rounding does not part equal rows."""
    return np.sqrt(squares * (squares > 1e-10))
