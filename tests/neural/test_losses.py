"""Heads and losses against closed forms, and training on a model whose kernel is known."""

import pickle
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from torch.utils._python_dispatch import TorchDispatchMode

from contrastive_sklearn import ContrastiveKernelPCA, NeuralContrastiveKernel
from contrastive_sklearn.augment import FiniteAugmenter
from contrastive_sklearn.exceptions import CacheWarning
from contrastive_sklearn.neural import (
    MLP,
    ExponentialHead,
    Head,
    LinearHead,
    NTLogisticLoss,
    PositiveSimilarity,
    RationalQuadraticHead,
    ScaledExponentialHead,
    Similarity,
    SpectralLoss,
)
from contrastive_sklearn.neural._losses import Criterion

TRANSITION = np.array([[0.6, 0.3, 0.1, 0], [0.1, 0.4, 0.4, 0.1], [0, 0.1, 0.2, 0.7]])
SOURCES = np.repeat([0, 1, 2], [5, 3, 2])[:, None]
VIEWS = np.arange(4)[:, None]
JOINT = TRANSITION.T * [0.5, 0.3, 0.2] @ TRANSITION
P = JOINT.sum(axis=1)
K = JOINT / np.outer(P, P)
EIGENVALUES = [0.5971299018, 0.1695955972]
MINIMA = {"spectral": -1.3853267862, "nt_logistic": 1.2808676788, "nt_xent": 0.5975664375}


class Table(PositiveSimilarity):
    """A given kernel between view ids."""

    def __init__(self, kernel):
        super().__init__(scaled=False)
        self.table = torch.tensor(np.log(kernel))

    def _log_unscaled(self, A, B):
        return self.table[A, B.T]


def expected_loss(loss, kernel, n_pairs=2):
    """Average the loss over every possible batch."""
    total, criterion, table = 0.0, Criterion(loss), Table(kernel)
    for batch in product(np.ndindex(4, 4), repeat=n_pairs):
        A, B = torch.tensor(batch).chunk(2, dim=1)
        total += np.prod([JOINT[pair] for pair in batch]) * criterion(table, A, B).item()
    return total


@pytest.mark.parametrize(
    ("loss", "n_pairs", "minimum"),
    [
        *((loss, 2, minimum) for loss, minimum in MINIMA.items()),
        ("nt_xent", 3, 0.9699768651),
        ({"nt_xent": 0.9, NTLogisticLoss(): 0.1}, 2, 0.9 * 0.5975664375 + 0.1 * 1.2808676788),
    ],
)
def test_batch_losses_are_unbiased_at_the_true_kernel(loss, n_pairs, minimum):
    assert expected_loss(loss, K, n_pairs) == pytest.approx(minimum, abs=1e-9)


def train_on_toy(**params):
    quick = {"max_steps": 400, "batch_size": 128, "learning_rate": 0.01, "random_state": 0}
    return NeuralContrastiveKernel(
        2, pairs=FiniteAugmenter(TRANSITION), encoder=MLP(width=32), **quick | params
    ).fit(SOURCES)


class Indefinite(PositiveSimilarity):
    def _log_unscaled(self, A, B):
        return 0.1 * (A[:, :4] @ B[:, :4].T - A[:, 4:] @ B[:, 4:].T)


class Unconstrained(Head):
    """Can equal K. The built-in positive heads are strictly definite, and K is singular."""

    hidden_sizes = ()

    def _similarity(self):
        return Indefinite(scaled=False)


@pytest.mark.parametrize(
    ("loss", "head", "error", "excess"),
    [
        ("spectral", LinearHead(hidden_sizes=()), 0.05, 5e-4),
        ("nt_logistic", Unconstrained(), 0.05, 5e-4),
        ("nt_xent", Unconstrained(), 0.05, 5e-4),
        ("spectral", ScaledExponentialHead(hidden_sizes=()), 0.06, 4e-3),
        ("nt_xent", ScaledExponentialHead(hidden_sizes=()), 0.1, 4e-3),
        ("nt_logistic", RationalQuadraticHead(hidden_sizes=()), 0.15, 0.012),
    ],
)
def test_training_reaches_the_minimum_and_recovers_the_kernel(loss, head, error, excess):
    # The noise of small batches would keep the linear head about 1e-3 above its minimum.
    longer = {"max_steps": 800, "batch_size": 2048} if isinstance(head, LinearHead) else {}
    net = train_on_toy(loss=loss, head=head, projection_dim=8, weighting="unit", **longer)
    k = net.gram(VIEWS)
    if loss == "nt_xent":
        k /= P @ k @ P
    assert np.sqrt(P @ (k - K) ** 2 @ P) < error
    assert expected_loss(loss, np.maximum(k, 1e-9)) == pytest.approx(MINIMA[loss], abs=excess)
    assert_allclose(net.eigenvalues_, EIGENVALUES, atol=1e-3)
    f = net.transform(VIEWS)
    assert_allclose(JOINT / P[:, None] @ f, f * EIGENVALUES, atol=0.01)
    assert_allclose(f.T * P @ f, np.eye(2), atol=1e-6)


def test_a_linear_head_of_rank_two_keeps_the_two_largest_eigenvalues():
    net = train_on_toy(head=LinearHead(hidden_sizes=()), projection_dim=2, center=False)
    k = net.gram(VIEWS)
    assert P @ k**2 @ P - 2 * np.sum(JOINT * k) == pytest.approx(-1.3565641196, abs=2e-3)
    assert_allclose(net.eigenvalues_, [1, EIGENVALUES[0]], atol=0.01)


