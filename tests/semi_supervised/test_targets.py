"""Skewed targets, several labels a row, and outputs that are measured on different rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor, suggest_rows
from contrastive_sklearn.diagnostics import diagnose
from contrastive_sklearn.exceptions import ScoreWarning
from contrastive_sklearn.model_selection import SemiSupervisedSplit

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4))
NOISE = RNG.normal(size=400)
ROWS = np.arange(400)


@pytest.mark.parametrize("zeros", [False, True])
def test_a_skewed_target_gets_positive_predictions_and_bounds(zeros):
    y = np.exp(3 + X[:, 0] + 0.5 * X[:, 1] + 0.2 * NOISE) * (X[:, 0] > -1 if zeros else 1)
    model = FewLabelRegressor(random_state=0).fit(X, np.where(ROWS < 80, y, np.nan))
    low, high = model.predict_interval(X[80:]).T
    assert np.mean((low <= y[80:]) & (y[80:] <= high)) == pytest.approx(0.9, abs=0.07)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.15)
    least = min(model.predict(4 * X).min(), model.predict_interval(4 * X).min())
    assert least >= 0 if zeros else least > 0
    shifted = FewLabelRegressor(random_state=0).fit(X, np.where(ROWS < 80, y - 1000, np.nan))
    assert model.score(X, y) > shifted.score(X, y - 1000)


def test_outputs_on_different_rows_equal_separate_fits():
    Y = np.c_[X[:, 0] ** 2 - 1, NOISE, X[:, 1]]
    Y[np.c_[ROWS >= 60, ROWS < 350, ROWS % 9 > 0]] = np.nan
    joint = FewLabelRegressor(random_state=0).fit(X, pd.DataFrame(Y).astype("Float64"))
    apart = [FewLabelRegressor(random_state=0).fit(X, y) for y in Y.T]
    assert_allclose(joint.predict_interval(X), np.stack([m.predict_interval(X) for m in apart], 1))
    assert joint.estimated_score_ == pytest.approx(np.mean([m.estimated_score_ for m in apart]))
    scores = [model.score(X, y) for model, y in zip(apart, Y.T, strict=True)]
    assert joint.score(X, Y) == pytest.approx(np.mean(scores))
    assert_array_equal(joint.labeled_rows_, np.flatnonzero((Y == Y).any(axis=1)))
    assert_allclose(joint.held_out_predictions_[:60, 0], apart[0].held_out_predictions_)
    with pytest.raises(ValueError, match="2 outputs"):
        joint.score(X, Y[:, :2])
    with pytest.raises(ValueError, match="Output 1 of FewLabelRegressor got no labelled row"):
        joint.fit(X[:300], Y[:300])


@pytest.mark.parametrize("marker", [np.nan, -1])
def test_several_labels_a_row(marker):
    truth = np.c_[X[:, 0] > 0, X[:, 1] > 0.7, np.zeros(400)].astype(int)
    Y = np.where(np.c_[ROWS < 60, ROWS % 5 == 0, ROWS < 60], truth, marker)
    model = FewLabelClassifier(random_state=0).fit(X, Y)
    predicted, P = model.predict(X), model.predict_proba(X)
    assert (np.mean(predicted == truth, axis=0) > 0.92).all()
    assert_array_equal(predicted, P > 0.5)
    assert_array_equal(predicted, model.decision_function(X) > 0)
    assert_allclose(model.class_prior_, truth.mean(axis=0), atol=0.08)
    assert model.score(X, truth) == pytest.approx(np.mean(predicted == truth))
    assert model.held_out_proba_.shape == (len(model.labeled_rows_), 3)
    assert "no_skill" not in diagnose(model, X).findings
    assert len(set(suggest_rows(model, X, Y, random_state=0)) - set(model.labeled_rows_)) == 10
    assert truth[suggest_rows(model, X, Y, seek=1, random_state=0), 1].all()
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        model.fit(X, 2 * truth)


def test_a_search_takes_outputs_with_gaps():
    Y = np.where(np.c_[ROWS < 60, ROWS % 100 == 0], X[:, :2], np.nan)
    search = GridSearchCV(FewLabelRegressor(), {"random_state": [0]}, cv=SemiSupervisedSplit(2))
    assert np.isfinite(search.fit(X, np.where(ROWS[:, None] % 7, Y, X[:, :2])).best_score_)
    model = FewLabelRegressor(random_state=0).fit(X, Y)
    assert model.score(X[1:60], Y[1:60]) > 0.9


def test_equal_labels_give_no_estimate():
    with pytest.warns(ScoreWarning, match="are equal"):
        model = FewLabelRegressor().fit(X, np.where(ROWS < 20, 0, np.nan))
    assert np.isnan(model.estimated_score_)


def test_seek_reads_booleans_with_gaps_and_its_own_column():
    Y = pd.DataFrame(X[:, :2] > 1).astype("boolean")
    Y.iloc[60:, 1] = pd.NA
    for y, seek in (Y, 1), (Y[1], True):
        assert (X[suggest_rows(FewLabelClassifier(), X, y, seek=seek, random_state=0), 1] > 1).all()
    with pytest.raises(ValueError, match="a boolean for each row"):
        suggest_rows(FewLabelClassifier(), X, Y, exclude=np.ones(5, bool))


def test_a_target_that_is_mostly_zero_is_not_inflated():
    y = np.maximum(X[:, 0] - 1, 0)
    model = FewLabelRegressor(random_state=0).fit(X, np.where(ROWS < 40, y, np.nan))
    assert model.score(X[:40], y[:40]) > 0.8


def test_a_few_labels_on_a_negative_floor_are_not_taken_for_a_marker():
    y = np.r_[np.full(13, -0.7), 1.2, 1.7, np.full(385, np.nan)]
    for rows in np.array_split(X, 4):
        assert len(FewLabelRegressor().fit(rows, y[:100]).labeled_rows_) == 15
