"""Chunks, Dask blocks and devices must all give the one-shot result."""

import os
import pickle
import tracemalloc

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.augment import CategoricalNoise, GaussianNoise, MultinomialSampling
from contrastive_sklearn.decomposition._solvers import Solver
from contrastive_sklearn.pairs import (
    GraphPairs,
    GroupPairs,
    LabelPairs,
    MixedPairs,
    NeighborPairs,
    TemporalPairs,
)

rng = np.random.default_rng(0)
GROUPS = np.arange(600) // 2
X = (rng.normal(size=(300, 4)) * [3, 2, 1, 0.5])[GROUPS] + 0.5 * rng.normal(size=(600, 4))
FIXED = {"kernel": "rbf", "landmarks": X[::20], "random_state": 0}
BOTH = [PositivePairEigenbasis, ContrastiveKernelPCA]


@pytest.mark.parametrize("cls", BOTH)
def test_uneven_chunks_give_the_one_shot_result_and_state_does_not_grow(cls):
    whole = cls(5, pairs=GroupPairs(), **FIXED).fit(X, groups=GROUPS)
    streamed, sizes = clone(whole), []
    for rows in np.split(np.arange(600), [2, 4, 50, 52, 200, 260, 262, 400, 598]):
        streamed.partial_fit(X[rows], groups=GROUPS[rows])
        sizes.append(len(pickle.dumps(streamed)))
        streamed = pickle.loads(pickle.dumps(streamed))
    assert max(sizes[1:]) == min(sizes[1:])
    assert_allclose(streamed.transform(X), whole.transform(X), atol=1e-6)
    resumed = (
        clone(whole).fit(X[:300], groups=GROUPS[:300]).partial_fit(X[300:], groups=GROUPS[300:])
    )
    assert_allclose(resumed.eigenvalues_, whole.eigenvalues_, atol=1e-9)


def test_the_solve_waits_and_a_bad_chunk_changes_nothing(monkeypatch):
    basis = PositivePairEigenbasis(3, **FIXED)
    with monkeypatch.context() as patch:
        patch.setattr(Solver, "__call__", None)
        basis.partial_fit(X[:300]).partial_fit(X[300:])
    before = basis.transform(X)
    with pytest.raises(ValueError, match="NaN"):
        basis.partial_fit(np.full((5, 4), np.nan))
    assert_array_equal(basis.transform(X), before)


def test_the_first_chunk_fixes_the_sources():
    pairs = GaussianNoise(2.0)
    pca = ContrastiveKernelPCA(2, pairs=pairs, n_views=4, random_state=0).partial_fit(X[:200])
    sources, before = pca.sources_, pca.eigenvalues_
    pca.partial_fit(X[200:])
    assert_array_equal(pca.sources_, sources)
    assert 0 < np.abs(pca.eigenvalues_ - before).max() < 0.1


RING = np.roll(np.eye(600), 1, axis=1) + np.roll(np.eye(600), -1, axis=1)


