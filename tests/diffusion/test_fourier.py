"""Fourier analysis against the definitions, summed over every element."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor

from contrastive_sklearn import diffusion as d

# The even permutations of four items have complex characters. Reversed, the identity comes last.
EVEN = [p for p in permutations(range(4)) if np.linalg.det(np.eye(4)[list(p)]) > 0][::-1]
TABLE = np.array([[EVEN.index(tuple(x[i] for i in y)) for y in EVEN] for x in EVEN])

GROUPS = {
    "cyclic": (d.Cycle(5), lambda x, y: (x + y) % 5),
    "strings": (d.Hamming([2, 3, 2]), lambda x, y: (x + y) % [2, 3, 2]),
    "symmetric": (d.SymmetricGroup(4), lambda x, y: x[y]),
    "table": (d.FiniteGroup(TABLE), lambda x, y: TABLE[x, y]),
    "product": (
        d.Product([d.SymmetricGroup(3), d.Cycle(3), d.SymmetricGroup(3)]),
        lambda x, y: [*x[y[:3]], (x[3] + y[3]) % 3, *x[4 + y[4:]]],
    ),
}


@pytest.fixture(params=GROUPS, scope="module")
def case(request):
    group, multiply = GROUPS[request.param]
    X = d.group_elements(group)
    index = {tuple(x): i for i, x in enumerate(X)}
    table = np.array([[index[tuple(multiply(x, y))] for y in X] for x in X])
    # quotient[x, y] is the z with zx = y.
    return group, X, table, np.argsort(table, axis=0).T


def test_representations_are_complete_unitary_homomorphisms(case):
    group, X, table, _ = case
    stacks = d.irreducible_representations(group)
    for rho in stacks:
        assert_allclose(rho[:, None] @ rho, rho[table], atol=1e-10)
        assert_allclose(rho @ rho.conj().mT - np.eye(rho.shape[1]), 0, atol=1e-10)
    assert sum(rho.shape[1] ** 2 for rho in stacks) == len(X)
    chi = d.characters(group, X)
    assert_allclose(chi.T, [np.trace(rho, axis1=1, axis2=2) for rho in stacks], atol=1e-10)
    assert_allclose(chi.conj().T @ chi / len(X), np.eye(len(stacks)), atol=1e-10)
    assert_allclose(chi[:, 0], 1)


def test_transform_is_its_definition_and_inverts(case):
    group, X, _, _ = case
    f = np.random.default_rng(0).normal(size=(len(X), 2)) @ [1, 1j]
    blocks = d.fourier_transform(group, f)
    for block, rho in zip(blocks, d.irreducible_representations(group), strict=True):
        assert_allclose(block, np.tensordot(f, rho, 1), atol=1e-10)
    assert_allclose(d.inverse_fourier_transform(group, blocks), f, atol=1e-10)
    assert d.inverse_fourier_transform(group, d.fourier_transform(group, f.real)).dtype == float


def test_bochner_agrees_with_the_matrix(case):
    group, X, _, quotient = case
    f, identity = np.random.default_rng(0).normal(size=len(X)), quotient[0, 0]
    peak = np.arange(len(X)) == identity
    assert not d.is_positive_definite(group, f + 100 * peak)
    f = f + f[quotient[:, identity]]
    f -= np.linalg.eigvalsh(f[quotient])[0] * peak
    assert d.is_positive_definite(group, f)
    assert not d.is_positive_definite(group, f, strict=True)
    assert d.is_positive_definite(group, f + 1e-4 * peak, strict=True)
    assert not d.is_positive_definite(group, f - 1e-4 * peak)


def test_class_function_kernel(case):
    group, X, _, quotient = case
    table = d.characters(group)
    c = 1 + np.abs(table[1])  # Equal for conjugate characters, so that the kernel is real.
    expected = (d.characters(group, X) @ c).real[quotient]
    for options in ({"coefficients": c}, {"func": (table @ c).real}):
        kernel = d.ClassFunctionKernel(group, **options)
        assert_allclose(kernel(X), expected, atol=1e-9)
        assert_allclose(kernel.diag(X), np.diag(expected))
        assert clone(kernel) == kernel
    assert np.linalg.eigvalsh(expected)[0] > 0


def test_dimensions_and_spectra_of_symmetric_groups():
    assert_array_equal(d.characters(d.SymmetricGroup(5))[0], [1, 4, 5, 6, 5, 4, 1])
    X = d.group_elements(d.SymmetricGroup(4))
    mu = d.DiffusionFeatures(d.SymmetricGroup(4), 23).fit(X).eigenvalues_
    assert_array_equal(np.unique(mu, return_counts=True), [[4, 6, 8, 12], [9, 4, 9, 1]])
    gap = d.DiffusionFeatures(d.SymmetricGroup(7, "adjacent"), 1).fit([range(7)]).eigenvalues_
    assert_allclose(gap, 2 - 2 * np.cos(np.pi / 7))


def test_a_class_function_of_ten_items_fits_a_gaussian_process():
    X = np.random.default_rng(0).random((30, 10)).argsort()
    kernel = d.ClassFunctionKernel(d.SymmetricGroup(10), lambda Z: 2.0 ** (range(10) == Z).sum(1))
    assert_allclose(kernel(X), 2.0 ** (X[:, None] == X).sum(axis=2))
    assert_allclose(GaussianProcessRegressor(kernel).fit(X, X[:, 0]).predict(X), X[:, 0], atol=1e-6)


S3, ROW = d.SymmetricGroup(3), [[0, 1, 2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.group_elements(d.SymmetricGroup(18)), "order 6,402,373,705,728,000.*GiB"),
        (lambda: d.irreducible_representations(d.SymmetricGroup(10)), "GiB"),
        (lambda: d.characters(d.Hamming([2] * 60)), "GiB"),
        (lambda: d.characters(d.Sphere(2)), "not a finite group"),
        (lambda: d.characters(d.Hamming(2)), "needs its length"),
        (lambda: d.fourier_transform(S3, np.ones(5)), "each of the 6"),
        (lambda: d.fourier_transform(S3, np.full(6, np.nan)), "finite"),
        (lambda: d.inverse_fourier_transform(S3, [[[1]]]), "3 square matrices"),
        (lambda: d.ClassFunctionKernel(S3)(ROW), "exactly one"),
        (lambda: d.ClassFunctionKernel(S3, coefficients=[1, -1, 0])(ROW), "indefinite"),
        (lambda: d.ClassFunctionKernel(S3, lambda Z: 1.0 + (Z[:, 0] == 0))(ROW), "not a class"),
        (lambda: d.ClassFunctionKernel(d.Cycle(3), coefficients=[1, 1, 0])([[0]]), "real"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
