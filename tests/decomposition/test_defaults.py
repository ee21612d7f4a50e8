import numpy as np
import pytest
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis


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
