"""The measurements on held-out pairs from which `diagnose` draws its conclusions."""

import numpy as np
from scipy import stats

from .._compute import sample_rows, to_dense
from .._typing import Array, Matrix
from ..decomposition import Inspection
from ..kernels import ImpossibleView
from ._held_out import PairAverager, PairedRows, squares

#: How many input columns, and how many random functions of the kernel, serve as controls.
_N_CONTROLS = 24
#: A smaller correlation is of no use, even if it is statistically significant.
FAINT = 0.05
#: A component has collapsed if it keeps less than this share of its variance.
FLAT = 0.05
#: Findings rest on this many components, since the last ones of any fit are noisy and weigh little.
N_LEADING = 8


class Evidence:
    """What a fit's components and some controls do on random held-out pairs.

    Arrays have an entry for each component. A function's correlation is that between its values on
    the two members of a pair. `fitted` holds the components' correlations on the training pairs,
    `held_out` those on the held-out pairs, and `error` the standard errors of the latter.
    """

    def __init__(
        self, fit: Inspection, paired: PairedRows, n_pairs: int, rng: np.random.Generator
    ) -> None:
        first, second, ends = _evaluate(fit, paired, n_pairs, rng)
        gaps, spread = squares(first, second)
        averager, d = PairAverager(ends, paired), len(fit.basis)
        self.n_units, self.is_sparser = averager.n_units, paired.is_sparser

        # Without centring, E f² = 1 includes the squared mean.
        squared_mean = np.minimum(fit.basis.mean**2, 1)
        fitted_variance = np.maximum(1 - squared_mean, 1e-6)
        self.is_constant = squared_mean > 0.99
        #: The numbers of the first components that are not the constant.
        self.leading = np.flatnonzero(~self.is_constant)[:N_LEADING]
        self.fitted = np.clip((fit.basis.invariance - squared_mean) / fitted_variance, -1, 1)
        mean_square = spread[:, :d] + squared_mean
        self.discrepancy, self.standard_error = averager.ratio(gaps[:, :d], mean_square)
        self.variance = spread[:, :d].mean(axis=0) / fitted_variance
        # In a blend the linear kernel keeps the components varied even on rows where the slow
        # functions are flat. So the variance of the slow functions is measured separately.
        some = paired.rows.X[:: len(paired.rows) // 256 + 1]
        slow_variance = fit.slow_variance(fit.pairing.view(some, np.random.default_rng(0)))
        if slow_variance < FLAT:
            self.variance = np.minimum(self.variance, slow_variance)

        ratio, error = averager.ratio(gaps, spread)
        varies = spread.mean(axis=0) > 1e-12 * np.mean(first**2, axis=0)
        value, error = np.where(varies, 1 - ratio / 2, 0), np.where(varies, error / 2, 0)
        self.held_out, self.error = value[:d], error[:d]
        controls = d + np.flatnonzero(varies[d:])
        #: Whether a component or a control correlates by more than chance.
        self.has_signal = any(self._is_clear(value[j], error[j]) for j in (slice(d), controls))
        inputs = controls[controls >= d + _N_CONTROLS]
        #: The correlation of the input columns taken together, or 0 where they are only ids.
        self.inputs = 1 - gaps[:, inputs].sum() / spread[:, inputs].sum() / 2 if len(inputs) else 0

    def margin(self, n_tests: int = 1) -> float:
        """Return the t value that the largest of `n_tests` exceeds by chance once in 200 times."""
        return float(stats.t.isf(0.005 / max(n_tests, 1), max(self.n_units - 1, 1)))

    def _is_clear(self, value: Array, error: Array) -> bool:
        # Heavy tails make chance exceed the nominal margin about five times too often.
        return bool((value > np.maximum(self.margin(5 * len(value)) * error, FAINT)).any())


def _evaluate(
    fit: Inspection, paired: PairedRows, n_pairs: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Evaluate the components, random functions of the kernel and input columns, in that order.

    The last two are the controls. The fit did not choose them, so they show what the pairs share
    even if every component has memorised the training pairs.
    """
    project = fit.unit_projection()
    project.coef = np.hstack([project.coef, rng.standard_normal((len(project.coef), _N_CONTROLS))])
    project.offset = np.r_[project.offset, np.zeros(_N_CONTROLS)]
    sample = paired.rows.X[sample_rows(len(paired.rows), 256, rng)]
    varying = np.flatnonzero(to_dense(sample.max(axis=0)) > to_dense(sample.min(axis=0)))
    # Input columns cannot serve as controls if they are ids, or if a pair joins two tables.
    n_inputs = 0 if fit.features.family == "states" or fit.has_two_views else _N_CONTROLS
    columns = varying[sample_rows(len(varying), n_inputs, rng)]

    def on_views(views: Matrix) -> Array:
        return np.hstack([project.of_views(views), to_dense(views[:, columns])])

    try:
        return paired.evaluate(on_views, n_pairs, rng, fit.features.n_features)
    except ImpossibleView as refusal:
        raise ValueError(
            "Some views of these rows could not have come from any source of the exact kernel, so "
            "their features do not exist. Make every view possible, as MultinomialSampling does "
            "with floor > 0, and fit again."
        ) from refusal
