"""The kernels among which the labels choose. Some are fixed, and some are learned from labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._geometry import EXPONENTIAL, GAUSSIAN, LINEAR, Coordinates, Linear, Mixture
from .._utils import Array, needs_labels, thread_map, to_dense, warn
from ..exceptions import LabelWarning
from ..pairs import NoSignalError
from ._bases import Unfitted
from ._labels import Labels
from ._pool import Pool
from ._relevance import relevance
from ._ridge import FEW_LABELS, KERNEL_FOLDS

#: The most labels from which relevance is learned, and the most columns that get a scale each.
RELEVANCE_LABELS = 1000
RELEVANCE_COLUMNS = 1024

#: Returns mixtures that are learned from the given labels.
Learner = Callable[[Labels], list[Mixture]]


@dataclass
class Candidate:
    """A mixture. If it has read the labels, `without` pairs each fold with one that has not."""

    mixture: Mixture
    without: list[tuple[Array, Mixture]] | None = None


@dataclass
class Proposer:
    """Lists the candidates of a pool."""

    pool: Pool

    def __call__(self, labels: Labels) -> list[Candidate]:
        """Return every candidate for these labels."""
        learners: list[Learner] = [self._by_direction]
        if self.pool.probe[self.pool.geometry.standard].shape[1] <= RELEVANCE_COLUMNS:
            learners.append(self._by_column)
        found = [Candidate(mixture) for mixture in self.pool.geometry.mixtures]
        for learner in learners:
            found += _learned(learner, labels, len(labels) > FEW_LABELS)
        for unfitted in self.pool.supervised:
            try:
                found += _learned(partial(self._with_basis, unfitted), labels, False)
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

    def _by_column(self, labels: Labels) -> list[Mixture]:
        views = self.pool.geometry.standard, self.pool.geometry.robust
        # One fit sees both views, each at total variance 1, and finds the scales of both.
        units = [1 / np.sqrt(to_dense(self.pool.probe[v]).var(axis=0).sum() or 1) for v in views]

        def joined(rows: Coordinates) -> Array:
            return np.hstack([to_dense(rows[v]) * u for v, u in zip(views, units, strict=True)])

        scales = np.split(np.asarray(self._relevance(joined, labels, by_column=True).factors), 2)
        standard, robust = (
            Linear(view, factors).named(f"{view.name}, scaled by relevance")
            for view, factors in zip(views, scales, strict=True)
        )
        return self.pool.geometry.fitted(
            [self.pool.geometry.plain(standard, robust)], self.pool.probe
        )

    def _by_direction(self, labels: Labels) -> list[Mixture]:
        leading = self.pool.geometry.leading
        stretch = self._relevance(lambda rows: rows[leading], labels, by_column=False)
        view = replace(stretch, source=leading).named("relevant directions")
        recipe = [(view, shape, 1) for shape in (LINEAR, GAUSSIAN, EXPONENTIAL)]
        return self.pool.geometry.fitted([recipe], self.pool.probe)

    def _relevance(
        self, locate: Callable[[Coordinates], Array], labels: Labels, by_column: bool
    ) -> Linear:
        labels = labels.sample(RELEVANCE_LABELS, self.pool.seed)
        Z = locate(self.pool.rows.take(labels.rows))
        return relevance(Z, labels.targets, labels.weights, locate(self.pool.probe), by_column)

    def _with_basis(self, unfitted: Unfitted, labels: Labels) -> list[Mixture]:
        pool, metadata = self.pool, self.pool.metadata
        view = unfitted.view
        if needs_labels(view.transformer):
            X, y = pool.rows.take(labels.rows)[view.source], labels.y
            metadata = {name: values[labels.rows] for name, values in metadata.items()}
        else:
            X, y = pool.rows.copy()[view.source], np.full(len(pool.rows), None)
            # Classes are numbered, since a basis may take a class such as -1 for its own marker.
            y[labels.rows] = labels.classes if labels.classes.any() else labels.y
        fitted = unfitted.with_fitted(unfitted.fit(X, y, metadata, pool.seed))
        return pool.geometry.fitted(pool.geometry.around(fitted), pool.probe)


def _learned(learner: Learner, labels: Labels, in_threads: bool) -> list[Candidate]:
    folds = labels.folds(KERNEL_FOLDS)
    learned = thread_map(learner, [*(labels.take(~fold) for fold in folds), labels], in_threads)
    return [
        Candidate(mixture, list(zip(folds, others, strict=True)))
        for *others, mixture in zip(*learned, strict=True)
    ]
