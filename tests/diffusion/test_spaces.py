"""Every finite space against its explicit Laplacian, and properties that all spaces share."""

import pickle
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, stats
from sklearn import config_context
from sklearn.svm import SVC

from contrastive_sklearn import diffusion as d
from contrastive_sklearn.exceptions import KernelWarning

STAR = np.diag([0.5, 2, 0, 1, 0])
STAR[0, 1:] = STAR[1:, 0] = [1, 2, 3, 0.25]
S3 = list(permutations(range(3)))
TABLE = np.array([[S3.index(tuple(x[i] for i in y)) for y in S3] for x in S3])


def grid(*sizes):
    return list(product(*map(range, sizes)))


def differ(x, y):
    return np.abs(x - y)[x != y].tolist()


def ring_by_letters(x, y):
    return len(differ(x, y)) == 1 and abs(x[0] - y[0]) != 2


FINITE = {
    "graph": (d.Graph(STAR), grid(5), lambda x, y: STAR[x[0], y[0]]),
    "complete": (d.CompleteGraph(5), grid(5), lambda x, y: x[0] != y[0]),
    "even cycle": (d.Cycle(6), grid(6), lambda x, y: differ(x, y) in ([1], [5])),
    "odd cycle": (d.Cycle(7), grid(7), lambda x, y: differ(x, y) in ([1], [6])),
    "cube": (d.Hamming(2), grid(2, 2, 2, 2), lambda x, y: len(differ(x, y)) == 1),
    "letters": (d.Hamming([3, 2, 1, 3]), grid(3, 2, 1, 3), lambda x, y: len(differ(x, y)) == 1),
    "alphabet": (d.Hamming(33), grid(33), lambda x, y: x[0] != y[0]),
    "product": (d.Product([d.Cycle(4), d.Hamming(3)]), grid(4, 3, 3), ring_by_letters),
    "table": (d.FiniteGroup(TABLE, [1, 3]), grid(6), lambda x, y: y[0] in TABLE[[1, 3, 4], x[0]]),
    "rankings": (
        d.SymmetricGroup(4),
        list(permutations(range(4))),
        lambda x, y: len(differ(x, y)) == 2,
    ),
    "adjacent": (
        d.SymmetricGroup(4, "adjacent"),
        list(permutations(range(4))),
        lambda x, y: differ(x, y) == [1, 1],
    ),
}


@pytest.fixture(params=FINITE, scope="module")
def finite(request):
    space, X, weight = FINITE[request.param]
    X = np.array(X)
    W = np.array([[weight(x, y) for y in X] for x in X], dtype=float)
    return space, X, np.diag(W.sum(axis=1)) - W


def test_every_filter_is_the_matrix_function(finite):
    space, X, L = finite
    identity = np.eye(len(L))
    for g, K in [
        (d.Heat(0.3), linalg.expm(-0.3 * L)),
        (d.RandomWalk(3, 40), np.linalg.matrix_power(40 * identity - L, 3)),
        (d.RegularizedLaplacian(2), np.linalg.inv(identity + 4 * L)),
        (lambda mu: (2 + mu) ** -2.0, np.linalg.matrix_power(2 * identity + L, -2)),
    ]:
        kernel, root = d.DiffusionKernel(space, g), np.sqrt(np.diag(K))
        assert_allclose(kernel(X), K, atol=1e-12 * K.max())
        assert_allclose(kernel(X[[2, 0, 2]], X[1:]), K[[2, 0, 2], 1:], atol=1e-12 * K.max())
        assert_allclose(kernel.diag(X), np.diag(K))
        with config_context(working_memory=0.001):
            unit = d.DiffusionKernel(space, g, normalize=True)(X[:3], X)
        assert_allclose(unit, (K / np.outer(root, root))[:3], atol=1e-12)


def test_features_are_ordered_orthonormal_nested_eigenfunctions(finite):
    space, X, L = finite
    n = len(X)
    model = d.DiffusionFeatures(space, n, "unit", center=False).fit(X[:1])
    F = pickle.loads(pickle.dumps(model)).transform(X)
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(L), atol=1e-11)
    assert_allclose(L @ F, F * model.eigenvalues_, atol=1e-11)
    assert_allclose(F.T @ F / n, np.eye(n), atol=1e-12)
    assert_allclose(d.DiffusionFeatures(space, 3, "unit").fit_transform(X), F[:, 1:4], atol=1e-12)
    F = d.DiffusionFeatures(space, n, center=False).fit_transform(X)
    assert_allclose(F @ F.T / n, d.DiffusionKernel(space)(X), atol=1e-12)


