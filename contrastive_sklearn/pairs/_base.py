"""The contract of a pair source."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from .._compute import slices
from .._input import Rows
from .._storage import Estimator, stored_as
from .._utils import StageCache
from ..augment import AugmenterLike
from ._links import Links


class PairSource(Estimator, metaclass=ABCMeta):
    """Base class of the pair sources, which say which rows form positive pairs.

    A subclass stores its parameters in `__init__`, as a scikit-learn estimator does, and writes
    one hook, `_links(rows, rng)`. That takes the `Rows` and a `numpy.random.Generator`, and yields
    `Links` that hold every pair. Their weights should not be normalised, so that the pairs of
    separate chunks add up.

    If the subclass has a parameter `augmenter`, it views both members of each pair. If it reads
    `y`, it sets the class attribute `_uses_labels = True`. Under `sample_weight`, each pair's
    weight is multiplied by the geometric mean of its rows' weights, unless the subclass sets
    `_uses_weights = True` and applies `rows.weights` itself.
    """

    augmenter: AugmenterLike | None = None
    #: Whether `y` is read. If not, it is neither validated nor part of a cache key.
    _uses_labels = False
    #: Whether `_links` applies `rows.weights`.
    _uses_weights = False
    #: What a pair joins: two "views" of one row, "neighbors", rows of separate "groups" that were
    #: sampled independently, rows at different "times" of a series, or any "rows".
    _joins = "rows"
    #: The cause and the remedy, for the error that is raised if `_links` yields no pair.
    _if_no_pairs = (
        "none has a positive weight. Pass more rows, and a sample_weight that is not zero for both "
        "members of some pairs."
    )

    @property
    def _is_local(self) -> bool:
        """Whether the pairs of a block of rows can be found from that block alone."""
        return self._joins in ("views", "neighbors")

    @property
    def _may_miss_rows(self) -> bool:
        """Whether rows may be left without a partner although the user did not ask for that."""
        return not (self._is_local or self._uses_labels)

    @property
    def _guessed(self) -> float:
        """The share of the pairs that are a guess. `blend="auto"` grows with it."""
        return 0.0

    @abstractmethod
    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterable[Links]:
        """Yield every pair."""

    def _fitted(self, rows: Rows, seed: int, cache: StageCache) -> Self:
        """Return a source that keeps what it learns from a fit's rows, to pair later rows alike."""
        return self

    def _checked_links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        """Yield the pairs of positive weight under the rows' weights, or raise if there is none."""
        name, is_empty = type(self).__name__, True
        for links in self._links(rows, rng):
            links = links._with_pairs()
            if links.members.min(initial=0) < 0 or links.members.max(initial=0) >= len(rows):
                raise ValueError(
                    f"{name} gave row numbers from {links.members.min()} to {links.members.max()}, "
                    f"but the rows are numbered from 0 to {len(rows) - 1}."
                )
            if rows.weights is not None and not self._uses_weights:
                links = links._by_geometric_mean(rows.weights)._with_pairs()
            if len(links.members):
                is_empty = False
                yield links
        if is_empty:
            raise ValueError(f"{name} found no pairs: {self._if_no_pairs}")

    def _survey(self, rows: Rows) -> None:
        """Look at a fit's rows before any method is chosen. The source is the fit's own copy."""

    def _count_classes(self, rows: Rows) -> int:
        """Return the number of disconnected classes, if the user is unlikely to expect them."""
        return 1

    def _for_fewer_rows(self, share: float) -> tuple[Self, bool]:
        """Return the source to use on held-out rows, which number `share` times those of the fit.

        Among fewer rows, the k nearest are further away. So a source of neighbours lowers k. The
        second result says that even k = 1 gives pairs that are further apart than in the fit.
        """
        return self, False


@stored_as("same_row")
class SameRow(PairSource):
    """What an augmenter means as `pairs`: each row pairs with itself."""

    _joins = "views"

    def __init__(self, augmenter: AugmenterLike | None = None) -> None:
        self.augmenter = augmenter

    def _links(self, rows: Rows, rng: np.random.Generator) -> Iterator[Links]:
        for chunk in slices(len(rows), 2**20):
            yield Links.uniform(np.arange(chunk.start, chunk.stop)[:, None])
