"""Whatever was given as `pairs`, in one form: pair sources, augmenters and shares."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone

from .._compute import stack
from .._input import Rows, float_dtype
from .._storage import State, converts, stored_as
from .._typing import Array, Matrix
from .._utils import StageCache
from ..augment import Augmenter, AugmenterLike, Compose, as_augmenter
from ._base import PairSource, SameRow
from ._links import Links
from ._mixed import MixedPairs
from ._neighbors import NeighborPairs

PairsLike: TypeAlias = PairSource | MixedPairs | AugmenterLike | None
#: Links, each with the number of the part that they belong to.
Found: TypeAlias = Iterable[tuple[int, Links]]


@dataclass
class Part:
    """One kind of pair, and its share of all pairs. `views` lists all views, if possible."""

    pairs: PairSource
    augmenter: Augmenter | None
    share: float
    views: Array | None = None

    def view(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        """Return a view of each row: the row itself, as floats, if there is no augmenter."""
        X = X.astype(float_dtype(X), copy=False)
        return X if self.augmenter is None else self.augmenter._sample(X, rng)


@stored_as("pairing")
@dataclass
class Pairing:
    """The kinds of pairs that an estimator was given. Fitting changes no object of the user's."""

    parts: list[Part]

    @classmethod
    def of(cls, pairs: PairsLike) -> Self:
        return cls(list(_flatten(NeighborPairs() if pairs is None else pairs, [], 1.0)))

    @property
    def uses_labels(self) -> bool:
        return any(part.pairs._uses_labels for part in self.parts)

    @property
    def augmenters(self) -> list[Augmenter]:
        return [part.augmenter for part in self.parts if part.augmenter is not None]

    @property
    def exact_augmenter(self) -> Any:
        """The augmenter, if pairs are only two of its views of one row and it has a likelihood."""
        part = self.parts[0]
        is_sole = len(self.parts) == 1 and self.joins("views")
        return part.augmenter if is_sole and hasattr(part.augmenter, "log_likelihood") else None

    @property
    def neighbors(self) -> NeighborPairs | None:
        """The pair source, if the pairs are only its neighbours."""
        pairs, is_sole = self.parts[0].pairs, len(self.parts) == 1 and not self.augmenters
        return pairs if is_sole and type(pairs) is NeighborPairs else None

    @property
    def listed_views(self) -> list[Array | None]:
        return [part.views for part in self.parts]

    def joins(self, kind: str) -> bool:
        """Tell whether some pairs are of this kind, as `PairSource._joins` names it."""
        return any(part.pairs._joins == kind for part in self.parts)

    @property
    def traces_neighbors(self) -> bool:
        """Whether some pairs are neighbours that no augmenter blurs."""
        plain = (part.pairs for part in self.parts if part.augmenter is None)
        return any(pairs._joins == "neighbors" or pairs._guessed > 0 for pairs in plain)

    @property
    def guessed(self) -> float:
        """The share of the pairs that are only the package's guess."""
        return sum(p.share * p.pairs._guessed for p in self.parts if p.augmenter is None)

    def fit_sources(self, rows: Rows, seed: int, cache: StageCache) -> None:
        """Let the pair sources learn from the rows. Until then, each search fits its own space."""
        for part in self.parts:
            part.pairs = part.pairs._fitted(rows, seed, cache)

    def fit(self, rows: Rows) -> Self:
        """Fit the augmenters on the rows that have weight, which they keep until `forget_rows`."""
        rows = rows._with_weight() if self.augmenters else rows
        for part in self.parts:
            if part.augmenter is not None:
                part.augmenter._fit_named(rows.X, rows.names)
                if rows.weights is not None:
                    part.augmenter._weigh(rows.X, rows.weights)
                listed = part.augmenter._list_views(rows.X[:1])
                part.views = None if listed is None else listed[0].astype(np.float64)
        return self

    def forget_rows(self) -> None:
        for augmenter in self.augmenters:
            augmenter._set_sources(None)

    def links(self, rows: Rows, rng: np.random.Generator) -> Iterator[tuple[int, Links]]:
        """Yield all pairs among the rows. In a mixture, each part has its share of their mass."""
        for number, part in enumerate(self.parts):
            found: Iterable[Links] = part.pairs._checked_links(rows, rng)
            if len(self.parts) > 1:
                found = list(found)
                scale = part.share * rows._mass / sum(links.weight.sum() for links in found)
                found = (replace(links, weight=links.weight * scale) for links in found)
            yield from ((number, links) for links in found)

    def survey(self, rows: Rows) -> Self:
        """Show the pair sources all rows of a fit, or the first chunk of a stream."""
        for part in self.parts:
            part.pairs._survey(rows)
        return self

    def count_classes(self, rows: Rows) -> int:
        """Return the disconnected classes that the pair source knows of; 1 for a mixture."""
        return self.parts[0].pairs._count_classes(rows) if len(self.parts) == 1 else 1

    def view(self, X: Matrix, rng: np.random.Generator, kinds: Array | None = None) -> Matrix:
        """Return a view of each row, by the part that `kinds` names or one drawn by the shares."""
        if len(self.parts) == 1 or not self.augmenters:
            return self.parts[0].view(X, rng)
        if kinds is None:
            shares = [part.share for part in self.parts]
            kinds = rng.choice(np.arange(len(shares)), X.shape[0], p=shares)
        views = [self.parts[kind].view(X[kinds == kind], rng) for kind in np.unique(kinds)]
        return stack(views)[np.argsort(np.argsort(kinds, kind="stable"))]

    def check_views(self, X: Matrix) -> None:
        """Raise if no part could have produced the rows as views."""
        errors = []
        for augmenter in self.augmenters:
            try:
                augmenter._check_views(X)
            except ValueError as error:
                errors.append(error)
        if len(errors) == len(self.parts):
            raise errors[0]

    def __getstate__(self) -> State:
        return {"parts": [vars(part) for part in self.parts]}

    def __setstate__(self, state: State) -> None:
        self.parts = [p if isinstance(p, Part) else Part(**p) for p in state["parts"]]


@converts("pairing_part")
def _from_old_part(old: Any) -> Part:
    return Part(**vars(old))


#: Each row by itself, where only the distribution of single rows is needed.
SINGLE_ROWS = Pairing([Part(SameRow(), None, 1.0)])


def _flatten(pairs: PairsLike, later: list[AugmenterLike], share: float) -> Iterator[Part]:
    """Yield the parts of `pairs`; `later` holds the augmenters of the mixtures around it."""
    if not isinstance(pairs, PairSource | MixedPairs):
        if pairs is None or isinstance(pairs, type) or not hasattr(pairs, "sample"):
            raise ValueError(
                "pairs must be a pair source from contrastive_sklearn.pairs, such as "
                "GroupPairs(), or an augmenter from contrastive_sklearn.augment, such as "
                f"GaussianNoise(0.5); got {pairs!r}."
            )
        pairs = SameRow(pairs)
    chain = later if pairs.augmenter is None else [pairs.augmenter, *later]
    if isinstance(pairs, MixedPairs):
        for weight, entry in zip(pairs._shares(), pairs.sources, strict=True):
            if weight > 0:
                yield from _flatten(entry, chain, share * weight)
        return
    augmenter = None
    if chain:
        augmenter = as_augmenter(clone(chain[0] if len(chain) == 1 else Compose(chain), safe=False))
    # The copy is shallow, so that a graph is held and stored only once.
    yield Part(type(pairs)(**pairs.get_params(deep=False)), augmenter, share)
