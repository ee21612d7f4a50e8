"""Fisher metrics against their closed forms."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from contrastive_sklearn import diffusion as d

LINE = (-np.inf, np.inf)


def normal(x, theta):
    return stats.norm.logpdf(x, *theta)


def shares(theta):
    return np.array([theta[0], (1 - theta[0]) * theta[1], (1 - theta[0]) * (1 - theta[1])])


@pytest.mark.parametrize(
    ("mean", "sigma"), [(0, 1), (-3, 0.2), (96, 0.01), (1e6, 1), (1e-20, 1), (0, 1e-8), (0, 1e8)]
)
def test_normal_distributions_wherever_they_lie(mean, sigma):
    G = pickle.loads(pickle.dumps(d.fisher_metric(normal, interval=LINE)))
    assert_allclose(G([mean, sigma]) * sigma**2, np.diag([1, 2]), atol=1e-7)


@pytest.mark.parametrize(
    ("family", "interval", "theta", "expected"),
    [
        (stats.cauchy, LINE, [37.7, 1], np.eye(2) / 2),
        (stats.laplace, LINE, [3000.3, 1], np.eye(2)),
        (stats.gamma, (0, np.inf), [0.1], [[special.polygamma(1, 0.1)]]),
        (stats.beta, (0, 1), [0.5, 3], np.diag(special.polygamma(1, [0.5, 3])) - 0.3303578),
    ],
)
def test_heavy_tails_kinks_and_poles(family, interval, theta, expected):
    G = d.fisher_metric(lambda x, theta: family.logpdf(x, *theta), interval=interval)
    assert_allclose(G(theta), expected, atol=1e-3)


def test_discrete_and_sampled_families():
    poisson = d.fisher_metric(lambda x, rate: stats.poisson.logpmf(x, rate), outcomes=range(99))
    assert_allclose([poisson(rate).item() for rate in (1e-7, 20)], [1e7, 0.05], rtol=1e-6)
    covariance = np.array([[2, 0.5], [0.5, 1]])
    G = d.fisher_metric(
        lambda x, mean: stats.multivariate_normal.logpdf(x, mean, covariance),
        sample=lambda mean: np.random.default_rng(0).multivariate_normal(mean, covariance, 20000),
    )
    assert_allclose(G([1, -2]), np.linalg.inv(covariance), atol=0.04)


def test_three_categories_agree_with_the_simplex_away_from_its_border():
    G = d.fisher_metric(lambda x, theta: np.log(shares(theta))[x], outcomes=range(3))
    space = d.Riemannian(G, [(0, 1), (0, 1)], n_cells=24)
    theta = np.random.default_rng(0).uniform([0.25, 0.4], [0.45, 0.6], (30, 2))
    expected = d.DiffusionKernel(d.Simplex(), d.Heat(0.03))(shares(theta.T).T)
    assert expected.min() < 0.2
    assert_allclose(d.DiffusionKernel(space, d.Heat(0.03), True)(theta), expected, atol=0.01)
    # The whole simplex is an eighth of a sphere of radius 2, with the even harmonics.
    mu = d.DiffusionFeatures(space, 5).fit(theta).eigenvalues_
    assert_allclose(mu, np.array([6, 6, 20, 20, 20]) / 4, rtol=0.015)


@pytest.mark.parametrize(
    ("log_density", "options", "message"),
    [
        (normal, {}, "exactly one"),
        (normal, {"interval": LINE, "outcomes": [0]}, "exactly one"),
        (normal, {"interval": (1, 0)}, "low < high"),
        (normal, {"interval": (0, np.inf)}, "add up to 0.84"),
        (normal, {"sample": lambda theta: np.linspace(2, 3, 99)}, "do not fit"),
        (normal, {"sample": [0.0]}, "must be a function"),
        (lambda x, theta: normal(x, -theta), {"interval": LINE}, "theta is valid"),
        (lambda x, theta: normal(x, theta).sum(), {"interval": LINE}, "one value for each"),
        (lambda x, theta: normal(x, theta[:1]), {"interval": LINE}, "derivative in parameter 1"),
        (lambda x, theta: stats.uniform.logpdf(x, *theta), {"interval": LINE}, "derivative"),
    ],
)
def test_a_bad_family_is_refused(log_density, options, message):
    with pytest.raises(ValueError, match=message):
        d.fisher_metric(log_density, **options)([1.0, 1.0])
