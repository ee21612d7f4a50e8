"""Graphs: awkward inputs, and the sparse methods against dense algebra."""

import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import expm_multiply, spsolve
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import diffusion as d
from contrastive_sklearn._linalg import inverse, laplacian
from contrastive_sklearn.exceptions import PairsWarning


def ids(n):
    return np.arange(n)[:, None]


def random_graph(n, degree=4, seed=0):
    rng = np.random.default_rng(seed)
    ends = rng.integers(n - 1, size=(2, n * degree // 2))  # The last node is isolated.
    W = sparse.coo_array((rng.uniform(0.5, 2, ends.shape[1]), tuple(ends)), shape=(n, n))
    return (W + W.T).tocsr()


def ring(n):
    W = sparse.coo_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    return (W + W.T).tocsr()


def test_dense_sparse_networkx_and_symmetrised_inputs_agree():
    W = random_graph(12)
    K = d.DiffusionKernel(d.Graph(W))(ids(12))
    directed = d.Graph(sparse.triu(W, 1) * 2, symmetrize=True)
    for space in (d.Graph(W.toarray()), d.Graph(nx.from_scipy_sparse_array(W)), directed):
        assert_allclose(d.DiffusionKernel(space)(ids(12)), K, atol=1e-13)


def test_star_with_loops_gives_the_walks_eigenfunctions():
    W = np.diag([0.5, 2, 0, 1, 0])
    W[0, 1:] = W[1:, 0] = [1, 2, 3, 0.25]
    degree = W.sum(axis=1)
    P, p = W / degree[:, None], degree / degree.sum()
    model = d.DiffusionFeatures(d.Graph(W, True), 5, "unit", center=False).fit(ids(5))
    F = model.transform(ids(5))
    assert_allclose(P @ F, F * (1 - model.eigenvalues_), atol=1e-12)
    assert_allclose(F.T * p @ F, np.eye(5), atol=1e-12)
    augmenter, H = d.Diffuse(d.Graph(W, True), 0.9).fit(ids(5)), linalg.expm(0.9 * (P - np.eye(5)))
    assert_allclose(np.exp(augmenter.log_likelihood(ids(5))).T, H, atol=1e-12)
    views = augmenter.sample(np.ones((20000, 1)), random_state=0).astype(int)
    assert_allclose(np.bincount(views[:, 0]) / 20000, H[1], atol=0.012)


def test_separate_triangles_are_reported_and_told_apart():
    graph = d.Graph(np.kron(np.eye(3), 1 - np.eye(3)))
    with pytest.warns(PairsWarning, match="3 disconnected classes.*more than 3 components"):
        one = d.DiffusionFeatures(graph, 1).fit_transform(ids(9))
    F = d.DiffusionFeatures(graph, 4).fit_transform(ids(9))
    assert_allclose(F[:, :1], one)
    assert len(np.unique(F[:, :2].round(9), axis=0)) == 3
    assert d.Diffuse(graph).fit(ids(9)).log_likelihood([[0]])[0, 3] == -np.inf


@pytest.mark.parametrize("n", [10, 700])
@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_weights_and_time_scale_inversely_with_an_isolated_node(n, scale):
    W, X = random_graph(n), ids(n)[-10:]

    def results(W, t):
        return [
            d.DiffusionKernel(d.Graph(W), d.Heat(t))(X),
            d.DiffusionKernel(d.Graph(W))(X),
            d.DiffusionKernel(d.Graph(W, True), normalize=True)(X),
            d.GraphSmoother(W, np.sin(ids(n)), d.Heat(t), normalized=False).fit_transform(X),
        ]

    for scaled, plain in zip(results(W * scale, 0.4 / scale), results(W, 0.4), strict=True):
        assert_allclose(scaled, plain, atol=1e-11, equal_nan=False)
    assert_allclose(results(W, 0.4)[0][-1], np.eye(10)[-1], atol=1e-13)


def test_signs_survive_relabelling_and_symmetry():
    W = random_graph(30, degree=8)[:29, :29]
    order = np.random.default_rng(0).permutation(29)
    F = d.DiffusionFeatures(d.Graph(W), 6).fit_transform(order[:, None])
    relabelled = d.DiffusionFeatures(d.Graph(W[order][:, order]), 6).fit_transform(ids(29))
    assert_allclose(relabelled, F, atol=1e-10)
    path = d.DiffusionFeatures(d.Graph(nx.path_graph(9)), 1, "unit").fit_transform(ids(9))
    assert_allclose(path, np.sqrt(2) * np.cos(np.pi * (ids(9) + 0.5) / 9), atol=1e-12)


@pytest.mark.parametrize("normalized", [False, True])
def test_large_kernels_need_no_eigenvectors(normalized):
    W, X = random_graph(2500), np.array([[5], [2499], [77], [5], [1200]])
    W = W - sparse.diags_array(W.diagonal())
    L, E = csgraph.laplacian(W, normalized).tocsc(), np.eye(2500)[:, X[:, 0]]
    graph = d.Graph(W, normalized)
    for g, K in [
        (d.Heat(0.7), E.T @ expm_multiply(-0.7 * L, E)),
        (d.RandomWalk(2, 50), (50 * E - L @ E).T @ (50 * E - L @ E)),
    ]:
        assert_allclose(d.DiffusionKernel(graph, g)(X), K, atol=1e-12 * K.max())
        unit = K / np.sqrt(np.outer(np.diag(K), np.diag(K)))
        assert_allclose(d.DiffusionKernel(graph, g, True)(X[:2], X), unit[:2], atol=1e-11)
    f = np.sin(np.arange(2500))
    norm = d.DiffusionKernel(graph, d.RegularizedLaplacian(2)).norm(f)
    assert_allclose(norm**2, f @ f + 4 * f @ L @ f)
    with pytest.raises(ValueError, match="largest eigenvalue"):
        d.DiffusionKernel(graph, d.RandomWalk(3, 1.5))(X)
    assert "spectrum" not in vars(graph._laplacian())


def test_large_features_are_nested_through_ties():
    n = 2500
    few, many = (d.DiffusionFeatures(d.Graph(ring(n)), k, "unit").fit(ids(n)) for k in (3, 12))
    assert_allclose(many.eigenvalues_, 2 - 2 * np.cos(2 * np.pi * (np.arange(12) // 2 + 1) / n))
    assert_allclose(few.transform(ids(n)), many.transform(ids(n))[:, :3], atol=1e-6)


def test_large_features_of_a_disconnected_graph_are_eigenfunctions():
    W = random_graph(2200, degree=10)
    model = d.DiffusionFeatures(d.Graph(W), 6, "unit").fit([[0]])
    F = model.transform(ids(2200))
    assert_allclose(csgraph.laplacian(W) @ F, F * model.eigenvalues_, atol=1e-8)
    assert_allclose(F.T @ F / 2200, np.eye(6), atol=1e-10)
    assert np.sum(model.eigenvalues_ == 0) == csgraph.connected_components(W)[0] - 1


@pytest.mark.parametrize("normalize", [False, True])
def test_norm_is_the_quadratic_form_of_the_inverse(normalize):
    F = np.random.default_rng(0).normal(size=(8, 3))
    for space in (d.Graph(random_graph(8)), d.Cycle(8)):
        kernel = d.DiffusionKernel(space, d.Heat(0.3), normalize)
        assert_allclose(kernel.norm(F) ** 2, np.diag(F.T @ np.linalg.solve(kernel(ids(8)), F)))


def test_norm_survives_a_kernel_too_singular_to_invert():
    kernel = d.DiffusionKernel(d.Graph(ring(8)), d.Heat(50))
    assert_allclose(kernel.norm(np.ones(8)), np.sqrt(8))
    assert_allclose(kernel.norm((-1) ** np.arange(8)), np.sqrt(8) * np.exp(100))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_smoother_is_the_matrix_function(container):
    W, F = random_graph(40), np.random.default_rng(0).normal(size=(40, 70))
    A = W.toarray() + np.eye(40)
    S = A / np.sqrt(np.outer(A.sum(axis=1), A.sum(axis=1)))
    L = np.eye(40) - S
    for g, K in [
        (None, linalg.expm(-5 * L)),
        (d.RandomWalk(3, 1), S @ S @ S),
        (d.RegularizedLaplacian(3), np.linalg.inv(np.eye(40) + 9 * L)),
        (d.RegularizedLaplacian(3000), np.linalg.inv(np.eye(40) + 9e6 * L)),
        (lambda mu: -mu, -L),
    ]:
        smoother = d.GraphSmoother(W, container(F), g).fit([[0]])
        atol = 1e-10 if smoother.degree_ else 1e-8
        assert_allclose(smoother.transform([[39], [3]]), (K @ F)[[39, 3]], atol=atol)
    single = d.GraphSmoother(W, container(F.astype(np.float32))).fit_transform(ids(40))
    assert single.dtype == np.float32
    assert_allclose(single, linalg.expm(-5 * L) @ F, atol=1e-5)


def test_smoother_on_a_large_graph_with_threads():
    n = 80_000
    F = np.random.default_rng(0).normal(size=(n, 4))
    smoother = d.GraphSmoother(ring(n), F, d.RegularizedLaplacian(1), self_loops=False, n_jobs=2)
    tracemalloc.start()
    result = smoother.fit_transform(ids(n))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * n
    assert_allclose(result, spsolve(2 * sparse.eye_array(n) - ring(n) / 2, F), atol=1e-10)


def test_smoother_in_a_search_with_data_frames():
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    W = np.triu(rng.random((120, 120)) < np.where(y == y[:, None], 0.15, 0.005), 1)
    features = pd.DataFrame({"a": y + 2 * rng.normal(size=120), "b": rng.normal(size=120)})
    X = pd.DataFrame({"node": pd.array(range(120), dtype="Int64")}, index=np.arange(120) + 7)
    pipe = make_pipeline(d.GraphSmoother(W + W.T, features), RidgeClassifier(1e-3))
    search = GridSearchCV(pipe, {"graphsmoother__filter__t": [0.01, 6]}, cv=2).fit(X, y)
    assert search.best_params_ == {"graphsmoother__filter__t": 6}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    smoother = search.best_estimator_[0].set_output(transform="pandas")
    frame = smoother.transform(X[::-1])
    assert list(frame.columns) == ["a", "b"]
    assert_array_equal(frame.index, X.index[::-1])
    with pytest.raises(ValueError, match="feature names should match"):
        smoother.transform(X.rename(columns={"node": "id"}))


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"features": np.ones((3, 1))}, [[0]], "3 rows, but the graph has 4"),
        ({"features": np.full((4, 1), np.nan)}, [[0]], "`features`.*NaN"),
        ({"adjacency": np.eye(4, k=1)}, [[0]], "symmetrize=True"),
        ({"filter": lambda mu: mu < 0.7}, [[0]], "too sharp"),
        ({"filter": d.RandomWalk(2000)}, [[0]], "overflows"),
        ({"adjacency": d.Graph(ring(4))}, [[0]], "graph.adjacency"),
        ({"self_loops": -1}, [[0]], "self_loops"),
        ({}, [[4]], "from 0 to 3"),
        ({}, [[0, 1]], "1 column"),
    ],
)
def test_smoother_refusals_leave_nothing_fitted(options, X, message):
    smoother = d.GraphSmoother(ring(4), np.eye(4)).set_params(**options)
    with pytest.raises(ValueError, match=message):
        smoother.fit(X)
    assert not hasattr(smoother, "n_features_in_")


@pytest.mark.parametrize("edges_per_node", [1, 3])
def test_only_a_thin_graph_with_hubs_is_factorised(edges_per_node, monkeypatch):
    W = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(500, edges_per_node, seed=0), dtype=float)
    W = sparse.block_diag([W, [[0.0]]], format="lil")
    if edges_per_node > 1:
        W[0, 1:150] = W[1:150, 0] = 1
    expected = d.DiffusionFeatures(d.Graph(W), 6).fit(ids(501))
    factorised, factorize = [], inverse.factorize
    monkeypatch.setattr(inverse, "factorize", lambda A: factorised.append(1) or factorize(A))
    monkeypatch.setattr(laplacian, "DENSE_NODES", 100)
    model = d.DiffusionFeatures(d.Graph(W), 6).fit(ids(501))
    assert bool(factorised) == (edges_per_node == 1)
    exact = linalg.eigvalsh(csgraph.laplacian(W.toarray()))[1:7]
    assert_allclose(model.eigenvalues_, exact, atol=1e-10)
    assert_allclose(model.transform(ids(501)), expected.transform(ids(501)), atol=1e-6)