@pytest.mark.parametrize("t", [0.2, 30.0])
def test_diffuse_samples_the_heat_kernel_and_knows_it(finite, t):
    space, X, L = finite
    H, augmenter = linalg.expm(-t * L), d.Diffuse(space, t).fit(X)
    assert_allclose(np.exp(augmenter.log_likelihood(X[1:])), H[1:], atol=1e-12)
    listed, table = augmenter._list_views(X[:3])
    assert_array_equal(listed, X)
    assert_allclose(table, H[:3], atol=1e-12)
    views = augmenter.sample(np.repeat(X[3:4], 4000, axis=0), random_state=0)
    counts = (views[:, None] == X).all(axis=2).sum(axis=0)
    assert counts.sum() == 4000
    assert np.all(np.abs(counts - 4000 * H[3]) < 4.5 * np.sqrt(4000 * H[3]) + 1)


def test_euclidean_diffusion_is_normal_noise():
    X = np.array([[1.0, -2.0], [0.0, 3.0]], dtype=np.float32)
    augmenter = d.Diffuse(d.Euclidean(), 0.18).fit(X)
    views = augmenter.sample(np.repeat(X[:1], 5000, axis=0), random_state=0)
    assert views.dtype == np.float32
    assert_allclose([views.mean(axis=0), views.std(axis=0)], [X[0], [0.6, 0.6]], atol=0.03)
    expected = stats.norm(X, 0.6).logpdf(views[:5, None]).sum(axis=2)
    assert_allclose(augmenter.log_likelihood(views[:5]), expected, rtol=1e-5)


def test_adjacent_transpositions_on_six_items():
    X = np.array(list(permutations(range(6))))
    W = np.abs(X[:, None] - X).sum(axis=2) == 2
    expected = sparse.linalg.expm_multiply(
        0.7 * sparse.csr_array(W - 5.0 * np.eye(720)), W[100] * 1.0
    )
    K = d.DiffusionKernel(d.SymmetricGroup(6, "adjacent"), d.Heat(0.7), False)(X, X[W[100]])
    assert_allclose(K.sum(axis=1), expected, atol=1e-13)


def random_case(name, rng):
    n = int(rng.integers(3, 8))
    rankings = rng.random((25, n)).argsort(axis=1)
    ids = rng.integers(n, size=(25, 1))
    W = np.triu(rng.exponential(size=(n, n)) * (rng.random((n, n)) < 0.5)) * 10 ** rng.uniform(
        -9, 9
    )
    paths = np.where(
        np.arange(4) < rng.integers(5, size=(25, 1)), rng.integers(2, size=(25, 4)), -1
    )
    points = rng.normal(size=(25, n))
    return {
        "graph": (d.Graph(W + W.T), ids),
        "normalized": (d.Graph(W + W.T, True), ids),
        "complete": (d.CompleteGraph(n), ids),
        "cycle": (d.Cycle(n), ids),
        "hamming": (d.Hamming(n), rankings),
        "tree": (d.RegularTree(n), paths),
        "table": (d.FiniteGroup(TABLE, [1, 2]), ids % 6),
        "rankings": (d.SymmetricGroup(n), rankings),
        "adjacent": (d.SymmetricGroup(n, "adjacent"), rankings),
        "euclidean": (d.Euclidean(), points),
        "sphere": (d.Sphere(), points),
        "simplex": (d.Simplex(), sparse.csr_array(rankings)),
        "product": (d.Product([d.Cycle(n), d.Sphere()]), np.hstack([ids, points])),
    }[name]


NAMES = "graph normalized complete cycle hamming tree table rankings adjacent euclidean sphere"