@pytest.mark.parametrize(
    ("pairs", "metadata"),
    [
        (GroupPairs(), {"groups": np.arange(600) // 6}),
        (LabelPairs(), {"y": (X[:, 0] > 0).astype(int)}),
        (TemporalPairs(), {}),
        (TemporalPairs(), {"times": np.argsort(np.argsort(X[:, 0]))}),
        (GraphPairs(RING), {}),
        (MixedPairs([GroupPairs(), GraphPairs(RING)], [3, 1]), {"groups": GROUPS}),
    ],
)
def test_pairs_that_cross_dask_blocks_are_kept(pairs, metadata):
    whole = PositivePairEigenbasis(4, pairs=pairs, **FIXED).fit(X, **metadata)
    blocks = da.from_array(X, chunks=((101, 1, 250, 248), (3, 1)))
    lazy = clone(whole).fit(blocks, **metadata).transform(blocks)
    assert isinstance(lazy, da.Array)
    assert_allclose(lazy.compute(), whole.transform(X), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        PositivePairEigenbasis(3, n_landmarks=40),
        PositivePairEigenbasis(
            3, pairs=NeighborPairs(augmenter=GaussianNoise(0.5)), n_landmarks=40
        ),
        ContrastiveKernelPCA(3),
        ContrastiveKernelPCA(3, pairs=GaussianNoise(1.0), n_views=4),
    ],
    ids=repr,
)
def test_dask_results_do_not_depend_on_the_scheduler(estimator):
    estimator = clone(estimator).set_params(random_state=0)
    results = []
    for scheduler in ("synchronous", "threads"):
        with dask.config.set(scheduler=scheduler):
            results.append(estimator.fit(da.from_array(X, chunks=200)).eigenvalues_)
    assert_allclose(*results, atol=1e-9)
    assert_allclose(results[0], estimator.fit(X).eigenvalues_, atol=0.15)


def test_dask_refusals():
    wide = da.zeros((4000, 2**12), chunks=(100, -1)) + np.arange(4000)[:, None]
    basis = PositivePairEigenbasis(pairs=GroupPairs(), landmarks=np.eye(3, 2**12))
    with pytest.raises(ValueError, match=r"GroupPairs pairs the block.*Sort the rows"):
        basis.fit(wide, groups=np.zeros(4000))
    with pytest.raises(ValueError, match="NaN"):
        PositivePairEigenbasis().fit(da.from_array(np.where(X > 6, np.nan, X), chunks=100))


def exits_once(marker):
    """Return a kernel that ends the first worker process to evaluate it."""
    driver = os.getpid()

    def kernel(A, B):
        if os.getpid() != driver and not marker.exists():
            marker.touch()
            os._exit(1)
        return (1 + A @ B.T / 10) ** 2

    return kernel


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_real_cluster_survives_a_killed_worker_and_runs_a_search(tmp_path):
    marker = tmp_path / "killed"
    basis = PositivePairEigenbasis(3, pairs=GaussianNoise(1.0), kernel=exits_once(marker))
    basis.set_params(n_landmarks=30, n_views=2, random_state=0)
    blocks = da.from_array(X, chunks=75)
    expected = clone(basis).fit(blocks).transform(X)
    search = GridSearchCV(PositivePairEigenbasis(**FIXED), {"n_components": [1, 3]}, cv=2)
    scores = search.fit(X).cv_results_["mean_test_score"]
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster):
        assert not marker.exists()
        result = basis.fit(blocks).transform(blocks).compute()
        assert marker.exists()
        with joblib.parallel_config(backend="dask"):
            search.set_params(n_jobs=2).fit(X)
    assert_allclose(result, expected, atol=1e-7)
    assert_allclose(search.cv_results_["mean_test_score"], scores)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (PositivePairEigenbasis(3, n_landmarks=40), X),
        (PositivePairEigenbasis(3, pairs=GroupPairs(), kernel="linear"), X),
        (PositivePairEigenbasis(3, pairs=LabelPairs(), kernel="laplacian", n_landmarks=40), X),
        (ContrastiveKernelPCA(3), X),
        (ContrastiveKernelPCA(3, pairs=GaussianNoise(1.0), n_views=4), X),
        (ContrastiveKernelPCA(3, pairs=CategoricalNoise(0.1), n_views=4), 1.0 * (X > 0)),
        (ContrastiveKernelPCA(3, pairs=MultinomialSampling(9), n_transform_views=2), X[:60] ** 2),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_torch_devices_agree_with_numpy(estimator, data, device):
    n = len(data)
    metadata = {"y": np.digitize(X[:n, 0], [-2, 0, 2]), "groups": GROUPS[:n]}
    expected = clone(estimator).set_params(random_state=0).fit(data, **metadata)
    on_device = clone(expected).set_params(device=device).fit(data, **metadata)
    assert_allclose(on_device.transform(data), expected.transform(data), atol=1e-5)
    assert b"torch" not in pickle.dumps(on_device)


def test_an_absent_device_is_refused_in_fit_but_not_needed_after():
    basis = PositivePairEigenbasis(3, **FIXED).fit(X)
    expected = basis.transform(X)
    assert_array_equal(basis.set_params(device="cuda:99").transform(X), expected)
    with pytest.raises(ValueError, match="no such device"):
        basis.fit(X)


@pytest.mark.parametrize("pairs", [None, GroupPairs(), LabelPairs(), TemporalPairs()])
def test_float32_moments_and_threads_agree_with_serial_float64(pairs, tune):
    rng = np.random.default_rng(0)
    groups = np.arange(9000) // 2
    data = (rng.normal(size=(4500, 20)) * 0.8 ** np.arange(20))[groups] + rng.normal(
        size=(9000, 20)
    )
    metadata = {"y": np.digitize(data[:, 0], [-1, 0, 1]), "groups": groups}
    basis = PositivePairEigenbasis(2, pairs=pairs, kernel="rbf", n_landmarks=100, random_state=0)
    with threadpool_limits(1):
        expected = basis.fit(data, **metadata).transform(data)
    tune("FLOAT32_WORK", 0)
    with threadpool_limits(2):
        result = basis.fit(data, **metadata).transform(data.astype(np.float32))
    assert basis._fit.stream.moments.dtype == "float32"
    assert_allclose(result, expected, atol=0.02)


@pytest.mark.parametrize(
    "pairs", [None, GroupPairs(), LabelPairs(), TemporalPairs(), GaussianNoise(0.3)], ids=repr
)
def test_working_memory_bounds_fit_transform_and_score(pairs):
    n = 12_000
    data = np.cumsum(np.random.default_rng(0).normal(size=(n, 3)), axis=0) / 30
    metadata = {"y": np.arange(n) // 4000, "groups": np.arange(n) // 5}
    basis = PositivePairEigenbasis(2, pairs=pairs, n_landmarks=400, n_views=2, random_state=0)
    basis.set_params(kernel_params={"gamma": 5.0}, blend=0)
    tracemalloc.start()
    with config_context(working_memory=2):
        basis.fit(data, **metadata).transform(data)
        basis.score(data, **metadata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * n * 400 * 8


def test_verbose_names_each_stage(capsys):
    PositivePairEigenbasis(2, verbose=True, **FIXED).fit(X).transform(np.tile(X, (3, 1)))
    shown = capsys.readouterr().err
    assert all(stage in shown for stage in ["Feature map", "moments", "Eigenproblem", "Transform"])
    PositivePairEigenbasis(2, verbose=True, **FIXED).fit(da.from_array(X, chunks=200))
    assert "moments" in capsys.readouterr().err
    PositivePairEigenbasis(2, **FIXED).fit(X)
    assert capsys.readouterr() == ("", "")
