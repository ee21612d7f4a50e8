import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.diagnostics import subspace_score
from contrastive_sklearn.pairs import GroupPairs, ListedPairs, MixedPairs, NeighborPairs

X = np.random.default_rng(0).normal(size=(1200, 3)) * [3, 2, 1]
X[600:, 1] += 6  # The rows are sorted, so the first ones would not do as a sample.
BASIS = PositivePairEigenbasis(3, n_landmarks=40, subsample=400, random_state=0)
PCA = ContrastiveKernelPCA(3, n_landmarks=40, subsample=400, random_state=0)
closed_forms = pytest.mark.parametrize("model", [BASIS, PCA], ids=["basis", "pca"])


@closed_forms
def test_a_sample_gives_nearly_the_columns_of_all_rows(model):
    some, whole = clone(model).fit(X), clone(model).set_params(subsample=None).fit(X)
    assert (some._fit.chunk_rows, whole._fit.chunk_rows) == (400, 1200)
    assert subspace_score(some.transform(X), whole.transform(X)) > 0.8


@pytest.mark.parametrize(
    ("params", "width", "n_used"),
    [
        ({}, 3, 400),
        ({}, 6, 250),
        ({}, 9, 1200),
        ({"blend": 0}, 3, 400),
        ({"pairs": NeighborPairs(mutual=True), "blend": 0.5}, 3, 400),
        ({"pairs": ListedPairs([[0, 1199]])}, 3, 1200),
        ({"pairs": GaussianNoise(0.5), "n_views": 2}, 3, 1200),
    ],
)
def test_auto_samples_only_under_neighbours(params, width, n_used, tune):
    tune("SUBSAMPLE_ROWS", 400)
    tune("SUBSAMPLE_VALUES", 1500)
    tune("FEWEST_SUBSAMPLED", 200)
    basis = clone(BASIS).set_params(subsample="auto", **params)
    assert basis.fit(np.tile(X, width // 3))._fit.chunk_rows == n_used


@closed_forms
def test_a_limit_that_is_not_reached_changes_nothing(model):
    weights = np.arange(1200) % 3 == 0
    expected = clone(model).set_params(subsample=None).fit_transform(X, sample_weight=weights)
    assert_array_equal(clone(model).fit_transform(X, sample_weight=weights), expected)


@pytest.mark.parametrize("container", [sparse.csr_array, lambda X: da.from_array(X, chunks=500)])
def test_every_container_gives_the_same_sample(container):
    expected = clone(BASIS).fit_transform(X)
    assert_allclose(clone(BASIS).fit(container(X)).transform(X), expected, atol=1e-5)


def test_a_sampled_chunk_keeps_the_weight_of_all_its_rows():
    rows = np.random.default_rng(0).permutation(X)
    stream = clone(BASIS).set_params(kernel="rbf").fit(rows)
    stream.partial_fit(rows[:100]).partial_fit(rows[:800])
    assert_allclose(stream._fit.stream.moments.weight, 2100)
    assert_allclose(stream._fit.chunk_rows, 300)


def test_rows_are_drawn_by_weight_with_their_ids():
    weights, ids = np.arange(1200) < 600, np.arange(1200) % 3
    spoiled = np.where(weights[:, None], X, 1e3)
    basis = clone(BASIS).set_params(nuisance_penalty=20)
    first, second = (
        basis.fit(rows, sample_weight=weights, nuisance=ids).transform(X) for rows in (X, spoiled)
    )
    assert_array_equal(first, second)


def test_the_cache_tells_samples_apart(tmp_path):
    for size in (400, 300, None):
        basis = clone(BASIS).set_params(subsample=size)
        expected = basis.fit_transform(X)
        assert_allclose(basis.set_params(memory=tmp_path).fit_transform(X), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        *(({"subsample": bad}, "unless it is 'auto' or None") for bad in (1, 0.5, True, "all")),
        ({"pairs": GroupPairs()}, "break the pairs of GroupPairs"),
        ({"pairs": MixedPairs([NeighborPairs(), GroupPairs()])}, "break the pairs of GroupPairs"),
        ({"pairs": NeighborPairs(space=LinearDiscriminantAnalysis())}, "drop labels"),
        ({"kernel": ContrastiveKernelPCA()}, "estimator given as `kernel`"),
        ({"kernel": "precomputed"}, "precomputed kernel"),
    ],
)
def test_what_cannot_be_sampled_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        clone(BASIS).set_params(**params).fit(X)