def test_components_are_right_where_kernel_pca_inherits_the_free_constant():
    # Two copies of the model that no pair connects, so NT-Xent has a constant for each.
    pairs = FiniteAugmenter(np.kron(np.eye(2), TRANSITION))
    sources = np.vstack([SOURCES, SOURCES, SOURCES + 3])
    net = NeuralContrastiveKernel(
        5, pairs=pairs, loss="nt_xent", max_steps=60, batch_size=64, random_state=0
    )
    expected = [1, *np.repeat(EIGENVALUES, 2)]
    assert_allclose(net.fit(sources).eigenvalues_, expected, atol=0.01)
    pca = ContrastiveKernelPCA(1, pairs=pairs, kernel=net).fit(sources)
    assert pca.eigenvalues_[0] > 1.5


def test_linear_spectral_loss_equals_its_definition_without_the_batch_matrix():
    A, B = torch.randn(2, 50, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    k = A @ B.T
    expected = k[~torch.eye(50, dtype=torch.bool)].square().mean() - 2 * k.diagonal().mean()
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel())
            return result

    with Sizes():
        value = Criterion(SpectralLoss())(Similarity(), A, B)
    assert value.item() == pytest.approx(expected.item(), abs=1e-12)
    assert max(sizes) == A.numel()


def test_gram_refuses_an_impossible_view_in_any_row():
    views = np.zeros((3000, 1))
    views[-1] = 4
    with pytest.raises(ValueError, match=r"View ids .* 0 to 3"):
        train_on_toy(max_steps=2).gram(views, VIEWS)


def test_gram_follows_the_formula_of_each_head(small, X):
    def fitted(head):
        net = small(head=head, projection_dim=4, output="projection").fit(X)
        parameters = [p.exp().item() for p in net.net_.module_.similarity.parameters()]
        return net.transform(X[:9]), net.gram(X[:9]), *parameters

    h, k = fitted("linear")
    assert_allclose(k, h @ h.T)
    h, k, temperature = fitted("exponential")
    assert temperature != pytest.approx(0.2, abs=1e-4)
    assert_allclose(np.linalg.norm(h, axis=1), 1)
    assert_allclose(k, np.exp(h @ h.T / temperature), rtol=1e-5)
    assert fitted(ExponentialHead(learn_temperature=False))[2] == pytest.approx(0.2)
    z, k, temperature = fitted("scaled_exponential")
    h, s = z[:, :4], np.exp(z[:, 4])
    assert_allclose(k, np.outer(s, s) * np.exp(h @ h.T / temperature), rtol=1e-5)
    z, k, alpha = fitted("rational_quadratic")
    squared, s = ((z[:, None, :4] - z[:, :4]) ** 2).sum(axis=2), np.exp(z[:, 4])
    assert alpha != pytest.approx(1, abs=1e-4)
    assert_allclose(k, np.outer(s, s) * (1 + squared / (2 * alpha)) ** -alpha, rtol=1e-5)


@pytest.mark.parametrize("loss", ["nt_xent", "nt_logistic", {"spectral": 1, "nt_xent": 0.1}])
def test_a_linear_head_refuses_losses_that_take_logarithms(small, X, loss):
    with pytest.raises(ValueError, match=r"logarithm .* can be zero or negative"):
        small(head="linear", loss=loss).fit(X)


class Cauchy(PositiveSimilarity):
    def __init__(self, width):
        super().__init__()
        self.log_width = torch.nn.Parameter(torch.tensor(width).log())

    def _log_unscaled(self, A, B):
        return -torch.log1p((A[:, None] - B).square().sum(2) / self.log_width.exp())


class CauchyHead(Head):
    def __init__(self, width=1.0):
        self.width = width

    def _similarity(self):
        return Cauchy(self.width)


class Cubic(Similarity):
    def gram(self, A, B):
        return (A @ B.T / A.shape[1]) ** 3


class CubicHead(Head):
    def _similarity(self):
        return Cubic()


def test_a_users_head_trains_its_own_kernel(small, X):
    net = small(head=CauchyHead(), output="projection").fit(X)
    h, width = net.transform(X), net.net_.module_.similarity.log_width.exp().item()
    assert width != pytest.approx(1, abs=1e-4)
    assert_allclose(net.gram(X), 1 / (1 + ((h[:, None] - h) ** 2).sum(2) / width), rtol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(net)).gram(X), net.gram(X))
    assert_allclose(clone(net).fit(X).gram(X), net.gram(X))


def test_a_users_head_can_be_searched(small, X):
    search = GridSearchCV(small(head=CauchyHead()), {"head__width": [0.1, 10.0]}, cv=2).fit(X)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0
    assert search.best_estimator_.head.width == search.best_params_["head__width"]


def test_a_users_head_is_not_cached(small, X, tmp_path, monkeypatch):
    def fit():
        with pytest.warns(CacheWarning, match="CauchyHead"):
            return small(head=CauchyHead(1.0), memory=str(tmp_path)).fit_transform(X)

    first = fit()
    monkeypatch.setattr(CauchyHead, "_similarity", lambda self: Cauchy(9.0))
    other = fit()
    assert not np.allclose(other, first)


def test_a_users_signed_kernel_is_trained_by_the_spectral_loss_of_its_own_gram(small, X):
    A, B = torch.randn(2, 9, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    k = (A @ B.T / 3) ** 3
    expected = k[~torch.eye(9, dtype=torch.bool)].square().mean() - 2 * k.diagonal().mean()
    assert Criterion("spectral")(Cubic(), A, B).item() == pytest.approx(expected.item())
    by_default = small(head=CubicHead()).fit(X).gram(X)
    assert_allclose(by_default, small(head=CubicHead(), loss="spectral").fit(X).gram(X))
    with pytest.raises(ValueError, match="Cubic can be zero or negative"):
        small(head=CubicHead(), loss="nt_xent").fit(X)
