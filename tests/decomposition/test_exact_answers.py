import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermeval
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.augment import FiniteAugmenter, GaussianNoise
from contrastive_sklearn.pairs import GraphPairs, GroupPairs, sample_pairs

TRANSITION = np.array([[0.6, 0.3, 0.1, 0], [0.1, 0.4, 0.4, 0.1], [0, 0.1, 0.2, 0.7]])
PRIOR = np.array([0.5, 0.3, 0.2])
SOURCES = np.repeat([0, 1, 2], [5, 3, 2])[:, None]
VIEWS = np.arange(4)[:, None]
JOINT = TRANSITION.T @ np.diag(PRIOR) @ TRANSITION
MARGINAL = JOINT.sum(axis=1)
EIGENVALUES = np.array([1, 0.5971299018, 0.1695955972, 0])
TOY = {"pairs": FiniteAugmenter(TRANSITION), "center": False, "weighting": "unit"}


@pytest.mark.parametrize(
    "estimator",
    [
        PositivePairEigenbasis(4, kernel="discrete", regularization=0, **TOY),
        PositivePairEigenbasis(3, kernel="exact", regularization=0, **TOY),
        ContrastiveKernelPCA(3, **TOY),
    ],
    ids=["discrete", "eigenbasis-exact", "pca"],
)
def test_toy_chain(estimator):
    F = estimator.fit(SOURCES).transform(VIEWS)
    d = estimator.n_components
    assert_allclose(estimator.eigenvalues_, EIGENVALUES[:d], atol=1e-9)
    assert_allclose(F.T * MARGINAL @ F, np.eye(d), atol=1e-9)
    assert_allclose(JOINT / MARGINAL[:, None] @ F, F * EIGENVALUES[:d], atol=1e-9)
    assert_allclose(F[:, 0], 1, atol=1e-9)


def test_toy_kernel_posterior_and_loadings():
    with pytest.warns(UserWarning, match="only 3 components"):
        pca = ContrastiveKernelPCA(4, **TOY).fit(SOURCES)
    K, posterior = pca.gram(VIEWS), pca.posterior(VIEWS)
    assert_allclose([K[0, 0], K[0, 3]], [1.6804407713, 0.0534759358], atol=1e-9)
    assert_allclose(pca.gram(VIEWS[:2], VIEWS), (JOINT / np.outer(MARGINAL, MARGINAL))[:2])
    assert_allclose(posterior, TRANSITION.T * PRIOR / MARGINAL[:, None])
    projections = posterior / np.sqrt(PRIOR) @ pca.source_components_.T
    assert_allclose(projections, pca.transform(VIEWS) * np.sqrt(EIGENVALUES[:3]), atol=1e-9)
    assert not hasattr(ContrastiveKernelPCA(kernel="rbf"), "posterior")


@pytest.mark.parametrize(
    ("landmarks", "expected"),
    [([0, 3], [0.8865915624, 0.5971293571]), ([0, 1, 3], EIGENVALUES[:3])],
)
def test_nystrom_of_the_toy_kernel(landmarks, expected):
    exact = ContrastiveKernelPCA(3)
    pca = ContrastiveKernelPCA(len(expected), kernel=exact.set_params(n_components=2), **TOY)
    pca.set_params(landmarks=VIEWS[landmarks]).fit(SOURCES)
    assert_allclose(pca.eigenvalues_, expected, atol=1e-9)
    assert exact.pairs is None


