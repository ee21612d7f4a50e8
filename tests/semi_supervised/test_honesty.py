"""Held-out predictions see no label of their own, and what is estimated from them holds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor
from contrastive_sklearn.exceptions import ScoreWarning
from contrastive_sklearn.model_selection import SemiSupervisedSplit
from contrastive_sklearn.pairs import LabelPairs

SUPERVISED = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())


@pytest.mark.filterwarnings("ignore:The pairs carry no signal")
@pytest.mark.parametrize(
    "params", [{}, {"pairs": LabelPairs()}, {"bases": [SUPERVISED, SelectKBest(k=2)]}]
)
def test_labels_without_signal_score_at_chance(params):
    model, scores = FewLabelClassifier(random_state=0, **params), []
    for rng in map(np.random.default_rng, range(12)):
        y = np.r_[np.arange(60) % 3, np.full(30, np.nan)]
        scores.append(model.fit(rng.normal(size=(90, 30)), y).estimated_score_)
    assert np.mean(scores) == pytest.approx(1 / 3, abs=0.08)


def test_groups_and_copies_are_held_out_together():
    rng, groups = np.random.default_rng(0), np.arange(160) // 4
    copies, y = rng.normal(size=(40, 6))[groups], rng.normal(size=40)[groups]
    X, model = copies + 0.1 * rng.normal(size=(160, 6)), FewLabelRegressor(random_state=0)
    assert model.fit(X, y).estimated_score_ > 0.9
    assert model.fit(X, y, groups=groups.astype(str)).estimated_score_ < 0.15
    assert model.estimated_score_interval_[0] < 0
    for noise in (0, 1e-6, 1e-2):
        assert model.fit(copies + noise * rng.normal(size=(160, 6)), y).estimated_score_ < 0.15
    assert model.fit(copies.repeat(3, axis=0), y.repeat(3)).estimated_score_ < 0.15
    with pytest.warns(ScoreWarning, match="one group"):
        assert np.isnan(model.fit(X, y, groups=0 * groups).estimated_score_)


def test_a_large_group_does_not_give_its_label_away():
    groups = np.r_[np.zeros(60, int), 1 + np.arange(24) // 2]
    X, found = np.random.default_rng(0).normal(size=(84, 4)), []
    for label in (0, 1):
        y = np.where(groups == 0, label, groups % 2)
        found.append(FewLabelClassifier(random_state=0).fit(X, y, groups).held_out_proba_[:60, 1])
    assert_allclose(*np.mean(found, axis=1), atol=0.1)


def test_a_row_that_is_half_the_pool_is_not_held_out_whole():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(400, 4)) * (rng.random((400, 1)) < 0.5)
    y = X[:, 0] + 3 * X.any(axis=1) + 0.3 * rng.normal(size=400)
    model = FewLabelRegressor(random_state=0).fit(X, np.where(np.arange(400) < 60, y, np.nan))
    assert model.estimated_score_ == pytest.approx(model.score(X, y), abs=0.06)


@pytest.mark.parametrize("slope", [0, 3])
def test_probabilities_are_near_the_true_ones(slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 3))
    truth = 1 / (1 + np.exp(2 - slope * X[:, 0]))
    y = (rng.random(2300) < truth).astype(int)
    model = FewLabelClassifier(random_state=0).fit(X[:300], y[:300])
    found = model.predict_proba(X[300:])
    assert log_loss(y[300:], found) < log_loss(y[300:], truth[300:]) + 0.07
    assert found[:, 1].mean() == pytest.approx(truth.mean(), abs=0.05)
    assert_allclose(model.decision_function(X[300:]), np.log(found[:, 1] / found[:, 0]))
    assert_array_equal(model.held_out_proba_.argmax(axis=1), model.held_out_predictions_)
    assert model.estimated_score_ == pytest.approx(np.mean(model.held_out_predictions_ == y[:300]))
    low, high = model.estimated_score_interval_
    assert low < model.score(X[300:], y[300:]) < high < low + 0.12


def test_intervals_cover_and_follow_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(0.2, 3, (2200, 2))
    y = X[:, 0] * (1 + 0.2 * rng.normal(size=2200))
    model = FewLabelRegressor(random_state=0).fit(X[:200], y[:200])
    for level in (0.5, 0.9, 0.999):
        low, high = model.predict_interval(X[200:], level).T
        assert np.mean((low < y[200:]) & (y[200:] < high)) == pytest.approx(level, abs=0.06)
    assert np.corrcoef(high - low, X[200:, 0])[0, 1] > 0.9
    with pytest.raises(ValueError, match="level"):
        model.predict_interval(X, 90)


def test_predictions_keep_to_a_floor_that_many_labels_lie_on(curve):
    X, _, few = curve
    assert FewLabelRegressor().fit(X, np.maximum(few, 0)).predict(3 * X).min() == 0


@pytest.mark.parametrize("groups", [None, np.arange(150) % 40])
def test_cross_val_predict_on_partly_labelled_rows(blobs, groups):
    X, y, few = blobs
    names = np.where(few < 0, None, y.astype(str))
    cv = SemiSupervisedSplit(3, np.nan, partition=True)
    found = cross_val_predict(FewLabelClassifier(random_state=0), X, names, groups=groups, cv=cv)
    assert np.mean(found == y.astype(str)) > 0.95
    plain = SemiSupervisedSplit(3, np.nan).split(X, names, groups)
    for (train, test), expected in zip(cv.split(X, names, groups), plain, strict=True):
        assert_array_equal(train, expected[0])
        assert_array_equal(test[test < 24], expected[1])


def test_a_marker_that_cross_val_predict_renumbers_is_noticed(blobs):
    X, y, _ = blobs
    few, options = np.where(np.arange(150) < 45, y, -1), {"cv": 3, "method": "predict_proba"}
    with pytest.raises(ValueError, match="pass unlabeled=0"):
        cross_val_predict(FewLabelClassifier(random_state=0), X, few, **options)
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        found = cross_val_predict(FewLabelClassifier(unlabeled=0), X, few, **options)
    assert np.mean(found[:, 1:].argmax(axis=1) == y) > 0.95
    kept = (y == 0) | (np.arange(150) < 45)  # A real class that is as common is not refused.
    FewLabelClassifier().fit(X[kept], y[kept])


def test_label_pairs_without_signal_are_left_out():
    rng = np.random.default_rng(0)
    model = FewLabelClassifier(pairs=LabelPairs(), random_state=0)
    with pytest.warns(UserWarning, match="left out.*no signal"):
        model.fit(rng.normal(size=(900, 3)), rng.integers(3, size=900))
    assert model.estimated_score_ == pytest.approx(1 / 3, abs=0.06)
