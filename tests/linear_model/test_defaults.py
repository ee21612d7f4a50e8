"""The default penalties and choice, on few labels and on columns that are out of proportion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes, load_digits
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import RidgeCV
from sklearn.metrics import get_scorer, log_loss
from sklearn.preprocessing import scale

from contrastive_sklearn.exceptions import OutlierWarning
from contrastive_sklearn.linear_model import (
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)

CLASSIFIERS = [TruncatedRidgeClassifierCV, TruncatedLogisticRegressionCV]
MODELS = [TruncatedRidgeCV, *CLASSIFIERS]


def sum_of_four(model):
    X = np.random.default_rng(0).normal(size=(400, 5))
    total = X[:, :4].sum(axis=1)
    return X, total > 0 if is_classifier(model) else total


def test_twenty_labels_are_as_safe_as_under_ridge_cv():
    X, y = load_diabetes(return_X_y=True)
    F = KernelPCA(32, kernel="rbf", random_state=0).fit_transform(scale(X))
    draws = [np.random.default_rng(seed).choice(len(y), 20, replace=False) for seed in range(40)]
    ours, theirs = (
        [model.fit(F[rows], y[rows]).score(F, y) for rows in draws]
        for model in (TruncatedRidgeCV(), RidgeCV())
    )
    assert min(ours) > -0.25
    assert np.mean(ours) > np.mean(theirs)


def test_twenty_labels_without_noise_overrule_the_prior():
    X, y = sum_of_four(TruncatedRidgeCV())
    model = TruncatedRidgeCV().fit(X[:20], y[:20])
    assert model.score(X, y) > 0.999


def test_a_few_leading_columns_are_found_among_many_of_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 200))
    y = X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=300)
    assert TruncatedRidgeCV().fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.8


def test_columns_that_barely_vary_among_the_labelled_rows_are_not_trusted():
    rng = np.random.default_rng(0)
    for _ in range(10):
        X = rng.normal(size=(300, 20))
        y = X[:, :10].sum(axis=1) + 3 * rng.normal(size=300)
        X[:40, 10:] *= 0.01
        assert TruncatedRidgeCV().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_ten_classes_with_eleven_labels_keep_their_columns(kind):
    X, y = load_digits(return_X_y=True)
    F = PCA(16, random_state=0).fit_transform(X)
    for extra in (100, 200, 300):
        rows = [*range(10), extra]
        model = kind().fit(F[rows], y[rows])
        assert model.n_components_ >= 8
        assert model.score(F, y) > 0.45


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("units", [[1, 1, 1, 1, 1e4], [1e9, 1, 1, 1, 1], [1, 1e3, 1, 1, 1e6]])
def test_columns_in_other_units_do_not_hide_the_rest(kind, units):
    X, y = sum_of_four(kind())
    X *= units
    assert kind().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.93


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("cv", [None, 3])
def test_naming_the_default_grid_or_loss_changes_no_prediction(kind, cv):
    X, y = sum_of_four(kind())
    X = X + np.random.default_rng(1).normal(size=X.shape)
    is_logistic = kind is TruncatedLogisticRegressionCV
    name, loss = ("Cs", "neg_log_loss") if is_logistic else ("alphas", "neg_mean_squared_error")
    default = kind(cv=cv).fit(X[:24], y[:24])
    grid = getattr(default, f"{name}_").tolist()
    for params in ({name: grid}, {name: grid[::-1]}, {"scoring": loss}):
        model = kind(cv=cv, **params).fit(X[:24], y[:24])
        assert_allclose(model.coef_, default.coef_, atol=1e-6)


def test_other_lists_and_scorers_get_the_best_score():
    X, y = load_diabetes(return_X_y=True)
    X, y = X[:20], y[:20]
    grid = TruncatedRidgeCV().fit(X, y).alphas_
    scorer = get_scorer("neg_mean_squared_error")
    for params in ({"alphas": grid[:1]}, {"alphas": grid[1:]}, {"scoring": scorer}):
        model = TruncatedRidgeCV(**params).fit(X, y)
        assert model.best_score_ == model.cv_scores_.max()


@pytest.mark.parametrize("kind", MODELS)
def test_groups_of_one_row_change_no_fold(kind):
    X, y = (array[:30] for array in sum_of_four(kind()))
    grouped = kind(cv=3).fit(X, y, groups=np.arange(30)[::-1])
    assert_allclose(grouped.cv_scores_, kind(cv=3).fit(X, y).cv_scores_)


def test_listed_penalties_survive_rounding_beside_a_repeated_column_in_other_units():
    X, y = sum_of_four(TruncatedRidgeCV())
    X = np.column_stack([1e9 * X[:, [4, 4]], X[:, :4]])
    assert TruncatedRidgeCV(alphas=[0.1, 1]).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.99


def test_a_repeated_column_in_other_units_survives_rounding():
    X, y = sum_of_four(TruncatedRidgeCV())
    X = np.column_stack([1e9 * X[:, [4, 4]], X[:, :4]])
    assert TruncatedRidgeCV().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.99


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_stray_cell_becomes_the_median_with_a_warning(kind, container):
    X, y = (array[:60] for array in sum_of_four(kind()))
    y = np.where(np.arange(60) < 3, np.nan, y)
    X[47, 1] = 999999
    filled = np.where(X == 999999, np.median(X[3:, 1]), X)
    expected = kind(unlabeled=np.nan).fit(filled, y)
    warns = pytest.warns(OutlierWarning, match="999999 in row 47, column 1.* 1 such value")
    with warns, config_context(working_memory=0.001):
        model = kind(unlabeled=np.nan).fit(container(X), y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    assert_allclose(model.predict(container(X)), expected.predict(filled), atol=1e-4)


def test_rare_categories_and_lone_classes_keep_every_row():
    X, y = sum_of_four(TruncatedRidgeCV())
    is_first = np.arange(400) == 0
    rare = TruncatedRidgeCV().fit(np.column_stack([X, is_first]), y)
    X[0, 0] = 999999
    lone = TruncatedRidgeClassifierCV().fit(X, is_first)
    for model in (rare, lone):
        assert np.isfinite(model.held_out_predictions_).all()


@pytest.mark.parametrize("kind", MODELS)
def test_weights_that_sum_to_one_do_not_strengthen_the_penalty(kind):
    X, y = sum_of_four(kind())
    X = X + np.random.default_rng(1).normal(size=X.shape)
    plain, weighted = kind().fit(X[:30], y[:30]), kind().fit(X[:30], y[:30], np.full(30, 1 / 30))
    ratio = np.linalg.norm(weighted.coef_) / np.linalg.norm(plain.coef_)
    assert ratio == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_probabilities_beat_the_base_rate_on_rare_scaled_categories(kind):
    rng = np.random.default_rng(0)
    X = scale(rng.random((2000, 40)) < np.geomspace(0.5, 0.005, 40))
    y = X[:, :3].sum(axis=1) + 1.5 * rng.logistic(size=2000) > 2
    losses = [
        log_loss(y, kind().fit(X[rows], y[rows]).predict_proba(X))
        for rows in np.arange(360).reshape(6, 60)
    ]
    assert np.mean(losses) < log_loss(y, np.full(2000, y.mean()))
