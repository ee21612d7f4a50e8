"""Turns the `kernel` parameter of a closed-form estimator into a feature map."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import kernel_metrics

from .._linalg import canonical_order, without_far_rows
from .._utils import (
    Array,
    Matrix,
    check_choice,
    check_fits_in_memory,
    check_ids,
    check_number,
    check_rows,
    float_dtype,
    hash_rows,
    issparse,
    sample_rows,
    serial_if_small,
    slices,
    to_dense,
)
from ..kernels import (
    CentrePosterior,
    Columns,
    ExactPosterior,
    FeatureMap,
    Gaussian,
    General,
    Named,
    Nystrom,
    PositivePart,
    Precomputed,
    States,
    check_parameter_names,
    default_gamma,
    definite_additive_chi2,
    require_non_negative,
)
from ..pairs import NeighborPairs, Pairing, Rows
from ._learned import against_fitted, fit_kernel

DEFAULT_LANDMARKS = 1000
DEFAULT_SOURCES = 8192


@dataclass
class KernelChoice:
    """The parameters that describe a feature map. `pairs` is as the user gave it."""

    kernel: Any
    params: dict[str, Any]
    n_landmarks: int | None
    landmarks: Any
    pairs: Any

    def named(self, name: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel == name

    @property
    def _is_gaussian_process(self) -> bool:
        return hasattr(self.kernel, "hyperparameters")

    def check(self, pairing: Pairing) -> None:
        """Refuse a kernel that is unknown, or that cannot go with the pairs."""
        special = ["precomputed", "discrete", "exact"]
        if isinstance(self.kernel, type) or not (
            callable(self.kernel) or hasattr(self.kernel, "gram")
        ):
            check_choice(self.kernel, "kernel", [*kernel_metrics(), *special])
        has_own = hasattr(self.kernel, "gram") or self._is_gaussian_process
        if self.params and (has_own or any(map(self.named, special))):
            raise ValueError(f"kernel={self.kernel!r} takes no kernel_params; leave them at None.")
        if self.params and isinstance(self.kernel, str):
            check_parameter_names(self.kernel, self.params)
        if self.named("precomputed") and pairing.augmenters:
            raise ValueError(
                "kernel='precomputed' cannot go with an augmenter, because the kernel of a new "
                "view is unknown. Pass the rows with a named or callable kernel."
            )
        if self.named("discrete") and self.pairs is None:
            raise ValueError(
                "kernel='discrete' needs explicit `pairs`, since state ids have no neighbours. "
                "Use TemporalPairs, GroupPairs, GraphPairs or FiniteAugmenter."
            )
        has_likelihood = hasattr(pairing.sole_augmenter, "log_likelihood")
        if self.named("exact") and self.pairs is not None and not has_likelihood:
            raise ValueError(
                "kernel='exact' needs an augmenter with a likelihood, such as GaussianNoise, "
                f"and {type(self.pairs).__name__} is not one. Use PositivePairEigenbasis with "
                "its default kernel, which takes any pairs."
            )

    def build(self, rows: Rows, pairing: Pairing, rng: np.random.Generator) -> FeatureMap:
        """Return the feature map; `rows` are in memory, and `pairing` is fitted on them."""
        X, limit = rows.X, self.n_landmarks or DEFAULT_LANDMARKS
        if self.named("precomputed"):
            return self._precomputed(X, limit, rng)
        given = self._given_landmarks(rows)
        if self.named("exact") and self.pairs is None:
            n_centres = self.n_landmarks or min(limit, max(len(rows) // 8, min(len(rows), 128)))
            check_basis_size(min(n_centres, len(rows)))
            return CentrePosterior(X, n_centres, given, rng)
        if self.named("exact"):
            distinct = distinct_rows(X if given is None else given, np.inf)
            assert distinct is not None
            check_basis_size(len(distinct[1]))
            return ExactPosterior(pairing.sole_augmenter, *distinct)
        if self.named("discrete"):
            ids = [part.views for part in pairing.parts if part.views is not None]
            if len(ids) < len(pairing.parts):
                ids.append(to_dense(X if X.shape[1] == 1 else X[:1]))
            states = States(np.vstack(ids) if given is None else given)
            check_basis_size(states.n_features, "Merge rare states, or describe them by features.")
            return states
        if given is None:
            n_views = limit if pairing.augmenters else min(limit, len(rows))
            check_basis_size(n_views)
            given = pairing.view(X[np.resize(sample_rows(len(rows), limit, rng), n_views)], rng)
            if self.named("linear") and X.shape[1] <= limit and not self.params:
                return Columns(given)
            if self.named("rbf") and self.params.get("gamma") is None:
                # A far landmark would describe only itself, and cost the rest their precision.
                given = without_far_rows(given)
        given = given[canonical_order(given)]
        with serial_if_small(given.shape[0]) if self.named("rbf") else nullcontext():
            kernel = self._against(given, rows, rng)
            if isinstance(kernel, General) and self.named("sigmoid"):
                return Columns(given, PositivePart(kernel))
            is_local = any(
                isinstance(part.source, NeighborPairs) and part.augmenter is None
                for part in pairing.parts
            )
            if is_local and isinstance(kernel, Gaussian) and self.params.get("gamma") is None:
                return _as_narrow_as_needed(kernel, given)
            return Nystrom(kernel)

    def choose_sources(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Return the rows to fit on: all, unless they are too many sources for the exact kernel."""
        limit = self.n_landmarks or DEFAULT_SOURCES
        if not self.named("exact") or self.pairs is None or self.landmarks is not None:
            return rows
        if len(rows) <= limit or distinct_rows(rows.X, limit) is not None:
            return rows
        warnings.warn(
            f"kernel='exact' takes each distinct row as a source, and there are more than "
            f"{limit:,}, so a random {limit:,} rows are used. Raise n_landmarks to use more.",
            stacklevel=2,
        )
        return replace(rows, X=rows.X[sample_rows(len(rows), limit, rng)], metadata={})

    def _given_landmarks(self, rows: Rows) -> Matrix | None:
        if self.landmarks is None:
            return None
        is_list = self.named("discrete") and np.ndim(self.landmarks) == 1
        landmarks = check_rows(np.asarray(self.landmarks)[:, None] if is_list else self.landmarks)
        names = getattr(self.landmarks, "columns", None)
        is_named = names is not None and all(isinstance(name, str) for name in names)
        rows.check_columns(landmarks.shape[1], names if is_named else None, "`landmarks`")
        check_basis_size(landmarks.shape[0])
        return landmarks.astype(float_dtype(landmarks))

    def _precomputed(self, K: Matrix, limit: int, rng: np.random.Generator) -> FeatureMap:
        if self.landmarks is None:
            columns = sample_rows(K.shape[0], limit, rng)
        elif np.ndim(self.landmarks) == 1:
            columns = check_ids(self.landmarks, K.shape[0], "landmarks")
        else:
            raise ValueError("With kernel='precomputed', landmarks must be a list of row numbers.")
        check_basis_size(len(columns))
        block = to_dense(K[columns][:, columns] if issparse(K) else K[np.ix_(columns, columns)])
        return Nystrom(Precomputed(columns, block.astype(float_dtype(block))))

    def _against(
        self, landmarks: Matrix, rows: Rows, rng: np.random.Generator
    ) -> Gaussian | General:
        """Return the kernel as a function of rows, against the landmarks."""
        if hasattr(self.kernel, "gram"):
            return against_fitted(fit_kernel(self.kernel, rows, self.pairs, rng), landmarks)
        is_chi2 = self.named("chi2") or self.named("additive_chi2")
        if issparse(landmarks) and (is_chi2 or self._is_gaussian_process):
            raise ValueError(
                f"kernel={self.kernel!r} does not take sparse rows. Convert X with toarray(), "
                "reduce it with TruncatedSVD, or use kernel='rbf' or 'cosine'."
            )
        check = require_non_negative if is_chi2 else None
        landmarks = landmarks if check is None else check(landmarks)
        if self.named("additive_chi2"):
            return General(definite_additive_chi2, landmarks.astype(np.float64), check)
        if callable(self.kernel):
            kernel = clone(self.kernel, safe=False) if self._is_gaussian_process else self.kernel
            function = partial(kernel, **self.params) if self.params else kernel
            return General(function, landmarks.astype(np.float64))
        params = dict(self.params)
        gamma = params.pop("gamma", None)
        if gamma is not None:
            gamma = check_number(gamma, "kernel_params['gamma']", above=True)
        if self.named("rbf") and not params:
            return Gaussian(landmarks, gamma)
        landmarks = landmarks.astype(np.float64)
        if (gamma := gamma or default_gamma(self.kernel, landmarks)) is not None:
            params["gamma"] = gamma
        return General(Named(self.kernel, params), landmarks, check)


