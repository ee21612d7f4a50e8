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
