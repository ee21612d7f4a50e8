"""What the three models share: the estimator contract, markers, groups, weights and bad input."""

import copy
import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from contrastive_sklearn.exceptions import DimensionWarning, ScoreWarning
from contrastive_sklearn.linear_model import (
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)

CLASSIFIERS = [TruncatedRidgeClassifierCV(), TruncatedLogisticRegressionCV(Cs=4)]
MODELS = [TruncatedRidgeCV(), *CLASSIFIERS]


@pytest.fixture(params=MODELS, ids=["ridge", "ridge_classifier", "logistic"])
def model(request):
    return clone(request.param)


@pytest.fixture(params=CLASSIFIERS, ids=["ridge_classifier", "logistic"])
def classifier(request):
    return clone(request.param)


def data(n=36, p=4):
    y = np.arange(n) % 3
    X = np.random.default_rng(0).normal(size=(n, p))
    X[:, 0] += 3 * y
    return X, y


def outputs(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def assert_same_fit(first, second, X):
    assert_allclose(first.cv_scores_, second.cv_scores_, rtol=1e-6, atol=1e-9)
    assert_allclose(outputs(first, X), outputs(second, X), rtol=1e-4, atol=1e-6)


@parametrize_with_checks([*MODELS[:2], TruncatedLogisticRegressionCV(Cs=3, cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pickles_name_only_the_models_class(model):
    stored = pickle.dumps(model.fit(*data()), protocol=0)
    names = re.findall(rb"contrastive_sklearn[\w.]*\n(\w+)", stored)
    assert names == [type(model).__name__.encode()]


@pytest.mark.parametrize("marker", [-1, np.nan])
def test_unlabeled_rows_are_ignored_in_fit_and_score(model, marker):
    X, y = data()
    known, weights = np.arange(36) % 4 > 0, np.linspace(1, 2, 36)
    partial = np.where(known, y, marker)
    marked = clone(model).set_params(unlabeled=marker).fit(X, partial, weights)
    model.fit(X[known], y[known], weights[known])
    assert_same_fit(marked, model, X)
    expected = model.score(X[known], y[known], weights[known])
    assert marked.score(X, partial, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "marker", "expected"),
    [
        (["a", "b", -1] * 6, -1, ["a", "b"]),
        (np.array(["a", "b", -1] * 6), -1, ["a", "b"]),
        (["a", "b", np.nan] * 6, np.nan, ["a", "b"]),
        (np.array(["a", "b", np.nan] * 6), np.nan, ["a", "b"]),
        (pd.Series(["a", "b", None] * 6, dtype="string"), np.nan, ["a", "b"]),
        (pd.Series(["a", "b", None] * 6, dtype="category"), np.nan, ["a", "b"]),
        (pl.Series(["a", "b", None] * 6), np.nan, ["a", "b"]),
        (pd.Series([3, 5, None] * 6, dtype="Int64"), pd.NA, [3, 5]),
        ([3, 5, None] * 6, np.nan, [3, 5]),
        ([3, 5, "?"] * 6, "?", [3, 5]),
        ([3, 5, -1] * 6, "-1", [3, 5]),
        ([True, False, None] * 6, np.nan, [False, True]),
    ],
)
def test_the_marker_never_becomes_a_class(y, marker, expected):
    X, _ = data(18)
    model = TruncatedRidgeClassifierCV(unlabeled=marker).fit(X, y)
    assert model.classes_.tolist() == expected
    assert model.score(X, y) > 0.9


def test_multi_output_rows_are_labelled_wholly_or_not_at_all():
    X, y = data()
    Y = np.column_stack([y, -y]).astype(float)
    Y[:6] = np.nan
    model = TruncatedRidgeCV(unlabeled=np.nan)
    assert_same_fit(model.fit(X, Y), TruncatedRidgeCV().fit(X[6:], Y[6:]), X)
    Y[9, 0] = np.nan
    with pytest.raises(ValueError, match=r"row 9.*all of its outputs or none"):
        model.fit(X, Y)


def test_explicit_splits_refer_to_all_rows(model):
    X, y = data()
    partial = np.where(np.arange(36) < 6, -1, y)
    expected = clone(model).set_params(cv=[(np.arange(18), np.arange(18, 30))]).fit(X[6:], y[6:])
    is_test = np.arange(36) >= 24
    for cv in (PredefinedSplit(is_test - 1), [(~is_test, is_test)]):
        assert_same_fit(model.set_params(cv=cv, unlabeled=-1).fit(X, partial), expected, X)


def test_whole_weights_equal_repeated_rows(model):
    X, y = data()
    counts, groups = np.arange(36) % 4, np.arange(36) // 12
    model.set_params(cv=LeaveOneGroupOut())
    repeated = clone(model).fit(X.repeat(counts, 0), y.repeat(counts), groups=groups.repeat(counts))
    assert_same_fit(model.fit(X, y, counts, groups), repeated, X)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
def test_default_penalties_follow_the_scale(model, scale, shift):
    X, y = data()
    moved = clone(model).fit(scale * X + shift, y)
    model.fit(X, y)
    assert_allclose(moved.cv_scores_, model.cv_scores_, rtol=1e-6)
    assert_allclose(outputs(moved, scale * X + shift), outputs(model, X), atol=1e-4)


def test_groups_hold_out_replicates_together(classifier):
    """Labels are random per subject, so only a leak can predict them."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X = rng.normal(size=(30, 40))[groups] + 0.01 * rng.normal(size=(120, 40))
    order = rng.permutation(120)
    X, groups = X[order], groups[order]
    classifier.set_params(dims=[40], scoring="accuracy")
    assert classifier.fit(X, groups % 2).best_score_ > 0.95
    assert classifier.fit(X, groups % 2, groups=groups).best_score_ < 0.75


def test_any_kind_of_group_id_gives_the_same_folds(model):
    X, y = data()
    ids = np.arange(36) // 9
    expected = clone(model).set_params(cv=LeaveOneGroupOut(), scoring="neg_mean_absolute_error")
    expected.set_params(dims=[2]).fit(X, y, groups=ids)
    model.set_params(dims=[2], scoring=expected.scoring)
    for groups in (ids.astype(str), pd.Categorical(ids), ids.astype("datetime64[D]")):
        assert_same_fit(model.fit(X, y, groups=groups), expected, X)


def test_rows_without_a_group_id_stand_alone():
    X, y = data()
    alone = TruncatedRidgeCV().fit(X, y, groups=[None] * 36)
    assert_same_fit(alone, TruncatedRidgeCV().fit(X, y), X)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter_and_the_model(model, routing):
    X, y = data()
    groups = np.arange(36) // 9
    params = {"groups": groups} if routing else {"groups": groups, "model__groups": groups}
    with config_context(enable_metadata_routing=routing):
        pipe = Pipeline([("scale", StandardScaler()), ("model", model)])
        search = GridSearchCV(pipe, {"model__dims": [[2]]}, cv=GroupKFold(2), error_score="raise")
        search.fit(X, y, **params)
    assert search.best_estimator_["model"].n_splits_ == 4
    assert search.best_score_ > 0.6
    for twin in (pickle.loads(pickle.dumps(search)), copy.deepcopy(search)):
        assert_array_equal(twin.predict(X), search.predict(X))


def test_routed_weights_reach_the_model(model):
    X, y = data()
    weights = np.linspace(0.1, 3, 36)
    with config_context(enable_metadata_routing=True):
        pipe = Pipeline([("model", clone(model).set_fit_request(sample_weight=True))])
        pipe.fit(X, y, sample_weight=weights)
    assert_same_fit(pipe["model"], model.fit(X, y, weights), X)


def test_group_splitter_without_groups_shows_how_to_pass_them(model):
    with pytest.raises(ValueError, match=r"GroupKFold needs `groups`.*<step>__groups"):
        model.set_params(cv=GroupKFold(2)).fit(*data())


def test_leave_one_out_warns_that_it_ignores_groups():
    with pytest.warns(ScoreWarning, match="ignores `groups`"):
        TruncatedRidgeCV(cv=LeaveOneOut()).fit(*data(), groups=np.arange(36) // 2)


@pytest.mark.filterwarnings("error")
def test_mostly_distinct_labels_are_classes_and_fractions_are_not(classifier):
    X = data(30)[0]
    assert len(classifier.set_params(dims=[2]).fit(X, np.arange(30) % 20).classes_) == 20
    with pytest.raises(ValueError, match=r"continuous.*Use a regressor"):
        classifier.fit(X, X[:, 0])


def test_two_labels_per_class_are_enough_and_one_is_not(classifier):
    X, y = data(6, 1)
    assert classifier.fit(X, y).score(X, y) > 0.6
    with pytest.raises(ValueError, match="Every class has one labelled row"):
        classifier.fit(X[:3], y[:3])


def test_containers_and_dtypes_agree(model, tmp_path):
    X, y = data()
    X = np.round(4 * X)
    X[:, 2] = X[:, 2] > 0
    expected = clone(model).fit(X, y)
    np.save(tmp_path / "X.npy", X)
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"b": int, "c": bool, "d": "Int64"})
    for Z in (
        X.astype(np.float32),
        X.astype(np.int8),
        sparse.coo_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        pl.DataFrame(X, schema=list("abcd")),
        frame,
    ):
        assert_allclose(outputs(model.fit(Z, y), Z), outputs(expected, X), atol=1e-6)
    for wrong in (frame[list("bacd")], frame.rename(columns={"a": "z"})):
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(wrong)


def test_constant_columns_give_the_constant_model(model):
    y = np.array([0, 1, 1] * 4)
    predicted = model.fit(np.full((12, 20), 0.1), y).predict(np.ones((1, 20)))
    assert_allclose(predicted, 1 if is_classifier(model) else 2 / 3)


def test_dims_past_the_last_column_warn(model):
    with pytest.warns(DimensionWarning, match="dims goes up to 9, but X has 4 columns"):
        model.set_params(dims=[2, 9]).fit(*data())
    assert model.dims_.tolist() == [2, 4]
    assert len(model.cv_scores_) == 2


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"dims": 3}, r"dims must be .* such as \[16\]"),
        ({"dims": [0, 1]}, "dims must be"),
        ({"dims": [1.5]}, "dims must be"),
        ({"cv": 1}, "cv must be an integer of at least 2"),
        ({"cv": "loo"}, "cv must be a number of folds"),
        ({"cv": 99}, "Cannot make 99 folds from 36 labelled rows"),
        ({"cv": []}, "No split of cv"),
        ({"cv": [([], [1])]}, "no labelled training row"),
        ({"cv": [([0], [99])]}, "must hold row numbers of X"),
        ({"cv": PredefinedSplit([0, -1])}, "has 2 entries, but X has 36 rows"),
        ({"refit": False}, "refit=False keeps the model of a single split"),
        ({"refit": "no"}, "refit must be one of"),
        ({"scoring": ["r2"]}, "scoring must be"),
        ({"scoring": "best"}, "best"),
        ({"scoring": mean_squared_error}, "mean_squared_error.* metric function.*make_scorer"),
        ({"scoring": lambda *_: np.nan}, "No model of the grid has a finite score"),
        ({"scoring": lambda *_: {"a": 1}}, "must return one number"),
        ({"unlabeled": [-1]}, "unlabeled must be one value"),
    ],
)
def test_bad_parameters_are_named(model, params, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*data())


@pytest.mark.parametrize("penalties", [1, 0.5, [], [0.0], [-1], [np.inf], "auto"])
def test_bad_penalties_are_named(penalties):
    with pytest.raises(ValueError, match="alphas must be"):
        TruncatedRidgeCV(alphas=penalties).fit(*data())
    with pytest.raises(ValueError, match="Cs must be"):
        TruncatedLogisticRegressionCV(Cs=penalties).fit(*data())


def test_bad_data_are_named_and_leave_the_fitted_model_intact(model):
    X, y = data()
    before = outputs(model.set_params(unlabeled=-1).fit(X, y), X)
    frame = pd.DataFrame(X, columns=list("abcd"))
    for arguments, message in [
        ((frame.assign(c="text"), y), "Column 'c'.*OneHotEncoder"),
        ((frame.assign(b=np.nan), y), "NaN.*column 'b'.*SimpleImputer"),
        ((frame.assign(d=np.inf), y), "infinity.*column 'd'"),
        ((X * 1e200, y), "overflow. Rescale X"),
        ((X[:0], y[:0]), "0 sample"),
        ((X[:1], y[:1]), "1 sample"),
        ((X, y[:5]), "X has 36 rows and y has 5"),
        ((X, np.full(36, -1)), "no labelled row"),
        ((X, np.r_[1, np.full(35, -1)]), "at least 2 labelled rows"),
        ((X, ["a", 7] * 18), "mixes strings with 7"),
        ((X, y, -np.ones(36)), "not negative; row 0"),
        ((X, y, None, np.zeros(36)), "in one group"),
        ((X, y, None, np.zeros(5)), r"groups must have shape \(36,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
        assert_array_equal(outputs(model, X), before)


def test_an_interrupt_leaves_no_half_fitted_model(model):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.set_params(scoring=interrupt).fit(*data())
    assert not [name for name in vars(model) if name.endswith("_")]


def test_a_scorer_that_cannot_take_weights_is_named(model):
    with pytest.raises(TypeError, match="sample_weight"):
        model.set_params(scoring=lambda _, X, y: 0.0).fit(*data(), np.ones(36))


def test_scores_that_are_not_finite_are_passed_over(model):
    model.set_params(scoring=lambda cell, *_: [np.nan, 0, 1, 0][cell.n_components_ - 1])
    with pytest.warns(ScoreWarning, match="not finite"):
        assert model.fit(*data()).n_components_ == 3


def test_too_many_columns_are_refused_before_allocating():
    X = sparse.eye_array(20, 2_000_000, format="csr")
    with pytest.raises(ValueError, match=r"2,000,000 columns would need .* Pass `dims`"):
        TruncatedRidgeCV().fit(X, np.arange(20))
    assert TruncatedRidgeCV(dims=[5]).fit(X, np.arange(20)).predict(X).shape == (20,)


@pytest.mark.parametrize("cv", [None, 2])
def test_ridge_needs_less_memory_than_x_at_100000_rows(cv):
    X, y = data(100_000, 32)
    tracemalloc.start()
    try:
        with config_context(working_memory=2):
            TruncatedRidgeCV(alphas=3, cv=cv).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes
