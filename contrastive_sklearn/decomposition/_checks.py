"""What a fit refuses or warns of: equal rows, pairs without signal, and missing columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._compute import slices
from .._input import is_dask
from .._linalg import Moments
from .._typing import Array, Matrix, issparse
from .._utils import warn
from ..exceptions import DimensionWarning, PairsWarning
from ..kernels import FeatureMap
from ..pairs import FEWEST_REFUSED_PAIRS, NoSignalError
from ._basis import Basis

#: Fewer pairs than this more likely spell out a whole chain than sample one, so they are not tested
#: against chance.
FEWEST_TESTED_PAIRS = 30
#: Two views are related from this many standard deviations above chance, which has a long tail.
UNRELATED_MARGIN = 4.0
#: Under this eigenvalue of an exact kernel, a view says next to nothing about its source.
FAINT_EIGENVALUE = 1e-3
#: Above this mean posterior of a view's own source, views identify their sources.
CERTAIN_POSTERIOR = 0.99

#: Between this size and its inverse, sums of squares neither overflow nor underflow.
LARGEST = 1e120


def blocks_of(X: Any) -> Iterator[Matrix]:
    """Yield the rows in order and in memory, a few at a time."""
    for block in (one.compute() for one in X.to_delayed().ravel()) if is_dask(X) else [X]:
        yield from (block[rows] for rows in slices(block.shape[0], 64))


def check_rows_vary(X: Matrix, name: str = "X") -> None:
    """Refuse rows that are all the same, or too close to square their differences."""
    spread, first = 0.0, None
    for block in blocks_of(X):
        first = block[:1] if first is None else first
        repeated = first[np.zeros(block.shape[0], dtype=int)] if issparse(first) else first
        spread = max(spread, float(abs(block.astype(np.float64) - repeated).max()))
        if spread > 1 / LARGEST:
            return
    if spread > 0:
        raise ValueError(
            f"The rows differ by at most {spread:g}, which is too small to square. Multiply {name} "
            "by a constant."
        )
    raise ValueError(
        f"The data do not vary: all {X.shape[0]} rows are the same. Check the steps that "
        f"produce {name}."
    )


def check_pairs_differ(moments: Moments) -> None:
    """Refuse pairs whose two members are always equal."""
    if not moments.pairs_differ:
        raise ValueError(
            "Every pair joins identical rows, so every function is invariant and none can be "
            "preferred. Use pairs whose members differ: drop repeated rows, raise n_neighbors, or "
            "strengthen the augmenter."
        )


def report_weak_pairs(
    basis: Basis,
    features: FeatureMap,
    moments: Moments,
    center: bool,
    is_needed: bool,
    n_columns: int,
) -> None:
    """Report pairs that carry no signal, and exact views that say everything about their sources.

    It is an error if that signal `is_needed`, because nothing else chooses the columns.
    """
    if moments.cross is not None and (best := _noise_level(basis, features, moments, n_columns)):
        message = (
            f"The pairs carry no signal: the best eigenvalue, {best}, is no more than pairs of "
            "unrelated rows would give. Check that `y`, `groups`, `times` or `node_ids` line up "
            "with X, weaken the augmenter, or use more rows."
        )
        _no_signal(message, moments.n_pairs if is_needed else 0)
    elif moments.cross is None and features.family == "sources":
        varying = basis.eigenvalues[0 if center else 1 :]
        if len(varying) and varying[0] < FAINT_EIGENVALUE:
            warn(
                f"The pairs carry no signal: the best eigenvalue is {varying[0]:.1e}, so a view "
                "says next to nothing about its source. Weaken the augmenter.",
                PairsWarning,
            )
        elif (certainty := _certainty(features, moments)) > CERTAIN_POSTERIOR:
            warn(
                f"Views identify their source (with mean posterior {certainty:.3f}), so nearly "
                "every eigenvalue is 1 and the order of the columns is arbitrary. Strengthen the "
                "augmenter, or use PositivePairEigenbasis, whose smooth kernel links the sources.",
                PairsWarning,
            )


def count_classes(
    basis: Basis, features: FeatureMap, moments: Moments, center: bool, can_tie: bool
) -> int:
    """Return how many classes of views no pair connects, as far as the solution shows.

    Classes matter only if their indicators `can_tie`; otherwise variance or smoothness orders them.
    Sources that their views identify are not counted, since they have a warning of their own.
    """
    if features.family == "states" and moments.cross is not None:
        joined = sparse.csr_array(moments.cross > 1e-14 * moments.cross.max())
        return len(np.unique(connected_components(joined, directed=False)[1][moments.first > 0]))
    if not can_tie or _certainty(features, moments) > CERTAIN_POSTERIOR:
        return 1
    # In the span of a smooth kernel, λ comes this close to 1 only if no pair crosses a border.
    return int(np.count_nonzero(basis.invariance > 1 - 1e-9)) + center


def warn_of_cut(basis: Basis, n_components: int, center: bool) -> None:
    """Warn if there are fewer than `n_components` columns, or if that cuts through tied ones."""
    if len(basis) < n_components:
        warn(
            f"n_components={n_components} was asked for, but only {len(basis)} components exist "
            "for these data and this kernel, and those are returned. If the rows allow more, a "
            "larger n_landmarks gives them.",
            DimensionWarning,
        )
    if n_components < (needed := basis.n_classes - bool(center)):
        warn(
            f"The pairs form at least {basis.n_classes} disconnected classes, whose indicators all "
            f"have eigenvalue 1, so n_components={n_components} keeps an arbitrary few. Ask for at "
            f"least {needed} components, or link the classes with more pairs.",
            PairsWarning,
        )


def _no_signal(message: str, n_pairs: float) -> None:
    if n_pairs >= FEWEST_REFUSED_PAIRS:
        raise NoSignalError(message)
    warn(message, PairsWarning)


def check_related(correlations: Array, weightings: list[list[Array]], n: float) -> None:
    """Report two views whose principal components correlate no more than in shuffled rows.

    For weights a and b of the components, Σ aᵢbⱼrᵢⱼ² then has the mean Σa Σb / (n − 1) and the
    standard deviation √2 ‖a‖ ‖b‖ / n. Weights by variance find a strong relation in few rows, and
    flatter ones a relation between minor components.
    """
    if n >= FEWEST_TESTED_PAIRS and all(
        (n - 1) * a @ correlations**2 @ b
        < a.sum() * b.sum() + UNRELATED_MARGIN * np.sqrt(2 * (a @ a) * (b @ b))
        for a, b in weightings
    ):
        _no_signal(
            "The pairs carry no signal: X and y are no more related than shuffled rows would be. "
            "Check that row i of each describes the same item, scale their columns, or use more "
            "rows.",
            n,
        )


def _noise_level(basis: Basis, features: FeatureMap, moments: Moments, n_columns: int) -> str:
    """Return the best eigenvalue as text if neither it nor the features as a whole beat chance."""
    varying = basis.mean**2 < 0.5
    if not varying.any():
        return ""
    squared_mean = basis.mean[varying] ** 2
    best = ((basis.invariance[varying] - squared_mean) / (1 - squared_mean))[:8].max()
    n_pairs = min(moments.n_pairs, 1e18)
    # The largest of p correlations between unrelated sets of n rows is about √(2p / n).
    by_chance = min((1.2 * np.sqrt(2 * n_columns) + 2) / np.sqrt(n_pairs), 0.99)
    fewest = 10 * n_columns if features.family == "states" else FEWEST_TESTED_PAIRS
    if best >= (by_chance if n_pairs >= fewest else 1e-9):
        return ""
    C, cross = moments.about(moments.first / moments.weight)
    assert cross is not None
    # Every pair within a large group adds evidence on the trace, though not on the best column.
    n_effective = max(n_pairs, (moments.weight / np.sqrt(moments.squared_weight or np.inf)) ** 2)
    return f"{best:.2f}" if np.trace(cross) * np.sqrt(n_effective) < 2.5 * np.linalg.norm(C) else ""


def _certainty(features: FeatureMap, moments: Moments) -> float:
    """Return the mean posterior that a view gives its own source, or 0 outside exact kernel PCA."""
    if features.family != "sources" or moments.cross is not None:
        return 0.0
    seen = moments.first > 0
    return float(np.mean(np.diag(moments.second)[seen] / moments.first[seen]))
