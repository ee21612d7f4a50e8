"""The first stage of a fit: the search for the pairs among its rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._utils import Rows, StageCache
from ..pairs import Links, Pairing


@dataclass
class LinkSearch:
    """The pairs among some rows. They are found as they are read, unless `hold` was called.

    So memory stays bounded for any number of rows, and a fit whose later stages are all cached
    never searches. `rng` is the generator of the search, and then of the views drawn from it.
    """

    pairing: Pairing
    rows: Rows
    seed: int
    rng: np.random.Generator
    held: list[tuple[int, Links]] | None = None

    def __iter__(self) -> Iterator[tuple[int, Links]]:
        return self.pairing.links(self.rows, self.rng) if self.held is None else iter(self.held)

    def hold(self, cache: StageCache) -> None:
        """Find all pairs now, or take them from the cache, and keep them."""
        settings = self.pairing.parts, self.rows.is_kernel, self.rng.bit_generator.state
        self.held, self.rng = cache.stage("links", settings, lambda: (list(self), self.rng))
