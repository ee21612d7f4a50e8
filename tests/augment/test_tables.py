"""The augmenters for tables, against their definitions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from contrastive_sklearn._compute.chunks import to_dense
from contrastive_sklearn.augment import (
    CategoricalNoise,
    FeatureMasking,
    FeatureSwap,
    FiniteAugmenter,
    GaussianNoise,
)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_gaussian_likelihood_is_accurate_far_from_the_origin(dtype, offset):
    scale = np.array([0.1, 1, 3])
    X = (offset + 50 * np.random.default_rng(0).normal(size=(40, 3))).astype(dtype)
    augmenter = GaussianNoise(scale).fit(X)
    views = augmenter.sample(X, 0)
    expected = stats.norm.logpdf(views.astype(float)[:, None], X.astype(float), scale).sum(axis=2)
    assert_allclose(augmenter.log_likelihood(views), expected, rtol=1e-6, atol=1e-6)


def test_gaussian_column_of_zero_scale_is_a_point_mass():
    X = np.tile([[0.1, 1.0], [0.7, 1.0]], (5000, 1))
    augmenter = GaussianNoise([0, 2]).fit(X[:2])
    assert_allclose((augmenter.sample(X, 0) - X).std(axis=0), [0, 2], rtol=0.03)
    result = augmenter.log_likelihood(np.float32([[0.1, 2]]))
    assert_allclose(result, [[stats.norm.logpdf(2, 1, 2), -np.inf]], rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("groups", [["x", "y", "x", "z"], [[0, 2]]])
def test_masking_zeroes_whole_groups_at_the_rate(form, groups):
    X = form(np.ones((5000, 4)))
    views = FeatureMasking(0.3, feature_groups=groups).fit(X).sample(X, 0)
    assert sparse.issparse(views) == sparse.issparse(X)
    views = to_dense(views)
    assert_allclose(views.mean(axis=0), 0.7, atol=0.03)
    assert_array_equal(views[:, 0], views[:, 2])
    assert abs(np.corrcoef(views.T)[1, 3]) < 0.05


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_swap_takes_each_group_from_another_row(form):
    X = np.arange(4.0)[:, None] + [0, 10, 20]
    rows = np.repeat(X[:1], 6000, axis=0)
    augmenter = FeatureSwap(0.6, feature_groups=[0, 0, 1]).fit(form(X))
    donors = (to_dense(augmenter.sample(form(rows), 0)) - [0, 10, 20]).astype(int)
    assert_array_equal(donors[:, 0], donors[:, 1])
    assert_allclose(np.bincount(donors[:, 2]) / 6000, [0.4, 0.2, 0.2, 0.2], atol=0.02)
    assert abs(np.corrcoef(donors.T)[0, 2]) < 0.05
    new = to_dense(augmenter.sample(form(rows + 0.5), 0))[:, 0]
    assert_allclose([(new == value).mean() for value in range(4)], 0.15, atol=0.02)


def test_groups_may_be_named():
    frame = pd.DataFrame(np.eye(3), columns=["a", "b", "c"])
    assert_array_equal(
        FeatureSwap(feature_groups=[["a", "c"]]).fit(frame).feature_groups_, [1, 0, 1]
    )


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_categorical_draws_follow_the_likelihood(rate):
    X = np.array([[-2, 0, 7], [5, 1, 7], [9, 1, 7]])
    views = np.array(list(product([-2, 5, 9], [0, 1], [7])))
    augmenter = CategoricalNoise(rate).fit(X)
    table = np.exp(augmenter.log_likelihood(views))
    assert_allclose(table[:, 0], np.kron([1 - rate, rate / 2, rate / 2], [1 - rate, rate]))
    assert_allclose(table.sum(axis=0), 1)
    drawn = augmenter.sample(np.repeat(X[2:], 20_000, axis=0), 0)
    assert_allclose((drawn[:, None] == views).all(axis=2).mean(axis=0), table[:, 2], atol=0.01)


def test_unseen_code_moves_anywhere_and_says_nothing_of_the_source():
    augmenter = CategoricalNoise(0.4).fit([[0, 0], [1, 1]])
    drawn = augmenter.sample(np.tile([2, 0], (10_000, 1)), 0)[:, 0].astype(int)
    assert_allclose(np.bincount(drawn) / 10_000, [0.2, 0.2, 0.6], atol=0.02)
    assert_allclose(np.exp(augmenter.log_likelihood([[2, 0]])), [[0.6, 0.4]])
    for method in (augmenter.fit, augmenter.sample, augmenter.log_likelihood):
        with pytest.raises(ValueError, match=r"column 1 holds 0\.5"):
            method([[0, 0.5]])


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_finite_augmenter_follows_its_table(form):
    table = np.array([[0.6, 0.3, 0.1, 0], [0.1, 0.4, 0.4, 0.1], [0, 0.1, 0.2, 0.7]])
    X = np.array([[2], [0], [2]])
    augmenter = FiniteAugmenter(form(table)).fit(X)
    views, listed = augmenter._list_views(X)
    assert_allclose(to_dense(listed), table[[2, 0, 2]])
    assert_allclose(np.exp(augmenter.log_likelihood(views)), table[[2, 0, 2]].T)
    drawn = augmenter.sample(np.tile([[0], [1], [2]], (10_000, 1)), 0).reshape(-1, 3, 1)
    shares = (drawn == np.arange(4)).mean(axis=0)
    assert_allclose(shares, table, atol=0.015)
    assert_array_equal(shares == 0, table == 0)
    with pytest.raises(ValueError, match=r"Source ids .* 0 to 2"):
        augmenter.sample([[3]])
    with pytest.raises(ValueError, match=r"View ids .* 0 to 3"):
        augmenter.log_likelihood([[4]])
