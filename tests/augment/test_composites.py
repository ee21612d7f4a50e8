"""Augmenters made of parts, or of users' code."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

from contrastive_sklearn._storage import records
from contrastive_sklearn.augment import (
    CategoricalNoise,
    ColumnAugmenter,
    Compose,
    FeatureMasking,
    FunctionAugmenter,
    GaussianNoise,
)
from contrastive_sklearn.augment._custom import as_augmenter

X = np.array([[0.5, 0, 3], [1.5, 1, 3], [2.5, 1, 4]])


class Laplace:
    def fit(self, X):
        self.rows = X

    def sample(self, X, random_state=None):
        X += np.random.RandomState(random_state).laplace(size=X.shape)
        return X

    def log_likelihood(self, views):
        return stats.laplace.logpdf(views[:, None], self.rows).sum(axis=2)


@pytest.mark.parametrize(
    "columns",
    [[0, 1], slice(2), [True, True, False], np.array([-3, 1]), ["a", "b"], slice("a", "b")],
)
def test_column_selections_agree(columns):
    frame = pd.DataFrame(X, columns=list("abc"))
    augmenter = ColumnAugmenter([("noise", GaussianNoise(), columns), ("no", GaussianNoise(), [])])
    changed = augmenter.fit(frame).sample(frame, 0) != X
    assert_array_equal(changed, [[True, True, False]] * 3)
    assert_array_equal(clone(augmenter)._fit_named(X, list("abc")).sample(frame, 0) != X, changed)


def test_column_likelihood_is_the_product_with_a_point_mass_for_the_rest():
    parts = [("codes", CategoricalNoise(0.1), 1), ("mine", Laplace(), 0)]
    result = np.exp(ColumnAugmenter(parts).fit(X).log_likelihood([[1, 1, 3]]))
    assert_allclose(result, [stats.laplace.pdf(1, X[:, 0]) * [0.1, 0.9, 0]])
    assert not hasattr(ColumnAugmenter([*parts, ("mask", FeatureMasking(), 2)]), "log_likelihood")


def test_sparse_columns_keep_their_places():
    parts = [("all", FeatureMasking(1), [2]), ("none", FeatureMasking(0), [0])]
    views = ColumnAugmenter(parts).fit(X).sample(sparse.csr_array(X))
    assert_array_equal(views.toarray(), X * [1, 1, 0])


def test_parts_are_searchable_by_name():
    chain = Compose([GaussianNoise(), GaussianNoise(), FeatureMasking()])
    augmenter = ColumnAugmenter([("chain", chain, [0, 1])])
    changes = {"chain__gaussiannoise-2__scale": 3, "chain__featuremasking": GaussianNoise(4)}
    changed = clone(clone(augmenter).set_params(**changes)).fit(X)
    assert changed.get_params()["chain__featuremasking__scale"] == 4
    noise = changed.sample(np.zeros((20_000, 3)), 0)
    assert_allclose(noise.var(axis=0), [25.25, 25.25, 0], rtol=0.04)
    assert chain.steps[1].scale == 0.5
    with pytest.raises(ValueError, match="Invalid parameter 'other'"):
        augmenter.set_params(other__scale=1)


def test_steps_run_in_order():
    steps = [FunctionAugmenter(lambda X, rng: X + 1), FunctionAugmenter(lambda X, rng: 2 * X)]
    assert_array_equal(Compose(steps).fit(X).sample(X), 2 * X + 2)


@pytest.mark.parametrize(
    ("func", "message"),
    [
        (lambda X, rng: None, "returned None"),
        (lambda X, rng: X[:1], r"shape \(1, 3\)"),
        (lambda X, rng: X + np.nan, "NaN"),
    ],
)
def test_wrong_output_of_a_function_is_refused(func, message):
    with pytest.raises(ValueError, match=message):
        FunctionAugmenter(func).fit(X).sample(X)


def test_users_object_gets_the_hooks_and_is_not_changed():
    mine, data = Laplace(), X.copy()
    augmenter = clone(as_augmenter(mine)).fit(data)
    views = augmenter.sample(data, 0)
    assert_array_equal(data, X)
    assert not vars(mine)
    augmenter._set_sources(X[1:])
    assert_allclose(
        augmenter.log_likelihood(views), stats.laplace.logpdf(views[:, None], X[1:]).sum(2)
    )
    assert as_augmenter(augmenter) is augmenter


@pytest.mark.parametrize(("result", "message"), [([0], "shape"), ([[np.nan] * 3], "NaN")])
def test_wrong_likelihood_of_a_users_object_is_refused(result, message):
    mine = Laplace()
    mine.log_likelihood = lambda views: result
    with pytest.raises(ValueError, match=message):
        as_augmenter(mine).fit(X).log_likelihood(X[:1])


class Shifted(GaussianNoise):
    def sample(self, X, random_state=None):
        return super().sample(X, random_state) + 100

    def log_likelihood(self, views):
        return super().log_likelihood(views - 100)


def test_a_subclass_keeps_the_methods_that_it_overrides():
    augmenter = ColumnAugmenter([("all", Shifted(), slice(None))]).set_params(all__scale=0.1).fit(X)
    views = augmenter.sample(X, 0)
    assert_allclose(views, X + 100, atol=1)
    expected = stats.norm.logpdf(views[:, None], X + 100, 0.1).sum(axis=2)
    assert_allclose(augmenter.log_likelihood(views), expected)


def test_a_users_augmenter_that_format_2_stored_keeps_its_likelihood():
    fitted = as_augmenter(Laplace()).fit(X)
    converted = records.build("likelihood_adapter", 2, **vars(fitted))
    assert type(converted) is type(fitted)
    assert_array_equal(converted.log_likelihood(X), fitted.log_likelihood(X))
