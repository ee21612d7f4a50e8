"""Class weights, held-out predictions and the ridge classifier's probabilities."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict

from contrastive_sklearn import compact
from contrastive_sklearn.linear_model import (
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)

PENALTIES = [0.03, 1.0, 30.0]
RIDGE = TruncatedRidgeClassifierCV(alphas=PENALTIES), RidgeClassifier(), "alpha"
LOGISTIC = (
    TruncatedLogisticRegressionCV(Cs=PENALTIES, tol=1e-7),
    LogisticRegression(solver="newton-cg", tol=1e-9),
    "C",
)


def uneven(n=48, k=3):
    rng = np.random.default_rng(0)
    y = np.resize([0, 0, 0, 0, 1, 1, k - 1], n)
    return rng.normal(size=(n, 4)) + 1.5 * np.eye(4)[y], y


@pytest.mark.parametrize(("model", "plain", "name"), [RIDGE, LOGISTIC])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 5, 0: 0.5}])
@pytest.mark.parametrize("k", [2, 3])
def test_class_weights_match_a_grid_search(model, plain, name, class_weight, k):
    X, y = uneven(k=k)
    cv = KFold(3)
    model = clone(model).set_params(dims=[4], cv=cv, class_weight=class_weight).fit(X, y)
    plain = clone(plain).set_params(class_weight=class_weight)
    search = GridSearchCV(plain, {name: PENALTIES}, cv=cv).fit(X, y)
    assert_allclose(model.cv_scores_[0], search.cv_results_["mean_test_score"])
    assert model.best_score_ == pytest.approx(search.best_score_)
    plain.set_params(**{name: getattr(model, f"{name}_")}).fit(X, y)
    assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-5)
    expected = cross_val_predict(plain, X, y, cv=cv, method="decision_function")
    assert_allclose(model.held_out_predictions_, expected, atol=1e-5)


def test_class_weights_under_leave_one_out_are_sample_weights():
    X, y = uneven()
    by_class = TruncatedRidgeClassifierCV(alphas=PENALTIES, class_weight={2: 4}).fit(X, y)
    by_row = TruncatedRidgeClassifierCV(alphas=PENALTIES).fit(X, y, np.where(y == 2, 4, 1))
    assert_allclose(by_class.cv_scores_, by_row.cv_scores_)
    assert_allclose(by_class.held_out_predictions_, by_row.held_out_predictions_)


@pytest.mark.parametrize("model", [RIDGE[0], LOGISTIC[0]])
@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("even", "must be None, 'balanced' or a dict"),
        ([1, 2, 3], "must be None, 'balanced' or a dict"),
        ({0: 0}, "give its rows sample_weight 0"),
        ({"0": 2}, r"keys \['0'\], which are not among the classes \[0, 1, 2\]"),
    ],
)
def test_bad_class_weights_are_named(model, class_weight, message):
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(class_weight=class_weight).fit(*uneven())


@pytest.mark.parametrize("outputs", [0, slice(1), slice(2)])
@pytest.mark.parametrize("cv", [None, KFold(4)])
def test_held_out_predictions_equal_cross_val_predict(cv, outputs):
    X, y = uneven()
    Y = (X[:, :2] + y[:, None])[:, outputs]
    Y[:5] = np.nan
    model = TruncatedRidgeCV(cv=cv, unlabeled=np.nan).fit(X, Y)
    Z = X[5:, : model.n_components_]
    expected = cross_val_predict(Ridge(model.alpha_), Z, Y[5:], cv=cv or LeaveOneOut())
    assert_allclose(model.held_out_predictions_, expected.reshape(Y[5:].shape), atol=1e-8)


def test_held_out_predictions_average_repeats_and_mark_untested_rows():
    X, y = uneven()
    trains, test = [np.arange(20), np.arange(20, 40)], np.arange(40, 48)
    cv = ((train, test) for train in trains)
    held_out = TruncatedRidgeCV(dims=[4], alphas=[1.0], cv=cv).fit(X, y).held_out_predictions_
    expected = [Ridge().fit(X[train], y[train]).predict(X[test]) for train in trains]
    assert_allclose(held_out[test], np.mean(expected, axis=0))
    assert np.isnan(held_out[:40]).all()


def test_ridge_probabilities_approach_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 1))
    truth = expit(3 * X[:, 0])
    model = TruncatedRidgeClassifierCV().fit(X, rng.random(4000) < truth)
    assert_allclose(model.predict_proba(X)[:, 1], truth, atol=0.05)


def test_a_few_separable_labels_do_not_give_certainty():
    X = np.array([[-1.1], [-0.9], [0.9], [1.1]])
    proba = TruncatedRidgeClassifierCV().fit(X, [0, 0, 1, 1]).predict_proba(X)
    assert 0.7 < proba[2, 1] < proba[3, 1] < 0.99


def test_a_compact_model_keeps_its_probabilities():
    X, y = uneven()
    model = TruncatedRidgeClassifierCV().fit(X, y)
    assert compact(model).held_out_predictions_ is None
    assert_array_equal(compact(model).predict_proba(X), model.predict_proba(X))


def test_a_model_stored_without_a_temperature_predicts_and_asks_for_a_refit():
    X, y = uneven()
    model = TruncatedRidgeClassifierCV().fit(X, y)
    expected = model.predict(X)
    del model.class_weight, model.temperature_, model.held_out_predictions_
    old = pickle.loads(pickle.dumps(model))
    assert_array_equal(old.predict(X), expected)
    assert repr(clone(old)) == repr(old) == "TruncatedRidgeClassifierCV()"
    with pytest.raises(ValueError, match="Refit it"):
        old.predict_proba(X)