@pytest.mark.parametrize("name", [*NAMES.split(), "simplex", "product"])
def test_default_kernels_are_positive_semidefinite_and_ignore_other_rows(name):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        space, X = random_case(name, rng)
        for g in (None, d.Heat(scale=10 ** rng.uniform(-2, 1))):
            kernel = d.DiffusionKernel(space, g, normalize=bool(seed % 2))
            K = kernel(X)
            assert_allclose(K, K.T, atol=1e-13 * K.max())
            assert np.linalg.eigvalsh(K)[0] > -1e-11 * K.max()
            assert_allclose(kernel(X[:2], X[5:]), K[:2, 5:], atol=1e-12 * K.max())
            assert_allclose(kernel.diag(X), np.diag(K))


def test_default_time_gives_random_points_a_third_of_the_peak():
    X = np.random.default_rng(0).normal(size=(400, 60))
    for space, rows in [
        (d.Sphere(), X),
        (d.Hamming(2), X > 0),
        (d.SymmetricGroup(8), X[:, :8].argsort()),
    ]:
        assert_allclose(d.DiffusionKernel(space, normalize=True)(rows).mean(), 1 / 3, atol=0.01)


@pytest.mark.parametrize(("width", "size"), [(2, 9), (3, 25), (5, 50), (9, 54)])
def test_spherical_harmonics_satisfy_the_addition_theorem(width, size):
    X = np.vstack([np.eye(width), np.random.default_rng(0).normal(size=(20, width))])
    model = d.DiffusionFeatures(d.Sphere(), size, d.Heat(0.1), center=False).fit(X)
    top = model.eigenvalues_[-1]
    K = d.DiffusionKernel(d.Sphere(), lambda mu: np.exp(-0.1 * mu) * (mu <= top), True)(X)
    F = model.transform(X)
    assert_allclose(F @ F.T / (F[0] @ F[0]), K, atol=1e-12)
    assert_allclose(F[:, 0], 1)


def test_leading_features_of_huge_spaces_are_cheap():
    rng = np.random.default_rng(0)
    for space, X, mu in [
        (d.Hamming(4), rng.integers(4, size=(5, 300)), 4),
        (d.SymmetricGroup(20), rng.random((5, 20)).argsort(), 20),
        (d.CompleteGraph(10**9), [[3], [10**9 - 1]], 10**9),
        (d.Simplex(), sparse.random_array((5, 50000), density=0.01, random_state=0), 49999 / 4),
    ]:
        model = d.DiffusionFeatures(space, 30).fit(X)
        assert_allclose(model.eigenvalues_, mu)
        assert np.isfinite(model.transform(X)).all()


LOOP = [[0, 1, 2, 3, 4], [1, 0, 3, 4, 2], [2, 4, 0, 1, 3], [3, 2, 4, 0, 1], [4, 3, 1, 2, 0]]


