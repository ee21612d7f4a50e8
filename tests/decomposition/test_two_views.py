import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.cross_decomposition import CCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import ContrastiveKernelPCA, TwoViewEigenbasis, compact
from contrastive_sklearn.decomposition import MomentPass
from contrastive_sklearn.diagnostics import (
    diagnose,
    pair_discrepancy,
    sample_trajectory,
    worst_case_discrepancy,
)
from contrastive_sklearn.exceptions import DimensionWarning, PairsWarning
from contrastive_sklearn.pairs import NeighborPairs
from contrastive_sklearn.plotting import PairsDisplay


def views(n, seed):
    """Return two views that share two hidden numbers, the second through an even function."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 2))
    A, B = np.c_[z, np.zeros(n)], np.c_[z[:, 0], abs(z[:, 1]), z[:, 0] ** 2, np.zeros((n, 2))]
    return A + 0.2 * rng.normal(size=A.shape), B + 0.2 * rng.normal(size=B.shape)


(A, B), (A_NEW, B_NEW) = views(600, 0), views(300, 1)


def basis(n_components=3, **options):
    return TwoViewEigenbasis(n_components, **{"n_landmarks": 40, "random_state": 0} | options)


def both(model):
    return np.hstack(model.transform(A_NEW, B_NEW))


def test_a_linear_kernel_gives_canonical_correlation_analysis():
    model = basis(kernel="linear", regularization=0, weighting="unit").fit(A, B)
    angles = linalg.subspace_angles(A - A.mean(axis=0), B - B.mean(axis=0))
    assert_allclose(model.eigenvalues_, np.cos(angles[::-1]))
    F, G = model.transform(A, B)
    assert_allclose(F.T @ G / 600, np.diag(model.eigenvalues_), atol=1e-9)
    assert_allclose([F.T @ F / 600, G.T @ G / 600], [np.eye(3)] * 2, atol=1e-9)


def test_gaussian_views_give_hermite_eigenvalues_at_any_scale():
    z, noise = np.random.default_rng(0).normal(size=(2, 12_000, 1))
    other = 1e4 * (0.8 * z + 0.6 * noise)[:, 0] + 1e6
    model = basis().fit(z[:8000], other[:8000])
    assert_allclose(model.eigenvalues_, [0.8, 0.64, 0.512], atol=0.05)
    assert model.score(z[8000:], other[8000:]) == pytest.approx(0.64 + 0.41 + 0.262, abs=0.15)


def test_only_a_view_of_many_dimensions_gets_a_wider_kernel():
    wide = np.c_[A, np.random.default_rng(0).normal(0, 0.4, (600, 40))][:100]
    first, second = (1 / np.median(pdist(view, "sqeuclidean")) for view in (wide, B[:100]))
    params = {"gamma": first / 4}, {"gamma": second}
    fits = [basis(n_landmarks=100, kernel_params=p).fit(wide, B[:100]) for p in (None, params)]
    assert_allclose(fits[0].eigenvalues_, fits[1].eigenvalues_)


def test_the_score_is_its_definition():
    model = basis(weighting="sqrt_eigenvalue").fit(A, B)
    H = np.vstack(model.transform(A_NEW, B_NEW))
    K, items = H @ H.T, np.arange(600) % 300
    expected = 2 * np.diag(K, 300).mean() - np.mean(K[items[:, None] != items] ** 2)
    assert model.score(A_NEW, B_NEW) == pytest.approx(expected)
    half = model.score(A_NEW, B_NEW, sample_weight=np.arange(300) < 150)
    assert half == pytest.approx(model.score(A_NEW[:150], B_NEW[:150]))


def test_either_view_transforms_alone_and_columns_are_nested():
    model = basis()
    assert_array_equal(model.fit_transform(A, B), model.transform(A))
    F, G = model.transform(A_NEW, B_NEW[:7].astype(np.float32))
    assert (F.shape, G.shape, G.dtype) == ((300, 3), (7, 3), np.float32)
    assert_allclose(model.transform(None, B_NEW[:7]), G, atol=1e-4)
    assert_allclose(basis(10).fit(A, B).transform(A_NEW)[:, :3], F)
    assert_allclose(both(pickle.loads(pickle.dumps(compact(model)))), both(model))


def test_sparse_rows_frames_and_devices_give_the_same_columns():
    expected = both(basis().fit(A, B))
    for first, second in [(sparse.csr_array(A), B), (A, sparse.csc_matrix(B)), (A, B.tolist())]:
        assert_allclose(both(basis().fit(first, second)), expected, atol=1e-5)
    assert_allclose(both(basis(device="cpu").fit(A, pd.DataFrame(B))), expected, atol=1e-5)


def test_streams_dask_and_weights_match_one_fit():
    model, copies = basis(kernel="linear", regularization=0.05), np.arange(600) % 3
    expected = both(clone(model).fit(A.repeat(copies, axis=0), B.repeat(copies, axis=0)))
    blocks = da.from_array(A, chunks=99), da.from_array(B, chunks=(250, 2))
    for first, second in [(A, B), blocks, (A, blocks[1])]:
        fitted = clone(model).fit(first, second, sample_weight=copies)
        assert_allclose(both(fitted), expected, atol=1e-8)
    assert_allclose(fitted.transform(*blocks)[1].compute(), fitted.transform(None, B))
    for rows in np.split(np.arange(600), [100, 102, 103]):
        model.partial_fit(A[rows], B[rows], sample_weight=copies[rows] + 1e-12)
    assert_allclose(both(model), expected, atol=1e-8)
    with pytest.raises(ValueError, match="made by `compact`"):
        compact(model).partial_fit(A, B)


def test_each_view_may_have_its_own_kernel():
    frozen = FrozenEstimator(ContrastiveKernelPCA(2, kernel="rbf", n_landmarks=30).fit(A))
    model = basis(kernel=(frozen, "laplacian"), kernel_params=(None, {"gamma": 0.1}))
    assert model.fit(A, B).score(A_NEW, B_NEW) > 1.5
    with pytest.warns(DimensionWarning, match="only 3 components"):
        basis(5, kernel=("linear", "rbf")).fit(A, B)


def test_a_search_needs_no_labels_and_repeats_only_the_solve(monkeypatch, tmp_path):
    passes, run = [], MomentPass.run

    def counted(self, *arguments, **options):
        passes.append(self.with_cross)  # Only the passes of `score` have a cross moment.
        return run(self, *arguments, **options)

    monkeypatch.setattr(MomentPass, "run", counted)
    model = basis(memory=tmp_path).set_params(kernel_params__gamma=0.2)
    grid = {"twovieweigenbasis__regularization": [0.05, 1e4]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2).fit(A, B)
    assert (search.best_index_, passes.count(False)) == (0, 3)
    assert diagnose(search, A_NEW, y=B_NEW).ok
    predictor = make_pipeline(FrozenEstimator(search.best_estimator_), Ridge())
    assert predictor.fit(A[:30], B[:30, 2]).score(A_NEW, B_NEW[:, 2]) > 0.5


def test_the_diagnostics_measure_the_two_views():
    model = basis(weighting="unit", regularization=0.05).fit(A, B)
    F, G = model.transform(A_NEW, B_NEW)
    report = diagnose(model, A_NEW, y=B_NEW, groups=np.arange(300) // 5)
    assert report.trusted.all()
    assert not report.findings
    measured = pair_discrepancy(model, A_NEW, B_NEW, n_pairs=30_000, random_state=0)
    assert_allclose(measured.discrepancy, np.mean((F - G) ** 2, axis=0), rtol=0.1)
    within, of_array = (
        pair_discrepancy(f, A_NEW, pairs=NeighborPairs(), random_state=0) for f in (model, F)
    )
    assert_allclose(within.discrepancy, of_array.discrepancy)
    assert worst_case_discrepancy(model, 2) == pytest.approx(2 - 2 * model.eigenvalues_.max())
    with pytest.raises(ValueError, match="no walk to show"):
        sample_trajectory(model, X=A_NEW, y=B_NEW)
    with pytest.raises(ValueError, match="share no columns"):
        PairsDisplay.from_estimator(model, A_NEW, B_NEW)


def test_rows_that_do_not_line_up_are_reported():
    with pytest.warns(PairsWarning, match="no more related than shuffled"):
        model = basis().fit(A[:150], B[::-1][:150])
    assert "same item" in diagnose(model, A_NEW, y=B_NEW[::-1]).findings["no_signal"].remedy


def test_bad_input_names_the_view():
    for second, message in [
        (None, "Pass the second view as y"),
        (B[:50], "X has 600 rows and y has 50"),
        (np.where(B > 3, np.nan, B), "second view.*NaN"),
        (["cat", "dog"] * 300, "second view.*OneHotEncoder"),
        (np.ones(600), "do not vary.*produce y"),
    ]:
        with pytest.raises(ValueError, match=message):
            basis().fit(A, second)
    for kernel in ["precomputed", "exact", ContrastiveKernelPCA(), ("rbf",) * 3]:
        with pytest.raises(ValueError, match=r"cannot serve for two views|one for X and one for y"):
            basis(kernel=kernel).fit(A, B)
    frame = pd.DataFrame(B, columns=list("abcde"))
    model = basis().fit(A, frame)
    with pytest.raises(ValueError, match="y has 3 columns, but had 5"):
        model.transform(A, A)
    with pytest.raises(ValueError, match="another order"):
        model.transform(A, frame.iloc[:, ::-1])


def test_dask_arrays_of_sparse_blocks_give_the_result_in_memory():
    values = np.random.default_rng(0).poisson(0.5, (200, 12)).astype(float)
    views = sparse.csr_matrix(values[:, :8]), sparse.csr_matrix(values[:, 4:])
    lazy = [da.from_array(view, chunks=(50, 8), asarray=False) for view in views]
    model = TwoViewEigenbasis(3, kernel="linear")
    expected = model.fit(*views).eigenvalues_
    assert_allclose(model.fit(*lazy).eigenvalues_, expected)


def test_the_default_penalty_holds_what_linear_cca_holds_on_noisy_items():
    rng = np.random.default_rng(1)
    first, second = rng.normal(0.7 * rng.normal(size=(1600, 1)), 2, size=(2, 1600, 8))
    model = TwoViewEigenbasis(4, n_landmarks=300, random_state=0).fit(first[:600], second[:600])
    peer = CCA(1).fit(first[:600], second[:600])
    ours, linear = (
        np.corrcoef(*(F[:, 0] for F in m.transform(first[600:], second[600:])))[0, 1]
        for m in (model, peer)
    )
    assert ours > linear - 0.1
    assert model.eigenvalues_[0] < ours + 0.2
    with pytest.raises(ValueError, match="no signal"):
        model.fit(first[:600], second[600:1200])