def _as_narrow_as_needed(kernel: Gaussian, landmarks: Matrix) -> Nystrom:
    """Halve the bandwidth, up to three times, until half of the distinct landmarks are of use.

    In few dimensions the median bandwidth spans too few functions to follow the shapes, such as
    two moons, that neighbours trace.
    """
    features, n_distinct = Nystrom(kernel), len(np.unique(hash_rows(landmarks)))
    for _ in range(3):
        if 2 * features.n_features >= n_distinct:
            break
        kernel = Gaussian(landmarks, 4 * kernel.gamma)
        features = Nystrom(kernel)
    return features


def distinct_rows(X: Matrix, limit: float) -> tuple[Matrix, Array] | None:
    """Return the distinct rows in order of appearance and their counts, or None past `limit`."""
    first: dict[int, int] = {}
    counts: dict[int, int] = {}
    for chunk in slices(X.shape[0], 8192):
        for row, key in enumerate(hash_rows(X[chunk]).tolist(), chunk.start):
            first.setdefault(key, row)
            counts[key] = counts.get(key, 0) + 1
        if len(first) > limit:
            return None
    return X[list(first.values())].astype(float_dtype(X)), np.array(list(counts.values()), float)


def check_basis_size(
    n_features: int, remedy: str = "Lower n_landmarks; a few thousand are enough for most data."
) -> None:
    """Refuse an eigenproblem whose matrices would not fit in memory."""
    check_fits_in_memory(
        80 * float(n_features) ** 2,
        f"The eigenproblem for {n_features:,} landmarks, sources or states",
        remedy,
    )