def hubs(n=600):
    p = np.arange(1, n + 1) ** -0.7
    ends = np.repeat(np.arange(n), 4), np.random.default_rng(0).choice(n, 4 * n, p=p / p.sum())
    return nx.Graph(zip(*ends, strict=True))


def uneven_hubs():
    graph, rng = hubs(), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.lognormal(0, 3) for edge in graph.edges}, "weight")
    return graph


def hubs_with_chains():
    graph = hubs()
    for start in (600, 700, 800):
        nx.add_path(graph, [start - 550, *range(start, start + start // 10)])
    return nx.disjoint_union_all([graph, nx.path_graph(40), nx.empty_graph(1)])


def categories():
    rng = np.random.default_rng(0)
    return nx.Graph((i, j) for i in range(10, 600) for j in rng.integers([0, 4], [4, 10]))


@pytest.mark.parametrize(
    "build",
    [
        lambda: nx.star_graph(600),
        lambda: nx.complete_bipartite_graph(5, 600),
        lambda: nx.windmill_graph(150, 5),
        categories,
        uneven_hubs,
        hubs_with_chains,
    ],
)
def test_graphs_with_hubs_match_dense_algebra_without_a_factorisation(build, monkeypatch):
    W = nx.to_scipy_sparse_array(build(), dtype=float)
    monkeypatch.setattr(laplacian, "DENSE_NODES", 100)
    monkeypatch.delattr(inverse, "factorize")
    model = d.DiffusionFeatures(d.Graph(W), 6, "unit").fit([[0]])
    F, L = model.transform(ids(W.shape[0])), csgraph.laplacian(W.toarray())
    assert_allclose(model.eigenvalues_, linalg.eigvalsh(L)[1:7], atol=1e-9)
    assert_allclose(L @ F, F * model.eigenvalues_, atol=1e-10 * L.max())
    assert_allclose(F.T @ F / len(F), np.eye(6), atol=1e-9)


def test_an_unconverged_solve_is_refused(monkeypatch):
    monkeypatch.setattr(laplacian, "DENSE_NODES", 100)
    monkeypatch.setattr(inverse, "_SPARE", 1)
    monkeypatch.setattr(inverse._ScaledSystem, "count_steps", lambda _, tree, limit: not tree)
    with pytest.raises(ValueError, match="did not converge in 73 steps"):
        d.DiffusionFeatures(d.Graph(uneven_hubs()), 6).fit([[0]])


def test_factors_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(laplacian, "DENSE_NODES", 100)
    monkeypatch.setattr(inverse._ScaledSystem, "count_steps", lambda *_: None)
    monkeypatch.setattr(inverse, "_envelope", lambda _: 1e15)
    with pytest.raises(ValueError, match=r"converge slowly.*GiB"):
        d.DiffusionFeatures(d.Graph(uneven_hubs()), 6).fit([[0]])


def test_the_envelope_is_narrow_only_for_a_flat_mesh():
    for graph, is_narrow in [(nx.grid_2d_graph(25, 25), True), (hubs(), False)]:
        L = nx.laplacian_matrix(graph)
        assert (inverse._envelope(L) < len(graph) * np.sqrt(L.nnz)) == is_narrow
