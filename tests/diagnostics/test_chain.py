import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.augment import FeatureMasking, FiniteAugmenter
from contrastive_sklearn.diagnostics import PositivePairChain, sample_trajectory
from contrastive_sklearn.pairs import GraphPairs, GroupPairs

P_SOURCE = [0.5, 0.3, 0.2]
TABLE = np.array([[0.6, 0.3, 0.1, 0], [0.1, 0.4, 0.4, 0.1], [0, 0.1, 0.2, 0.7]])
SOURCES = np.repeat([0, 1, 2], [5, 3, 2])[:, None]


def step_frequencies(states, n_states):
    counts = np.zeros((n_states, n_states))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    return counts / counts.sum()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_toy_chain_has_the_brute_force_values(form):
    chain = PositivePairChain(P_SOURCE, form(TABLE))
    assert_allclose(chain.marginal, [0.33, 0.29, 0.21, 0.17])
    assert_allclose(chain.kernel[0, [0, 3]], [1.6804407713, 0.0534759358], atol=1e-9)
    assert_allclose(chain.eigenvalues, [1, 0.5971299018, 0.1695955972, 0], atol=1e-9)
    assert chain.discrepancy([0, 1, 2, 3]) == pytest.approx(1.016)


@pytest.mark.parametrize("seed", range(12))
def test_eigenfunctions_diagonalise_any_chain(seed):
    rng = np.random.default_rng(seed)
    table = rng.random((5, 9)) * (rng.random((5, 9)) < 0.15)
    table[np.arange(5), rng.integers(9, size=5)] += 0.1
    chain = PositivePairChain(rng.dirichlet(np.ones(5)), table / table.sum(axis=1, keepdims=True))
    f, lam, p = chain.eigenfunctions, chain.eigenvalues, chain.marginal
    assert f.shape == (9, np.count_nonzero(p))
    assert_array_equal(f[:, 0], p > 0)
    assert_allclose((f.T * p) @ f, np.eye(len(lam)), atol=1e-10)
    assert_allclose(chain.joint @ f, p[:, None] * f * lam, atol=1e-10)
    assert_allclose((f * lam) @ f.T, chain.kernel, atol=1e-8)
    assert np.count_nonzero(lam > 1 - 1e-10) == chain.n_classes
    g = rng.normal(size=(9, 2))
    c = chain.expand(g)
    assert_allclose((f @ c)[p > 0], g[p > 0], atol=1e-9)
    brute = np.einsum("ab,abk->k", chain.joint, (g[:, None] - g) ** 2)
    assert_allclose(chain.discrepancy(g), brute, atol=1e-10)
    assert_allclose(2 * (1 - lam) @ c**2, brute, atol=1e-10)


def test_classes_ignore_sources_and_views_that_never_occur():
    table = [[0.5, 0.5, 0, 0], [0, 0, 1, 0], [0, 0.4, 0.3, 0.3]]
    chain = PositivePairChain([0.5, 0.5, 0], table)
    assert_array_equal(chain.classes, [0, 0, 1, -1])
    with pytest.raises(ValueError, match="never occurs"):
        chain.sample_trajectory(start=3)


def test_steps_of_a_trajectory_are_positive_pairs():
    chain = PositivePairChain(P_SOURCE, TABLE)
    walk = chain.sample_trajectory(6000, start=2, random_state=0)
    assert walk.views[0] == 2
    assert_allclose(step_frequencies(walk.views, 4), chain.joint, atol=0.02)
    assert (TABLE[walk.source_ids[:-1], walk.views[1:]] > 0).all()


@pytest.mark.parametrize("exact", [True, False])
def test_a_fitted_estimator_walks_the_same_chain(exact):
    chain = PositivePairChain(P_SOURCE, TABLE)
    model = PositivePairEigenbasis(2, kernel="discrete", regularization=0)
    model = ContrastiveKernelPCA(2) if exact else model
    model.set_params(pairs=FiniteAugmenter(TABLE)).fit(SOURCES)
    walk = sample_trajectory(model, None if exact else SOURCES, n_steps=1000, random_state=0)
    views = walk.views[:, 0].astype(int)
    assert_allclose(step_frequencies(views, 4), chain.joint, atol=0.05)
    assert_allclose(np.abs(walk.features), np.abs(chain.eigenfunctions[views, 1:3]), atol=1e-6)
    assert (TABLE[walk.sources[:-1, 0].astype(int), views[1:]] > 0).all()
    if exact:
        assert_allclose(walk.posteriors, chain.posterior[views], atol=1e-12)


def test_a_walk_follows_the_weights_of_a_graph():
    W = np.array([[2.0, 1, 0], [1, 0, 4], [0, 4, 1]])
    X = np.arange(3)[:, None]
    model = PositivePairEigenbasis(2, pairs=GraphPairs(W), kernel="discrete").fit(X)
    walk = sample_trajectory(model, X, n_steps=4000, random_state=0)
    assert_allclose(step_frequencies(walk.source_ids, 3), W / W.sum(), atol=0.03)


def test_walks_stay_in_their_class():
    rng, groups = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 2)) + 50 * groups[:, None]
    for model in [ContrastiveKernelPCA(2), PositivePairEigenbasis(2, pairs=GroupPairs())]:
        model.set_params(random_state=0).fit(X, groups=groups)
        walk = sample_trajectory(model, X, groups=groups, start=1, random_state=0)
        assert (walk.views > 25).all()
        assert len(np.unique(walk.views, axis=0)) > 10


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="Divide counts"):
        PositivePairChain([5, 3, 2], TABLE)
    with pytest.raises(ValueError, match="each of the 3 rows"):
        PositivePairChain([0.5, 0.5], TABLE)
    with pytest.raises(ValueError, match="transpose"):
        PositivePairChain([0.25] * 4, TABLE.T)
    with pytest.raises(ValueError, match="each of the 4 views"):
        PositivePairChain(P_SOURCE, TABLE).expand([1, 2, 3])
    X = np.random.default_rng(0).normal(size=(60, 6))
    model = PositivePairEigenbasis(2, pairs=FeatureMasking(0.2), n_landmarks=20, n_views=4).fit(X)
    with pytest.raises(ValueError, match="Pass the rows"):
        sample_trajectory(model)
    with pytest.raises(ValueError, match="FeatureMasking has no likelihood"):
        sample_trajectory(model, X)
