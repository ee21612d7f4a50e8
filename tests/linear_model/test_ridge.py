"""The ridge models against scikit-learn's Ridge, fitted once per cell of the grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, make_scorer, mean_squared_error, median_absolute_error
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, StratifiedKFold

from contrastive_sklearn.linear_model import TruncatedRidgeClassifierCV, TruncatedRidgeCV

DIMS, ALPHAS = [4, 1, 2, 30], [3.0, 0.01]  # Unsorted, and with more columns than rows.


def regression(n=24, p=30, k=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 2
    Y = X[:, :3] @ rng.normal(size=(3, k)) + 0.3 * rng.normal(size=(n, k))
    return X, Y, rng.uniform(0.2, 3, n)


def one_by_one(model, X, y, weights, cv, scoring):
    scores = np.zeros((len(DIMS), len(ALPHAS)))
    for (i, j), _ in np.ndenumerate(scores):
        Z = X[:, : DIMS[i]]
        for train, test in cv.split(X, y):
            model.set_params(alpha=ALPHAS[j]).fit(Z[train], y[train], weights[train])
            scores[i, j] += get_scorer(scoring)(
                model, Z[test], y[test], sample_weight=weights[test]
            )
    return scores / cv.get_n_splits()


def held_out(X, Y, weights, d, alpha, fit_intercept=True):
    """Solve the normal equations again without each row."""
    Z = np.column_stack([X[:, :d], np.ones(len(X))])[:, : d + fit_intercept]
    penalty = np.diag(alpha * (np.arange(Z.shape[1]) < d))
    others = weights * (1 - np.eye(len(X)))
    solutions = [np.linalg.solve(Z.T * w @ Z + penalty, Z.T * w @ Y) for w in others]
    return np.array([z @ coef for z, coef in zip(Z, solutions, strict=True)])


@pytest.mark.parametrize(
    "scoring",
    [
        "r2",
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
        "explained_variance",
    ],
)
@pytest.mark.parametrize(("outputs", "fit_intercept"), [(0, False), (slice(None), True)])
def test_fold_scores_match_ridge(scoring, outputs, fit_intercept):
    X, Y, weights = regression()
    y, cv = Y[:, outputs], KFold(2)
    search = TruncatedRidgeCV(
        dims=DIMS, alphas=ALPHAS, cv=cv, scoring=scoring, fit_intercept=fit_intercept
    ).fit(X, y, weights)
    ridge = Ridge(fit_intercept=fit_intercept)
    expected = one_by_one(ridge, X, y, weights, cv, scoring)
    assert_allclose(search.cv_scores_, expected, rtol=0, atol=1e-8)

    i, j = np.unravel_index(expected.argmax(), expected.shape)
    assert (search.n_components_, search.alpha_) == (DIMS[i], ALPHAS[j])
    assert search.best_score_ == pytest.approx(expected.max())
    ridge.set_params(alpha=ALPHAS[j]).fit(X[:, : DIMS[i]], y, weights)
    assert_allclose(search.predict(X), ridge.predict(X[:, : DIMS[i]]), atol=1e-9)
    assert_allclose(search.predict(X), X @ search.coef_.T + search.intercept_)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1_macro", "f1_weighted"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifier_matches_ridge_classifier(scoring, n_classes):
    X, Y, weights = regression(n=36, k=n_classes)
    y, cv = np.array(list("abc"))[(Y - Y.mean(axis=0)).argmax(axis=1)], StratifiedKFold(2)
    search = TruncatedRidgeClassifierCV(dims=DIMS, alphas=ALPHAS, cv=cv, scoring=scoring)
    search.fit(X, y, weights)
    expected = one_by_one(RidgeClassifier(), X, y, weights, cv, scoring)
    assert_allclose(search.cv_scores_, expected, rtol=0, atol=1e-8)
    Z = X[:, : search.n_components_]
    plain = RidgeClassifier(search.alpha_).fit(Z, y, weights)
    assert_allclose(search.decision_function(X), plain.decision_function(Z), atol=1e-9)
    assert_array_equal(search.predict(X), plain.predict(Z))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("working_memory", [1024, 0.002])
def test_leave_one_out_equals_brute_force(seed, working_memory):
    X, Y, weights = regression(n=10 + 9 * seed, p=20, seed=seed)
    fit_intercept = seed != 1
    with config_context(working_memory=working_memory):
        search = TruncatedRidgeCV(alphas=ALPHAS, fit_intercept=fit_intercept).fit(X, Y, weights)
    assert search.cv_scores_.shape == (20, 2)
    assert search.n_splits_ == len(X)
    for (i, j), score in np.ndenumerate(search.cv_scores_):
        errors = (Y - held_out(X, Y, weights, i + 1, ALPHAS[j], fit_intercept)) ** 2
        assert score == pytest.approx(-np.average(errors.mean(axis=1), weights=weights), rel=1e-8)


def test_leave_one_out_gives_a_scorer_all_held_out_predictions():
    X, Y, _ = regression()
    search = TruncatedRidgeCV(
        dims=DIMS, alphas=ALPHAS, cv=LeaveOneOut(), scoring="neg_median_absolute_error"
    ).fit(X, Y)
    for (i, j), score in np.ndenumerate(search.cv_scores_):
        predicted = held_out(X, Y, np.ones(len(X)), DIMS[i], ALPHAS[j])
        assert score == pytest.approx(-median_absolute_error(Y, predicted), rel=1e-8)


def test_classifier_leave_one_out_equals_brute_force():
    X, _, weights = regression()
    y = X[:, :3].argmax(axis=1)
    codes = 2 * np.eye(3)[y] - 1
    default = TruncatedRidgeClassifierCV(dims=DIMS, alphas=ALPHAS).fit(X, y, weights)
    accuracy = TruncatedRidgeClassifierCV(dims=DIMS, alphas=ALPHAS, scoring="accuracy")
    accuracy.fit(X, y, weights)
    for (i, j), score in np.ndenumerate(default.cv_scores_):
        outputs = held_out(X, codes, weights, DIMS[i], ALPHAS[j])
        assert score == pytest.approx(-mean_squared_error(codes, outputs, sample_weight=weights))
        right = outputs.argmax(axis=1) == y
        assert accuracy.cv_scores_[i, j] == pytest.approx(np.average(right, weights=weights))


def test_predefined_split_without_refit_keeps_the_training_model():
    X, Y, _ = regression(n=40)
    summed = make_scorer(lambda y, p: ((y - p) ** 2).sum(axis=1).mean(), greater_is_better=False)
    options = {"alphas": ALPHAS, "cv": PredefinedSplit([-1] * 25 + [0] * 15), "refit": False}
    search = TruncatedRidgeCV(scoring=summed, **options).fit(X, Y)
    mean = TruncatedRidgeCV(scoring="neg_mean_squared_error", **options).fit(X, Y)
    assert_allclose(search.cv_scores_, 3 * mean.cv_scores_, rtol=1e-8)
    assert search.best_score_ == pytest.approx(summed(search, X[25:], Y[25:]))
    d = search.n_components_
    assert_allclose(search.coef_[:, :d], Ridge(search.alpha_).fit(X[:25, :d], Y[:25]).coef_)
    assert not search.coef_[:, d:].any()


def test_a_scorer_can_read_coefficients_and_predict_other_rows():
    X, Y, _ = regression()
    y = Y[:, 0]

    def scorer(model, *_):
        return model.score(X[:5], y[:5]) - np.abs(model.coef_).sum()

    cv = [(np.arange(12), np.arange(12, 24))]
    search = TruncatedRidgeCV(dims=[4], alphas=[2.0], cv=cv, scoring=scorer).fit(X, y)
    plain = Ridge(2.0).fit(X[:12, :4], y[:12])
    expected = plain.score(X[:5, :4], y[:5]) - np.abs(plain.coef_).sum()
    assert search.best_score_ == pytest.approx(expected)


def test_ties_in_accuracy_go_to_the_lower_loss():
    X = np.random.default_rng(0).normal(size=(30, 4))
    y = np.arange(30) % 2
    X[:, 0] += 50 * y
    search = TruncatedRidgeClassifierCV(dims=[1], alphas=[1e6, 1.0, 1e5], cv=3).fit(X, y)
    assert (search.cv_scores_ == search.best_score_).all()
    assert search.alpha_ == 1.0


def test_penalties_lost_to_rounding_are_refused():
    X, Y, _ = regression()
    with pytest.raises(ValueError, match=r"lost to rounding.*Raise the smallest"):
        TruncatedRidgeCV(alphas=[1e-30], cv=2).fit(X, Y)
    with pytest.raises(ValueError, match=r"leave-one-out error is lost to rounding"):
        TruncatedRidgeCV(alphas=[1e-30]).fit(np.eye(5)[:, :2], np.arange(5.0))
