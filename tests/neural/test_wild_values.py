"""A few codes or fill values leave the network's view of the other rows as it was."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

from contrastive_sklearn.neural import MLP, ConvNet
from contrastive_sklearn.neural._layers import standardize
from contrastive_sklearn.neural._module import as_tensor


def moments_under_a_code(values, code):
    """Return the mean and scale that docs/columns.md implies for a column with one far code."""
    low, high = np.quantile(np.unique(values), [0.01, 0.99], method="nearest")
    end, span = (high, high - low) if code > high else (low, low - high)
    # The scale counts the code once and at the bound, which is a span outside the usual range. The
    # code itself ends one more span out.
    clipped = np.unique(np.where(values == code, end + span, values))
    mean = np.where(values == code, end + 2 * span, values).mean()
    return mean, max(clipped.std(), np.ptp(clipped) / 8), end + 2 * span


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [[0], [-1], [3, 50, 51, 90]])
@pytest.mark.parametrize(("shift", "code"), [(0, 9999), (0, -99), (0, 9.97e36), (1000, 0)])
def test_the_other_rows_keep_a_usable_scale(X, form, rows, shift, code):
    X = X + shift
    X[rows] = code
    layer = standardize(form(X))
    Z = layer(torch.tensor(X), torch.float64).numpy()
    mean, scale, pulled = np.transpose([moments_under_a_code(column, code) for column in X.T])
    assert_allclose(layer.mean, mean)
    assert_allclose(layer.scale, scale)
    assert_allclose(Z, (np.where(code == X, pulled, X) - mean) / scale, atol=1e-9)
    rest = np.delete(Z, rows, axis=0)
    assert_allclose(rest.mean(axis=0), 0, atol=0.25)
    assert_allclose(rest.std(axis=0), 0.75, atol=0.25)
    assert (np.abs(rest).max() < np.sign(code - shift) * Z[rows]).all()
    assert np.abs(Z).max() < 12
    module = MLP(width=4)._build(form(X)).double().requires_grad_(False)
    assert_allclose(module(as_tensor(sparse.csr_array(X), True)), module(torch.tensor(X)))


def test_one_wild_pixel_does_not_scale_a_channel(X):
    X[7, 3] = 9999
    layer, rest = standardize(X, 2), np.delete(X, 7, axis=0).reshape(-1, 2)
    mean, scale, _ = moments_under_a_code(X[:, 1::2].ravel(), 9999)
    assert_allclose(layer.mean, [X[:, ::2].mean(), mean])
    assert_allclose(layer.scale, [X[:, ::2].std(), scale])
    assert_allclose(layer.mean, rest.mean(axis=0), atol=0.05)
    assert_allclose(layer.scale, rest.std(axis=0), rtol=0.7)


def test_rare_categories_long_tails_and_far_clusters_stay_apart():
    rng, rows = np.random.default_rng(0), np.arange(1000)
    X = np.c_[rows < 3, rng.lognormal(0, 2, 1000), 1e4 * (rows < 100) + rng.normal(size=1000)]
    Z = standardize(X)(torch.tensor(X), torch.float64).numpy()
    assert_allclose(Z.mean(axis=0), 0, atol=1e-9)
    assert_allclose(Z[:, 0], 8 * (X[:, 0] - 0.003))
    assert Z[:3, 0].min() > Z[3:, 0].max() + 3
    assert (np.argsort(Z[:, 1]) == np.argsort(X[:, 1])).all()
    assert Z[:100, 2].min() > Z[100:, 2].max() + 3


@pytest.mark.parametrize(
    "params", [{}, {"head": "linear"}, {"encoder": ConvNet((8, 8), width=8, mixed_precision=False)}]
)
def test_the_features_stay_as_useful(small, params):
    X, y = load_digits(return_X_y=True)
    X, y = X[:500].astype(np.float32), y[:500]
    coded = X.copy()
    coded[0], coded[250, ::3], coded[-1] = 9999, -9999, 9.97e36
    net = small(10, **{"encoder": MLP(width=64), "max_steps": 30, "blend": 0} | params)
    scores = []
    for rows in (X, coded):
        F = net.fit_transform(rows)[1:-1]
        scores.append(RidgeClassifier().fit(F, y[1:-1]).score(F, y[1:-1]))
    assert scores[1] > scores[0] - 0.05 > 0.4


def test_wild_values_that_the_first_chunk_lacked_do_not_end_training(small, X):
    net = small().fit(X)
    X = X.astype(np.float32)
    X[5] = 9.97e36
    assert net.partial_fit(X).eigenvalues_[0] > 0.9
