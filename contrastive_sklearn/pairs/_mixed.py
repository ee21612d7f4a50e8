"""A mixture of kinds of pairs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._storage import Estimator
from .._typing import Array
from ..augment import AugmenterLike


class MixedPairs(Estimator):
    """Draw each pair from one of several pair sources or augmenters.

    In a search, `sources__0__n_neighbors` names a parameter of the first entry of `sources`.

    Parameters
    ----------
    sources : list of pair sources or augmenters
        The kinds of pairs.
    weights : array-like of shape (n_sources,), default=None
        The share of each kind, however many pairs it has. None gives equal shares.
    augmenter : augmenter, default=None
        Applied to both members of every pair, after a source's own.

    Examples
    --------
    >>> from contrastive_sklearn.pairs import LabelPairs, MixedPairs, NeighborPairs
    >>> pairs = MixedPairs([NeighborPairs(), LabelPairs()], [0.9, 0.1])
    >>> pairs.set_params(sources__0__n_neighbors=3).sources[0]
    NeighborPairs(n_neighbors=3)
    """

    def __init__(
        self,
        sources: Sequence[Any],
        weights: ArrayLike | None = None,
        *,
        augmenter: AugmenterLike | None = None,
    ):
        self.sources = sources
        self.weights = weights
        self.augmenter = augmenter

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Get the parameters, with those of each of the `sources` if `deep`."""
        params = super().get_params(deep)
        if deep and isinstance(self.sources, list | tuple):
            for i, pairs in enumerate(self.sources):
                nested = pairs.get_params() if hasattr(pairs, "get_params") else {}
                params |= {f"sources__{i}__{name}": value for name, value in nested.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of an entry as `sources__<position>__<name>`."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith("sources__")}
        super().set_params(**params)
        for key, value in nested.items():
            if key not in self.get_params():
                raise ValueError(
                    f"Invalid parameter {key!r} for MixedPairs. Name a source by its position, "
                    "as in 'sources__0__n_neighbors'."
                )
            _, position, name = key.split("__", 2)
            self.sources[int(position)].set_params(**{name: value})
        return self

    def _shares(self) -> Array:
        if not isinstance(self.sources, list | tuple) or not self.sources:
            raise ValueError(
                f"sources must be a list of pair sources or augmenters; got {self.sources!r}."
            )
        n = len(self.sources)
        weights = np.ones(n) if self.weights is None else np.asarray(self.weights, dtype=float)
        if weights.shape != (n,) or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
            raise ValueError(
                f"weights must be {n} non-negative numbers, one for each source and not all zero; "
                f"got {self.weights!r}."
            )
        return weights / weights.sum()
