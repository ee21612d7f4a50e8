"""The measurements on held-out pairs from which `diagnose` draws its conclusions."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from .._utils import Array, Matrix, sample_rows, to_dense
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


@dataclass
class Evidence:
    """What was measured on held-out pairs. Arrays have an entry for each component.

    A function's correlation is that between its values on the two members of a pair. `fitted` holds
    the components' correlations on the training pairs, `held_out` those on the held-out pairs, and
    `error` the standard errors of the latter.
    """

    discrepancy: Array
    standard_error: Array
    variance: Array
    is_constant: Array
    fitted: Array
    held_out: Array
    error: Array
    #: The correlation of the input columns taken together, or 0 where they are only ids.
    inputs: float
    #: Whether a component or a control correlates by more than chance.
    has_signal: bool
    n_units: int
    #: Why `fitted` and `held_out` would differ even for a perfect fit, if they would.
    caveat: str | None

    @property
    def leading(self) -> Array:
        """The numbers of the first components that are not the constant."""
        return np.flatnonzero(~self.is_constant)[:N_LEADING]


def margin(n_units: int, n_tests: int = 1) -> float:
    """Return the t value that the largest of `n_tests` exceeds by chance once in 200 times."""
    return float(stats.t.isf(0.005 / max(n_tests, 1), max(n_units - 1, 1)))


def gather(fit: Inspection, paired: PairedRows, n_pairs: int, rng: np.random.Generator) -> Evidence:
    """Evaluate the components and the controls on random pairs.

    The controls are functions that the fit did not choose: they show what the pairs share even if
    every component has memorised the training pairs.
    """
    basis, project, d = fit.basis, fit.unit_projection(), len(fit.basis)
    random = rng.standard_normal((len(project.coef), _N_CONTROLS))
    project.coef = np.hstack([project.coef, random])
    project.offset = np.r_[project.offset, np.zeros(_N_CONTROLS)]
    # Input columns cannot serve as controls if they are ids, or if a pair joins two tables.
    n_inputs = 0 if fit.features.family == "states" or fit.has_two_views else _N_CONTROLS
    columns = _varying_columns(paired.rows.X, n_inputs, rng)

    def evaluate(views: Matrix) -> Array:
        return np.hstack([project.of_views(views), to_dense(views[:, columns])])

    try:
        first, second, ends = paired.evaluate(evaluate, n_pairs, rng, fit.features.n_features)
    except ImpossibleView as refusal:
        raise ValueError(
            "Some views of these rows could not have come from any source of the exact kernel, so "
            "their features do not exist. Make every view possible, as MultinomialSampling does "
            "with floor > 0, and fit again."
        ) from refusal
    gaps, spread = squares(first, second)
    averager = PairAverager(ends, paired)
    ratio, error = averager.ratio(gaps, spread)
    varies = spread.mean(axis=0) > 1e-12 * np.mean(first**2, axis=0)
    value, error = np.where(varies, 1 - ratio / 2, 0), np.where(varies, error / 2, 0)
    # Without centring, E f² = 1 includes the squared mean.
    squared_mean = np.minimum(basis.mean**2, 1)
    fitted_variance = np.maximum(1 - squared_mean, 1e-6)
    discrepancy, standard_error = averager.ratio(gaps[:, :d], spread[:, :d] + squared_mean)
    controls = varies & (np.arange(len(varies)) >= d)
    inputs = varies & (np.arange(len(varies)) >= d + _N_CONTROLS)
    input_variance = spread[:, inputs].sum()
    variance = spread[:, :d].mean(axis=0) / fitted_variance
    # In a blend the linear kernel keeps the components varied even on rows where the slow
    # functions are flat. So the variance of the slow functions is measured separately.
    X = paired.rows.X
    some = fit.pairing.view(X[:: X.shape[0] // 256 + 1], np.random.default_rng(0))
    if (slow_variance := fit.slow_variance(some)) < FLAT:
        variance = np.minimum(variance, slow_variance)

    def is_clear(tested: Array | slice) -> bool:
        # Heavy tails make chance exceed the nominal margin about five times too often.
        bar = margin(averager.n_units, 5 * len(value[tested])) * error[tested]
        return bool((value[tested] > np.maximum(bar, FAINT)).any())

    return Evidence(
        discrepancy=discrepancy,
        standard_error=standard_error,
        variance=variance,
        is_constant=squared_mean > 0.99,
        fitted=np.clip((basis.invariance - squared_mean) / fitted_variance, -1, 1),
        held_out=value[:d],
        error=error[:d],
        inputs=float(1 - gaps[:, inputs].sum() / input_variance / 2) if inputs.any() else 0.0,
        has_signal=is_clear(slice(d)) or is_clear(controls),
        n_units=averager.n_units,
        caveat=_caveat(paired),
    )


def _varying_columns(X: Matrix, size: int, rng: np.random.Generator) -> Array:
    sample = X[sample_rows(X.shape[0], 256, rng)]
    varying = np.flatnonzero(to_dense(sample.max(axis=0)) > to_dense(sample.min(axis=0)))
    return varying[sample_rows(len(varying), size, rng)]


def _caveat(paired: PairedRows) -> str | None:
    if paired.is_sparser:
        return (
            "Neighbours among these rows may lie further apart than they did in the fit, which "
            "raises every discrepancy, so overfitting is reported only where it is gross."
        )
    return None
