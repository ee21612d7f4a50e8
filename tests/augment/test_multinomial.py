"""MultinomialSampling against SciPy's multinomial distribution."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import gammaln, logsumexp, xlogy
from sklearn.base import clone

from contrastive_sklearn._compute.chunks import to_dense
from contrastive_sklearn.augment import (
    Compose,
    FeatureMasking,
    GaussianNoise,
    ImageJitter,
    MultinomialSampling,
    _count_likelihood,
)


def all_views(n_draws, n_features):
    counts = np.array(list(product(range(n_draws + 1), repeat=n_features)))
    return counts[counts.sum(axis=1) == n_draws]


def all_copies(augmenter, X):
    return np.stack([augmenter._copies(X, c) for c in range(augmenter.n_copies)], axis=1)


def brute_force(views, copies):
    views = views.astype(float)
    terms = xlogy(views[:, None, None], copies.astype(float)).sum(axis=3)
    constant = gammaln(views.sum(axis=1) + 1) - gammaln(views + 1).sum(axis=1)
    return logsumexp(terms, axis=2) + constant[:, None] - np.log(copies.shape[1])


def test_reference_values():
    augmenter = MultinomialSampling(4).fit([[5, 3, 2], [1, 2, 7]])
    p = np.exp(augmenter.log_likelihood([[2, 1, 1], [0, 1, 3]]))
    assert p[0, 0] == pytest.approx(0.18, abs=1e-12)
    posterior = p / p.sum(axis=1, keepdims=True)
    assert 2 * posterior[0] @ posterior[1] == pytest.approx(0.2267949158, abs=1e-9)


def test_floor_is_added_before_scaling():
    views = all_views(3, 3)
    result = MultinomialSampling(3, floor=0.5).fit([[0, 1, 1.5]]).log_likelihood(views)
    assert_allclose(result[:, 0], stats.multinomial.logpmf(views, 3, [0.125, 0.375, 0.5]))


@pytest.mark.parametrize(
    ("n_draws", "perturbation", "form"),
    [
        (3, None, np.asarray),
        (3, None, sparse.csr_array),
        (6, None, np.asarray),
        (3, ImageJitter((2, 2), 90), sparse.csr_array),
        (3, GaussianNoise(1), np.asarray),
        (5, Compose([FeatureMasking(), ImageJitter((2, 2))]), np.asarray),
    ],
)
def test_draws_follow_the_likelihood(n_draws, perturbation, form):
    X = np.array([[1.0, 0, 2, 5], [3, 3, 1, 0]])
    augmenter = MultinomialSampling(n_draws, perturbation, n_copies=2).fit(X)
    views = all_views(n_draws, 4)
    table = np.exp(augmenter.log_likelihood(views))
    assert_allclose(table.sum(axis=0), 1)
    drawn = to_dense(augmenter.sample(form(np.tile(X, (5000, 1))), 0)).reshape(-1, 2, 4)
    shares = (drawn == views[:, None, None]).all(axis=3).mean(axis=1)
    assert (np.abs(shares - table) <= 4.5 * np.sqrt(table / 5000)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_draws", "floor"), [(20, 2e-3), (5, 0), (60, 1e-12), (5000, 2e-3)])
def test_likelihood_matches_brute_force(dtype, n_draws, floor):
    X = (np.random.default_rng(0).random((140, 25)) ** 4).astype(dtype)
    X[X < 0.1] = 0
    augmenter = MultinomialSampling(n_draws, ImageJitter((5, 5), 60, 1), 6, floor).fit(X)
    views = augmenter.sample(X[::7], 0)
    expected = brute_force(views, all_copies(augmenter, X))
    tolerance = 1e-5 if dtype == np.float32 else 1e-11
    result = augmenter.log_likelihood(views)
    assert_allclose(result, expected, rtol=tolerance, atol=tolerance * max(10, n_draws / 10))


def test_copies_depend_on_the_row_and_the_seed_alone():
    X = np.random.default_rng(0).integers(9, size=(12, 16))
    augmenter = MultinomialSampling(8, ImageJitter((4, 4)), 32, 0.01).fit(X)
    views = augmenter.sample(X, 0)
    expected = augmenter.log_likelihood(views)
    other = clone(augmenter).fit(X[::-3].astype(np.float32))
    assert_allclose(other.log_likelihood(views), expected[:, ::-3], atol=1e-4)
    assert_array_equal(other.sample(X, 0), views)
    reseeded = clone(augmenter).set_params(random_state=1).fit(X)
    assert np.abs(reseeded.log_likelihood(views) - expected).max() > 0.01
    assert len(np.unique(all_copies(augmenter, X / 1).reshape(-1, 16), axis=0)) == 384
    assert len(pickle.dumps(augmenter)) < 5000


def test_table_stays_within_its_limit(monkeypatch):
    X = np.random.default_rng(0).random((300, 4))
    augmenter = MultinomialSampling(8, ImageJitter((2, 2)), 4, 0.01).fit(X)
    views = augmenter.sample(X[:9], 0)
    expected = augmenter.log_likelihood(views)
    monkeypatch.setattr(_count_likelihood, "_MAX_TABLE_BYTES", 10_000)
    monkeypatch.setattr(_count_likelihood, "_VIEWS_PER_TILE", 4)
    augmenter.fit(X)
    for _ in range(2):
        assert_allclose(augmenter.log_likelihood(views), expected, atol=1e-4)
    assert 0 < sum(group.ratios.nbytes for group in augmenter._table["cpu"].values()) <= 10_000


@pytest.mark.parametrize("row", [[1, 1, 1], [0.5, 1.5, 2], [-1, 2, 3]])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_clean_row_is_not_a_view(row, form):
    with pytest.raises(ValueError, match=r"clean row .*n_transform_views"):
        MultinomialSampling(4).fit([[1, 1, 1]]).log_likelihood(form([row]))


def test_rows_without_a_distribution_are_refused():
    with pytest.raises(ValueError, match="Negative values"):
        MultinomialSampling().fit([[1, -1]])
    with pytest.raises(ValueError, match=r"row of X is all zero.*floor"):
        MultinomialSampling().fit([[1, 1]]).sample([[0, 0]])
    with pytest.raises(ValueError, match=r"perturbed copy .* all zero"):
        MultinomialSampling(5, FeatureMasking(1)).fit([[1, 1]]).sample([[1, 1]])
