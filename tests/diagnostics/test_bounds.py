import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from sklearn.linear_model import QuantileRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.datasets import make_finite_chain
from contrastive_sklearn.diagnostics import (
    NormBoundedRegressor,
    PositivePairChain,
    chain_spectrum,
    risk_bound,
    suggest_dimension,
    worst_case_discrepancy,
    worst_case_error,
)

TOY = [1, 0.5971299018, 0.1695955972, 0]


def random_chain(rng, n_sources=7, n_views=6):
    table = rng.dirichlet(np.full(n_views, 0.4), n_sources)
    return PositivePairChain(rng.dirichlet(np.full(n_sources, 3)), table)


def worst_cases(chain, F, epsilon):
    """Solve both maximisations for the span of F, with no use of the chain's eigenpairs."""
    D = np.diag(chain.marginal)
    L = 2 * (D - chain.joint)
    discrepancy = linalg.eigvalsh(F.T @ L @ F, F.T @ D @ F)[-1]
    residual = D - D @ F @ np.linalg.solve(F.T @ D @ F, F.T @ D)
    if residual.sum() > 1e-14:  # Any multiple of the constant is a target.
        return discrepancy, np.inf
    return discrepancy, epsilon * linalg.eigvalsh(residual[1:, 1:], L[1:, 1:])[-1]


@pytest.mark.parametrize("seed", range(10))
def test_the_eigenbasis_attains_the_worst_cases_and_no_subspace_beats_them(seed):
    rng = np.random.default_rng(seed)
    chain = random_chain(rng)
    for d in range(1, 6):
        best = np.array([worst_case_discrepancy(chain, d), worst_case_error(chain, d, epsilon=0.3)])
        leading = chain.eigenfunctions[:, :d]
        assert_allclose(worst_cases(chain, leading, 0.3), best, atol=1e-9)
        for distance in np.geomspace(1e-3, 1e3, 20):
            F = leading + distance * rng.normal(size=leading.shape)
            assert (worst_cases(chain, F, 0.3) >= best - 1e-9).all()
            F[:, 0] = 1  # With the constant in it, the rival's error is finite.
            assert (worst_cases(chain, F, 0.3) >= best - 1e-9).all()


def test_reference_values():
    assert worst_case_discrepancy(TOY, 2) == pytest.approx(0.8057401964)
    assert worst_case_error(TOY, 2, epsilon=1) == pytest.approx(0.6021162680)
    assert worst_case_error([1, 1, 0.5], 1, epsilon=0) == np.inf
    options = {"epsilon": 0.1, "n_labels": 100, "coef_norm": 1.5}
    spectrum = [1, 0.9, 0.8, 0.7, 0.5]
    assert risk_bound(spectrum, 4, sharp=False, **options) == pytest.approx(2.1162277660)
    assert risk_bound(spectrum, **options)[3] == pytest.approx(1.2162277660)


@pytest.mark.parametrize("center", [True, False])
def test_spectrum_of_an_estimator_counts_the_constant_once(center):
    task = make_finite_chain()
    model = ContrastiveKernelPCA(3 - center, pairs=task.augmenter, center=center).fit(task.data)
    assert_allclose(chain_spectrum(model), TOY[:3], atol=1e-9)
    assert worst_case_error(model, 2, epsilon=1) == pytest.approx(0.6021162680)


def test_spectrum_is_sorted_and_is_not_the_variances():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [30, 10, 3, 1]
    model = ContrastiveKernelPCA(4, kernel="linear", blend=0, random_state=0).fit(X)
    assert model.eigenvalues_[0] > 100
    assert 0.9 < chain_spectrum(model)[1] < 1
    with pytest.raises(ValueError, match="pass the estimator"):
        chain_spectrum(model.eigenvalues_)
    model = PositivePairEigenbasis(20, kernel="rbf", regularization=10, blend=0, random_state=0)
    model.fit(X)
    assert (np.diff(model.eigenvalues_) > 0).any()
    assert_allclose(chain_spectrum(model), [1, *sorted(model.eigenvalues_, reverse=True)])
    with pytest.raises(ValueError, match="chain_spectrum"):
        worst_case_discrepancy(model.eigenvalues_)


