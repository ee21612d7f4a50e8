"""The logistic model against scikit-learn's LogisticRegression and the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

from contrastive_sklearn.linear_model import TruncatedLogisticRegressionCV

DIMS, CS = [3, 1, 40], [10.0, 0.05]


def classes(n=60, p=40, k=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    X = rng.normal(size=(n, p)) + 1
    X[:, :3] += rng.normal(size=(k, 3))[y]
    return X, y, rng.uniform(0.2, 3, n)


def reference(C, **options):
    return LogisticRegression(C=C, solver="newton-cg", tol=1e-9, **options)


@pytest.mark.parametrize(("k", "fit_intercept"), [(2, True), (3, True), (3, False)])
def test_scores_and_model_match_logistic_regression(k, fit_intercept):
    X, y, weights = classes(k=k)
    splits = list(StratifiedKFold(2).split(X, y))
    plain = {
        (d, C): [
            reference(C, fit_intercept=fit_intercept).fit(X[train, :d], y[train], weights[train])
            for train, _ in splits
        ]
        for d in DIMS
        for C in CS
    }
    other = "neg_brier_score" if k == 2 else "roc_auc_ovr"
    for scoring in ["accuracy", "balanced_accuracy", "f1_macro", other, "neg_log_loss"]:
        search = TruncatedLogisticRegressionCV(
            dims=DIMS, Cs=CS, cv=2, scoring=scoring, fit_intercept=fit_intercept, tol=1e-6
        ).fit(X, y, weights)
        for (i, j), score in np.ndenumerate(search.cv_scores_):
            expected = [
                get_scorer(scoring)(model, X[test, : DIMS[i]], y[test], sample_weight=weights[test])
                for model, (_, test) in zip(plain[DIMS[i], CS[j]], splits, strict=True)
            ]
            assert score == pytest.approx(np.mean(expected), abs=2e-5)

    Z = X[:, : search.n_components_]
    model = reference(search.C_, fit_intercept=fit_intercept).fit(Z, y, weights)
    assert_allclose(search.coef_[:, : search.n_components_], model.coef_, atol=1e-5)
    assert_allclose(search.intercept_, model.intercept_, atol=1e-5)
    assert_allclose(search.predict_proba(X), model.predict_proba(Z), atol=1e-5)
    assert_allclose(search.predict_log_proba(X), model.predict_log_proba(Z), atol=1e-4)
    assert_array_equal(search.predict(X), model.predict(Z))


@pytest.mark.parametrize("seed", range(12))
def test_gradient_vanishes_on_hard_problems(seed):
    """Columns of very different sizes, repeated rows and columns, and extreme penalties."""
    rng = np.random.default_rng(seed)
    k, p, C = rng.integers(3, 6), rng.choice([4, 15, 50]), 10.0 ** rng.uniform(-6, 8)
    X, y, weights = classes(n=30, p=p, k=k, seed=seed)
    X *= 10 ** rng.uniform(-2, 2, p)
    X[:, -1], X[k] = X[:, 0], X[0]
    search = TruncatedLogisticRegressionCV(dims=[p], Cs=[C], cv=2).fit(X, y, weights)
    errors = weights[:, None] * (search.predict_proba(X) - np.eye(k)[y])
    gradient = C * errors.T @ X + search.coef_
    assert (np.abs(gradient) <= 1e-4 * C * np.abs(errors).sum(axis=1) @ np.abs(X)).all()
    assert np.abs(errors.sum(axis=0)).max() <= 1e-4 * np.abs(errors).sum()


def test_warm_starts_and_batches_change_no_score():
    X, y, _ = classes(n=40, p=25)
    options = {"Cs": np.roll(np.geomspace(1e-3, 1e5, 29), 7), "cv": 2, "scoring": "neg_log_loss"}
    every = TruncatedLogisticRegressionCV(dims=range(1, 26), **options).fit(X, y)
    with config_context(working_memory=0.002):
        cold = TruncatedLogisticRegressionCV(dims=[22], tol=1e-7, **options).fit(X, y)
    assert_allclose(every.cv_scores_[21], cold.cv_scores_[0], rtol=2e-3)


def test_tiny_coefficients_still_follow_each_new_column():
    """As C tends to 0 on balanced classes, the coefficients tend to C (onehot − 1/k)'X."""
    X, y, _ = classes(n=240, p=6)
    train, test = np.arange(30), np.arange(30, 240)
    search = TruncatedLogisticRegressionCV(
        dims=range(1, 7), Cs=[1e-8], cv=[(train, test)], tol=1e-2
    )
    Z = X - X[train].mean(axis=0)
    limit = Z[train].T @ (np.eye(3)[y[train]] - 1 / 3)
    expected = [np.mean((Z[test, :d] @ limit[:d]).argmax(axis=1) == y[test]) for d in range(1, 7)]
    assert_allclose(search.fit(X, y).cv_scores_[:, 0], expected, atol=0.005)


def test_predefined_split_without_refit_keeps_the_training_model():
    X, y, _ = classes()
    cv = PredefinedSplit([-1] * 36 + [0] * 24)
    search = TruncatedLogisticRegressionCV(cv=cv, refit=False, scoring="neg_log_loss").fit(X, y)
    assert_array_equal(search.dims_, [1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 40])
    d = search.n_components_
    assert_allclose(
        search.coef_[:, :d], reference(search.C_).fit(X[:36, :d], y[:36]).coef_, atol=1e-5
    )
    assert search.best_score_ == pytest.approx(
        -log_loss(y[36:], search.predict_proba(X[36:])), 1e-3
    )


def test_brier_score_sums_over_three_classes():
    X, y, _ = classes()
    cv = [(np.arange(30), np.arange(30, 60))]
    search = TruncatedLogisticRegressionCV(dims=[3], cv=cv, refit=False, scoring="neg_brier_score")
    errors = search.fit(X, y).predict_proba(X[30:]) - np.eye(3)[y[30:]]
    assert search.best_score_ == pytest.approx(-(errors**2).sum(axis=1).mean(), rel=1e-3)


def test_a_class_absent_from_training_gets_probability_zero():
    X, y, _ = classes()
    train = np.flatnonzero(y[:40] != 1)
    search = TruncatedLogisticRegressionCV(
        dims=[3], Cs=[1.0], cv=[(train, np.arange(40, 60))], refit=False
    ).fit(X, y)
    proba = search.predict_proba(X)
    assert not proba[:, 1].any()
    expected = reference(1.0).fit(X[train, :3], y[train]).predict_proba(X[:, :3])
    assert_allclose(proba[:, [0, 2]], expected, atol=1e-5)


def test_too_few_steps_warn():
    X, y, _ = classes()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        search = TruncatedLogisticRegressionCV(dims=[40], Cs=[1e4], max_iter=2).fit(X, y)
    assert search.n_iter_ == 2
