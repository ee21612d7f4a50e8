"""Every form of `kernel=`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
)
from contrastive_sklearn.augment import ColumnAugmenter, FeatureMasking, GaussianNoise
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, NeighborPairs, TemporalPairs

PARAMS = {name: {"gamma": 0.05} for name in kernel_metrics()}
PARAMS |= {"linear": {}, "cosine": {}, "additive_chi2": {}}


@pytest.mark.parametrize("name", kernel_metrics())
def test_every_named_kernel_gives_its_kernel_pca(name, X, groups):
    X = np.abs(X)
    K = pairwise_kernels(X, metric=name, **PARAMS[name])
    if name == "sigmoid":
        values, vectors = linalg.eigh(K)
        K = vectors * np.maximum(values, 0) @ vectors.T
    expected = linalg.eigvalsh(KernelCenterer().fit_transform(K))[:-4:-1] / len(X)
    pca = ContrastiveKernelPCA(3, pairs=GroupPairs(), kernel=name, kernel_params=PARAMS[name])
    assert_allclose(pca.fit(X, groups=groups).eigenvalues_, expected, rtol=1e-4)


@pytest.mark.parametrize("name", sorted(set(kernel_metrics()) - {"linear", "additive_chi2"}))
def test_a_named_kernel_takes_its_scale_from_the_data(name, X):
    basis = PositivePairEigenbasis(3, kernel=name, random_state=0)
    expected = basis.fit_transform(np.abs(X))
    assert_allclose(basis.fit_transform(np.abs(X) * 1e3), expected, atol=1e-4)
    if name != "chi2":
        assert_allclose(basis.fit_transform(sparse.csr_array(np.abs(X))), expected, atol=1e-4)


class PlainGram:
    def gram(self, A, B):
        return rbf_kernel(A, B, gamma=0.125)


class SupervisedGram(BaseEstimator):
    def fit(self, X, y):
        self.gamma_ = 5 / len(set(y))
        return self

    def gram(self, A, B):
        return rbf_kernel(A, B, gamma=self.gamma_)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": RBF(2.0)},
        {"kernel": rbf_kernel, "kernel_params": {"gamma": 0.125}},
        {"kernel": PlainGram()},
        {"kernel": SupervisedGram()},
        {"kernel": "precomputed"},
    ],
    ids=["gaussian-process", "function", "plain-object", "supervised-estimator", "precomputed"],
)
def test_every_spelling_of_a_kernel_gives_the_same_features(params, X, groups):
    basis = PositivePairEigenbasis(3, kernel_params={"gamma": 0.125}, blend=0)
    data = rbf_kernel(X, gamma=0.125) if params["kernel"] == "precomputed" else X
    result = PositivePairEigenbasis(3, blend=0, **params).fit_transform(data, groups)
    assert_allclose(result, basis.fit_transform(X), atol=1e-4)


@pytest.mark.parametrize("cls", [PositivePairEigenbasis, ContrastiveKernelPCA])
def test_a_precomputed_kernel_matches_the_named_one_in_cross_validation(cls, X):
    X = X[:60].clip(-1, 1)  # "rbf" would pull in a new row that lies outside the fitted ones.
    y, K = X[:, 0], rbf_kernel(X, gamma=0.05)
    named = cls(3, kernel="rbf", kernel_params={"gamma": 0.05}, n_landmarks=10, random_state=0)
    named.set_params(blend=0)  # A Gram matrix has no plain geometry.
    given = cls(3, kernel="precomputed", n_landmarks=10, random_state=0)
    assert_allclose(
        cross_val_predict(make_pipeline(given, Ridge()), K, y, cv=3),
        cross_val_predict(make_pipeline(named, Ridge()), X, y, cv=3),
        atol=1e-8,
    )
    # Held-out neighbours come from the landmarks' approximation of the kernel.
    assert_allclose(cross_val_score(given, K, cv=2), cross_val_score(named, X, cv=2), atol=0.15)


def test_an_indefinite_matrix_is_named_and_rounding_passes(make_closed_form, X):
    with pytest.raises(ValueError, match=r"indefinite.*from -1 to 3"):
        make_closed_form(1, kernel="precomputed").fit([[1, 2], [2, 1]])
    basis = make_closed_form(kernel="precomputed")
    expected = basis.fit(X @ X.T).eigenvalues_
    assert_allclose(basis.fit(X @ X.T - 1e-12 * np.eye(120)).eigenvalues_, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "rank"), [(20, 2), (30, 3)])
def test_a_linear_kernel_has_the_rank_of_the_data(make_closed_form, n_rows, rank, dtype, X):
    data = (X[:n_rows, :rank] @ np.random.default_rng(0).normal(size=(rank, 3))).astype(dtype)
    basis = make_closed_form(5, kernel="linear", pairs=NeighborPairs(2), weighting="unit", blend=0)
    with pytest.warns(UserWarning, match=f"only {rank} components exist"):
        Z = basis.fit_transform(data)
    assert basis.n_components_ == len(basis.get_feature_names_out()) == rank
    assert_array_equal(Z, basis.transform(data))
    design = np.column_stack([Z, np.ones(n_rows)])
    assert_allclose(design @ np.linalg.lstsq(design, data)[0], data, atol=1e-4)


def test_strong_regularization_tends_to_pca(X, groups):
    basis = PositivePairEigenbasis(3, pairs=GroupPairs(), kernel="linear", regularization=1e6)
    Z = basis.set_params(weighting="unit").fit_transform(X, groups=groups)
    assert_allclose(np.abs(Z.T @ PCA(3, whiten=True).fit_transform(X)) / 120, np.eye(3), atol=0.01)


def test_the_default_bandwidth_is_the_median_squared_distance(X):
    explicit = {"gamma": 1 / np.median(pdist(X, "sqeuclidean"))}
    assert_allclose(
        PositivePairEigenbasis(3, kernel="rbf", blend=0).fit_transform(X),
        PositivePairEigenbasis(3, kernel_params=explicit, blend=0).fit_transform(X),
        atol=1e-7,
    )


def test_a_search_can_name_one_kernel_parameter(X):
    params = {"degree": 2}
    basis = PositivePairEigenbasis(2, kernel="poly", kernel_params=params)
    assert basis.set_params(kernel_params__coef0=3).kernel_params == {"degree": 2, "coef0": 3}
    assert params == {"degree": 2}
    grid = {"kernel_params__gamma": [3.0, 0.05], "pairs__n_neighbors": [3]}
    search = GridSearchCV(PositivePairEigenbasis(2, kernel="rbf"), grid, cv=2).fit(X)
    assert search.best_estimator_.kernel_params == {"gamma": 0.05}
    assert search.best_estimator_.pairs.n_neighbors == 3


def test_an_inner_estimator_gets_the_pairs_and_the_column_names(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    noise = ColumnAugmenter(
        [("x", GaussianNoise(1.0), ["a", "b"]), ("y", GaussianNoise(2), [2, 3])]
    )
    shared = {"pairs": noise, "n_views": 16, "random_state": 0}
    inner = ContrastiveKernelPCA(1000)
    outer = ContrastiveKernelPCA(3, kernel=inner, n_landmarks=200, **shared).fit(frame)
    exact = ContrastiveKernelPCA(3, **shared).fit(frame)
    assert_allclose(outer.eigenvalues_, exact.eigenvalues_, atol=0.1)
    assert inner.pairs is None
    assert not hasattr(inner, "n_features_in_")


def test_an_inner_network_gets_the_labels_that_its_own_pairs_need(X):
    net = NeuralContrastiveKernel(pairs=LabelPairs(), max_steps=4, batch_size=16, n_landmarks=20)
    pca = ContrastiveKernelPCA(2, kernel=net, random_state=0)
    first, second = (pca.fit_transform(X, X[:, j] > 0) for j in (0, 1))
    assert np.abs(first - second).max() > 0.1


def test_a_frozen_kernel_is_used_as_it_is_and_on_its_own_columns(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    inner = ContrastiveKernelPCA(2, random_state=0).fit(frame[:90])
    stored = pickle.dumps(inner)
    pca = ContrastiveKernelPCA(2, kernel=FrozenEstimator(inner), blend=0).fit(frame)
    assert_allclose(pca.gram(frame), inner.gram(frame), atol=1e-4)
    assert pickle.dumps(inner) == stored
    with pytest.raises(ValueError, match="frozen kernel has 'a' as column 0, but X has 'b'"):
        pca.fit(frame[list("bacd")])
    with pytest.raises(ValueError, match="frozen kernel has 4 columns, but X has 3"):
        pca.fit(X[:, :3])
    with pytest.raises(ValueError, match="`landmarks` has 'b' as column 0, but X has 'a'"):
        PositivePairEigenbasis(landmarks=frame[list("bacd")]).fit(frame)


def test_discrete_states_can_be_listed_ahead_of_the_chunks():
    walk = np.array([0, 0, 0, 1, 1, 1, 1, 2, 2, 2])[:, None]
    basis = PositivePairEigenbasis(2, pairs=TemporalPairs(), kernel="discrete", regularization=0)
    expected = basis.fit(walk).transform(walk)
    with pytest.raises(ValueError, match="State 3 was not seen"):
        basis.transform([[3]])
    with pytest.raises(ValueError, match=r"2\*\*53.*OrdinalEncoder"):
        basis.fit(walk + 2**53)
    streamed = PositivePairEigenbasis(**basis.get_params(deep=False) | {"landmarks": [0, 1, 2]})
    assert_allclose(streamed.partial_fit(walk[:5]).partial_fit(walk[4:]).transform(walk), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel": "gaussian"}, "kernel must be one of"),
        ({"kernel_params": {"gama": 1}}, "no parameter 'gama'.*may hold 'gamma'"),
        ({"kernel": "linear", "kernel_params": {"gamma": 1}}, "no parameter 'gamma'"),
        ({"kernel": RBF(), "kernel_params": {"length_scale": 1}}, "has no parameter"),
        ({"kernel": RBF()}, "does not take sparse rows"),
        ({"kernel": "chi2"}, "does not take sparse rows"),
        ({"kernel": "chi2", "pairs": GaussianNoise(9)}, "take non-negative values"),
        ({"kernel": lambda a, b: 1.0}, "must take two matrices"),
        ({"kernel": "precomputed"}, "square Gram matrix"),
        ({"kernel": "precomputed", "pairs": GaussianNoise(1)}, "cannot go with an augmenter"),
        ({"kernel": "discrete"}, "needs explicit `pairs`"),
        ({"kernel": "discrete", "pairs": TemporalPairs()}, "one column of state ids"),
        ({"kernel": "exact", "pairs": TemporalPairs()}, "Use PositivePairEigenbasis"),
        ({"kernel": "exact", "pairs": FeatureMasking(0.1)}, "augmenter with a likelihood"),
    ],
)
def test_a_kernel_that_cannot_work_is_refused_with_the_remedy(params, message, X):
    with pytest.raises(ValueError, match=message):
        PositivePairEigenbasis(**params).fit(sparse.csr_array(np.abs(X)))