def test_suggested_dimension():
    spectrum = 0.9 ** np.arange(60)
    few, many = (suggest_dimension(spectrum, epsilon=0.1, n_labels=n) for n in (100, 10_000))
    by_hand = [0.2 * d**0.5 + (0.05 / (1 - 0.9**d)) ** 0.5 for d in range(1, 60)]
    assert 1 < few == np.argmin(by_hand) + 1 < many
    assert suggest_dimension(spectrum, epsilon=0.1, max_error=0.1) == 7  # 0.9^7 < 1/2 < 0.9^6
    with pytest.raises(ValueError, match="Fit more components"):
        suggest_dimension(spectrum, epsilon=0.1, max_error=0.01)
    with pytest.raises(ValueError, match="exactly one"):
        suggest_dimension(spectrum, epsilon=0.1)
    with pytest.raises(ValueError, match="infinite"):
        suggest_dimension([1, 1, 1], epsilon=0.1, n_labels=10)
    with pytest.raises(ValueError, match="from 1 to 59"):
        worst_case_error(spectrum, 60, epsilon=0.1)


def test_max_error_counts_what_the_radius_cuts_off():
    spectrum, options = 0.9 ** np.arange(60), {"epsilon": 0.1, "max_error": 0.1, "coef_norm": 2}
    assert suggest_dimension(spectrum, radius=2, **options) == 7
    # The radius costs 0.2², which leaves 0.06 for 0.05 / (1 − 0.9^d), and 0.9^18 < 1/6 < 0.9^17.
    assert suggest_dimension(spectrum, radius=1.8, **options) == 18
    with pytest.raises(ValueError, match="raise the radius"):
        suggest_dimension(spectrum, radius=1, **options)
    with pytest.raises(ValueError, match="radius must be"):
        suggest_dimension(spectrum, radius=-1, **options)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_loose_bound_gives_median_regression(scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(81, 4))
    y = X @ [1, -2, 0, 3] + 1 + rng.standard_cauchy(81)
    expected = QuantileRegressor(alpha=0).fit(X, y).predict(X)
    model = NormBoundedRegressor(1e4 * scale).fit(X, scale * y)
    assert_allclose(model.predict(X) / scale, expected, atol=1e-4)


@pytest.mark.parametrize("radius", [0.1, 1, 2])
def test_a_tight_bound_gives_the_best_point_of_the_circle(radius):
    rng = np.random.default_rng(1)
    x = rng.normal(size=50)
    y = 3 * x - 2 + rng.normal(size=50)

    def loss(angle):
        return np.abs(radius * (np.cos(angle) * x + np.sin(angle)) - y).mean()

    best = optimize.minimize_scalar(loss, bounds=(-1.5, 1), options={"xatol": 1e-10}).fun
    model = NormBoundedRegressor(radius).fit(x[:, None], y)
    assert np.hypot(model.coef_[0], model.intercept_) <= radius
    assert np.abs(model.predict(x[:, None]) - y).mean() == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(("d", "n", "radius"), [(2, 400, 1.2), (3, 20, 1.2), (3, 400, 0.3)])
def test_simulated_excess_risk_is_within_both_bounds(d, n, radius):
    rng = np.random.default_rng(0)
    table = np.exp(-0.5 * (np.arange(12)[:, None] - np.arange(12)) ** 2)
    chain = PositivePairChain(np.full(12, 1 / 12), table / table.sum(axis=1, keepdims=True))
    g, F = np.tanh(np.arange(12) - 5.5), chain.eigenfunctions[:, :d]
    noise = np.array([-0.05, 0, 0.05])  # Its median is 0, so g is the best predictor.

    def risk(prediction):
        return chain.marginal @ np.abs((prediction - g)[:, None] - noise).mean(axis=1)

    excess = []
    for _ in range(10):
        views = rng.choice(12, n, p=chain.marginal)
        model = NormBoundedRegressor(radius, fit_intercept=False)
        excess.append(
            risk(model.fit(F[views], g[views] + rng.choice(noise, n)).predict(F)) - risk(g)
        )
    options = {"epsilon": chain.discrepancy(g), "n_labels": n, "radius": radius}
    norm = np.linalg.norm(chain.expand(g)[:d])
    sharp = risk_bound(chain, d, coef_norm=norm, **options)
    assert sharp / 20 < np.mean(excess) <= sharp
    assert sharp < risk_bound(chain, d, coef_norm=norm, sharp=False, **options)
    if radius < norm:  # The term for too small a radius is needed.
        assert np.mean(excess) > risk_bound(chain, d, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([NormBoundedRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_wild_target_costs_the_norm_bounded_regressor_little():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    y = X @ [1, 2, 3] + 0.1 * rng.normal(size=50)
    wild = np.where(np.arange(50) == 0, 100 * y, y)
    assert NormBoundedRegressor(10).fit(X, wild).score(X, y) > 0.99
