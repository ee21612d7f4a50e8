"""Whatever was given as `pairs`, in one form: sources with fitted augmenters and shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from .._utils import Array, Matrix, float_dtype, issparse, to_dense
from ..augment import Compose, as_augmenter
from ._base import PairSource, SameRow
from ._links import Links
from ._mixed import MixedPairs
from ._neighbors import NeighborPairs
from ._rows import Rows


@dataclass
class Part:
    """One kind of pair, and its share of all pairs. `views` are all there are, if listed."""

    source: PairSource
    augmenter: Any
    share: float
    views: Array | None = None

    def view(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        """Return a view of each row: the row itself, as floats, if there is no augmenter."""
        X = X.astype(float_dtype(X), copy=False)
        return X if self.augmenter is None else self.augmenter._sample(X, rng)


@dataclass
class Pairing:
    """The kinds of pairs that an estimator was given. Fitting touches no object of the user's."""

    parts: list[Part]

    @classmethod
    def of(cls, pairs: Any) -> Self:
        return cls(list(_flatten(NeighborPairs() if pairs is None else pairs, [], 1.0)))

    @property
    def uses_labels(self) -> bool:
        return any(part.source._uses_labels for part in self.parts)

    @property
    def augmenters(self) -> list[Any]:
        return [part.augmenter for part in self.parts if part.augmenter is not None]

    @property
    def sole_augmenter(self) -> Any:
        """The augmenter, if pairs are nothing but two of its views of one row; otherwise None."""
        is_sole = len(self.parts) == 1 and isinstance(self.parts[0].source, SameRow)
        return self.parts[0].augmenter if is_sole else None

    def fit(self, rows: Rows) -> Self:
        """Fit the augmenters. They refer to the rows until `forget_rows`."""
        for part in self.parts:
            if part.augmenter is not None:
                part.augmenter._fit_named(rows.X, rows.names)
                listed = part.augmenter._list_views(rows.X[:1])
                part.views = None if listed is None else listed[0].astype(np.float64)
        return self

    def forget_rows(self) -> None:
        for augmenter in self.augmenters:
            augmenter._set_sources(None)

    def links(self, rows: Rows, rng: np.random.Generator) -> Iterator[tuple[Part, Links]]:
        """Yield all pairs among the rows."""
        for part in self.parts:
            if len(self.parts) == 1:
                yield from ((part, links) for links in part.source._links(rows, rng))
                continue
            found = list(part.source._links(rows, rng))
            scale = part.share * len(rows) / sum(links.weight.sum() for links in found)
            yield from ((part, Links(links.members, links.weight * scale)) for links in found)

    def count_classes(self, rows: Rows) -> int:
        """Return the disconnected classes that a lone source knows of. A mixture may link them."""
        return self.parts[0].source._count_classes(rows) if len(self.parts) == 1 else 1

    def view(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        """Return a view of each row, by a part drawn according to the shares."""
        if len(self.parts) == 1 or not self.augmenters:
            return self.parts[0].view(X, rng)
        chosen = rng.choice(len(self.parts), X.shape[0], p=[part.share for part in self.parts])
        views = [self.parts[i].view(X[chosen == i], rng) for i in np.unique(chosen)]
        return stack(views)[np.argsort(np.argsort(chosen, kind="stable"))]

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


def stack(blocks: list[Matrix]) -> Matrix:
    """Return blocks of rows as one matrix, which is sparse if all of them are."""
    if len(blocks) == 1:
        return blocks[0]
    if all(map(issparse, blocks)):
        return sparse.vstack(blocks, format="csr")
    return np.vstack([to_dense(block) for block in blocks])


def _flatten(pairs: Any, later: list[Any], share: float) -> Iterator[Part]:
    """Yield the parts of `pairs`; `later` holds the augmenters of the mixtures around it."""
    if not isinstance(pairs, PairSource | MixedPairs):
        if isinstance(pairs, type) or not hasattr(pairs, "sample"):
            raise ValueError(
                "pairs must be a pair source from contrastive_sklearn.pairs, such as "
                "GroupPairs(), or an augmenter from contrastive_sklearn.augment, such as "
                f"GaussianNoise(0.5); got {pairs!r}."
            )
        pairs = SameRow(pairs)
    chain = later if pairs.augmenter is None else [pairs.augmenter, *later]
    if isinstance(pairs, MixedPairs):
        for weight, source in zip(pairs._shares(), pairs.sources, strict=True):
            if weight > 0:
                yield from _flatten(source, chain, share * weight)
        return
    augmenter = None
    if chain:
        augmenter = as_augmenter(clone(chain[0] if len(chain) == 1 else Compose(chain), safe=False))
    # The copy is shallow, so that a graph is held and stored only once.
    yield Part(type(pairs)(**pairs.get_params(deep=False)), augmenter, share)
