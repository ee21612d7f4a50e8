"""The column step by itself, and what it does for each estimator that starts from it."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import balanced_accuracy_score

import contrastive_sklearn as cs
from contrastive_sklearn._geometry import ColumnStep
from contrastive_sklearn.exceptions import OutlierWarning
from contrastive_sklearn.features import WindowFeatures

CODES = st.sampled_from([-9999, 999, 1e9, 9.97e36])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_ordinary_rows_keep_their_distances():
    X = normal(500, 6) * [1, 2, 3, 0.1, 10, 1] + 1000
    Z = ColumnStep.fit(X)(X)
    assert_allclose(Z - Z[0], X - X[0], atol=1e-10)
    assert ColumnStep.for_far_values(X) is None


@given(st.integers(0, 999), CODES, st.floats(0.002, 0.2), st.booleans())
def test_codes_end_a_few_spans_out_and_every_value_keeps_its_order(seed, code, share, standardize):
    X = normal(500, 2, seed=seed)
    is_coded = np.arange(500) < 500 * share
    X[is_coded, 0] = code
    step = ColumnStep.fit(X, standardize=standardize)
    z = step(X)[:, 0]
    assert np.abs(z).max() < 6 * np.ptp(z[~is_coded])
    assert np.corrcoef(z[~is_coded], X[~is_coded, 0])[0, 1] > 1 - 1e-6
    values = np.unique(np.r_[X[:, 0], -1e6, 1e6, np.linspace(-50, 50, 41)])
    assert (np.diff(step(np.c_[values, 0 * values])[:, 0]) >= 0).all()
    assert (np.sign(code) * z[is_coded]).min() > np.abs(z[~is_coded]).max()


def test_a_column_is_kept_if_it_varies_in_one_row_outside_the_sample():
    X = np.c_[normal(20_000, 1), np.zeros((20_000, 2))]
    X[12_345, 2] = 1
    Z = ColumnStep.fit(X, X[:100])(X)
    assert Z.shape[1] == 2
    assert np.flatnonzero(Z[:, 1]).tolist() == [12_345]


def test_gaps_become_the_median_and_a_flag():
    X = np.array([[1, 0], [2, 1], [np.nan, 2], [6, 3]])
    assert_array_equal(ColumnStep.fit(X)(X), [[-1, -1, 0], [0, 0, 0], [0, 1, 1], [4, 2, 0]])


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("width", [5, 300])
def test_sparse_rows_and_repeated_rows_give_the_same_and_x_is_not_changed(width, standardize):
    X = normal(200, width) * (normal(200, width, seed=1) > 0)
    X[:, 1], X[:3, 2], X[:, 3] = 0, 1e9, X[:, 3] + 5
    X.flags.writeable = False
    expected = ColumnStep.fit(X, standardize=standardize)(X)
    for rows in (sparse.csr_array(X), X[np.r_[:200, :50]]):
        Z = ColumnStep.fit(rows, standardize=standardize)(rows[:200])
        assert_allclose(Z.toarray() if sparse.issparse(Z) else Z, expected, atol=1e-9)


@pytest.mark.parametrize("make", [cs.PositivePairEigenbasis, cs.ContrastiveKernelPCA])
def test_a_common_code_leaves_the_features_of_the_clean_rows_useful(make):
    X = np.random.default_rng(3).uniform(0, 10, size=(1000, 2))
    y = np.sin(X[:, 0]) + np.cos(X[:, 1])
    X[850:, 0] = -1e9
    F = make(random_state=0).fit_transform(X)
    assert RidgeCV([1e-3, 0.1]).fit(F[:200], y[:200]).score(F[200:850], y[200:850]) > 0.97


def test_constant_columns_change_nothing():
    X, y = np.exp(normal(200, 5)), np.where(np.arange(200) < 40, np.arange(200) % 2, np.nan)
    padded = np.c_[np.full((200, 300), 7.0), X]
    basis = cs.PositivePairEigenbasis(8, n_landmarks=200, random_state=0)
    assert_allclose(basis.fit_transform(padded), basis.fit_transform(X), atol=1e-3)
    model = cs.FewLabelClassifier(random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(padded, y).predict_proba(padded), expected, atol=0.02)


def test_later_rows_do_not_suffer_from_a_running_id():
    X, ids = normal(800, 3), np.arange(400.0)
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2
    model = cs.FewLabelRegressor(random_state=0)
    model.fit(np.c_[X[:400], ids], np.where(ids % 4, np.nan, y[:400]))
    same, later = (model.score(np.c_[X[400:], ids + start], y[400:]) for start in (0, 5000))
    assert later > same - 0.1 > 0.5


@pytest.mark.parametrize("far", [30, 1e3, 1e6])
@pytest.mark.parametrize("name", ["basis", "pca", "net", "few labels", "linear", "diffusion map"])
def test_two_rare_classes_far_out_in_one_column_stay_apart(name, far):
    X, y = normal(600, 4), np.tile(np.r_[1, 2, np.zeros(28, int)], 20)
    X[:, 0] += far * y
    train, test = slice(300), slice(300, None)
    if name == "few labels":
        few = np.where(np.arange(600) < 300, y, np.nan)
        predicted = cs.FewLabelClassifier(random_state=0).fit(X, few).predict(X)
    elif name == "linear":
        with warnings.catch_warnings(action="ignore", category=OutlierWarning):
            predicted = cs.TruncatedLogisticRegressionCV().fit(X[train], y[train]).predict(X)
    else:
        basis = {
            "basis": cs.PositivePairEigenbasis(random_state=0),
            "pca": cs.ContrastiveKernelPCA(random_state=0),
            "net": cs.NeuralContrastiveKernel(max_steps=20, random_state=0),
            "diffusion map": cs.DiffusionMap(4, filter="unit"),
        }[name]
        with warnings.catch_warnings(action="ignore", category=cs.exceptions.PairsWarning):
            F = basis.fit_transform(X)
        model = LogisticRegression(C=100, class_weight="balanced", max_iter=1000)
        predicted = model.fit(F[train], y[train]).predict(F)
    assert balanced_accuracy_score(y[test], predicted[test]) > 0.95


@pytest.mark.parametrize("alphas", [{}, {"alphas": [0.01, 1]}])
@pytest.mark.parametrize(("count", "code"), [(1, 200), (2, 999999), (10, -999)])
def test_codes_do_not_spoil_a_ridge_fit_under_any_penalties(count, code, alphas):
    X = normal(300, 4)
    y, train = X @ [1, 3, -2, 0] + 0.1 * normal(300, seed=1), X[:100].copy()
    train[:count, 1] = code
    with pytest.warns(OutlierWarning, match=f"{count} such value"):
        model = cs.TruncatedRidgeCV(**alphas).fit(train, y[:100])
    assert model.score(X[100:], y[100:]) > 0.98


def test_a_ridge_fit_keeps_far_values_that_follow_its_line():
    X = normal(100, 3)
    X[0, 0] = 1e4
    model = cs.TruncatedRidgeCV().fit(X, X @ [2, 1, 0] + 0.1 * normal(100, seed=1))
    assert_allclose(model.predict([[5e4, 0, 0]]), 1e5, rtol=0.01)


def test_each_of_two_views_survives_a_code():
    shared = normal(400, 1)
    A, B = (
        np.c_[shared + 0.1 * normal(400, 1, seed=s), normal(400, 2, seed=s + 2)] for s in (1, 2)
    )
    A[:40, 1], B[360:, 2] = 1e9, -1e9
    a, b = cs.TwoViewEigenbasis(1, n_landmarks=100, random_state=0).fit(A, B).transform(A, B)
    assert np.corrcoef(a[40:360, 0], b[40:360, 0])[0, 1] > 0.95


def test_windows_keep_a_rhythm_under_a_large_baseline():
    y, time = np.arange(300) % 2, np.linspace(0, 2 * np.pi, 64)
    X = np.sin(np.where(y, 3, 12)[:, None] * time + 3 * normal(300, 1)) + 0.3 * normal(300, 64)
    F = WindowFeatures(1).fit_transform(X + 1000 * normal(300, 1, seed=1))
    assert LogisticRegression().fit(F[:20], y[:20]).score(F[20:], y[20:]) > 0.95


def test_one_wild_sample_gives_no_wild_window_features():
    X = normal(200, 32)
    X[7, 5] = 999999
    assert np.abs(WindowFeatures(1).fit_transform(X)).max() < 30


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_gap_in_a_new_row_is_the_median_even_if_the_pool_had_none(form):
    X = normal(301, 4) + 3
    model = cs.FewLabelRegressor(random_state=0)
    model.fit(form(X), np.where(np.arange(301) < 60, X.sum(axis=1), np.nan))
    with_gap, filled = X[:5].copy(), X[:5].copy()
    with_gap[:, 1], filled[:, 1] = np.nan, np.median(X[:, 1])
    assert_allclose(model.predict(form(with_gap)), model.predict(form(filled)))


def test_a_ridge_fit_ignores_codes_in_columns_that_it_does_not_use():
    X = normal(40, 60)
    X[np.arange(40), 10 + np.arange(40)] = -9999
    assert cs.TruncatedRidgeCV(dims=[5]).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.99


@pytest.mark.parametrize("cv", [None, 5, [(np.arange(3, 100), np.arange(3))]], ids=str)
@pytest.mark.parametrize("n_coded", [3, 100])
def test_a_ridge_fit_survives_a_code_in_every_row_or_in_a_whole_fold(n_coded, cv):
    X = normal(100, 22)
    X[np.arange(n_coded), 2 + np.arange(n_coded) % 20] = -9999
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):
        model = cs.TruncatedRidgeCV(dims=[22], cv=cv).fit(X, X[:, 0] - X[:, 1])
    new = normal(100, 22, seed=1)
    assert model.score(new, new[:, 0] - new[:, 1]) > 0.9


def test_a_ridge_fit_tells_a_code_from_a_rare_group_beside_a_column_in_large_units():
    X, is_rare = normal(600, 5), np.arange(600) % 30 == 0
    y = X[:, 0] + 20 * is_rare + 0.5 * normal(600, seed=1)
    X[is_rare, 2] += 100
    X[:, 4] *= 1000
    X[7::13, 0] = -999
    with pytest.warns(OutlierWarning, match="-999 in row 7, column 0"):
        model = cs.TruncatedRidgeCV().fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.96
    assert model.coef_[0] == pytest.approx(1, abs=0.15)


def test_a_code_is_pulled_in_where_its_column_is_otherwise_zero():
    X = np.c_[normal(400, 3), 999999 * (np.arange(400) % 20 == 0)]
    z = ColumnStep.fit(X)(X)[:, 3]
    assert 3 < z[0] < 15
    assert_array_equal(z, z[0] * (X[:, 3] > 0))
