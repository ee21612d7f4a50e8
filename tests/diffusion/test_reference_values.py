"""Kernels against values computed by brute force, to ten decimals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special
from sklearn.kernel_ridge import KernelRidge

from contrastive_sklearn import diffusion as d


def path(n):
    return np.eye(n, k=1) + np.eye(n, k=-1)


NORMALIZED = d.Graph(path(4), normalized=True)
S4, ADJACENT, E = d.SymmetricGroup(4), d.SymmetricGroup(4, "adjacent"), [0, 1, 2, 3]
P, Q = [0.5, 0.3, 0.2], [0.1, 0.2, 0.7]
WIDE = np.zeros((2, 5000))
WIDE[0, 0], WIDE[1, :2] = 1, (0.81, 0.19)

VALUES = [
    (d.Euclidean(), d.Heat(0.7), [0], [1], 0.2359070261),
    (d.Graph(path(4)), d.Heat(0.5), [0], [0], 0.6736706866),
    (d.Graph(path(4)), d.Heat(0.5), [0], [3], 0.0102690340),
    (d.CompleteGraph(5), d.Heat(0.3), [1], [1], 0.3785041281),
    (d.CompleteGraph(5), d.Heat(0.3), [1], [4], 0.1553739680),
    (d.Cycle(6), d.Heat(0.5), [2], [2], 0.4657761538),
    (d.Cycle(6), d.Heat(0.5), [5], [2], 0.0163106196),
    (d.Product([d.Graph(path(2)), d.Graph(path(3))]), d.Heat(0.5), [0, 0], [1, 2], 0.0212570650),
    (d.Hamming(2), d.Heat(0.5), [0, 0, 0], [1, 1, 0], 0.0683215430),
    (d.Hamming(4), d.Heat(0.25), [0, 0, 0], [3, 1, 0], 0.0131338161),
    (d.RegularTree(3), d.Heat(0.5), [2, 1], [2, 1], 0.3159532201),
    (d.RegularTree(3), d.Heat(0.5), [2, 1], [2, -1], 0.1365569461),
    (d.RegularTree(3), d.Heat(0.5), [2, 1], [2, 0], 0.0321933616),
    (NORMALIZED, d.Heat(0.5), [0], [1], 0.2212194853),
    (NORMALIZED, d.RandomWalk(3, 2), [0], [1], 2.6516504294),
    (NORMALIZED, d.RegularizedLaplacian(1), [0], [1], 0.2199887764),
    (S4, d.Heat(0.25), E, E, 0.2696350095),
    (S4, d.Heat(0.25), E, [3, 1, 2, 0], 0.0686602252),
    (S4, d.Heat(0.25), E, [1, 2, 3, 0], 0.0105241857),
    (ADJACENT, d.Heat(0.5), E, E, 0.3172577434),
    (ADJACENT, d.Heat(0.5), E, [1, 0, 2, 3], 0.1418840306),
    (ADJACENT, d.Heat(0.5), E, [0, 2, 1, 3], 0.1369365023),
    (d.Sphere(), d.Heat(0.25), [1, 0, 0], [1, 3**0.5, 0], 0.1274037413),
    (d.Sphere(3), d.Heat(0.25), [1, 0, 0, 0], [1, 1, 1, 1], 0.0931300005),
    (d.Simplex(form="lafferty-lebanon"), d.Heat(1), P, Q, 0.7238530816),
    (d.Simplex(), d.Heat(1), P, [1, 2, 7], 0.7442149889),
    (d.Simplex(), d.Heat(0.006), *WIDE, 0.7595073700),
    (d.Simplex(), d.Heat(0.004), *WIDE, 0.0402485201),
]


@pytest.mark.parametrize(("space", "g", "x", "y", "expected"), VALUES)
def test_kernel_value(space, g, x, y, expected):
    assert_allclose(d.DiffusionKernel(space, g)([x], [y]), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("q", "t", "expected"), [(2, 0.5, 0.2135522670), (4, 0.25, 0.0902937484)])
def test_hamming_with_unit_diagonal(q, t, expected):
    kernel = d.DiffusionKernel(d.Hamming(q), d.Heat(t), normalize=True)
    assert_allclose(kernel([[0, 0, 0]], [[1, 1, 0]]), expected, rtol=0, atol=1e-9)


def test_tree_keeps_relative_accuracy_far_away():
    kernel = d.DiffusionKernel(d.RegularTree(3), d.Heat(0.5))
    assert_allclose(kernel([[0] * 10], [[1] * 10]), 8.952283195e-26, rtol=1e-9)


@pytest.mark.parametrize("degree", [2, 3, 6])
def test_tree_integral_matches_its_series_and_counts_walks(degree):
    X = np.where(np.tri(6, 5, -1), 0, -1)
    tree = d.RegularTree(degree)
    series = d.DiffusionKernel(tree, d.Heat(0.8), False)(X)
    assert_allclose(
        d.DiffusionKernel(tree, lambda mu: np.exp(-0.8 * mu), False)(X), series, atol=1e-13
    )
    lazy = d.DiffusionKernel(tree, d.RandomWalk(2, 2 * degree), False)(X)[0]
    assert_allclose(lazy, [degree**2 + degree, 2 * degree, 1, 0, 0, 0], atol=1e-11)


def test_regularisation_network_is_kernel_ridge():
    kernel = d.DiffusionKernel(d.Euclidean(), d.Heat(0.5), normalize=True)
    model = KernelRidge(alpha=3 * 1.0, kernel=kernel).fit([[0], [1], [2]], [1, 0, 2])
    assert_allclose(model.dual_coef_, [0.2502353862, -0.1151233754, 0.5089900450], atol=1e-9)


def test_only_the_series_is_positive_semidefinite_on_the_simplex():
    X = np.vstack([np.eye(3), 1 - np.eye(3)])
    approximate = d.DiffusionKernel(d.Simplex(form="lafferty-lebanon"), d.Heat(10))
    assert_allclose(np.linalg.eigvalsh(approximate(X))[0], -0.0076277459, atol=1e-9)
    assert_allclose(2 * np.sqrt(-10 * np.log(approximate([P], [Q]))), 1.1369552904, atol=1e-9)
    assert np.linalg.eigvalsh(d.DiffusionKernel(d.Simplex(), d.Heat(10))(X))[0] > -1e-14


def test_sphere_is_exact_where_the_gaussian_approximation_fails():
    X = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
    gaussian = np.exp(-(np.arccos(X @ X.T) ** 2) / 8)
    assert_allclose(np.linalg.eigvalsh(gaussian)[0], -0.1779929554, atol=1e-9)
    assert np.linalg.eigvalsh(d.DiffusionKernel(d.Sphere(), d.Heat(2))(X))[0] > 0
    leading = d.DiffusionKernel(d.Euclidean(), d.Heat(0.25))([[0, 0]], [[np.pi / 3, 0]])
    assert_allclose(leading, 0.1063146063, atol=1e-9)


@pytest.mark.parametrize("t", [1e-4, 0.01, 0.1, 1.0])
def test_sphere_matches_legendre_sums_and_the_wrapped_normal(t):
    angle = np.linspace(0, np.pi, 2001)
    X = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    degree = np.arange(800)
    weights = (2 * degree + 1) * np.exp(-t * degree * (degree + 1)) / (4 * np.pi)
    values = d.DiffusionKernel(d.Sphere(), d.Heat(t))(X[:1], X)[0]
    assert_allclose(values, np.polynomial.legendre.legval(X[:, 0], weights), atol=1e-11 * values[0])
    assert_allclose(integrate.simpson(2 * np.pi * values * X[:, 1], x=angle), 1, atol=1e-4)
    wrapped = np.exp(-((angle + 2 * np.pi * np.arange(-5, 6)[:, None]) ** 2) / (4 * t)).sum(axis=0)
    circle = d.DiffusionKernel(d.Sphere(), d.Heat(t))(X[:1, :2], X[:, :2])[0]
    assert_allclose(circle, wrapped / np.sqrt(4 * np.pi * t), atol=1e-11 * circle[0])


def test_sphere_takes_a_matern_filter():
    degree = np.arange(20000)
    weights = (2 * degree + 1) * (3.0 + degree * (degree + 1)) ** -2.5 / (4 * np.pi)
    value = d.DiffusionKernel(d.Sphere(), lambda mu: (3 + mu) ** -2.5)([[1, 0, 0]], [[3, 4, 0]])
    assert_allclose(value, np.polynomial.legendre.legval(0.6, weights), rtol=1e-9)


@pytest.mark.parametrize(
    ("alpha", "expected"), [(1, [0.9987209779, 1.0032596806]), (0, [0.8359186545, 1.4561614519])]
)
def test_density_correction_on_an_unevenly_sampled_circle(alpha, expected):
    u = 2 * np.pi * np.arange(400) / 400
    X = np.column_stack([np.cos(u + 0.5 * np.sin(u)), np.sin(u + 0.5 * np.sin(u))])
    fitted = d.DiffusionMap(epsilon=0.002, alpha=alpha).fit(X)
    assert_allclose(fitted.eigenvalues_, expected, rtol=0, atol=1e-9)


def test_pair_kernel_on_the_sphere_is_the_heat_kernel_at_twice_the_time():
    kernel = d.DiffusionKernel(d.Sphere(), d.Heat(2 * 0.25))
    assert_allclose(4 * np.pi * kernel([[1, 0, 0]], [[1, 3**0.5, 0]]), 1.5129932602, atol=1e-9)


def test_long_strings_need_no_enumeration():
    X = np.random.default_rng(0).integers(4, size=(6, 200))
    X[1:4, 3:] = X[0, 3:]
    closed = d.DiffusionKernel(d.Hamming(4), d.Heat(1.2), normalize=True)(X)
    summed = d.DiffusionKernel(d.Hamming(4), lambda mu: np.exp(-1.2 * mu), normalize=True)(X)
    assert_allclose(summed, closed, atol=1e-12)


@pytest.mark.parametrize("n", [10, 13])
def test_many_items_through_characters(n):
    group = d.SymmetricGroup(n)
    elements, sizes = d.conjugacy_classes(group)
    law = d.DiffusionKernel(group, d.Heat(0.1), False)(elements[:1], elements)[0] * sizes
    assert sizes.sum() == special.factorial(n, exact=True)
    assert_allclose(law.sum(), 1, atol=1e-9)
    # Each item moves on a complete graph, which gives the mean number of fixed points.
    fixed = (elements == np.arange(n)).sum(axis=1)
    assert_allclose(law @ fixed, 1 + (n - 1) * np.exp(-0.1 * n), atol=1e-8)
