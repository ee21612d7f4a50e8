"""All that a few-label model learns without labels: the views of the pool, and kernels on them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._linalg import find_copies
from .._storage import State, stored_as
from .._utils import Array, Matrix, ProgressBar, issparse, sample_rows, tuning
from ..decomposition import check_rows_vary
from ..exceptions import PairsWarning
from ..kernels import Ranks
from ._bases import Basis, slow_functions
from ._columns import Filled, Linear, Shortened, Standardized, Table, quantiles
from ._kernels import CITYBLOCK, EXPONENTIAL, GAUSSIAN, LINEAR, Kernel, Mixture, mix
from ._views import Coordinates, View

#: With fewer distinct rows, all are each other's neighbours, and there are no slow functions.
FEWEST_POOL_ROWS = 16
#: The pool rows on which a kernel's width and variance, and a fit's gradients, are measured.
PROBE_ROWS = 200
#: The rows, and the values, that are kept to measure importances, so that rare categories occur.
KEPT_ROWS = 4096
KEPT_VALUES = 2**18
#: Up to this width, ranks are compared by their L1 distance, as in a blend.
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
    #: The slow functions of neighbours in the given, standard and robust views.
    slow: list[View | None] = field(default_factory=list)
    #: The mixtures that need no labels: those of `_recipes`, then those of the user's bases.
    mixtures: list[Mixture] = field(default_factory=list)

    @classmethod
    def fit(cls, X: Matrix, present: Array | None, seed: int, bar: ProgressBar) -> Geometry:
        """Learn from the distinct rows among those that are `present`, or from a sample of them."""
        rng = np.random.default_rng([seed, 7])
        distinct = _distinct(X, present)
        if len(distinct) == 1:
            raise ValueError(
                "The data do not vary: all rows of positive weight are the same. Check the steps "
                "that produce X."
            )
        row_size = X.nnz / X.shape[0] if issparse(X) else X.shape[1]
        size = int(np.clip(tuning.POOL_VALUES // max(row_size, 1), 2048, tuning.POOL_ROWS))
        pool = Coordinates(X[distinct[sample_rows(len(distinct), size, rng)]].astype(np.float64))
        check_rows_vary(without_nan(pool.X))

        medians = quantiles(pool.X, [0.5])[0]
        table = View("columns", Table(pool.X, medians))
        given = View("columns as given", Shortened.for_far_rows(pool[table]), table)
        standard = View("standardised columns", Standardized(pool[table]), table)
        width = pool[table].shape[1]
        shape = CITYBLOCK if width <= FEW_LABEL_CITYBLOCK else EXPONENTIAL
        if width <= tuning.RANKED_COLUMNS:
            robust = View("ranks", Ranks(pool[table]), table)
        else:
            robust = View("rows of length one", Shortened(1e-12), given)
        leading = View("leading axes", Linear.leading_axes(pool[standard], rng), standard)
        whitened = View("whitened columns", Linear.whitening(pool[leading]), leading)
        probe = pool.X[sample_rows(len(pool), PROBE_ROWS, rng)]
        size = np.clip(KEPT_VALUES // max(row_size, 1), PROBE_ROWS, KEPT_ROWS)
        sample = pool.X[sample_rows(len(pool), int(size), np.random.default_rng(seed))]
        filled = View("columns", Filled(medians))
        geometry = cls(probe, sample, filled, given, standard, robust, shape, leading, whitened)
        for view in (given, standard, robust):
            geometry.slow.append(_slow_view(view, pool[view], seed))
            bar.update()
        geometry.mixtures = geometry.fitted(geometry._recipes())
        return geometry

    def fitted(self, recipes: list[Recipe], probe: Coordinates | None = None) -> list[Mixture]:
        """Return the mixture of each recipe that has any view. Equal kernels are shared."""
        kernels = {(k.view, k.shape): k for mixture in self.mixtures for k in mixture}
        probe, mixtures = probe or Coordinates(self.probe), []
        for recipe in recipes:
            mixture = {}
            for view, shape, share in recipe:
                if view is not None:
                    if (view, shape) not in kernels:
                        kernels[view, shape] = Kernel.fit(view, shape, probe)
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

        Classes often follow clusters. Values more often follow trends, in any direction.
        """
        blend, plain, _, whitened, *_ = self.mixtures
        return mix([blend, plain], [1, 1]) if is_classes else mix([plain, whitened], [2, 1])

    def around(self, basis: View) -> list[Recipe]:
        """Return a basis by itself, and beside the plain geometry."""
        return [[(basis, LINEAR, 1), (basis, GAUSSIAN, 0.3)], [(basis, LINEAR, 4), *self.plain()]]

    def __getstate__(self) -> State:
        # A stored record cannot be the key of a dict.
        return {**vars(self), "mixtures": [list(mixture.items()) for mixture in self.mixtures]}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state, mixtures=[dict(items) for items in state["mixtures"]])

    def _recipes(self) -> list[Recipe]:
        of_given, of_standard, of_robust = self.slow
        slow = [(view, LINEAR, 1) for view in self.slow]
        return [
            [*self.plain(), (of_standard, LINEAR, 2), (of_robust, LINEAR, 2)],
            self.plain(),
            [(self.given, LINEAR, 0.4), (self.given, GAUSSIAN, 1), (of_given, LINEAR, 1)],
            [(self.whitened, LINEAR, 1), (self.whitened, GAUSSIAN, 1)],
            [*slow, (of_robust, EXPONENTIAL, 1)],
            *([one] for one in slow),
        ]


def without_nan(X: Matrix) -> Matrix:
    """Return X with a number in place of NaN, so that rows with the same gaps can be equal."""
    if X.dtype.kind != "f" or not np.isnan(X.min()):
        return X
    return Filled(np.full(X.shape[1], -math.e * math.pi))(X)


def _distinct(X: Matrix, present: Array | None) -> Array:
    """Return one row number for each set of equal rows, in an order that follows their values."""
    first = find_copies(without_nan(X), present)[0]
    return first if present is None else present[first]


def _slow_view(view: View, Z: Matrix, seed: int) -> View | None:
    if len(find_copies(Z)[0]) < FEWEST_POOL_ROWS:
        return None
    with warnings.catch_warnings():
        # These pairs are the model's own guess, and the labels judge it.
        warnings.simplefilter("ignore", PairsWarning)
        basis = Basis(slow_functions(), by_direction=True).fitted(Z, None, {}, seed)
    return View(f"slow functions of {view.name}", basis, view)
