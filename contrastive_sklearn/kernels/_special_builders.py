"""Builders for the kernels that are not functions of two rows: precomputed, discrete and exact."""

from dataclasses import replace

import numpy as np

from .._utils import (
    Array,
    Matrix,
    Rows,
    check_ids,
    float_dtype,
    hash_rows,
    issparse,
    slices,
    to_dense,
    warn,
)
from ..exceptions import KernelWarning
from ._base import FeatureMap
from ._builder import Builder, Views, check_basis_size
from ._functions import Precomputed
from ._nystrom import Nystrom
from ._plain import States
from ._posterior import CentrePosterior, ExactPosterior

#: With this many sources, the exact kernel's eigenproblem takes about a minute.
EXACT_SOURCES = 8192
#: k-means places one centre for this many rows, so that each centre averages out some noise.
ROWS_PER_CENTRE = 8
#: Small data still get this many centres, so that the default number of columns exists.
FEWEST_CENTRES = 128


class PrecomputedBuilder(Builder):
    """Some columns of a given Gram matrix."""

    takes_gram, has_geometry = True, False

    def check(self, views: Views) -> None:
        super().check(views)
        if views.augmenters:
            raise ValueError(
                "kernel='precomputed' cannot go with an augmenter, because the kernel of a new "
                "view is unknown. Pass the rows with a named or callable kernel."
            )

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        K = rows.X
        if self.landmarks is None:
            columns = rows._sample(self._limit, rng)[0]
        elif np.ndim(self.landmarks) == 1:
            columns = check_ids(self.landmarks, len(rows), "landmarks")
        else:
            raise ValueError("With kernel='precomputed', landmarks must be a list of row numbers.")
        check_basis_size(len(columns))
        block = to_dense(K[columns][:, columns] if issparse(K) else K[np.ix_(columns, columns)])
        return Nystrom(Precomputed(columns, block.astype(float_dtype(block))))


class DiscreteBuilder(Builder):
    """One column for each state id."""

    has_geometry = False

    def check(self, views: Views) -> None:
        super().check(views)
        if self.pairs is None:
            raise ValueError(
                "kernel='discrete' needs explicit `pairs`, since state ids have no neighbours. "
                "Use TemporalPairs, GroupPairs, GraphPairs or FiniteAugmenter."
            )

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        is_list = self.landmarks is not None and np.ndim(self.landmarks) == 1
        ids = self._given_landmarks(rows, np.asarray(self.landmarks)[:, None] if is_list else None)
        if ids is None:
            listed = [states for states in views.listed_views if states is not None]
            if len(listed) < len(views.listed_views):
                X = rows._with_weight().X
                listed.append(to_dense(X if X.shape[1] == 1 else X[:1]))
            ids = np.vstack(listed)
        states = States(ids)
        check_basis_size(states.n_features, "Merge rare states, or describe them by features.")
        return states


class ExactBuilder(Builder):
    """The posterior over the sources of an augmenter, or without `pairs` over k-means centres."""

    def check(self, views: Views) -> None:
        super().check(views)
        if self.pairs is not None and views.exact_augmenter is None:
            raise ValueError(
                "kernel='exact' needs an augmenter with a likelihood, such as GaussianNoise, "
                f"and {type(self.pairs).__name__} is not one. Use PositivePairEigenbasis with "
                "its default kernel, which takes any pairs."
            )

    def choose_rows(self, rows: Rows, rng: np.random.Generator) -> Rows:
        if self.pairs is None or self.landmarks is not None:
            return rows
        limit = self.n_landmarks or EXACT_SOURCES
        if len(rows) <= limit or len(_distinct(rows._with_weight(), limit)[1]) <= limit:
            return rows
        warn(
            f"kernel='exact' takes each distinct row as a source, and there are more than "
            f"{limit:,}, so a random {limit:,} rows are used. Raise n_landmarks to use more.",
            KernelWarning,
        )
        chosen, weights = rows._sample(limit, rng)
        metadata = {name: values[chosen] for name, values in rows.metadata.items()}
        return replace(rows, X=rows.X[chosen], metadata=metadata, weights=weights)

    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        given, rows = self._given_landmarks(rows), rows._with_weight()
        if self.pairs is None:
            usual = max(len(rows) // ROWS_PER_CENTRE, min(len(rows), FEWEST_CENTRES))
            n_centres = self.n_landmarks or min(self._limit, usual)
            check_basis_size(min(n_centres, len(rows)))
            return CentrePosterior(rows, n_centres, given, rng)
        sources, masses = _distinct(rows if given is None else Rows(given), np.inf)
        check_basis_size(len(masses))
        features = ExactPosterior(views.exact_augmenter, sources, masses)
        if rows.weights is not None and given is None:
            features.augmenter._weigh(sources, masses)  # New sources may have meant a new fit.
        return features


def _distinct(rows: Rows, limit: float) -> tuple[Matrix, Array]:
    """Return the distinct rows in order of appearance, and their summed weights.

    The search stops early once more than `limit` have been found.
    """
    first: dict[int, int] = {}
    masses: dict[int, float] = {}
    for chunk in slices(len(rows), 8192):
        for row, key in enumerate(hash_rows(rows.X[chunk]).tolist(), chunk.start):
            first.setdefault(key, row)
            masses[key] = masses.get(key, 0) + (1 if rows.weights is None else rows.weights[row])
        if len(first) > limit:
            break
    distinct = rows.X[list(first.values())].astype(float_dtype(rows.X))
    return distinct, np.array(list(masses.values()), float)
