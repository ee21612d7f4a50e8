"""The linear models on the package's own features, and what does and does not leak."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.datasets import make_circles
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline

from contrastive_sklearn import (
    LeadingComponents,
    PositivePairEigenbasis,
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)
from contrastive_sklearn.model_selection import SemiSupervisedSplit
from contrastive_sklearn.pairs import GroupPairs, LabelPairs


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_ridge_equals_a_grid_search_over_leading_components(scoring):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 32))
    Y = X[:, :4] @ rng.normal(size=(4, 2)) + rng.normal(size=(30, 2))
    dims, alphas, options = [1, 4, 32], [1e-3, 1.0, 30.0], {"cv": KFold(3), "scoring": scoring}
    model = TruncatedRidgeCV(dims=dims, alphas=alphas, **options).fit(X, Y)
    search = GridSearchCV(
        Pipeline([("cut", LeadingComponents()), ("ridge", Ridge())]),
        {"cut__n_components": dims, "ridge__alpha": alphas},
        **options,
    ).fit(X, Y)
    assert_allclose(model.cv_scores_.ravel(), search.cv_results_["mean_test_score"], 0, 1e-8)
    assert_allclose(model.predict(X), search.predict(X), 0, 1e-8)


@pytest.mark.parametrize(
    ("model", "marker"),
    [
        (TruncatedRidgeClassifierCV, -1),
        (TruncatedLogisticRegressionCV, -1),
        (TruncatedRidgeCV, np.nan),
    ],
)
def test_one_line_learns_two_rings_from_twelve_labels(model, marker):
    X, y = make_circles(300, noise=0.05, factor=0.4, random_state=0)
    partial = np.where(np.arange(300) < 12, y, marker)
    basis = PositivePairEigenbasis(8, n_landmarks=100, random_state=0)
    assert make_pipeline(basis, model(unlabeled=marker)).fit(X, partial).score(X, y) > 0.9


def test_cv_scores_select_a_model_and_do_not_estimate_its_performance():
    """On pure noise every model's true accuracy is one half."""
    rng = np.random.default_rng(0)
    y = np.arange(30) % 2
    model = TruncatedRidgeClassifierCV(cv=5, alphas=8)
    best, nested = [], []
    for _ in range(10):
        X = rng.normal(size=(30, 30))
        best.append(model.fit(X, y).best_score_)
        nested.append(cross_val_score(model, X, y, cv=3).mean())
    assert np.mean(best) > 0.6
    assert np.mean(nested) == pytest.approx(0.5, abs=0.07)


@pytest.mark.filterwarnings("ignore:The pairs carry no signal")
def test_with_label_pairs_the_search_must_wrap_the_whole_pipeline():
    """The labels are noise, which the basis memorises before the model holds any row out."""
    X = np.random.default_rng(0).normal(size=(160, 20))
    y = np.where(np.arange(160) < 120, np.arange(160) % 2, np.nan)
    pipe = Pipeline(
        [
            ("basis", PositivePairEigenbasis(1, pairs=LabelPairs(), random_state=0)),
            ("model", TruncatedRidgeClassifierCV(scoring="accuracy")),
        ]
    )
    assert pipe.fit(X, y)["model"].best_score_ > 0.9
    search = GridSearchCV(pipe, {"basis__regularization": [0.01, 0.1]}, cv=SemiSupervisedSplit(4))
    assert search.fit(X, y).best_score_ == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter_the_pairs_and_the_model(routing):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(24), 5)
    X = rng.normal(size=(24, 3))[groups] + 0.3 * rng.normal(size=(120, 3))
    X[:, 0] += 6 * (groups % 2)
    y = np.where(groups < 12, groups % 2, -1)
    params = {"groups": groups} if routing else {"basis__groups": groups, "model__groups": groups}
    with config_context(enable_metadata_routing=routing):
        basis = PositivePairEigenbasis(2, pairs=GroupPairs(), kernel="linear")
        result = cross_validate(
            Pipeline([("basis", basis), ("model", TruncatedRidgeClassifierCV(unlabeled=-1))]),
            X,
            y,
            groups=None if routing else groups,
            params=params,
            cv=SemiSupervisedSplit(GroupKFold(3), unlabeled=-1),
            return_estimator=True,
            error_score="raise",
        )
    assert [pipe["model"].n_splits_ for pipe in result["estimator"]] == [8, 8, 8]
    assert result["test_score"].mean() > 0.9
