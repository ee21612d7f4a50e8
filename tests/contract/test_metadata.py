"""`groups`, `times` and `y` on their way through pipelines and searches."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import PositivePairEigenbasis, TruncatedRidgeClassifierCV
from contrastive_sklearn.model_selection import SemiSupervisedSplit
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, TemporalPairs, sample_pairs

CV = GroupKFold(2)
# The default scorer of older releases reads an estimator's stored requests, and no pipeline's.
IS_OLD = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9)


def search_scores(estimator, X, y=None, **metadata):
    search = GridSearchCV(estimator, {}, cv=CV, refit=False, error_score="raise")
    return search.fit(X, y, **metadata).cv_results_["mean_test_score"][0]


@pytest.mark.parametrize("spelling", ["routed", "routed with an alias", "prefixed"])
def test_a_supervised_search_splits_on_one_id_and_pairs_on_another(
    make_paired, spelling, X, groups
):
    basis, y = make_paired(pairs=GroupPairs()), X[:, 1]
    batch = groups if spelling == "routed" else groups // 10
    expected = []
    for train, test in CV.split(X, groups=batch):
        Z = clone(basis).fit(X[train], groups=groups[train]).transform(X)
        expected.append(Ridge().fit(Z[train], y[train]).score(Z[test], y[test]))
    pipeline = Pipeline([("basis", basis), ("ridge", Ridge())])
    with config_context(enable_metadata_routing=spelling != "prefixed"):
        metadata = {"basis__groups": groups} if spelling == "prefixed" else {}
        if spelling == "routed with an alias":
            basis.set_fit_request(groups="replicate")
            metadata = {"replicate": groups}
        score = search_scores(pipeline, X, y, groups=batch, **metadata)
    assert score == pytest.approx(np.mean(expected), abs=1e-6)


@pytest.mark.parametrize("alias", [False, True])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_search_without_labels_scores_on_the_pairs_of_fit(
    make_paired, alias, in_pipeline, X, groups
):
    if IS_OLD and in_pipeline:
        pytest.skip("this scikit-learn may route nothing to a pipeline's own score")
    basis, batch = make_paired(pairs=GroupPairs()), groups // 10 if alias else groups
    expected = [
        clone(basis).fit(X[train], groups=groups[train]).score(X[test], groups=groups[test])
        for train, test in CV.split(X, groups=batch)
    ]
    with config_context(enable_metadata_routing=True):
        metadata = {"replicate": groups} if alias else {}
        basis = basis.set_fit_request(groups="replicate") if alias else basis
        if alias and IS_OLD:
            basis.set_score_request(groups="replicate")
        identity = StandardScaler(with_mean=False, with_std=False)
        estimator = make_pipeline(identity, basis) if in_pipeline else basis
        score = search_scores(estimator, X, groups=batch, **metadata)
    assert score == pytest.approx(np.mean(expected), abs=1e-6)


def test_without_routing_the_error_shows_both_spellings(make_paired, X, groups):
    pipeline = Pipeline([("basis", make_paired(pairs=GroupPairs()))])
    with pytest.raises(ValueError, match=r"<step>__groups=.*enable_metadata_routing=True"):
        search_scores(pipeline, X, groups=groups)
    with pytest.raises(ValueError, match="`score` only under routing"):
        search_scores(pipeline, X, groups=groups, basis__groups=groups)


def test_metadata_that_the_pairs_do_not_need_changes_nothing(make, X, groups):
    metadata = {"groups": groups, "times": np.arange(120), "node_ids": np.arange(120)}
    assert_allclose(make().fit_transform(X, groups % 2, **metadata), make().fit_transform(X))


def test_ids_of_any_type_pair_alike_and_missing_ones_pair_nothing(make_paired, X):
    codes = np.repeat(np.arange(36.0), np.tile([1, 2, 7], 12))
    X = X + 5 * np.sin(codes[:, None] * np.arange(1, 5))
    codes[[1, 3, 4]] = np.nan
    basis = make_paired(pairs=GroupPairs())
    expected = basis.fit_transform(X, groups=np.where(np.isnan(codes), -np.arange(120), codes))
    names = [None if np.isnan(code) else f"id{code:02.0f}" for code in codes]
    for ids in (
        names,
        pd.Categorical(names),
        pl.Series(names),
        pd.array(codes, dtype="Int64"),
        pd.Series(codes, dtype="Int64") + 2**60,
        pd.to_datetime(codes, unit="D", utc=True),
    ):
        assert_allclose(basis.fit_transform(X, groups=ids), expected, atol=1e-5)
    with pytest.raises(ValueError, match="no two rows share a `groups` value"):
        basis.fit(X, groups=np.arange(120))


def test_times_give_the_right_pairs_after_a_random_split(make_paired):
    times, rng = np.arange(300), np.random.default_rng(0)
    X = np.column_stack([np.sin(times / 9), np.cos(times / 23), 0.3 * rng.normal(size=300)])
    rows, kept = train_test_split(X, times, random_state=0)[::2]
    basis = make_paired(1, pairs=TemporalPairs(), weighting="unit", n_landmarks=30)
    f = basis.fit(rows, times=kept).transform(X)[:, 0]
    starts = kept[np.isin(kept + 1, kept)]
    assert np.mean(f[np.concatenate([starts, starts + 1])] ** 2) == pytest.approx(1, abs=1e-3)
    assert np.mean(f[starts] * f[starts + 1]) > 0.9
    with pytest.raises(ValueError, match=r"no closer than random.*pass `times`"):
        basis.fit(rows)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-31", periods=200, freq="ME"),
        pd.period_range("2020-01", periods=200, freq="M"),
        pd.date_range("2020-01-01", periods=200, freq="QS") + pd.Timedelta(days=14),
        pd.date_range("2020-03-01", periods=200, freq="D", tz="Europe/Paris"),
        pd.date_range("2020-10-22", periods=200, freq="h", tz="Europe/Paris"),
        np.arange(-100, 100, dtype=np.int8),
    ],
    ids=["month-ends", "periods", "mid-quarter", "local-days", "local-hours", "int8"],
)
def test_calendar_steps_of_uneven_length_all_count_as_one(times):
    a, b = sample_pairs(
        TemporalPairs(), np.arange(200)[:, None], times=times, n_pairs=5000, random_state=0
    )
    assert (np.abs(a - b) == 1).all()
    assert set(np.minimum(a, b).ravel()) == set(range(199))


def test_the_marker_of_unlabelled_rows_is_never_paired_or_predicted(make_paired):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 2))
    X[:, 0] += 2 * np.sign(X[:, 0])
    y = np.where(X[:, 0] > 0, "right", "left").astype(object)
    y[100:] = -1
    basis = make_paired(2, pairs=LabelPairs(), n_landmarks=20, weighting="unit")
    pipeline = make_pipeline(basis, TruncatedRidgeClassifierCV(unlabeled=-1))
    results = cross_validate(pipeline, X, y, cv=SemiSupervisedSplit(2), return_estimator=True)
    assert results["test_score"].min() > 0.9
    assert list(results["estimator"][0].classes_) == ["left", "right"]
    # The marginal of the pairs, under which the columns are centred, is the labelled rows.
    assert_allclose(basis.fit(X, y).transform(X[:100]).mean(axis=0), 0, atol=1e-4)


def test_nested_parameters_work_while_their_parent_is_none(X):
    pipeline = make_pipeline(PositivePairEigenbasis(2))
    pipeline.set_params(positivepaireigenbasis__pairs__n_neighbors=3)
    assert clone(pipeline)[0].pairs.n_neighbors == 3
    assert PositivePairEigenbasis().pairs is None
    with pytest.raises(ValueError, match="Set `augmenter` to an object first"):
        pipeline[0].set_params(pairs__augmenter__scale=1)
