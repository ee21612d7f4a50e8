"""A subclass of the public base class works wherever a built-in augmenter does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.augment import (
    Augmenter,
    ColumnAugmenter,
    Compose,
    GaussianNoise,
    MultinomialSampling,
)

X = np.random.default_rng(0).normal(size=(40, 3)) * [3, 2, 1]


class RelativeNoise(Augmenter):
    """Gaussian noise in units of each column's deviation."""

    def __init__(self, share=0.5):
        self.share = share

    def _fit(self, X):
        self.sources_, self.scale_ = X, self.share * X.std(axis=0)

    def _sample(self, X, rng):
        return X + rng.normal(0, self.scale_, X.shape)


class RelativeNoiseWithLikelihood(RelativeNoise):
    def log_likelihood(self, views):
        return stats.norm.logpdf(views[:, None], self.sources_, self.scale_).sum(axis=2)


def by_column(part):
    return ColumnAugmenter([("mine", part, [2, 0]), ("ours", GaussianNoise(X[:, 1].std() / 2), 1)])


@pytest.mark.parametrize("kind", [RelativeNoise, RelativeNoiseWithLikelihood])
@pytest.mark.parametrize(
    "wrap",
    [clone, lambda part: Compose([part]), by_column, lambda part: by_column(Compose([part]))],
    ids=["alone", "chain", "columns", "chain in columns"],
)
def test_a_subclass_draws_its_views_alone_as_a_part_and_as_pairs(kind, wrap):
    views = wrap(kind()).fit(X).sample(np.zeros((20_000, 3)), 0)
    assert_allclose(views.std(axis=0), X.std(axis=0) / 2, rtol=0.03)
    basis = PositivePairEigenbasis(2, pairs=wrap(kind()), n_transform_views=2, random_state=0)
    features = basis.fit(X).transform(X)
    assert_array_equal(pickle.loads(pickle.dumps(basis)).transform(X), features)


@pytest.mark.parametrize("wrap", [clone, by_column])
def test_a_subclass_with_a_likelihood_gives_the_exact_kernel(wrap):
    def fitted(pairs):
        return ContrastiveKernelPCA(2, pairs=pairs, kernel="exact", random_state=0).fit(X)

    pca = pickle.loads(pickle.dumps(fitted(wrap(RelativeNoiseWithLikelihood()))))
    assert_allclose(pca.gram(X), fitted(GaussianNoise(X.std(axis=0) / 2)).gram(X), atol=1e-8)
    with pytest.raises(ValueError, match="likelihood"):
        fitted(wrap(RelativeNoise()))


def test_a_subclass_perturbs_counts_and_its_parameters_can_be_set():
    counts = MultinomialSampling(5, RelativeNoise(), n_copies=2, floor=0.1)
    views = counts.set_params(perturbation__share=0).fit(abs(X)).sample(abs(X), 0)
    plain = MultinomialSampling(5, floor=0.1).fit(abs(X))
    assert_allclose(counts.log_likelihood(views), plain.log_likelihood(views))


class Careless(Augmenter):
    def _sample(self, X, rng):
        X += 1
        return X[:1]


def test_a_faulty_subclass_is_named_and_cannot_change_the_data():
    data = X.copy()
    with pytest.raises(ValueError, match=r"Careless.sample returned .* shape \(1, 3\)"):
        Compose([Careless()]).fit(data).sample(data)
    assert_array_equal(data, X)