@pytest.mark.parametrize(
    ("space", "g", "X", "message"),
    [
        (d.Sphere(), d.RandomWalk(), [[1, 0, 0]], "Sphere cannot take RandomWalk"),
        (d.Sphere(), d.RegularizedLaplacian(), [[1, 0, 0]], "cannot take RegularizedLaplacian"),
        (d.Sphere(), lambda mu: 1 / (1 + mu), [[1, 0, 0]], "not converged"),
        (d.Euclidean(), np.exp, [[1]], "Euclidean cannot take a callable"),
        (d.Simplex(form="lafferty-lebanon"), np.exp, [[1, 1]], "cannot take a callable"),
        (d.Product([d.Cycle(99), d.Cycle(99)]), np.exp, [[1, 1]], "does not factorise"),
        (d.Cycle(6), d.RandomWalk(3, 2), [[1]], "largest eigenvalue, 4"),
        (d.Cycle(6), lambda mu: 1 - mu, [[1]], "negative"),
        (d.Cycle(6), lambda mu: 1.0, [[1]], "one weight per eigenvalue"),
        (d.Cycle(6), np.zeros_like, [[1]], "zero at every"),
        (d.Cycle(6), d.Heat(-1), [[1]], "t must be"),
        (d.Cycle(6), "heat", [[1]], "filter must be"),
        (d.Cycle(6), None, [[6]], "from 0 to 5; got 6"),
        (d.Cycle(6), None, [[0.5]], "whole numbers"),
        (d.Cycle(6), None, [[0, 1]], "1 column"),
        (d.Cycle(6), None, [[np.nan]], "NaN"),
        (d.Cycle(2), None, [[0]], "at least 3"),
        (STAR, None, [[0]], "space must be"),
        (d.Hamming([2, 3]), None, [[1, 3]], "column 1"),
        (d.Hamming(4), None, np.array([["A", "C"]]), "not numeric"),
        (d.SymmetricGroup(3), None, [[1, 2, 3]], "ranks that start at 1"),
        (d.SymmetricGroup(11, "adjacent"), None, [range(11)], "at most 10"),
        (d.SymmetricGroup(21), None, [range(21)], "20 with"),
        (d.RegularTree(3), None, [[-1, 0]], "not a path"),
        (d.RegularTree(3), None, [[0, 2]], "not a path"),
        (d.Sphere(), None, [[1, 0], [0, 0]], "Row 1 of X is all zero"),
        (d.Simplex(), None, [[1, -1]], "Negative"),
        (d.FiniteGroup(LOOP), None, [[0]], r"\(xs\)y differs"),
        (d.FiniteGroup([[0, 0], [1, 1]]), None, [[0]], "each element once"),
        (d.FiniteGroup(TABLE, [3]), None, [[0]], "3 of the group's 6"),
        (d.Product([d.Sphere(), d.Euclidean()]), None, [[1, 1, 1]], "n_columns"),
        (d.Product([d.Graph(STAR, True)]), None, [[1]], "normalised Laplacian"),
        (d.Graph(nx.DiGraph([(0, 1)])), None, [[0]], "directed"),
        (d.Graph(-STAR), None, [[0]], "negative"),
    ],
)
def test_refusals_name_the_cause(space, g, X, message):
    with pytest.raises(ValueError, match=message):
        d.DiffusionKernel(space, g)(X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("space", [d.Sphere(), d.Simplex()])
def test_the_length_of_a_row_does_not_matter_on_a_sphere(space, container):
    kernel, X = d.DiffusionKernel(space), np.array([[1, 0, 2], [1, 1, 0]])
    assert_allclose(kernel(container(X * [[1e-320], [1e300]])), kernel(X))


def test_a_zero_diagonal_cannot_be_normalised():
    kernel = d.DiffusionKernel(d.Graph(np.pad(STAR, (0, 1))), lambda mu: mu, normalize=True)
    with pytest.raises(ValueError, match="give the eigenvalue 0 a positive weight"):
        kernel([[0], [5]])


def test_spaces_without_features_or_walks_say_so():
    with pytest.raises(ValueError, match="continuous spectrum"):
        d.DiffusionFeatures(d.Euclidean()).fit([[0.0]])
    with pytest.raises(ValueError, match="cannot sample on Sphere"):
        d.Diffuse(d.Sphere()).fit([[0.0, 1.0]])


def test_a_vanishing_kernel_warns():
    with pytest.warns(KernelWarning, match="1e-36.*normalize=True"):
        d.DiffusionKernel(d.Hamming(4), normalize=False)(np.zeros((1, 60)))
    with pytest.raises(ValueError, match="normalize=True"):
        d.DiffusionKernel(d.Hamming(4), normalize=False)(np.zeros((1, 900)))


@pytest.mark.parametrize("factor", [d.Cycle(7), d.Graph(STAR)])
def test_a_large_product_is_scaled_by_default_and_warns_if_it_is_not(factor):
    space, X = d.Product([d.Hamming(4), factor]), np.eye(2, 61)
    assert_allclose(d.DiffusionKernel(space)(X), d.DiffusionKernel(space, normalize=True)(X))
    with pytest.warns(KernelWarning, match="normalize=True"):
        d.DiffusionKernel(space, normalize=False)(X)


@pytest.mark.parametrize("length", [12, 900])
def test_the_default_kernel_on_strings_suits_a_default_model(length):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.integers(4, size=(2, length))[y]
    X = np.where(rng.random(X.shape) < 0.5, rng.integers(4, size=X.shape), X)
    kernel = d.DiffusionKernel(d.Hamming(4))
    assert_allclose(kernel.diag(X), 1)
    assert SVC(kernel=kernel).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9
