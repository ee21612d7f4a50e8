"""DiffusionKernel inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from contrastive_sklearn import diffusion as d

PATH = sparse.csr_array(np.eye(60, k=1) + np.eye(60, k=-1))
NODES = np.arange(60)[:, None]
LETTERS = np.random.default_rng(0).integers(4, size=(80, 5))


def test_estimators_match_the_precomputed_kernel_with_one_call_per_matrix(monkeypatch):
    kernel, y = d.DiffusionKernel(d.Hamming(4), normalize=True), LETTERS[:, 0] > 1
    K, calls, original = kernel(LETTERS), [], d.DiffusionKernel.__call__
    monkeypatch.setattr(d.DiffusionKernel, "__call__", lambda *a: calls.append(1) or original(*a))
    for model, method in [(SVC, "decision_function"), (KernelRidge, "predict")]:
        expected = getattr(model(kernel="precomputed").fit(K, y), method)(K)
        assert_allclose(getattr(model(kernel=kernel).fit(LETTERS, y), method)(LETTERS), expected)
    pca = KernelPCA(3, kernel=kernel).fit(LETTERS)
    assert_allclose(pca.eigenvalues_, KernelPCA(3, kernel="precomputed").fit(K).eigenvalues_)
    F = Nystroem(kernel, n_components=80, random_state=0).fit_transform(LETTERS)
    assert_allclose(F @ F.T, K, atol=1e-8)
    assert len(calls) == 7


def test_search_over_nested_parameters_shares_one_spectrum(monkeypatch):
    from scipy import linalg

    calls, original = [], linalg.eigh
    monkeypatch.setattr(linalg, "eigh", lambda *a, **k: calls.append(1) or original(*a, **k))
    X = pd.DataFrame({"node": np.random.default_rng(0).permutation(60)})
    model = SVC(kernel=d.DiffusionKernel(d.Graph(PATH), normalize=True))
    search = GridSearchCV(model, {"kernel__filter__t": [1e-6, 3.0]}, cv=3).fit(X, X["node"] < 30)
    assert search.best_params_ == {"kernel__filter__t": 3.0}
    assert len(calls) == 1
    assert model.kernel.filter is None
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_changing_a_clone_leaves_the_original_and_no_stale_spectrum():
    kernel = d.DiffusionKernel(d.Graph(PATH), d.Heat(1.0))
    before = kernel(NODES)
    changed = clone(kernel).set_params(space__adjacency=2 * PATH, filter__t=1.5)
    assert_allclose(changed(NODES), d.DiffusionKernel(d.Graph(PATH), d.Heat(3))(NODES), atol=1e-13)
    assert_array_equal(kernel(NODES), before)
    assert len(pickle.dumps(kernel)) < 60 * 60 * 2
    assert pickle.loads(pickle.dumps(kernel)) == kernel == clone(kernel)
    assert kernel != changed
    assert kernel != RBF()
    assert kernel != clone(kernel).set_params(space__normalized=True)


def test_gaussian_process_learns_the_time():
    y = np.random.default_rng(0).multivariate_normal(
        np.zeros(60), d.DiffusionKernel(d.Graph(PATH), d.Heat(6))(NODES) + 1e-4 * np.eye(60), 10
    )
    start = d.Heat(1.0)
    kernel = ConstantKernel() * d.DiffusionKernel(d.Graph(PATH), start) + WhiteKernel(1e-4, "fixed")
    process = GaussianProcessRegressor(kernel).fit(NODES, y.T)
    assert_allclose(process.kernel_.k1.k2.filter.t, 6, rtol=0.15)
    assert start.t == 1.0
    assert process.predict(NODES[:3], return_std=True)[1].max() < 0.02


def test_gaussian_process_on_flat_space_matches_rbf_from_the_default_time():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = np.sin(X[:, 0] + X[:, 1])
    ours, theirs = (
        GaussianProcessRegressor(kernel, alpha=1e-3).fit(X, y).kernel_
        for kernel in (d.DiffusionKernel(d.Euclidean(), normalize=True), RBF())
    )
    t = ours.filter.scale * d.Euclidean().default_time(2)
    assert_allclose(2 * t, theirs.length_scale**2, rtol=1e-3)


def test_gradients_match_the_heat_equation():
    L = np.diag(PATH.sum(axis=1)) - PATH
    K, gradient = d.DiffusionKernel(d.Graph(PATH), d.Heat(0.7))(NODES, eval_gradient=True)
    assert_allclose(gradient[:, :, 0], -0.7 * L @ K, atol=1e-9)
    kernel = d.DiffusionKernel(d.Graph(PATH), d.RegularizedLaplacian(2))
    K, gradient = kernel(NODES, eval_gradient=True)
    assert_allclose(gradient[:, :, 0], -8 * K @ L @ K, atol=1e-9)


@pytest.mark.parametrize(
    ("space", "X"),
    [
        (d.Sphere(2), LETTERS[:5, :3] + 1),
        (d.Simplex(5), LETTERS[:5]),
        (d.Hamming([4] * 5), LETTERS[:5]),
        (d.RegularTree(5), LETTERS[:5]),
        (d.SymmetricGroup(5, "adjacent"), LETTERS[:5].argsort()),
        (d.Graph(PATH), NODES[:5]),
    ],
)
def test_the_default_bounds_are_safe_for_an_optimiser(space, X):
    kernel = d.DiffusionKernel(space)
    assert_allclose(kernel.clone_with_theta(kernel.theta)(X), kernel(X))
    for bound in kernel.bounds[0]:
        K, gradient = kernel.clone_with_theta([bound])(X, eval_gradient=True)
        assert np.isfinite(K).all()
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize("options", [{"t_bounds": "fixed"}, {"filter": d.RandomWalk()}])
def test_kernels_with_nothing_to_learn(options):
    kernel = d.DiffusionKernel(d.Cycle(60), **options)
    assert kernel(NODES, eval_gradient=True)[1].shape == (60, 60, 0)
    assert GaussianProcessRegressor(kernel).fit(NODES[::9], NODES[::9]).kernel_ == kernel


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"GiB.*Nystroem"):
        d.DiffusionKernel(d.Cycle(5))(np.zeros((10**6, 1)))


@pytest.mark.parametrize("space", [d.Simplex(), d.Sphere()])
def test_a_gaussian_process_may_try_the_shortest_time_on_wide_rows(space):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.3, (24, 2000)), rng.normal(size=24)
    kernel = d.DiffusionKernel(space, normalize=True)
    process = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y)
    value, gradient = process.log_marginal_likelihood(kernel.bounds[:, 0], eval_gradient=True)
    assert_allclose(value, -(y @ y + 24 * np.log(2 * np.pi)) / 2, rtol=1e-3)  # White noise.
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("dim", "t", "tol"), [(1, 1e-4, 1e-11), (2, 1e-4, 1e-11), (50, 2e-4, 1e-9), (500, 9e-4, 1e-4)]
)
def test_the_short_time_expansion_matches_the_series(monkeypatch, dim, t, tol):
    angles = np.r_[np.sqrt(t) * np.arange(12), np.pi]
    X = np.zeros((13, dim + 1))
    X[:, 0], X[:, 1] = np.cos(angles), np.sin(angles)
    # In 500 dimensions the density itself is beyond the range of floats.
    kernel = d.DiffusionKernel(d.Sphere(), d.Heat(t), normalize=dim > 50)
    series = kernel(X[:1], X)
    monkeypatch.setattr("contrastive_sklearn.diffusion._spaces.sphere._MAX_TERMS", 64)
    assert_allclose(kernel(X[:1], X), series, rtol=0, atol=tol * series.max())
