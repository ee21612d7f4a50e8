"""A row of weight w counts as w copies of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from contrastive_sklearn.augment import (
    ColumnAugmenter,
    Compose,
    FeatureSwap,
    GaussianNoise,
    MultinomialSampling,
)

X = np.random.default_rng(0).uniform(1, 9, size=(20, 3))
COUNTS = np.arange(20) % 4 + 1


def weighed(augmenter, X, weights):
    augmenter = clone(augmenter)._fit_named(X, None)
    augmenter._weigh(X, np.asarray(weights, dtype=float))
    return augmenter


class AddMean:
    def fit(self, X):
        self.mean = X.mean(axis=0)

    def sample(self, X, random_state=None):
        return X + self.mean


class AddWeightedMean(AddMean):
    def fit(self, X, sample_weight=None):
        self.mean = np.average(X, axis=0, weights=sample_weight)


class NegatedSwap(FeatureSwap):
    def sample(self, X, random_state=None):
        return -super().sample(X, random_state)


@pytest.mark.parametrize(
    "augmenter",
    [
        FeatureSwap(0.5),
        FeatureSwap(0.5, max_donors=30),
        Compose([GaussianNoise(), FeatureSwap(0.5)]),
        Compose([NegatedSwap(0.5)]),
        ColumnAugmenter([("swap", FeatureSwap(0.5), [2, 0]), ("mine", AddWeightedMean(), 1)]),
        MultinomialSampling(50, FeatureSwap(0.5), n_copies=2),
    ],
    ids=["swap", "few donors", "chain", "subclass", "columns", "perturbation"],
)
def test_whole_weights_give_the_views_of_repeated_rows(augmenter):
    expected = clone(augmenter).fit(np.repeat(X, COUNTS, axis=0)).sample(X, 0)
    assert_allclose(weighed(augmenter, X, COUNTS).sample(X, 0), expected, atol=1e-12)
    assert not np.allclose(clone(augmenter).fit(X).sample(X, 0), expected)


@pytest.mark.parametrize("scale", [1e-300, 0.3, 1e300])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_donors_follow_weights_on_any_scale(scale, form):
    ids = form(np.arange(20.0)[:, None])
    first, second = (weighed(FeatureSwap(max_donors=1000), ids, COUNTS * scale) for _ in range(2))
    donors = first.donors_ @ np.ones(1)
    assert len(donors) == 1000
    assert_allclose(np.bincount(donors.astype(int)), 1000 * COUNTS / COUNTS.sum(), atol=2)
    assert_array_equal(second.donors_ @ np.ones(1), donors)


def test_donors_do_not_follow_a_period_in_the_rows():
    parity = (np.arange(2000.0) % 2)[:, None]
    donors = weighed(FeatureSwap(max_donors=1000), parity, np.full(2000, 0.5)).donors_
    assert donors.mean() == pytest.approx(0.5, abs=0.06)


def test_a_users_fit_without_sample_weight_is_left_unweighted():
    assert_allclose(weighed(Compose([AddMean()]), X, COUNTS).sample(X), X + X.mean(axis=0))
