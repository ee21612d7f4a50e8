"""The contract of a pair source."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._storage import Estimator
from .._utils import slices
from ._links import Links
from ._rows import Rows


class PairSource(Estimator, metaclass=ABCMeta):
    """Says which rows form positive pairs. Its `augmenter`, if any, then views both members."""

    augmenter: Any
    #: Whether `y` is read; if not, it is neither validated nor part of a cache key.
    _uses_labels = False
    #: Whether the pairs of a block of rows can be found from that block alone.
    _is_local = False

    @abstractmethod
    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        """Yield every pair, or raise if there is none.

        Weights are not normalised, so that those of separate chunks of rows add up.
        """

    def _count_classes(self, rows: Rows) -> int:
        """Return the number of disconnected classes, if they are likely to be a surprise."""
        return 1


class SameRow(PairSource):
    """What an augmenter means as `pairs`: each row pairs with itself."""

    _is_local = True

    def __init__(self, augmenter: Any = None) -> None:
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        for chunk in slices(len(rows), 2**20):
            yield Links.uniform(np.arange(chunk.start, chunk.stop)[:, None], 1.0)
