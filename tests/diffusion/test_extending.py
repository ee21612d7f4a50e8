"""Spaces and filters that a user writes, with public imports only."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from sklearn.base import clone

from contrastive_sklearn import ContrastiveKernelPCA
from contrastive_sklearn import diffusion as d


class Cosines(d.Eigenfunctions):
    def __init__(self, n, k):
        self.n = n
        self.eigenvalues = 2 - 2 * np.cos(np.pi * np.arange(k) / n)

    def __call__(self, A):
        j = np.arange(len(self.eigenvalues))
        return np.cos(np.pi * j * (A + 0.5) / self.n) * np.where(j, np.sqrt(2), 1)


class Line(d.Space):
    """A path of n nodes. It is not homogeneous: the ends keep more of their heat."""

    def __init__(self, n):
        self.n = n

    def _width(self):
        return 1

    def _points(self, X):
        if not np.isin(X, range(self.n)).all():
            raise ValueError("A row is not a node of the line.")
        return X.astype(int)

    def _default_time(self, width):
        return 2.0

    def _features(self, A, g):
        functions = self._cached("all", lambda: Cosines(self.n, self.n))
        return functions(A) * np.sqrt(g(functions.eigenvalues) / self.n)

    def _kernel(self, A, B, g, normalize):
        F, G = self._features(A, g), self._features(B, g)
        if normalize:
            F, G = (H / np.linalg.norm(H, axis=1, keepdims=True) for H in (F, G))
        return F @ G.T

    def _log_diagonal(self, A, g):
        return np.log(np.square(self._features(A, g)).sum(axis=1))

    def _basis(self, width, n):
        return Cosines(self.n, min(n, self.n))

    def _walk(self, A, t, rng):
        ends = (A + rng.poisson(t, A.shape) - rng.poisson(t, A.shape)) % (2 * self.n)
        return np.minimum(ends, 2 * self.n - 1 - ends)

    def _n_states(self, width):
        return self.n

    def _states(self, width):
        return np.arange(self.n)[:, None]

    def _spectral_bound(self, width):
        return 4.0


class Switch(d.HomogeneousSpace):
    """Two joined nodes, with the required hooks only."""

    def _width(self):
        return 1

    def _points(self, X):
        return X

    def _default_time(self, width):
        return 0.5

    def _correlation(self, A, B, g):
        even, odd = g([0, 2])
        return np.where(A == B.T, 1.0, (even - odd) / (even + odd))

    def _log_peak(self, width, g):
        return np.log(g([0, 2]).mean())


class Biharmonic(d.Filter):
    def __init__(self, t=None):
        self.t = t

    def _on(self, space, width):
        return Biharmonic(space._default_time(width) if self.t is None else self.t)

    def _log(self, mu):
        return -self.t * mu**2


def path_laplacian(n):
    W = np.eye(n, k=1) + np.eye(n, k=-1)
    return np.diag(W.sum(axis=1)) - W


def grid(n, m):
    L = np.kron(path_laplacian(n), np.eye(m)) + np.kron(np.eye(n), path_laplacian(m))
    return np.argwhere(np.ones((n, m))), L


CASES = {
    "alone": (Line(5), np.arange(5)[:, None], path_laplacian(5)),
    "product": (d.Product([Line(4), d.CompleteGraph(2)]), *grid(4, 2)),
}
each_case = pytest.mark.parametrize(("space", "X", "L"), CASES.values(), ids=CASES)


def restored(model):
    return pickle.loads(pickle.dumps(model))


@each_case
def test_kernel(space, X, L):
    H = expm(-0.7 * L)
    kernel = restored(clone(d.DiffusionKernel(space, d.Heat(0.7))))
    assert_allclose(kernel(X, X[:3]), H[:, :3], atol=1e-13)
    assert_allclose(kernel.diag(X), np.diag(H))
    assert_allclose(kernel(X, eval_gradient=True)[1][:, :, 0], -0.7 * L @ H, atol=1e-8)
    assert_allclose(kernel.norm(H[0]) ** 2, H[0, 0])
    root = np.sqrt(np.diag(H))
    assert_allclose(kernel.set_params(normalize=True)(X), H / np.outer(root, root), atol=1e-13)
    with pytest.raises(ValueError, match="not a node of the line"):
        kernel(X - 1)


@each_case
def test_other_filters(space, X, L):
    step = 8 * np.eye(len(L)) - L
    assert_allclose(d.DiffusionKernel(space, d.RandomWalk(2, 8))(X), step @ step, atol=1e-12)
    kernel = restored(d.DiffusionKernel(space, Biharmonic()))
    assert_allclose(kernel(X), expm(-space.default_time() * L @ L), atol=1e-13)
    assert_allclose(kernel.set_params(filter__t=0.1)(X), expm(-0.1 * L @ L), atol=1e-13)


@each_case
def test_features(space, X, L):
    model = d.DiffusionFeatures(space, len(L), d.Heat(0.7), center=False).fit(X)
    F = model.transform(X)
    assert_allclose(F @ F.T / len(L), expm(-0.7 * L), atol=1e-13)
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(L), atol=1e-13)
    assert_array_equal(restored(model).transform(X), F)


@each_case
def test_diffuse(space, X, L):
    H = expm(-0.7 * L)
    augmenter = restored(d.Diffuse(space, 0.7).fit(X))
    assert_allclose(np.exp(augmenter.log_likelihood(X)), H, atol=1e-13)
    views = augmenter.sample(np.repeat(X[:1], 20_000, axis=0), random_state=0)
    assert_allclose((views[:, None] == X).all(axis=2).mean(axis=0), H[0], atol=0.015)
    model = restored(ContrastiveKernelPCA(2, pairs=d.Diffuse(space, 0.7)).fit(X))
    assert_allclose(model.eigenvalues_, np.exp(-1.4 * np.linalg.eigvalsh(L)[1:3]), rtol=1e-6)


def test_the_required_hooks_give_a_kernel_and_other_uses_are_refused():
    X, L = grid(3, 2)
    kernel = restored(d.DiffusionKernel(d.Product([Line(3), Switch()])))
    assert_allclose(kernel(X), expm(-L), atol=1e-13)
    with pytest.raises(ValueError, match="no leading eigenfunctions"):
        d.DiffusionFeatures(Switch()).fit([[0]])
    with pytest.raises(ValueError, match="cannot sample on Switch"):
        d.Diffuse(Switch()).fit([[0]])
