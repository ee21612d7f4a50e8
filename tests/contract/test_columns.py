"""The order, signs, scale and score of the columns, and the warnings about them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import ContrastiveKernelPCA, LeadingComponents, PositivePairEigenbasis
from contrastive_sklearn.augment import FiniteAugmenter, GaussianNoise, MultinomialSampling
from contrastive_sklearn.diffusion import Heat
from contrastive_sklearn.pairs import GraphPairs, GroupPairs, LabelPairs

TRIANGLES = linalg.block_diag(*[1 - np.eye(3)] * 3)
PATH = np.eye(7, k=1) + np.eye(7, k=-1)


def chain(n_components, adjacency, **params):
    params = {"kernel": "discrete", "regularization": 0, "weighting": "unit"} | params
    return PositivePairEigenbasis(n_components, pairs=GraphPairs(adjacency), **params)


def nodes(n):
    return np.arange(n)[:, None]


def test_the_first_columns_do_not_depend_on_how_many_there_are(make, X):
    many = make(50).fit(X)
    assert_allclose(make(5).fit_transform(X), many.transform(X)[:, :5], atol=1e-10)
    cut = make_pipeline(FrozenEstimator(many), LeadingComponents(5)).fit_transform(X)
    assert_array_equal(cut, many.transform(X)[:, :5])


def test_signs_survive_another_seed_and_row_order(make_closed_form, X):
    shuffled = np.random.default_rng(0).permutation(X)
    other = make_closed_form(8, random_state=1).fit(shuffled)
    assert_allclose(other.transform(X), make_closed_form(8).fit_transform(X), atol=1e-7)


@pytest.mark.parametrize("kernel", ["discrete", "rbf"])
def test_signs_on_a_symmetric_path_survive_row_order(kernel):
    basis = chain(5, PATH, kernel=kernel)
    expected = basis.fit_transform(nodes(7))
    cosines = np.sqrt(2) * np.cos(np.pi * nodes(7) * np.arange(1, 6) / 6)
    assert_allclose(np.abs(expected), np.abs(cosines), atol=1e-3)
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(7)
        basis.set_params(random_state=seed).fit(nodes(7)[order], node_ids=order)
        assert_allclose(basis.transform(nodes(7)), expected, atol=1e-3)


@pytest.mark.parametrize("center", [True, False])
def test_each_weighting_is_its_formula(make_paired, center, X, groups):
    basis = make_paired(4, pairs=GroupPairs(), weighting="unit", center=center)
    f = basis.fit_transform(X, groups=groups)
    assert_allclose(np.mean(f**2, axis=0), 1, atol=1e-3)
    assert (np.abs(f.mean(axis=0)).max() < 1e-4) == center
    replicates = f.reshape(40, 3, 4)
    invariance = 1 - np.mean((replicates - np.roll(replicates, 1, axis=1)) ** 2, axis=(0, 1)) / 2
    if not isinstance(basis, ContrastiveKernelPCA):
        assert_allclose(basis.eigenvalues_, invariance, atol=1e-3)
    for weighting, factor in [
        ("sqrt_eigenvalue", np.sqrt(np.maximum(invariance, 0))),
        (lambda mu: 1 / (1 + mu), 1 / np.sqrt(2 - invariance)),
        (Heat(3.0), np.exp(-1.5 * (1 - invariance))),
    ]:
        assert_allclose(basis.set_params(weighting=weighting).transform(X), f * factor, atol=2e-3)
    auto = basis.set_params(weighting="auto").transform(X)
    assert_allclose(auto / np.sqrt(np.mean(auto**2, axis=0)), f, atol=2e-3)


def test_opposite_rows_are_ordered_by_signed_eigenvalue(X):
    both, pairs = np.vstack([X, -X]), np.tile(np.arange(120), 2)
    params = {"kernel": "poly", "kernel_params": {"degree": 2}, "regularization": 0}
    basis = PositivePairEigenbasis(14, pairs=GroupPairs(), weighting="sqrt_eigenvalue", **params)
    Z = basis.fit_transform(both, groups=pairs)
    assert_allclose(basis.eigenvalues_, [1] * 10 + [-1] * 4, atol=1e-9)
    assert_array_equal(Z[:, 10:], 0)
    # Smoothness orders the many even functions, so there is nothing to warn about.
    Z = PositivePairEigenbasis(3, pairs=GroupPairs()).fit_transform(both, groups=pairs)
    assert_allclose(Z[:120], Z[120:], atol=1e-6)


def test_independent_pairs_are_refused_or_score_nothing(make_paired):
    X, groups = np.random.default_rng(0).normal(size=(1200, 5)), np.arange(600) // 2
    basis = make_paired(8, pairs=GroupPairs(), n_landmarks=60)
    with pytest.raises(ValueError, match="no signal"):
        basis.fit(X[:600], groups=groups)
    if isinstance(basis.set_params(blend=0), PositivePairEigenbasis):
        with pytest.raises(ValueError, match="no signal"):  # Only the pairs choose its columns.
            basis.fit(X[:600], groups=groups)
        return
    with pytest.warns(UserWarning, match="no signal"):
        basis.fit(X[:600], groups=groups)
    assert basis.score(X[600:], groups=groups) < 0.02


def test_a_few_large_classes_warn_only_when_their_labels_are_shuffled(X):
    basis, y = PositivePairEigenbasis(1, pairs=LabelPairs()), X[:, 2] > 0
    basis.fit(X, y)
    with pytest.warns(UserWarning, match="no signal"):
        basis.fit(X, np.random.default_rng(0).permutation(y))


def test_an_exact_kernel_warns_once_of_noise_too_strong_or_too_weak(X):
    for scale, message in [(1e3, "no signal"), (1e-3, "Views identify their source")]:
        with pytest.warns(UserWarning, match=message):
            ContrastiveKernelPCA(2, pairs=GaussianNoise(scale), n_views=4, random_state=0).fit(X)


def test_pairs_of_identical_rows_are_refused(make_paired, X, groups):
    with pytest.raises(ValueError, match="Every pair joins identical rows"):
        make_paired(pairs=GroupPairs()).fit(X[groups], groups=groups)


@pytest.mark.parametrize("pairs", [GaussianNoise(0), FiniteAugmenter(np.eye(3))])
def test_an_augmenter_that_changes_nothing_is_refused(make, pairs):
    with pytest.raises(ValueError, match="Every pair joins identical rows"):
        make(2, pairs=pairs).fit(nodes(12) % 3)


def test_disconnected_classes_are_counted(make_paired):
    with pytest.warns(UserWarning, match="3 disconnected classes.*at least 2 components"):
        make_paired(1, pairs=GraphPairs(TRIANGLES)).fit(nodes(9))


def test_a_later_chunk_can_link_the_classes():
    basis = chain(1, None, landmarks=nodes(9)).set_params(pairs=GroupPairs())
    basis.partial_fit(nodes(9), groups=np.arange(9) // 3)
    with pytest.warns(UserWarning, match="3 disconnected classes"):
        assert_allclose(basis.eigenvalues_, 1)
    basis.partial_fit([[2], [3], [5], [6]], groups=[0, 0, 1, 1])
    assert basis.eigenvalues_[0] < 0.95


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_an_isolated_node_and_the_scale_of_the_weights_change_nothing(scale):
    Z = chain(3, linalg.block_diag(scale * PATH, 0)).fit_transform(nodes(8))
    assert_allclose(Z[:7], chain(3, PATH).fit_transform(nodes(7)), atol=1e-9)
    assert np.isfinite(Z[7]).all()


def test_a_directed_graph_is_symmetrised_only_on_request():
    basis = chain(3, np.triu(PATH))
    with pytest.raises(ValueError, match=r"directed.*symmetrize=True"):
        basis.fit(nodes(7))
    basis.set_params(pairs__symmetrize=True).fit(nodes(7))
    assert_allclose(basis.eigenvalues_, np.cos(np.pi * np.arange(1, 4) / 6), atol=1e-9)
    with pytest.raises(ValueError, match="negative weights"):
        basis.set_params(pairs__adjacency=-PATH).fit(nodes(7))


def test_clean_rows_are_refused_or_averaged_over_views_of_their_own(make, X):
    rows, pairs = np.abs(X[:40]) ** 3, MultinomialSampling(6)
    basis = make(2, pairs=pairs).fit(rows)
    with pytest.raises(ValueError, match="n_transform_views"):
        basis.transform(rows)
    views = pairs.fit(rows).sample(np.repeat(rows[:5], 400, axis=0), 0)
    expected = basis.set_params(weighting="unit").transform(views).reshape(5, 400, 2).mean(axis=1)
    Z = basis.set_params(n_transform_views=400).transform(rows[:5])
    assert_allclose(Z, expected, atol=0.2)
    assert_allclose(basis.transform(rows[[3, 0]]), Z[[3, 0]], atol=1e-5)


def replicated(n_groups, size, rng):
    """Six columns with λ = 0.8, and ten with λ = 0."""
    groups = np.arange(n_groups * size) // size
    signal = rng.normal(size=(n_groups, 6))[groups] + 0.5 * rng.normal(size=(len(groups), 6))
    return {"X": np.hstack([signal, rng.normal(size=(len(groups), 10))]), "groups": groups}


@pytest.mark.parametrize(("n_groups", "size"), [(30, 2), (6, 10)])
def test_score_picks_the_true_dimension_on_few_held_out_groups(n_groups, size):
    rng = np.random.default_rng(0)
    train, tests = replicated(1000, 2, rng), [replicated(n_groups, size, rng) for _ in range(40)]
    scores = {}
    for d in (2, 4, 6, 16):
        basis = PositivePairEigenbasis(d, pairs=GroupPairs(), kernel="linear").fit(**train)
        scores[d] = np.mean([basis.score(**test) for test in tests])
    assert max(scores, key=scores.get) == 6
    assert scores[6] == pytest.approx(6 * 0.8**2, abs=0.5)


@pytest.mark.parametrize("working_memory", [1024, 1e-3])
def test_score_leaves_out_the_terms_within_a_group(working_memory, X):
    groups = np.repeat(np.arange(7), [1, 2, 2, 7, 30, 30, 48])
    X = X + 3 * np.sin(groups[:, None] * np.arange(1, 5))
    basis = PositivePairEigenbasis(3, pairs=GroupPairs(), kernel="linear")
    g = basis.set_params(weighting="sqrt_eigenvalue").fit_transform(X, groups=groups)[1:]
    k, same = g @ g.T, groups[1:, None] == groups[1:]
    partners = same & ~np.eye(119, dtype=bool)
    expected = 2 * np.mean((k * partners).sum(axis=1) / partners.sum(axis=1)) - np.mean(
        k[~same] ** 2
    )
    with config_context(working_memory=working_memory):
        assert basis.score(X, groups=groups) == pytest.approx(expected)
    with pytest.warns(UserWarning, match="Hold out several groups"):
        basis.score(X[-48:], groups=groups[-48:])
