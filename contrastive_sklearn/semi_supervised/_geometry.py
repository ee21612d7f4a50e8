"""All that a few-label model learns without labels: the views of the pool, and kernels on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import linalg

from .._compute import ProgressBar, sample_rows
from .._geometry import (
    CITYBLOCK,
    DENSE_COLUMNS,
    EXPONENTIAL,
    GAUSSIAN,
    LINEAR,
    Between,
    ColumnStep,
    Coordinates,
    Kernel,
    Linear,
    Mixture,
    Ranks,
    Transformed,
    View,
    mix,
    search_space,
)
from .._linalg import find_copies
from .._storage import State, stored_as
from .._typing import Array, Matrix, issparse
from .._utils import caught_warnings
from ..decomposition import check_rows_vary
from ..exceptions import PairsWarning
from ._bases import Unfitted, slow_functions

#: The most distinct rows, and the most values, from which the label-free views are learned.
POOL_ROWS = 20_000
POOL_VALUES = 2**25
#: With fewer distinct rows, all are each other's neighbours, and there are no slow functions.
FEWEST_POOL_ROWS = 16
#: The pool rows on which a kernel's width and variance, and a fit's gradients, are measured.
PROBE_ROWS = 200
#: The rows, and the values, that are kept to measure importances, so that rare categories occur.
KEPT_ROWS = 4096
KEPT_VALUES = 2**18
#: Up to this width, ranks are compared by their L1 distance, and beyond it by the Euclidean.
FEW_LABEL_CITYBLOCK = 64

#: Kernels, each as its view, its shape and its share. Those without a view are left out.
Recipe = Sequence[tuple[View | None, str, float]]


@stored_as("few_label_geometry")
@dataclass
class Geometry:
    """The label-free views, and the kernels that have been fitted on them."""

    #: A few rows of the pool, on which kernels are scaled.
    probe: Matrix
    #: More of them, on which the columns' importances are measured.
    sample: Matrix
    filled: View
    given: View
    standard: View
    #: The ranks of narrow rows, or the directions of wide ones.
    robust: View
    #: The shape of the kernel of distances in that view.
    robust_shape: str
    leading: View
    whitened: View
    #: The mixtures that need no labels: those of `_recipes`, then those of the user's bases.
    mixtures: list[Mixture] = field(default_factory=list)

    @classmethod
    def fit(
        cls, X: Matrix, present: Array | None, seed: int, bar: ProgressBar, device: str | None
    ) -> Self:
        """Learn from the distinct rows among those that are `present`, or from a sample of them."""
        rng = np.random.default_rng([seed, 7])
        X = X if present is None else X[present]
        distinct = find_copies(X)[0]
        if len(distinct) == 1:
            raise ValueError(
                "The data do not vary: all rows of positive weight are the same. Check the steps "
                "that produce X."
            )
        row_size = X.nnz / X.shape[0] if issparse(X) else X.shape[1]
        size = int(np.clip(POOL_VALUES // max(row_size, 1), 2048, POOL_ROWS))
        pool = Coordinates(X[distinct[sample_rows(len(distinct), size, rng)]].astype(np.float64))
        given = ColumnStep.fit(X, pool.X, fill=True).named("columns as given")
        check_rows_vary(pool[given])
        standard = ColumnStep.fit(X, pool.X, standardize=True, fill=True)
        standard.name = "standardised columns"
        width = pool[standard].shape[1]
        shape = CITYBLOCK if width <= FEW_LABEL_CITYBLOCK else EXPONENTIAL
        robust: View = Linear(given, is_unit=True).named("rows of length one")
        if width <= DENSE_COLUMNS:
            robust = Ranks(standard, pool).named("ranks")
        leading = replace(search_space(pool.X, standard, rng), is_unit=False)
        variances, axes = linalg.eigh(np.atleast_2d(np.cov(pool[leading].T)))
        # The floor keeps directions that hardly vary from being magnified.
        whitener = axes / np.sqrt(np.maximum(variances, 0) + 1e-4 * variances.mean())
        whitened = Linear(leading, whitener).named("whitened columns")
        probe = pool.X[sample_rows(len(pool), PROBE_ROWS, rng)]
        size = np.clip(KEPT_VALUES // max(row_size, 1), PROBE_ROWS, KEPT_ROWS)
        sample = pool.X[sample_rows(len(pool), int(size), np.random.default_rng(seed))]
        filled = ColumnStep.for_gaps(pool.X)
        geometry = cls(probe, sample, filled, given, standard, robust, shape, leading, whitened)
        slow = []
        for kernel, views in ("graph", [given, standard]), ("rbf", [standard, robust]):
            for view in views:
                slow.append(_slow_view(view, pool[view], kernel, seed, device))
                bar.update()
        geometry.mixtures = geometry.fitted(geometry._recipes(*slow), Coordinates(probe))
        return geometry

    def fitted(self, recipes: list[Recipe], probe: Coordinates) -> list[Mixture]:
        """Return the mixture of each recipe that has any view. Equal kernels are shared."""
        kernels = {(k.view, k.shape): k for mixture in self.mixtures for k in mixture}
        mixtures = []
        for recipe in recipes:
            mixture = {}
            for view, shape, share in recipe:
                if view is not None:
                    if (view, shape) not in kernels:
                        kernels[view, shape] = _kernel(view, shape, Between.of(probe[view]))
                    mixture[kernels[view, shape]] = share
            mixtures += [mix([mixture], [1])] if mixture else []
        return mixtures

    def plain(self, standard: View | None = None, robust: View | None = None) -> Recipe:
        """Return lines and distances in the standard and robust views, or in rescaled ones."""
        standard, robust = standard or self.standard, robust or self.robust
        return [
            (standard, LINEAR, 1),
            (standard, GAUSSIAN, 1),
            (robust, LINEAR, 1),
            (robust, self.robust_shape, 1),
        ]

    def first_guess(self, is_classes: bool) -> Mixture:
        """Return the kernel by which rows are compared before any has a label.

        Classes often follow clusters. Values more often follow trends, in any direction. Their
        slow functions keep the choice from being all extreme rows.
        """
        blend, plain, with_graph, whitened, *slow = self.mixtures
        if is_classes:
            return mix([blend, plain, with_graph], [1, 1, 2])
        return mix(parts := [plain, whitened, *slow[:1]], [1] * len(parts))

    @property
    def familiar(self) -> list[View]:
        """The views in which a row is compared with the labelled ones, to see if it is new."""
        name = f"slow functions of {self.robust.name}"
        slow = {k.view for m in self.mixtures for k in m if k.view and k.view.name == name}
        return [self.standard, self.robust, *slow]

    def around(self, basis: View, probe: Coordinates) -> list[Mixture]:
        """Return a basis by itself, and beside the plain geometry."""
        alone = [(basis, LINEAR, 1), (basis, GAUSSIAN, 0.3)]
        return self.fitted([alone, [(basis, LINEAR, 4), *self.plain()]], probe)

    def __getstate__(self) -> State:
        # A stored record cannot be the key of a dict.
        return {**vars(self), "mixtures": [list(mixture.items()) for mixture in self.mixtures]}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state, mixtures=[dict(items) for items in state["mixtures"]])

    def _recipes(self, *slow: View | None) -> list[Recipe]:
        """Return the recipes, given the slow functions on two graphs and on two sets of landmarks.

        A graph follows thin gaps in a large pool. Landmarks give smooth functions, which suit
        tables that have none.
        """
        graph, _, of_standard, of_robust = slow
        smooth = [(of_standard, LINEAR, 1), (of_robust, LINEAR, 1), (of_robust, EXPONENTIAL, 1)]
        return [
            [*self.plain(), (of_standard, LINEAR, 2), (of_robust, LINEAR, 2)],
            self.plain(),
            [(self.given, LINEAR, 0.4), (self.given, GAUSSIAN, 1), (graph, LINEAR, 1)],
            [(self.whitened, LINEAR, 1), (self.whitened, GAUSSIAN, 1)],
            [(graph, LINEAR, 1), *smooth],
            *([(view, LINEAR, 1)] for view in slow),
        ]


def _kernel(view: View, shape: str, among: Between) -> Kernel:
    """Return the kernel whose width is the median distance, and whose total variance is 1."""
    kernel = Kernel(view, shape)
    kernel = kernel if shape == LINEAR else kernel.with_median_width(among)
    return kernel.with_unit_variance(kernel(among))


def _slow_view(view: View, Z: Matrix, kernel: str, seed: int, device: str | None) -> View | None:
    if len(find_copies(Z)[0]) < FEWEST_POOL_ROWS:
        return None
    # These pairs are the model's own guess, and the labels judge it.
    with caught_warnings(PairsWarning):
        name = f"{'graph' if kernel == 'graph' else 'slow functions'} of {view.name}"
        slow = Unfitted(name, Transformed(slow_functions(kernel, device=device), view), True)
        return slow.with_fitted(slow.fit(Z, None, {}, seed))
