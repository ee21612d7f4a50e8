from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import ContrastiveKernelPCA
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.datasets import make_finite_chain
from contrastive_sklearn.diagnostics import (
    alignment_matrix,
    estimate_epsilon,
    pair_discrepancy,
    subspace_score,
)
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, NeighborPairs, TemporalPairs


def test_eigenfunctions_and_targets_have_their_exact_discrepancy():
    task = make_finite_chain()
    model = ContrastiveKernelPCA(2, pairs=task.augmenter).fit(task.data)
    result = pair_discrepancy(model, task.data, n_pairs=50_000, random_state=0)
    assert_allclose(result.discrepancy, 2 - 2 * task.eigenvalues[1:3], atol=0.03)
    result = pair_discrepancy(
        lambda views: views[:, 0], task.data, pairs=task.augmenter, n_pairs=50_000, random_state=0
    )
    assert_allclose(result.discrepancy, 1.016, atol=0.03)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_models_fitted_on_frames_get_frames(frame):
    rng = np.random.default_rng(0)
    X = frame({"u": rng.normal(size=2000), "v": 2 * rng.normal(size=2000)})
    options = {"pairs": GaussianNoise(1.0), "random_state": 0}
    result = pair_discrepancy(StandardScaler().fit(X), X, normalize=True, **options)
    assert_allclose(result.discrepancy, [2 / 2, 2 / 5], rtol=0.1)
    model = LinearRegression().fit(X, 3 * X["u"])
    assert_allclose(pair_discrepancy(model.predict, X, **options).discrepancy, 18, rtol=0.1)
    with pytest.raises(ValueError, match=r"model\.predict"):
        pair_discrepancy(model, X, **options)


def dependent_rows(kind, rng):
    if kind == "groups":  # Each group has a spread of its own.
        groups = np.repeat(np.arange(40), 10)
        values = rng.normal(size=400) * rng.uniform(0.2, 2, 40)[groups]
        return values, values[:, None], {"pairs": GroupPairs(), "groups": groups}
    if kind == "neighbours":
        return rng.normal(size=200), rng.normal(size=(200, 2)), {"pairs": NeighborPairs(10)}
    volatility = np.exp(0.12 * signal.lfilter([1], [1, -0.9], rng.normal(size=1600)))
    values, order = np.cumsum(volatility * rng.normal(size=1600)), rng.permutation(1600)
    return values[order], values[order, None], {"pairs": TemporalPairs(), "times": order}


@pytest.mark.parametrize("kind", ["groups", "neighbours", "series"])
def test_standard_errors_match_the_spread_over_fresh_data(kind):
    results = []
    for seed in range(80):
        values, X, options = dependent_rows(kind, np.random.default_rng(seed))
        results.append(pair_discrepancy(values, X, n_pairs=8000, random_state=seed, **options))
    spread = np.std([result.discrepancy for result in results], ddof=1)
    claimed = np.sqrt(np.mean([result.standard_error**2 for result in results]))
    assert 0.75 < claimed / spread < 1.3
    if_independent = np.mean([result.discrepancy for result in results]) * np.sqrt(3 / 8000)
    assert if_independent < spread / 2


def test_one_group_still_gets_an_error():
    X = np.random.default_rng(0).normal(size=(100, 1))
    result = pair_discrepancy(X, X, pairs=GroupPairs(), groups=np.zeros(100), random_state=0)
    assert 0.15 < result.standard_error[0] < 0.5


def test_epsilon_is_the_weighted_mean_over_labelled_pairs():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), [1, 2, 7] * 4)
    X, y = rng.normal(size=(40, 2)), np.where(rng.random(40) < 0.3, np.nan, rng.normal(size=40))
    pairs = [
        ((y[i] - y[j]) ** 2, 1 / (np.sum(groups == groups[i]) - 1))
        for i, j in permutations(range(40), 2)
        if groups[i] == groups[j] and np.isfinite(y[i] + y[j])
    ]
    gaps, weights = np.transpose(pairs)
    result = estimate_epsilon(X, y, pairs=GroupPairs(), groups=groups)
    assert result.epsilon == pytest.approx(np.average(gaps, weights=weights))
    assert result.n_pairs == len(pairs) / 2


def test_epsilon_of_classes_leaves_out_the_marker():
    y = ["a", "a", "b", -1, "b", "b", "c"]
    result = estimate_epsilon(np.arange(7)[:, None], y, pairs=TemporalPairs(), unlabeled=-1)
    assert list(result.classes) == ["a", "b", "c"]
    assert_allclose(result.epsilon, [1 / 4, 2 / 4, 1 / 4])


def test_bad_input_is_refused():
    X = np.arange(20.0).reshape(10, 2)
    with pytest.raises(ValueError, match="draws new views"):
        pair_discrepancy(X, X, pairs=GaussianNoise(1))
    with pytest.raises(ValueError, match="each of 10 rows"):
        pair_discrepancy(X[:5], X)
    with pytest.raises(ValueError, match="estimate_epsilon"):
        pair_discrepancy(np.full(10, np.nan), X)
    for pairs in [GaussianNoise(1), LabelPairs()]:
        with pytest.raises(ValueError, match="always agree"):
            estimate_epsilon(X, np.arange(10) % 2, pairs=pairs)
    with pytest.raises(ValueError, match="Only 0 pairs"):
        estimate_epsilon(X, [0] + [-1] * 9, unlabeled=-1)
    with pytest.raises(ValueError, match="same views"):
        alignment_matrix(X, X[:5])


def test_a_rotation_changes_the_alignment_but_not_the_subspace():
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(30))
    F = np.linalg.qr(rng.normal(size=(30, 4)))[0] / np.sqrt(weights)[:, None]
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    G = F[:, :3] @ rotation * [1e-9, -1, 1e9]
    assert_allclose(alignment_matrix(F[:, :3], G, sample_weight=weights), rotation**2, atol=1e-12)
    assert subspace_score(F[:, :3], G, sample_weight=weights) == pytest.approx(1)
    assert subspace_score(F, G, sample_weight=weights) == pytest.approx(3 / 4)
    assert subspace_score(F[:, 3:], G, sample_weight=weights) == pytest.approx(0, abs=1e-12)


def test_centred_alignment_is_the_squared_correlation():
    A = np.random.default_rng(0).normal(size=(30, 3)) + 5
    assert_allclose(alignment_matrix(A, A, center=True), np.corrcoef(A.T) ** 2)
    assert not alignment_matrix(A, np.full((30, 1), 0.1), center=True).any()


def test_epsilon_reads_minus_one_as_the_models_do():
    X = np.arange(10)[:, None]
    marked = estimate_epsilon(X, [0, 0, 1, 1] + [-1] * 6, pairs=TemporalPairs())
    assert_allclose(marked.epsilon, [1 / 3, 1 / 3])
    signs = estimate_epsilon(X, [1] * 4 + [-1] * 6, pairs=TemporalPairs())
    assert_allclose(signs.epsilon, [1 / 9, 1 / 9])
