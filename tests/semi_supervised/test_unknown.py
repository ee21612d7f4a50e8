"""What the models say of rows unlike their labels, and of a pool unlike their labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor, compact, suggest_rows
from contrastive_sklearn.diagnostics import diagnose


def first(y, n):
    return np.where(np.arange(len(y)) < n, y, np.nan)


@pytest.fixture(scope="module")
def rare():
    """A pool that is 5% positive, with 25 labels a class."""
    rng = np.random.default_rng(0)
    truth, X, y = rng.random(1200) < 0.05, rng.normal(size=(1200, 4)), np.full(1200, -1)
    X[:, 0] += 3 * truth
    for label in 0, 1:
        y[np.flatnonzero(truth == label)[:25]] = label
    return X, truth, y


def test_the_prior_follows_the_pool_unless_classes_are_balanced(rare):
    X, truth, y = rare
    model = FewLabelClassifier(random_state=0).fit(X, y)
    assert model.class_prior_[1] == pytest.approx(truth.mean(), abs=0.1)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.1)
    low, high = model.estimated_score_interval_
    assert low < model.score(X, truth) < high
    balanced = FewLabelClassifier(class_weight="balanced", random_state=0).fit(X, y)
    assert model.score(X, truth) > balanced.score(X, truth) + 0.02
    odds = np.exp(model.decision_function(X) - balanced.decision_function(X))
    assert_allclose(odds, model.class_prior_[1] / model.class_prior_[0])
    P = model.predict_proba([[3, 0, 0, 0], [40, 40, -40, 40]])[:, 1]
    assert P[0] > 0.9
    assert P[1] == pytest.approx(model.class_prior_[1], abs=0.15)


def test_without_unlabelled_rows_the_prior_is_the_labels_shares(rare):
    X, _, y = rare
    rows = np.flatnonzero(y >= 0)[:40]
    assert_allclose(FewLabelClassifier().fit(X[rows], y[rows]).class_prior_[1], y[rows].mean())


def test_a_class_without_labels_is_found_and_reported():
    X, truth = make_blobs(600, 6, centers=4, random_state=0)
    y = first(np.where(truth < 3, truth, np.nan), 60)
    model = make_pipeline(StandardScaler(), FewLabelClassifier(random_state=0)).fit(X, y)
    scores, confidence = model.score_samples(X), model.predict_proba(X).max(axis=1)
    assert roc_auc_score(truth < 3, scores) > 0.99
    assert_array_equal(scores[y >= 0], 0)
    assert confidence[truth == 3].mean() < 0.55 < 0.9 < confidence[truth < 3].mean()
    assert_allclose(compact(model).score_samples(X), scores, atol=1e-3)
    assert model[-1].estimated_score_interval_[0] < model.score(X, truth) < 0.8
    report = diagnose(model, X)
    assert set(report.findings) == {"unfamiliar_rows"}
    assert report.unfamiliar_share == pytest.approx(0.25, abs=0.04)
    assert diagnose(model, X[truth < 3]).ok
    with pytest.raises(ValueError, match="Fit it again"):
        diagnose(compact(model), X)


def test_the_report_names_confused_classes_and_wrong_labels():
    X, truth = make_blobs(400, centers=[[0, 0], [0, 0.3], [9, 0], [0, 9]], random_state=0)
    y = np.where(np.arange(400) < 100, np.array(["a", "b", "<c>", "d"])[truth], None)
    y[wrong := np.flatnonzero(truth == 2)[3]] = "d"
    report = diagnose(FewLabelClassifier(random_state=0).fit(X, y), X)
    assert report.findings["confused_classes"].message.startswith("'a' and 'b' swap")
    assert report.doubtful_rows.tolist() == [wrong]
    assert f"[{wrong}]" in str(report)
    assert "<b>Doubtful labels" in report._repr_html_()


def test_the_report_on_a_regressor_finds_a_wrong_value_and_a_lack_of_skill(curve):
    X, _, few = curve
    model = FewLabelRegressor(random_state=0)
    assert diagnose(model.fit(X, few + 6 * (np.arange(300) == 7)), X).doubtful_rows[0] == 7
    assert "no_skill" in diagnose(model.fit(X[::-1], few), X).findings


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_intervals_take_in_a_trend_past_either_end(container):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (300, 3))
    y = first(20 + 100 * X[:, 0] + rng.normal(size=300), 60)
    model = FewLabelRegressor(random_state=0).fit(container(X), y)
    places = np.array([0.5, 1.3, 3, 50, -2])
    low, high = model.predict_interval(container(np.c_[places, np.full((5, 2), 0.5)])).T
    assert ((low < 20 + 100 * places) & (20 + 100 * places < high)).all()
    assert high[0] - low[0] < 7


@pytest.mark.parametrize("routing", [False, True])
def test_intervals_pass_through_a_pipeline(curve, routing):
    X, _, few = curve
    with config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), FewLabelRegressor(random_state=0)).fit(X, few)
        predicted, bounds = model.predict(X, return_interval=0.8)
    assert_array_equal(predicted, model.predict(X))
    assert_array_equal(bounds, model[-1].predict_interval(model[0].transform(X), 0.8))


def test_the_estimate_holds_after_suggestions(tmp_path):
    X, truth = (values[::3] for values in load_digits(return_X_y=True))
    model, y = FewLabelClassifier(memory=tmp_path, random_state=0), np.full(len(X), -1)
    for _ in range(4):
        rows = suggest_rows(model, X, y, random_state=0)
        y[rows] = truth[rows]
    real = model.fit(X, y).score(X[y < 0], truth[y < 0])
    low, high = model.estimated_score_interval_
    assert low < real < high
    held_out = np.mean(model.held_out_predictions_ == y[y >= 0])
    assert abs(model.estimated_score_ - real) < abs(held_out - real) / 2


def test_tight_classes_are_not_taken_for_copies():
    X, truth = make_blobs(900, 5, centers=15, cluster_std=0.01, random_state=0)
    rows = np.concatenate([np.flatnonzero(truth == label)[:3] for label in range(15)])
    y = np.where(np.isin(np.arange(900), rows), truth, -1)
    assert FewLabelClassifier(random_state=0).fit(X, y).estimated_score_ > 0.99


def test_seek_finds_new_cases_and_exclude_is_obeyed(rare):
    X, truth, y = rare
    twins = np.flatnonzero(truth)
    X, y = np.r_[X, X[twins] + 1e-5], np.r_[y, np.full(len(twins), -1)]
    origin, model = np.r_[np.arange(1200), twins], FewLabelClassifier(random_state=0)
    rows = suggest_rows(model, X, y, n_rows=15, seek=1, random_state=0)
    assert truth[origin[rows]].mean() > 0.7
    assert len(set(origin[rows]) - set(np.flatnonzero(y >= 0))) == 15
    later = suggest_rows(model, X, y, seek=1, exclude=set(rows), random_state=0)
    assert not set(origin[later]) & set(origin[rows])
    only_cases = np.where(y == 1, 1, -1)
    assert truth[origin[suggest_rows(model, X, only_cases, seek=1, random_state=0)]].mean() > 0.6
    assert suggest_rows(model, X, exclude=np.arange(len(X)) < 900).min() >= 900
    with pytest.raises(ValueError, match="has a label"):
        suggest_rows(model, X, y, seek=2)
    with pytest.raises(ValueError, match="exclude"):
        suggest_rows(model, X, y, exclude=[5000])
