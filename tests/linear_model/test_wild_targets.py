"""Mistyped targets and running ids, in every regressor. Any other warning fails a test."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import FewLabelRegressor, PositivePairEigenbasis, TruncatedRidgeCV
from contrastive_sklearn.exceptions import OutlierWarning

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
PRICE = 80 + X @ [9, 4, 0, 0] + RNG.normal(size=300)
MODELS = [FewLabelRegressor(random_state=0), TruncatedRidgeCV()]
regressors = pytest.mark.parametrize("model", MODELS)


def first(y, count=50):
    few = y.copy()
    few[count:] = np.nan
    return few


@regressors
@pytest.mark.parametrize(("rows", "factor"), [([3], 10), ([3], -1), ([3, 20], 1000)])
def test_a_mistyped_target_costs_next_to_nothing(model, rows, factor):
    y = first(PRICE)
    y[rows] *= factor
    with pytest.warns(OutlierWarning, match=f"in row 3.*{len(rows)} such row"):
        model = clone(model).fit(X, y)
    assert model.score(X[50:], PRICE[50:]) > 0.96


@pytest.mark.parametrize(
    "make_params",
    [
        lambda: {"cv": KFold(5).split(X[:50])},
        lambda: {"cv": 5, "scoring": lambda model, X, y: model.score(X, y)},
    ],
    ids=["generator_of_splits", "scorer_without_weights"],
)
def test_the_second_fit_asks_no_more_of_the_parameters_than_the_first(make_params):
    y = PRICE[:50].copy()
    y[3] *= 10
    with pytest.warns(OutlierWarning, match="in row 3"):
        model = TruncatedRidgeCV(**make_params()).fit(X[:50], y)
    expected = TruncatedRidgeCV(cv=5).fit(X[:50], y, np.arange(50) != 3)
    np.testing.assert_allclose(model.cv_scores_, expected.cv_scores_)


@regressors
def test_a_mistyped_output_is_found_among_several(model):
    Y = np.c_[PRICE, X[:, 2]]
    few = first(Y)
    few[5, 1] = 500
    with pytest.warns(OutlierWarning, match="500 in row 5"):
        assert clone(model).fit(X, few).score(X, Y) > 0.96


@regressors
def test_a_real_tail_is_kept(model):
    skewed = np.exp(1.2 * X[:, 0])
    assert clone(model).fit(X, first(skewed, 100)).predict(X[:100]).mean() == pytest.approx(
        skewed[:100].mean(), rel=0.05
    )
    rows = np.c_[X, np.arange(300) % 25 == 0]  # Two labelled rows explain each other.
    y = PRICE + 900 * rows[:, -1]
    assert clone(model).fit(rows, first(y)).score(rows, y) > 0.9


@pytest.mark.parametrize(
    "model", [*MODELS, make_pipeline(PositivePairEigenbasis(random_state=0), TruncatedRidgeCV())]
)
def test_an_id_that_runs_on_does_not_spoil_later_rows(model):
    ids = np.arange(300) / 100
    model = clone(model).fit(np.c_[X, ids], np.where(np.arange(300) % 4, np.nan, PRICE))
    same, later = (model.score(np.c_[X, ids + start], PRICE) for start in (0, 15))
    assert later > same - 0.05