@pytest.mark.parametrize("center", [False, True])
def test_score_equals_its_definition(center):
    pca = ContrastiveKernelPCA(3 - center, **TOY | {"center": center}).fit(SOURCES)
    k = JOINT / np.outer(MARGINAL, MARGINAL) - 1
    P = TRANSITION[SOURCES[:, 0]]
    between = P @ k**2 @ P.T
    expected = 2 * np.sum(JOINT * k) - between[~np.eye(10, dtype=bool)].mean()
    assert pca.score(SOURCES) == pytest.approx(expected, abs=1e-9)
    weighted = pca.score(np.vstack([SOURCES, [[2]]]), sample_weight=[3] * 10 + [0])
    assert weighted == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [PositivePairEigenbasis(3, n_landmarks=100), ContrastiveKernelPCA(3, n_landmarks=600)],
    ids=repr,
)
def test_gaussian_noise_gives_hermite_functions(estimator):
    from scipy.stats import norm

    n = 600 if isinstance(estimator, ContrastiveKernelPCA) else 20000
    X = norm.ppf((np.arange(n) + 0.5) / n)[:, None]
    estimator.set_params(pairs=GaussianNoise(0.5), weighting="unit", random_state=0).fit(X)
    assert_allclose(estimator.eigenvalues_, [0.8, 0.64, 0.512], atol=0.04)

    held_out = np.random.default_rng(1).normal(size=(20000, 1))
    a, b = sample_pairs(GaussianNoise(0.5), held_out, n_pairs=20000, random_state=2)
    A, B = estimator.transform(a), estimator.transform(b)
    for j in range(3):
        hermite = hermeval(a[:, 0] / np.sqrt(1.25), np.eye(4)[j + 1])
        assert abs(np.corrcoef(A[:, j], hermite)[0, 1]) > [0.99, 0.95, 0.8][j]
    assert_allclose(((A - B) ** 2).mean(axis=0), 2 - 2 * estimator.eigenvalues_, atol=0.1)
    # The score averages fourth powers of a cubic, so its deviation is 0.013 even on this many rows.
    many = np.random.default_rng(1).normal(size=(200_000, 1))
    assert estimator.score(many) == pytest.approx(0.64 + 0.64**2 + 0.512**2, abs=0.1)


def test_star_graph_with_loops_solves_the_chain():
    W = np.diag([0.5, 1.0, 0.0, 2.0, 0.3])
    W[0, 1:] = W[1:, 0] = [1, 2, 3, 0.25]
    basis = PositivePairEigenbasis(
        4, pairs=GraphPairs(W), kernel="discrete", regularization=0, weighting="unit"
    )
    F = basis.fit_transform(np.arange(5)[:, None])
    degree = W.sum(axis=1)
    assert_allclose(W / degree[:, None] @ F, F * basis.eigenvalues_, atol=1e-9)
    assert_allclose(F.T * degree / degree.sum() @ F, np.eye(4), atol=1e-9)


def test_cycle_is_ordered_by_signed_eigenvalue():
    W = linalg.circulant([0, 1, 0, 0, 0, 1])
    basis = PositivePairEigenbasis(
        6, pairs=GraphPairs(W), kernel="discrete", regularization=0, center=False
    ).fit(np.arange(6)[:, None])
    assert_allclose(basis.eigenvalues_, [1, 0.5, 0.5, -0.5, -0.5, -1], atol=1e-9)


@pytest.mark.parametrize("working_memory", [1024, 0.002])
def test_groups_match_all_pairs_written_out(working_memory):
    from sklearn import config_context

    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(7), [1, 2, 2, 3, 7, 7, 60]))
    X = rng.normal(size=(7, 3))[groups] + rng.normal(size=(len(groups), 3))
    same = (groups[:, None] == groups) & ~np.eye(len(groups), dtype=bool)
    J = same / np.maximum(same.sum(axis=1, keepdims=True), 1)
    J /= J.sum()
    Z = X - J.sum(axis=1) @ X
    expected = linalg.eigvalsh(Z.T @ J @ Z, Z.T * J.sum(axis=1) @ Z)[::-1]
    with config_context(working_memory=working_memory):
        for pairs in (GroupPairs(), GraphPairs(J)):
            basis = PositivePairEigenbasis(3, pairs=pairs, kernel="linear", regularization=0)
            assert_allclose(basis.fit(X, groups=groups).eigenvalues_, expected, atol=1e-10)


def test_a_given_kernel_gives_kernel_pca():
    X = np.random.default_rng(0).normal(size=(40, 3)) * [3, 2, 1]
    X = np.repeat(X, 2, axis=0) + np.random.default_rng(1).normal(size=(80, 3)) / 3
    groups = np.arange(80) // 2
    options = {"pairs": GroupPairs(), "kernel_params": {"gamma": 0.1}, "weighting": "unit"}
    ours = ContrastiveKernelPCA(4, kernel="rbf", **options).fit(X, groups=groups)
    theirs = KernelPCA(4, kernel="rbf", gamma=0.1).fit(X)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_ / 80, rtol=1e-6)
    scaled = ours.transform(X) * np.sqrt(ours.eigenvalues_)
    assert_allclose(np.abs(scaled), np.abs(theirs.transform(X)), atol=1e-5)
    assert_allclose(ours.gram(X), rbf_kernel(X, gamma=0.1), atol=1e-6)
    limit = PositivePairEigenbasis(4, regularization=1e8, **options).fit(X, groups=groups)
    assert_allclose(limit.transform(X), ours.transform(X), atol=1e-3)
