"""Diffusion as augmentation, whose contrastive eigenpairs are known exactly."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats
from sklearn.base import clone

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn import diffusion as d
from contrastive_sklearn.augment import FiniteAugmenter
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
    # A finite grid cuts off the tails, which lowers the third eigenvalue: by 0.009 at this size.
    X = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)[:, None]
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


def repair(name, W):
    """Return sources and an augmenter whose pairs keep the eigenfunctions of the walk on W."""
    if name == "lazy":  # A source is an edge, and a view is either of its ends.
        i, j = np.nonzero(np.triu(W))
        table, counts = (np.eye(len(W))[i] + np.eye(len(W))[j]) / 2, W[i, j]
    else:  # A source is a node, and a view is one of its neighbours.
        table, counts = W / W.sum(axis=1, keepdims=True), W.sum(axis=1)
    return np.repeat(np.arange(len(table)), counts.astype(int))[:, None], FiniteAugmenter(table)


@pytest.mark.filterwarnings("ignore:.*disconnected classes")
@pytest.mark.parametrize(
    ("name", "expected"), [("lazy", [0.75, 0.75, 0.25, 0.25]), ("two-step", [1] + [0.25] * 4)]
)
def test_repaired_edges_of_a_ring_have_no_negative_eigenvalue(name, expected):
    X, pairs = repair(name, RING)
    model = ContrastiveKernelPCA(len(expected), pairs=pairs, weighting="unit").fit(X)
    assert_allclose(model.eigenvalues_, expected, atol=1e-9)
    assert np.linalg.eigvalsh(model.gram(NODES))[0] > -1e-9
    if name == "two-step":  # A bipartite graph splits into its two sides.
        first = model.transform(NODES)[:, 0]
        assert_allclose(first * first[0], [1, -1] * 3, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "change"), [("lazy", lambda nu: (1 + nu) / 2), ("two-step", np.square)]
)
@pytest.mark.parametrize(
    "model",
    [ContrastiveKernelPCA(), PositivePairEigenbasis(kernel="discrete", regularization=0)],
)
def test_repairs_keep_the_eigenfunctions_of_a_weighted_graph(model, name, change):
    W = np.zeros((5, 5))
    W[[0, 1, 2, 3, 0], [1, 2, 3, 4, 2]] = 3, 1, 2, 4, 1
    W += W.T
    nu, F = linalg.eigh(W / W.sum(), np.diag(W.sum(axis=1) / W.sum()))
    order = np.argsort(-change(nu))[1:]
    assert (np.diff(nu[order]) < 0).all() == (name == "lazy")  # Only laziness keeps the order.
    X, pairs = repair(name, W)
    model = clone(model).set_params(n_components=4, pairs=pairs, weighting="unit").fit(X)
    assert_allclose(model.eigenvalues_, change(nu[order]), atol=1e-9)
    found = model.transform(NODES[:5])
    assert_allclose(found * np.sign(found[0] * F[0, order]), F[:, order], atol=1e-7)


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
