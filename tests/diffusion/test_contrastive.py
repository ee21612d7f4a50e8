"""Diffusion as augmentation, whose contrastive eigenpairs are known exactly."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn import diffusion as d
from contrastive_sklearn.pairs import GraphPairs

FLIP = -np.log(0.8) / 2  # Each bit flips with probability 0.1.
CASES = [
    (d.Cycle(6), 0.25, [0.6065306597] * 2, [2.7946569230]),
    (d.Hamming([2] * 3), FLIP, [0.64] * 3 + [0.64**2] * 3 + [0.64**3], [4.410944, 0.968256]),
    (d.SymmetricGroup(4), 0.25, [0.1353352832] * 9, [2.5844853248]),
]
RING = np.roll(np.eye(6), 1, axis=0) + np.roll(np.eye(6), -1, axis=0)
NODES = np.arange(6)[:, None]


@pytest.mark.parametrize(("space", "t", "eigenvalues", "kernel"), CASES)
def test_both_estimators_recover_the_spectrum(space, t, eigenvalues, kernel):
    X, pairs = d.group_elements(space), d.Diffuse(space, t)
    exact = ContrastiveKernelPCA(len(eigenvalues), pairs=pairs).fit(X)
    assert_allclose(exact.eigenvalues_, eigenvalues, rtol=0, atol=1e-9)
    assert_allclose(exact.gram(X)[0, : len(kernel)], kernel, rtol=0, atol=1e-9)
    doubled = d.DiffusionKernel(space, d.Heat(2 * t))
    assert_allclose(pickle.loads(pickle.dumps(exact)).gram(X), len(X) * doubled(X), atol=1e-9)
    ritz = PositivePairEigenbasis(
        len(eigenvalues), pairs=pairs, kernel=doubled, regularization=0, weighting="unit"
    ).fit(X)
    assert_allclose(ritz.eigenvalues_, eigenvalues, rtol=0, atol=1e-9)
    F = d.DiffusionFeatures(space, len(eigenvalues), "unit").fit_transform(X)
    assert linalg.subspace_angles(F, ritz.transform(X)).max() < 1e-6


def test_sources_in_proportion_to_degree_on_a_normalised_graph():
    W = np.diag([1.0, 2, 0, 1])
    W[0, 1:] = W[1:, 0] = [1, 2, 3]
    degree = W.sum(axis=1)
    X = np.repeat(NODES[:4], degree.astype(int), axis=0)
    model = ContrastiveKernelPCA(3, pairs=d.Diffuse(d.Graph(W, True), 0.4)).fit(X)
    H = linalg.expm(-0.8 * (np.eye(4) - W / degree[:, None]))
    assert_allclose(model.gram(NODES[:4]), H * degree.sum() / degree, atol=1e-9)
    assert_allclose(model.eigenvalues_, np.sort(np.linalg.eigvals(H).real)[-2::-1], atol=1e-9)


def test_gaussian_sources_give_mehlers_kernel_and_hermite_polynomials():
    X = stats.norm.ppf((np.arange(600) + 0.5) / 600)[:, None]
    pairs = d.Diffuse(d.Euclidean(), 0.125)
    model = ContrastiveKernelPCA(3, pairs=pairs, weighting="unit", n_views=24, random_state=0).fit(
        X
    )
    assert_allclose(model.eigenvalues_, [0.8, 0.64, 0.512], atol=0.03)
    assert_allclose(model.gram([[0.5]], [[-1.0]]), 0.2816888590, atol=1e-4)
    for j, column in enumerate(model.transform(X).T, start=1):
        assert (
            abs(np.corrcoef(column, special.eval_hermitenorm(j, X[:, 0] / 1.25**0.5))[0, 1]) > 0.9
        )


def test_edges_as_pairs_have_signed_eigenvalues_and_heat_repairs_them():
    nu = np.array([0.5, 0.5, -0.5, -0.5, -1])
    options = {"kernel": "discrete", "regularization": 0}
    edges = PositivePairEigenbasis(5, pairs=GraphPairs(RING), **options).fit(NODES)
    assert_allclose(edges.eigenvalues_, nu, atol=1e-9)
    heat = PositivePairEigenbasis(5, pairs=d.Diffuse(d.Graph(RING, True), 0.3), **options)
    assert_allclose(heat.fit(NODES).eigenvalues_, np.exp(-0.6 * (1 - nu)), atol=1e-9)


def test_views_are_sampled_where_the_space_is_too_large_to_list():
    X = np.random.default_rng(0).integers(2, size=(3000, 14))
    pairs = d.Diffuse(d.Hamming(2), FLIP)
    model = PositivePairEigenbasis(14, pairs=pairs, kernel="linear", random_state=0).fit(X)
    assert_allclose(model.eigenvalues_.mean(), 0.64, atol=0.02)


@pytest.mark.parametrize("estimator", [ContrastiveKernelPCA, PositivePairEigenbasis])
@pytest.mark.parametrize(
    ("g", "weight"),
    [
        (d.Heat(), lambda mu: np.exp(-5 * mu)),
        (d.RandomWalk(3), lambda mu: (2 - mu) ** 3),
        (d.RegularizedLaplacian(2), lambda mu: 1 / (1 + 4 * mu)),
    ],
)
def test_filters_weight_the_contrastive_columns(estimator, g, weight):
    model = estimator(4, pairs=d.Diffuse(d.Cycle(6), 0.25), weighting=g, random_state=0)
    F = model.fit_transform(NODES)
    assert_allclose(np.mean(F**2, axis=0), weight(1 - model.eigenvalues_), rtol=1e-6)


@pytest.mark.parametrize("space", [d.Hamming(4), d.Euclidean()])
def test_the_default_walk_leaves_a_signal(space):
    X = np.random.default_rng(0).integers(4, size=(400, 30))
    model = PositivePairEigenbasis(2, pairs=d.Diffuse(space), kernel="linear", random_state=0)
    assert 0.3 < model.fit(X).eigenvalues_[0] < 0.95
