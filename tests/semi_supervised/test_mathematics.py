"""The stages against brute force and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from contrastive_sklearn._geometry import GAUSSIAN, LINEAR, Between, Coordinates, Linear, gram
from contrastive_sklearn.semi_supervised import _estimates, _selection
from contrastive_sklearn.semi_supervised._average import combine
from contrastive_sklearn.semi_supervised._candidates import relevance
from contrastive_sklearn.semi_supervised._geometry import _kernel
from contrastive_sklearn.semi_supervised._labels import Labels
from contrastive_sklearn.semi_supervised._ridge import (
    FEW_LABEL_PENALTIES,
    ExactRidge,
    LandmarkRidge,
)


def ridge(K, targets, weights, penalty):
    """Return the coefficients and the intercept from the bordered normal equations."""
    ones = np.ones((len(K), 1))
    system = np.block([[K + np.diag(penalty / weights), ones], [ones.T, np.zeros((1, 1))]])
    solution = np.linalg.solve(system, np.vstack([targets, 0 * targets[:1]]))
    return solution[:-1], solution[-1]


@pytest.mark.parametrize("units", [np.arange(21), np.repeat(range(6), range(1, 7))])
@pytest.mark.parametrize("on_landmarks", [False, True])
def test_fits_and_held_out_predictions_equal_brute_force(units, on_landmarks):
    rng = np.random.default_rng(0)
    rows, targets = Coordinates(rng.normal(size=(21, 3)) + 2), rng.normal(size=(21, 2))
    weights, view = rng.uniform(0.2, 2, 21), Linear()
    mixture = {
        _kernel(view, LINEAR, Between.of(rows.X)): 0.3,
        _kernel(view, GAUSSIAN, Between.of(rows.X)): 0.7,
    }
    labels = Labels(np.arange(21), targets, targets, weights, weights, 0 * units, units, units)
    solver = LandmarkRidge(labels, rows, rows, None) if on_landmarks else ExactRidge(labels, rows)
    path, K = solver(mixture, np.ones(21, bool)), gram(mixture, rows, rows)
    assert K.diagonal().mean() - K.mean() == pytest.approx(1)
    for j, penalty in enumerate(FEW_LABEL_PENALTIES):
        coef, intercept = ridge(K, targets, weights, penalty)
        assert_allclose(K @ path.coef[:, j] + path.intercept[j], K @ coef + intercept, atol=1e-4)
        for out in labels.folds(3) if on_landmarks else units == np.unique(units)[:, None]:
            assert not np.isin(units[out], units[~out]).any()
            coef, intercept = ridge(K[~out][:, ~out], targets[~out], weights[~out], penalty)
            assert_allclose(path.held_out[out, j], K[out][:, ~out] @ coef + intercept, atol=2e-3)


def test_weights_go_from_a_power_of_the_error_to_the_best_convex_combination():
    R = np.random.default_rng(0).normal(size=(40, 4)) * [1, 1.2, 2, 1.5]
    R[:, 3] += R[:, 0]
    errors = R.T @ R
    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    best = optimize.minimize(lambda w: w @ errors @ w, np.full(4, 0.25), tol=1e-12, **simplex).x
    power = errors.diagonal() ** -12.5
    assert_allclose(combine(errors, 100, 8), (best + power / power.sum()) / 2, atol=1e-4)
    assert_allclose(combine(errors, 0, 8), 0.25)


def test_relevance_finds_the_column_and_the_direction_of_a_ridge_function():
    Z = np.random.default_rng(0).normal(size=(200, 6))
    column = relevance(Z, np.sin(Z[:, [2]]), np.ones(200), Z, by_column=True)
    assert column[2] == 1
    assert np.delete(column, 2).max() < 0.2
    axis = np.array([1, -1, 0, 0, 1, 0]) / 3**0.5
    M = relevance(Z, np.sin(Z @ axis)[:, None], np.ones(200), Z, by_column=False)
    assert_allclose(M @ axis, axis, atol=0.05)
    assert np.linalg.eigvalsh(M)[-2] < 0.2


def labels_of(y, classes, units):
    ones = np.ones(len(y))
    return Labels(np.arange(len(y)), y, y[:, None], ones, ones, classes, units, units)


def test_accuracy_interval_is_wilsons_and_counts_a_group_that_agrees_once():
    def estimate(hits, units):
        labels = labels_of(hits, np.zeros(len(hits), int), units)
        return _estimates.estimate_accuracy(labels, labels.masses, np.c_[hits, ~hits], None, 0)

    hits = np.arange(400) < 300
    wilson = stats.binomtest(300, 400).proportion_ci(method="wilson")
    assert_allclose(estimate(hits, np.arange(400)), [0.75, *wilson], 1e-3)
    assert_allclose(estimate(hits, np.arange(400) // 10), estimate(hits[::10], np.arange(40)))


def test_r2_interval_and_residual_bounds_cover_at_their_levels(monkeypatch):
    # These errors are independent, so the delta method alone must hold.
    monkeypatch.setattr(_estimates, "HIDDEN_VARIANCE", 0)
    rng, covered, inside = np.random.default_rng(0), [], []
    for _ in range(300):
        signal, noise = rng.normal(size=(2, 80))
        labels = labels_of(signal + noise, np.zeros(80, int), np.arange(80))
        _, low, high = _estimates.estimate_r2(labels, signal, None, 0)
        covered.append(low < 0.5 < high)
        residuals = _estimates.Residuals.fit(noise, signal, np.ones(80))
        inside.append(2 * stats.norm.cdf(residuals.reach(rng.normal(size=50), 0.8)).mean() - 1)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.035)
    assert np.mean(inside) == pytest.approx(0.8, abs=0.02)


def test_greedy_choices_equal_brute_force():
    rng = np.random.default_rng(0)
    Z, masses = rng.normal(size=(33, 5)), rng.uniform(1, 2, 30)
    centred = Z - np.average(Z[:30], axis=0, weights=masses)
    K, squares = centred @ centred.T + 1, ((Z[:30, None] - Z) ** 2).sum(axis=2)

    def variance(rows):
        noisy = K[rows][:, rows] + _selection.SUGGESTION_NOISE * np.eye(len(rows))
        return masses @ (K - K[:, rows] @ np.linalg.solve(noisy, K[rows])).diagonal()[:30]

    def distance(rows):
        return masses @ squares[:, rows].min(axis=1)

    for cost, found in [
        (variance, _selection.by_variance(Z @ Z.T, masses, 4)),
        (distance, _selection.by_coverage(Z @ Z.T, Z @ Z.T, masses, 4)),
    ]:
        rows = [30, 31, 32]
        for _ in range(4):
            rows.append(min(set(range(30)) - {*rows}, key=lambda row: cost([*rows, row])))
        assert found.tolist() == rows[3:]
