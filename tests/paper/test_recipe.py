"""One cell of the paper's table with scikit-learn's own search, as docs/datasets.md gives it."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    TruncatedLogisticRegressionCV,
    TruncatedRidgeCV,
)


@pytest.fixture(scope="module")
def page():
    """Return the variables that the page's code leaves behind."""
    text = (Path(__file__).parents[2] / "docs" / "datasets.md").read_text(encoding="utf-8")
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, namespace)
    namespace["features"] = namespace["basis"].transform(namespace["task"].views)
    return namespace


def test_the_recipe_beats_guessing_by_far(page):
    assert page["classification_error"] < 0.25  # Guessing gives 0.9 on both.
    assert page["regression_error"] < 0.45


def test_the_stock_search_and_the_truncated_models_score_the_same_grid(page):
    task, features, alphas = page["task"], page["features"], page["alphas"]
    shared = {"dims": page["dims"], "cv": [(task.train, task.validation)], "refit": False}
    ridge = TruncatedRidgeCV(
        alphas=alphas, fit_intercept=False, scoring="neg_mean_squared_error", **shared
    ).fit(features, task.targets)
    stock = page["ridge_search"].cv_results_["mean_test_score"]
    np.testing.assert_allclose(stock, 10 * ridge.cv_scores_.ravel(), rtol=1e-4)
    residuals = ridge.predict(features[task.test]) - task.targets[task.test]
    assert page["regression_error"] == pytest.approx(10 * np.mean(residuals**2), rel=1e-4)

    logistic = TruncatedLogisticRegressionCV(Cs=1 / alphas, **shared).fit(features, task.labels)
    stock = page["logistic_search"].cv_results_["mean_test_score"]
    np.testing.assert_allclose(stock, logistic.cv_scores_.ravel(), atol=2.5 / 160)


def test_a_strength_weighs_the_penalty_against_the_mean_loss(page):
    task, strength = page["task"], 0.1
    X, n = page["features"][task.train, :8].astype(float), len(task.train)
    targets = task.targets[task.train]

    # The gradients of mean |Xβ − y|² + s|β|² and of mean log loss + s|β|²/2 vanish.
    ridge = Ridge(n * strength, fit_intercept=False).fit(X, targets)
    gradient = (ridge.predict(X) - targets).T @ X / n + strength * ridge.coef_
    np.testing.assert_allclose(gradient, 0, atol=1e-10)
    model = LogisticRegression(C=1 / (n * strength), tol=1e-10).fit(X, task.labels[task.train])
    gradient = (model.predict_proba(X) - (targets > 0)).T @ X / n + strength * model.coef_
    np.testing.assert_allclose(gradient, 0, atol=1e-6)


def test_one_pipeline_over_the_views_is_far_worse(page):
    task = page["task"]
    basis = ContrastiveKernelPCA(32, pairs=task.augmenter, n_views=8, random_state=0)
    plain = make_pipeline(basis, LogisticRegression(max_iter=1000))
    plain.fit(task.views[task.train], task.labels[task.train])
    error = 1 - plain.score(task.views[task.test], task.labels[task.test])
    assert error > page["classification_error"] + 0.3
