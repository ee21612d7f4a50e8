"""The kernels among which the labels choose. Some are fixed, and some are learned from labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from .._compute import thread_map, to_dense
from .._geometry import EXPONENTIAL, GAUSSIAN, LINEAR, Between, Linear, Mixture
from .._linalg import solve_factored
from .._typing import Array
from .._utils import needs_labels, warn
from ..exceptions import LabelWarning
from ..pairs import NoSignalError
from ._bases import Unfitted
from ._labels import Labels
from ._pool import Pool
from ._ridge import FEW_LABELS, KERNEL_FOLDS

#: The most labels from which relevance is learned, and the most columns that get a scale each.
RELEVANCE_LABELS = 1000
RELEVANCE_COLUMNS = 1024
#: Relevance is learned in this many steps, each of which fits at this penalty and then scales a
#: direction by this power of its mean squared gradient.
RELEVANCE_STEPS = 3
RELEVANCE_PENALTY = 0.1
RELEVANCE_POWER = 0.33


@dataclass
class Candidate:
    """A mixture. If it has read the labels, `without` pairs each fold with one that has not."""

    mixture: Mixture
    without: Sequence[tuple[Array, Mixture]] = ()


def propose(pool: Pool, labels: Labels) -> list[Candidate]:
    """Return the pool's fixed candidates, and then those that are learned from these labels."""
    found, in_threads = [Candidate(m) for m in pool.geometry.mixtures], len(labels) > FEW_LABELS
    found += _learned(partial(_by_direction, pool), labels, in_threads)
    if pool.probe[pool.geometry.standard].shape[1] <= RELEVANCE_COLUMNS:
        found += _learned(partial(_by_column, pool), labels, in_threads)
    for unfitted in pool.supervised:
        try:
            found += _learned(partial(_with_basis, pool, unfitted), labels, False)
        except ValueError as error:
            is_few = np.bincount(labels.classes).min() < 2 * KERNEL_FOLDS
            if not (is_few or isinstance(error, NoSignalError)):
                raise
            warn(
                f"The {unfitted.name} are left out, because they cannot be fitted on "
                f"{'so few' if is_few else 'these'} labels with a fold held out: {error}",
                LabelWarning,
            )
    return found


def _learned(
    learn: Callable[[Labels], list[Mixture]], labels: Labels, in_threads: bool
) -> list[Candidate]:
    """Learn mixtures from all the labels, and again without each fold."""
    folds = labels.folds(KERNEL_FOLDS)
    learned = thread_map(learn, [*(labels.take(~fold) for fold in folds), labels], in_threads)
    return [
        Candidate(mixture, list(zip(folds, others, strict=True)))
        for *others, mixture in zip(*learned, strict=True)
    ]


def _with_basis(pool: Pool, unfitted: Unfitted, labels: Labels) -> list[Mixture]:
    view, metadata = unfitted.view, pool.metadata
    if needs_labels(view.transformer):
        X, y = pool.rows.take(labels.rows)[view.source], labels.y
        metadata = {name: values[labels.rows] for name, values in metadata.items()}
    else:
        X, y = pool.rows.copy()[view.source], np.full(len(pool.rows), None)
        # Classes are numbered, since a basis may take a class such as -1 for its own marker.
        y[labels.rows] = labels.classes if labels.classes.any() else labels.y
    fitted = unfitted.with_fitted(unfitted.fit(X, y, metadata, pool.seed))
    return pool.geometry.around(fitted, pool.probe)


def _by_direction(pool: Pool, labels: Labels) -> list[Mixture]:
    leading, labels = pool.geometry.leading, labels.sample(RELEVANCE_LABELS, pool.seed)
    Z, probe = pool.rows.take(labels.rows)[leading], pool.probe[leading]
    stretch = relevance(Z, labels.targets, labels.weights, probe, by_column=False)
    view = Linear(leading, stretch).named("relevant directions")
    recipe = [(view, shape, 1) for shape in (LINEAR, GAUSSIAN, EXPONENTIAL)]
    return pool.geometry.fitted([recipe], pool.probe)


def _by_column(pool: Pool, labels: Labels) -> list[Mixture]:
    geometry, labels = pool.geometry, labels.sample(RELEVANCE_LABELS, pool.seed)
    views = geometry.standard, geometry.robust
    # One fit sees both views, each at total variance 1, and finds the scales of both.
    units = [1 / np.sqrt(to_dense(pool.probe[view]).var(axis=0).sum() or 1) for view in views]
    Z, probe = (
        np.hstack([to_dense(rows[view]) * unit for view, unit in zip(views, units, strict=True)])
        for rows in (pool.rows.take(labels.rows), pool.probe)
    )
    scales = relevance(Z, labels.targets, labels.weights, probe, by_column=True)
    scaled = (
        Linear(view, factors).named(f"{view.name}, scaled by relevance")
        for view, factors in zip(views, np.split(scales, 2), strict=True)
    )
    return geometry.fitted([geometry.plain(*scaled)], pool.probe)


def relevance(Z: Array, targets: Array, weights: Array, probe: Array, by_column: bool) -> Array:
    """Return factors that stretch the columns, or any directions, along which the fit changes.

    Each step fits under the present map, and takes E ∇f ∇f' over the `probe` rows, or only its
    diagonal. A power of that is the next map. This is the iteration of recursive feature machines
    (Radhakrishnan, Beaglehole, Pandit and Belkin, 2024), at a low power because labels are few.
    """
    targets = targets - np.average(targets, axis=0, weights=weights)
    factors = np.ones(Z.shape[1])
    for _ in range(RELEVANCE_STEPS):
        stretch = Linear(factors=factors)
        total = np.zeros(Z.shape[1:] * (1 if by_column else 2))
        for G in map(stretch, _gradients(stretch(Z), targets, weights, stretch(probe))):
            total += np.einsum("ij,ij->j", G, G) if by_column else G.T @ G
        if not total.any():  # The targets or the rows are all the same.
            break
        values, axes = (total, None) if by_column else linalg.eigh(total)
        scales = np.maximum(values / values.max(), 1e-12) ** RELEVANCE_POWER
        factors = scales if axes is None else axes * scales @ axes.T
    return factors


def _gradients(Z: Array, targets: Array, weights: Array, probe: Array) -> Iterator[Array]:
    """Yield for each output its gradient at the probe rows, up to one common factor."""
    among, outward = (np.sqrt(Between.of(A, Z).squares) for A in (Z, probe))
    if not (width := outward.mean()):
        return
    K = np.exp(-among / width)
    K[np.diag_indices_from(K)] += (RELEVANCE_PENALTY * (1 - K.mean()) + 1e-6) / weights
    coef = solve_factored(np.linalg.cholesky(K), targets)
    # The kernel has a cusp at distance zero, which the floor rounds off.
    slopes = np.exp(-outward / width) / np.maximum(outward, 0.05 * width)
    yield from ((slopes * a) @ Z - (slopes @ a)[:, None] * probe for a in coef.T)
