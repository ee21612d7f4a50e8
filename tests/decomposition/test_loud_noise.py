"""Under the linear kernel, noise in large units must not hide a clean column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis, TwoViewEigenbasis
from contrastive_sklearn.pairs import GroupPairs

SUBJECT = np.arange(1200) // 2
TRAIT = np.random.default_rng(0).normal(size=600)[SUBJECT]
LINEAR = {"pairs": GroupPairs(), "kernel": "linear"}


def table(*noise):
    X = np.random.default_rng(1).normal(size=(1200, 1 + len(noise))) * [0.2, *noise]
    X[:, 0] += TRAIT
    return X


def agreement(Z, trait=TRAIT):
    return abs(np.corrcoef(Z[:, 0], trait)[0, 1])


@pytest.mark.parametrize(
    "noise", [[4], [6], [10], [1e4], [10, 30, 100, 1e3], [300] + [1] * 20], ids=str
)
def test_the_clean_column_comes_first(noise):
    X = table(*noise)
    basis = PositivePairEigenbasis(1, **LINEAR)
    assert agreement(basis.fit_transform(X, groups=SUBJECT)) > 0.95
    two_views = TwoViewEigenbasis(1, kernel="linear")
    assert agreement(two_views.fit_transform(X[::2], X[1::2]), TRAIT[::2]) > 0.95


def test_so_it_does_when_its_variance_is_lost_in_the_rounding_of_the_noise():
    Z = PositivePairEigenbasis(1, **LINEAR).fit_transform(table(1e12, 1), groups=SUBJECT)
    assert agreement(Z) > 0.95


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_wild_value_under_an_unbounded_kernel_is_pulled_in(kernel):
    X = table(1, 1)
    X[[0, 301, 700], 2] = -999
    basis = PositivePairEigenbasis(1, pairs=GroupPairs(), kernel=kernel, n_landmarks=50)
    basis.set_params(random_state=0).fit(X, groups=SUBJECT)
    assert agreement(basis.transform(table(1, 1))) > 0.85
    basis.fit(X, groups=SUBJECT, sample_weight=X[:, 2] > -999)
    assert agreement(basis.transform(table(1, 1))) > 0.9


def test_so_it_does_on_landmarks():
    X = table(100, 1)
    basis = PositivePairEigenbasis(1, landmarks=X[:3], **LINEAR)
    assert agreement(basis.fit_transform(X, groups=SUBJECT)) > 0.95


@pytest.mark.parametrize(("noise", "is_capped"), [(2, False), (50, True)])
def test_the_penalty_is_the_documented_one(noise, is_capped):
    X = table(noise)
    C, steps = np.cov(X.T, bias=True), X[::2] - X[1::2]
    L = steps.T @ steps / len(X)
    variances, axes = linalg.eigh(C)
    trace = variances[0] + axes[:, 0] @ L @ axes[:, 0] if is_capped else np.trace(L)
    V = linalg.eigh(C, L + 0.05 * trace / 2 * np.eye(2))[1][:, ::-1]
    basis = PositivePairEigenbasis(2, **LINEAR).fit(X, groups=SUBJECT)
    assert_allclose(basis.eigenvalues_, 1 - np.diag(V.T @ L @ V) / np.diag(V.T @ C @ V), atol=1e-8)


@pytest.mark.parametrize(
    "pca",
    [ContrastiveKernelPCA(1, **LINEAR), PositivePairEigenbasis(1, regularization=1e6, **LINEAR)],
)
def test_principal_components_keep_the_noise_first(pca):
    X = table(10)
    assert agreement(pca.fit_transform(X, groups=SUBJECT), X[:, 1]) > 0.999
