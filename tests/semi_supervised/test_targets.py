"""Skewed targets, several labels a row, and outputs that are measured on different rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor, suggest_rows
from contrastive_sklearn.diagnostics import diagnose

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
    assert len(set(suggest_rows(model, X, Y)) - set(model.labeled_rows_)) == 10
    assert truth[suggest_rows(model, X, Y, seek=1), 1].all()
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        model.fit(X, 2 * truth)
