"""Random batches of positive pairs."""

from typing import Any

import numpy as np

from .._utils import (
    Array,
    Matrix,
    Seed,
    as_generator,
    check_fits_in_memory,
    check_integer,
    check_rows,
    issparse,
)
from ._pairing import Pairing, stack
from ._rows import Rows


class PairSampler:
    """Finds the pairs among some rows once, then draws independent pairs by their weights."""

    def __init__(self, pairing: Pairing, rows: Rows, rng: np.random.Generator) -> None:
        self.X, self.parts = rows.X, pairing.parts
        self.found = list(pairing.links(rows, rng))
        self._starts = np.cumsum([0] + [len(links.members) for _, links in self.found])
        self._cumulative = np.cumsum(np.concatenate([links.weight for _, links in self.found]))

    def draw(self, n_pairs: int, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
        """Return the first and the second views of `n_pairs` pairs."""
        return self.draw_with_rows(n_pairs, rng)[:2]

    def draw_with_rows(
        self, n_pairs: int, rng: np.random.Generator
    ) -> tuple[Matrix, Matrix, Array]:
        """Return the same, and the numbers of the two rows behind each pair."""
        sources, kinds = self.choose(n_pairs, rng)
        views = self.view(sources, kinds, rng)
        return views[0::2].copy(), views[1::2].copy(), sources

    def choose(self, n_pairs: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the two row numbers of each of `n_pairs` pairs, and the number of its part."""
        sets = np.searchsorted(self._cumulative, rng.random(n_pairs) * self._cumulative[-1])
        owners = np.searchsorted(self._starts, sets, side="right") - 1
        sources = np.empty((n_pairs, 2), dtype=np.intp)
        kinds = np.empty(n_pairs, dtype=np.intp)
        for owner in np.unique(owners):
            (part, links), chosen = self.found[owner], owners == owner
            sources[chosen] = np.column_stack(links.draw(sets[chosen] - self._starts[owner], rng))
            kinds[chosen] = [other is part for other in self.parts].index(True)
        return sources, kinds

    def view(self, sources: Array, kinds: Array, rng: np.random.Generator) -> Matrix:
        """Return views of chosen pairs, each pair's two in consecutive rows."""
        if len(self.parts) == 1:
            return self.parts[0].view(self.X[sources.ravel()], rng)
        views = [
            self.parts[kind].view(self.X[sources[kinds == kind].ravel()], rng)
            for kind in np.unique(kinds)
        ]
        return stack(views)[np.argsort(np.argsort(np.repeat(kinds, 2), kind="stable"))]


def sample_pairs(
    pairs: Any,
    X: Matrix,
    y: Any = None,
    *,
    n_pairs: int = 1000,
    groups: Any = None,
    times: Any = None,
    node_ids: Any = None,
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
    names = np.asarray(X.columns, dtype=object) if hasattr(X, "columns") else None
    y = y if pairing.uses_labels else None
    rows = Rows.of(check_rows(X), names, y=y, groups=groups, times=times, node_ids=node_ids)
    n_pairs = check_integer(n_pairs, "n_pairs")
    width = rows.X.nnz / len(rows) if issparse(rows.X) else rows.X.shape[1]
    check_fits_in_memory(32.0 * n_pairs * (width + 2), f"{n_pairs:,} pairs", "Lower n_pairs.")
    return PairSampler(pairing.fit(rows), rows, rng).draw(n_pairs, rng)
