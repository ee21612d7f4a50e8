"""Random batches of positive pairs."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._compute import as_generator, check_fits_in_memory
from .._input import check_integer, check_rows, gather_rows
from .._typing import Array, Matrix, MatrixLike, Seed, issparse
from ..augment import draw_entries, running_sum
from ._links import Links
from ._pairing import Found, Pairing, PairsLike


class PairSampler:
    """Draws independent pairs of views of X, by the weights of links that were `found` in it."""

    def __init__(self, pairing: Pairing, X: Matrix, found: Found) -> None:
        self.X, self.parts, self.found = X, pairing.parts, list(found)
        self._starts = np.cumsum([0] + [len(links.members) for _, links in self.found])
        self._cumulative = np.cumsum(np.concatenate([links.weight for _, links in self.found]))
        self._tables = [_draw_tables(links) for _, links in self.found]

    def draw(self, n_pairs: int, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
        """Return the first and the second views of `n_pairs` pairs."""
        return self.draw_with_rows(n_pairs, rng)[:2]

    def draw_with_rows(
        self, n_pairs: int, rng: np.random.Generator
    ) -> tuple[Matrix, Matrix, Array]:
        """Return the same, and the numbers of the two rows behind each pair."""
        ends, kinds = self.choose(n_pairs, rng)
        views = self.view(ends, kinds, rng)
        return views[0::2].copy(), views[1::2].copy(), ends

    def choose(self, n_pairs: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the two row numbers of each of `n_pairs` pairs, and the number of its part."""
        sets = np.searchsorted(self._cumulative, rng.random(n_pairs) * self._cumulative[-1])
        owners = np.searchsorted(self._starts, sets, side="right") - 1
        ends = np.empty((n_pairs, 2), dtype=np.intp)
        kinds = np.empty(n_pairs, dtype=np.intp)
        for owner in np.unique(owners):
            (number, links), chosen = self.found[owner], owners == owner
            within = sets[chosen] - self._starts[owner]
            places = _draw_places(links.size, self._tables[owner], within, rng)
            ends[chosen], kinds[chosen] = links.members[within[:, None], places], number
        return ends, kinds

    def view(self, ends: Array, kinds: Array, rng: np.random.Generator) -> Matrix:
        """Return views of chosen pairs, each pair's two in consecutive rows."""
        return Pairing(self.parts).view(self.X[ends.ravel()], rng, np.repeat(kinds, 2))


def _draw_tables(links: Links) -> tuple[Array, Array] | None:
    """Return running sums of the members' masses and affinities, unless all pairs are as likely."""
    if links.affinity is None or links.size <= 2:
        return None
    masses, affinity = (a / a.sum(axis=1, keepdims=True) for a in (links._masses(), links.affinity))
    return running_sum(masses), running_sum(affinity)


def _draw_places(
    size: int, tables: tuple[Array, Array] | None, sets: Array, rng: np.random.Generator
) -> Array:
    """Return the places within each of the given sets of the two members of a random pair."""
    if tables is None:
        first = rng.integers(size, size=len(sets))
        return np.column_stack([first, (first + rng.integers(1, max(size, 2), len(sets))) % size])
    masses, affinities = tables
    start, stop = sets * size, (sets + 1) * size
    first = draw_entries(masses, start, stop, 1, rng)[:, 0]
    # The second member is drawn by affinity, from those before the first or from those after it.
    before, after = affinities[first] - affinities[start], affinities[stop] - affinities[first + 1]
    is_before = rng.random(len(sets)) * (before + after) < before
    low, high = np.where(is_before, start, first + 1), np.where(is_before, first, stop)
    second = draw_entries(affinities, low, high, 1, rng)[:, 0]
    return (np.column_stack([first, second]) - start[:, None]).clip(0, size - 1)


def sample_pairs(
    pairs: PairsLike,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    n_pairs: int = 1000,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    node_ids: ArrayLike | None = None,
    random_state: Seed = None,
) -> tuple[Matrix, Matrix]:
    """Draw independent positive pairs, to look at them or to measure something on them.

    Parameters
    ----------
    pairs : pair source, augmenter or None
        As for the estimators. None means `NeighborPairs()`.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows. Augmenters are fitted on them.
    y : array-like of shape (n_samples,), default=None
        Labels, read only by `LabelPairs`.
    n_pairs : int, default=1000
        How many pairs to draw.
    groups, times, node_ids : array-like of shape (n_samples,), default=None
        What the pair source needs to know about each row.
    random_state : int, RandomState or Generator, default=None
        Seeds the draw.

    Returns
    -------
    first, second : {ndarray, sparse matrix} of shape (n_pairs, n_features)
        The two members of each pair.
    """
    pairing, rng = Pairing.of(pairs), as_generator(random_state)
    y = y if pairing.uses_labels else None
    rows = gather_rows(check_rows(X), X, y=y, groups=groups, times=times, node_ids=node_ids)
    n_pairs = check_integer(n_pairs, "n_pairs")
    width = rows.X.nnz / len(rows) if issparse(rows.X) else rows.X.shape[1]
    check_fits_in_memory(32.0 * n_pairs * (width + 2), f"{n_pairs:,} pairs", "Lower n_pairs.")
    pairing.survey(rows).fit(rows)
    return PairSampler(pairing, rows.X, pairing.links(rows, rng)).draw(n_pairs, rng)
