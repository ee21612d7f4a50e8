"""Augmenters that keep empty columns empty treat wide sparse rows as if they lacked those."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from contrastive_sklearn import NeuralContrastiveKernel, PositivePairEigenbasis
from contrastive_sklearn.augment import (
    CategoricalNoise,
    ColumnAugmenter,
    Compose,
    FeatureMasking,
    FeatureSwap,
    GaussianNoise,
    MultinomialSampling,
)
from contrastive_sklearn.neural import MLP

COUNTS = sparse.csr_array(np.random.default_rng(0).poisson(0.8, (60, 20)).astype(float))
WITH_LIKELIHOOD = [
    MultinomialSampling(5),
    CategoricalNoise(),
    ColumnAugmenter([("codes", CategoricalNoise(), slice(1, None))]),
]
AUGMENTERS = [
    FeatureMasking(),
    FeatureSwap(),
    Compose([FeatureSwap(), FeatureMasking()]),
    ColumnAugmenter([("noise", GaussianNoise(), 0), ("swap", FeatureSwap(), slice(1, None))]),
    *WITH_LIKELIHOOD,
]


def spread(X, width=2**16, start=0):
    """Return X with its 20 columns evenly spaced among empty ones."""
    layout = X.data, X.indices * (width // 20) + start, X.indptr
    return sparse.csr_array(layout, shape=(X.shape[0], width))


def name(augmenter):
    return type(augmenter).__name__


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("augmenter", AUGMENTERS, ids=name)
def test_views_equal_the_narrow_ones(augmenter, form):
    X = form(spread(COUNTS), dtype=np.float32)
    expected = clone(augmenter).fit(COUNTS).sample(COUNTS.astype(np.float32), random_state=0)
    views = clone(augmenter).fit(X).sample(X, random_state=0)
    assert (type(views), views.dtype) == (form, np.float32)
    assert views.has_canonical_format
    assert not (views != spread(expected)).nnz


@pytest.mark.parametrize("augmenter", WITH_LIKELIHOOD, ids=name)
def test_likelihoods_equal_the_narrow_ones_in_little_memory(augmenter):
    narrow, X = clone(augmenter).fit(COUNTS), spread(COUNTS)
    views = narrow.sample(COUNTS, random_state=0)
    expected = narrow.log_likelihood(views)
    tracemalloc.start()
    try:
        result = clone(augmenter).fit(X).log_likelihood(spread(views))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(result, expected)
    assert peak < 8 * X.shape[0] * X.shape[1] / 4


@pytest.mark.parametrize(
    "augmenter",
    [
        *WITH_LIKELIHOOD,
        MultinomialSampling(5, floor=0.01),
        MultinomialSampling(5, GaussianNoise(0.1), 3),
        MultinomialSampling(5, Compose([FeatureMasking(0.1), FeatureMasking(0.1)]), 3),
        MultinomialSampling(5, ColumnAugmenter([("mask", FeatureMasking(), slice(500))]), 3),
    ],
    ids=name,
)
def test_likelihoods_equal_the_dense_ones_also_with_values_in_new_columns(augmenter):
    X = spread(COUNTS, 1000)
    wide, dense = clone(augmenter).fit(X), clone(augmenter).fit(X.toarray())
    rows = sparse.vstack([X[:10], X[:10] + spread(COUNTS[:10], 1000, start=7)], format="csr")
    views = wide.sample(rows, random_state=0)
    expected = dense.log_likelihood(views.toarray())
    assert_allclose(wide.log_likelihood(views), expected)
    assert_allclose(wide.log_likelihood(views.toarray()), expected)


def test_a_swap_treats_new_columns_and_dense_rows_alike():
    X, new = spread(COUNTS, 1000), spread(COUNTS, 1000, start=7)
    swap = FeatureSwap(0.3).fit(X)
    views = swap.sample(X + new, random_state=0).toarray()
    assert_array_equal(swap.sample((X + new).toarray(), random_state=0), views)
    assert np.count_nonzero(views[:, 7::50]) / new.nnz == pytest.approx(0.7, abs=0.06)


def test_a_swap_keeps_groups_whole():
    X = spread(sparse.csr_array(np.arange(1.0, 61)[:, None] * np.ones(20)), 1000)
    swap = FeatureSwap(0.5, feature_groups=np.arange(1000) // 100).fit(X)
    views = swap.sample(X, random_state=0).toarray()
    assert_array_equal(views[:, ::100], views[:, 50::100])
    assert np.ptp(views[:, ::100], axis=1).any()


@pytest.mark.parametrize(
    "augmenter",
    [Compose([GaussianNoise(), FeatureSwap()]), MultinomialSampling(50, floor=1.0)],
    ids=name,
)
def test_other_augmenters_fill_empty_columns(augmenter):
    X = spread(COUNTS, 1000)
    views = clone(augmenter).fit(X).sample(X, random_state=0)
    assert len(np.unique(views.nonzero()[1])) > 500


def test_a_wrong_code_is_reported_with_its_own_column():
    X = spread(COUNTS, 1000)
    X.data[X.indices == 150] = 0.5
    with pytest.raises(ValueError, match="column 150 holds"):
        CategoricalNoise().fit(X)


@pytest.mark.parametrize(
    "model",
    [
        PositivePairEigenbasis(3, pairs=FeatureSwap(), n_landmarks=30, n_views=8),
        PositivePairEigenbasis(3, pairs=MultinomialSampling(3), kernel="exact", n_views=32),
        NeuralContrastiveKernel(
            3, pairs=FeatureMasking(), encoder=MLP(width=32), max_steps=3, n_landmarks=50
        ),
    ],
    ids=["swap", "exact", "network"],
)
def test_a_fit_equals_the_narrow_one(model):
    model = clone(model).set_params(random_state=0)
    narrow, wide = (
        np.r_[model.fit(X).eigenvalues_, model.score(X)] for X in (COUNTS, spread(COUNTS, 2**20))
    )
    assert_allclose(wide, narrow, atol=1e-3)
