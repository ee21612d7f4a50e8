import numpy as np
import pytest
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn.pairs import GroupPairs


def accuracy(transformer, X, y, per_class):
    Z = transformer.fit_transform(X)
    few = np.concatenate([np.flatnonzero(y == label)[:per_class] for label in np.unique(y)])
    return LogisticRegression(max_iter=500).fit(Z[few], y[few]).score(Z, y)


@pytest.mark.parametrize(
    "data",
    [
        make_moons(500, noise=0.06, random_state=0),
        make_circles(500, noise=0.05, factor=0.5, random_state=0),
    ],
    ids=["moons", "circles"],
)
def test_the_first_column_separates_curves(data):
    assert accuracy(PositivePairEigenbasis(1, blend=0, random_state=0), *data, per_class=1) > 0.99


@pytest.mark.parametrize("cls", [PositivePairEigenbasis, ContrastiveKernelPCA])
def test_defaults_beat_pca_with_logistic_regression_at_its_default(cls):
    X, y = load_digits(return_X_y=True)
    assert accuracy(cls(random_state=0), X, y, 3) > accuracy(PCA(), X / 16, y, 3) + 0.05


def test_groups_that_reach_few_rows_do_as_well_as_no_pairs():
    rows, y = (values[:700] for values in load_digits(return_X_y=True))
    groups = np.arange(700)
    groups[np.flatnonzero(y == 3)[1:40:2]] = np.flatnonzero(y == 3)[:40:2]
    scores = []
    for pairs in (None, GroupPairs()):
        F = PositivePairEigenbasis(pairs=pairs, random_state=0).fit_transform(rows, groups=groups)
        scores.append(LogisticRegression(max_iter=500).fit(F[:100], y[:100]).score(F, y))
    assert scores[1] > scores[0] - 0.03


@pytest.mark.parametrize(("n_rows", "reach"), [(300, 1), (900, 0.75)])
def test_groups_without_signal_do_as_well_as_no_pairs(n_rows, reach):
    X, y = load_digits(return_X_y=True)
    places = np.random.default_rng(0).permutation(n_rows)
    groups = np.where(places < reach * n_rows, places // 2, places + n_rows)
    plain = PositivePairEigenbasis(random_state=0).fit(X[:n_rows])
    with pytest.warns(UserWarning, match="neighbours take their place"):
        paired = PositivePairEigenbasis(pairs=GroupPairs(), random_state=0).fit(
            X[:n_rows], groups=groups
        )
    without, hedged = (
        LogisticRegression(max_iter=500).fit(F[:100], y[:100]).score(F, y)
        for F in (plain.transform(X), paired.transform(X))
    )
    assert hedged > without - 0.03


def test_few_pairs_that_share_only_a_radius_are_trusted():
    rng = np.random.default_rng(0)
    radii, angles = rng.uniform(0.2, 2, 150).repeat(2), rng.uniform(0, 2 * np.pi, 300)
    X = np.c_[radii * np.cos(angles), radii * np.sin(angles)]
    basis = PositivePairEigenbasis(2, pairs=GroupPairs(), random_state=0)
    assert basis.fit(X, groups=np.arange(300) // 2).blend_ == 0
