"""SemiSupervisedSplit and LabeledOnly."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from contrastive_sklearn import TruncatedRidgeClassifierCV
from contrastive_sklearn.model_selection import LabeledOnly, SemiSupervisedSplit


def data(n=120, n_labeled=30):
    rng = np.random.default_rng(0)
    truth = np.arange(n) % 2
    X = rng.normal(size=(n, 3)) + 2 * truth[:, None]
    known = np.isin(np.arange(n), rng.choice(n, n_labeled, replace=False))
    return X, np.where(known, truth, -1), known


@pytest.mark.parametrize(
    ("cv", "plain"), [(3, StratifiedKFold(3)), (KFold(4), KFold(4)), (LeaveOneOut(), LeaveOneOut())]
)
def test_labelled_rows_are_split_and_the_others_train(cv, plain):
    X, y, known = data()
    rows, splitter = np.flatnonzero(known), SemiSupervisedSplit(cv)
    expected = list(plain.split(X[known], y[known]))
    assert splitter.get_n_splits(X, y) == len(expected)
    for (train, test), (_, inner_test) in zip(splitter.split(X, y), expected, strict=True):
        assert_array_equal(test, rows[inner_test])
        assert_array_equal(train, np.setdiff1d(np.arange(120), test))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("cv", [4, GroupKFold(3), LeaveOneGroupOut()])
def test_exactly_the_test_groups_stay_out_of_training(cv, seed):
    X, y, known = data()
    groups = np.random.default_rng(seed).integers(25, size=120).astype(str)
    splits = list(SemiSupervisedSplit(cv).split(X, y, groups))
    for train, test in splits:
        assert_array_equal(train, np.flatnonzero(~np.isin(groups, groups[test])))
    assert_array_equal(np.sort(np.concatenate([t for _, t in splits])), np.flatnonzero(known))


@pytest.mark.parametrize("grouped", [False, True])
def test_classes_smaller_than_the_fold_count_stay_in_every_training_set(grouped):
    y = np.repeat([0, 1, 2, 3, -1], 4)
    groups = np.arange(20) // 2 if grouped else None
    for train, test in SemiSupervisedSplit(5, -1).split(np.zeros((20, 1)), y, groups):
        assert len(test) > 0
        assert set(y[train]) == {-1, 0, 1, 2, 3}


def test_explicit_splits_refer_to_all_rows():
    y = [0.5, np.nan, 1.5, np.nan, 2.5, np.nan]
    for cv in (PredefinedSplit([-1, -1, -1, 1, 0, 0]), iter([([0, 1, 2, 3], [4, 5])])):
        splitter = SemiSupervisedSplit(cv, unlabeled=np.nan)
        assert splitter.get_n_splits(y=y) == 1
        [(train, test)] = splitter.split(np.zeros((6, 1)), y)
        assert (train.tolist(), test.tolist()) == ([0, 1, 2, 3, 5], [4])


def test_split_needs_labels():
    with pytest.raises(ValueError, match="requires y"):
        next(SemiSupervisedSplit().split(np.zeros((9, 1))))
    with pytest.raises(ValueError, match="no labelled row"):
        next(SemiSupervisedSplit().split(np.zeros((9, 1)), [-1] * 9))


@pytest.mark.parametrize(("text", "marker"), [(False, -1), (True, -1), (True, np.nan)])
@pytest.mark.parametrize("wrapped", [False, True])
def test_100_labels_among_50000_rows(text, marker, wrapped):
    X, y, known = data(50_000, 100)
    if text:
        y = np.array(["no", "yes", marker], dtype=object)[y]
    classifier = LabeledOnly(LogisticRegression()) if wrapped else TruncatedRidgeClassifierCV()
    result = cross_validate(
        make_pipeline(StandardScaler(), classifier.set_params(unlabeled=marker)),
        X,
        y,
        cv=SemiSupervisedSplit(2, unlabeled=marker),
        scoring="accuracy",
        return_estimator=True,
        return_indices=True,
        error_score="raise",
    )
    assert result["test_score"].min() > 0.85
    for model, test in zip(result["estimator"], result["indices"]["test"], strict=True):
        assert known[test].all()
        assert model.classes_.tolist() == (["no", "yes"] if text else [0, 1])
        assert model[0].n_samples_seen_ == 49_950


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_grouped_search_equals_one_on_the_labelled_rows(routing, scoring):
    X, y, known = data(n_labeled=60)
    groups, grid = np.arange(120) // 10, [0.01, 1.0]
    plain = GridSearchCV(LogisticRegression(), {"C": grid}, cv=GroupKFold(3), scoring=scoring)
    plain.fit(X[known], y[known], groups=groups[known])
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(
            Pipeline([("classifier", LabeledOnly(LogisticRegression()))]),
            {"classifier__estimator__C": grid},
            cv=SemiSupervisedSplit(GroupKFold(3)),
            scoring=scoring,
            error_score="raise",
        ).fit(X, y, groups=groups)
    assert_allclose(search.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])


@parametrize_with_checks(
    [LabeledOnly(LogisticRegression(), unlabeled=-9), LabeledOnly(Ridge(), unlabeled=-9)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_are_cut_to_the_labelled_rows(routing):
    X, y, known = data()
    weights, y = np.linspace(0.1, 2, 120), np.where(known, y, np.nan)
    plain = Ridge().fit(X[known], y[known], weights[known])
    with config_context(enable_metadata_routing=routing):
        ridge = Ridge()
        if routing:
            with pytest.raises(UnsetMetadataPassedError):
                LabeledOnly(ridge, unlabeled=np.nan).fit(X, y, sample_weight=weights)
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        model = LabeledOnly(ridge, unlabeled=np.nan).fit(X, y, sample_weight=list(weights))
        score = model.score(X, y, weights)
        assert_allclose(model.predict(X), plain.predict(X))
    assert score == pytest.approx(plain.score(X[known], y[known], weights[known]))


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_wrapped_search(routing):
    X, y, known = data()
    groups = np.arange(120) // 30
    with config_context(enable_metadata_routing=routing):
        inner = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=LeaveOneGroupOut())
        model = LabeledOnly(inner).fit(X, y, groups=groups)
    assert model.estimator_.n_splits_ == 4
    assert_array_equal(model.labeled_rows_, np.flatnonzero(known))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, sparse.coo_array, list])
def test_any_container_reaches_the_estimator(container):
    X, y, known = data()
    model = LabeledOnly(LogisticRegression()).fit(container(X), y)
    plain = LogisticRegression().fit(X[known], y[known])
    assert_allclose(model.predict_proba(container(X)), plain.predict_proba(X), atol=1e-6)
    assert model.score(container(X), y) == plain.score(X[known], y[known])


def test_precomputed_kernels_lose_the_unlabelled_columns():
    X, y, _ = data()
    cv = SemiSupervisedSplit(3)
    precomputed = cross_val_score(LabeledOnly(SVC(kernel="precomputed")), X @ X.T, y, cv=cv)
    assert_allclose(precomputed, cross_val_score(LabeledOnly(SVC(kernel="linear")), X, y, cv=cv))


def test_only_the_estimators_own_methods_exist():
    assert hasattr(LabeledOnly(LogisticRegression()), "predict_proba")
    assert not hasattr(LabeledOnly(Ridge()), "predict_proba")
    assert not hasattr(LabeledOnly(Ridge(), -1).fit(*data()[:2]), "classes_")


def test_a_count_of_splits_that_depends_on_the_labels_asks_for_them():
    cv, groups = SemiSupervisedSplit(LeaveOneGroupOut()), [0, 1, 2, 3]
    assert cv.get_n_splits(y=[0, 1, 0, None], groups=groups) == 3
    with pytest.raises(ValueError, match="Pass y to get_n_splits"):
        cv.get_n_splits(groups=groups)
