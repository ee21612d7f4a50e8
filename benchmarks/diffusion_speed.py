"""Speed against PyGSP and geometric-kernels, at equal accuracy.

Each peer gets the fewest terms that reach the error asked for, found before the clock starts.
"""

import argparse
import time

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

from contrastive_sklearn.diffusion import (
    DiffusionFeatures,
    DiffusionKernel,
    Graph,
    GraphSmoother,
    Heat,
    Mesh,
    Sphere,
)


def clock(function, repeats=3):
    """Return the result and the least time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def compare(name, ours, theirs, repeats=3):
    (a, our_time), (b, their_time) = clock(ours, repeats), clock(theirs, repeats)
    # geometric-kernels scales a kernel to a mean diagonal of 1.
    error = np.abs(a / np.diag(a).mean() - b / np.diag(b).mean()).max()
    print(
        f"{name}: {our_time:.3f} s against {their_time:.3f} s, {their_time / our_time:.1f}x; "
        f"largest difference {error:.0e}",
        flush=True,
    )


def random_graph(n, degree):
    """Return a ring with random chords."""
    chords = np.random.default_rng(0).integers(n, size=(2, n * (degree - 2) // 2))
    ends = np.hstack([[np.arange(n), (np.arange(n) + 1) % n], chords[:, chords[0] != chords[1]]])
    W = sparse.coo_matrix((np.ones(ends.shape[1]), tuple(ends.astype(np.int32))), shape=(n, n))
    return ((W + W.T) > 0).astype(float)


def smoother(n=1_000_000, t=5.0, target=1e-6):
    from pygsp import filters, graphs

    def peer(W, F, order):
        graph = graphs.Graph(W, lap_type="normalized")
        graph.estimate_lmax(method="bounds")
        heat = filters.Filter(graph, lambda mu: np.exp(-t * mu))
        series = filters.compute_cheby_coeff(heat, m=order)
        return filters.cheby_op(graph, series, F)

    def ours(W, F, tol, n_jobs=None):
        return GraphSmoother(W, F, Heat(t), self_loops=0, tol=tol, n_jobs=n_jobs).fit([[0]])

    def error(result, exact):
        return np.linalg.norm(result - exact) / np.linalg.norm(exact)

    W, F = random_graph(5000, 8), np.random.default_rng(1).normal(size=(5000, 8))
    exact = sparse.linalg.expm_multiply(-t * sparse.csgraph.laplacian(W, normed=True).tocsr(), F)
    reached = error(ours(W, F, target).smoothed_, exact)
    order = next(m for m in range(2, 99) if error(peer(W, F, m), exact) <= 1.5 * reached)
    W, F = random_graph(n, 8), np.random.default_rng(1).normal(size=(n, 8))
    exact = ours(W, F, 1e-11, -1).smoothed_
    result, their_time = clock(lambda: peer(W, F, order), 2)
    print(f"PyGSP: {their_time:.2f} s, degree {order}, error {error(result, exact):.1e}")
    for n_jobs in (1, 2):
        fitted, seconds = clock(lambda n_jobs=n_jobs: ours(W, F, target, n_jobs), 2)
        print(
            f"n_jobs={n_jobs}: {seconds:.2f} s, {their_time / seconds:.1f}x, degree "
            f"{fitted.degree_}, error {error(fitted.smoothed_, exact):.1e}"
        )


def heat_parameters(t):
    return {"nu": np.array([np.inf]), "lengthscale": np.array([np.sqrt(2 * t)])}


def sphere(n=700):
    from geometric_kernels.kernels import MaternGeometricKernel
    from geometric_kernels.spaces import Hypersphere

    for dim, t in [(2, 0.25), (2, 0.02), (4, 0.2)]:
        X = np.random.default_rng(0).normal(size=(n, dim + 1))
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        ours, parameters = DiffusionKernel(Sphere(), Heat(t), True), heat_parameters(t)
        for levels in range(4, 99):
            peer = MaternGeometricKernel(Hypersphere(dim), num=levels)
            if np.abs(peer.K(parameters, X[:30]) - ours(X[:30])).max() < 1e-9:
                break
        compare(
            f"S^{dim}, t={t}, {levels} levels",
            lambda ours=ours, X=X: ours(X),
            lambda peer=peer, parameters=parameters, X=X: peer.K(parameters, X),
            repeats=2,
        )


def graph(n=3000, t=2.0):
    from geometric_kernels import spaces
    from geometric_kernels.kernels import MaternGeometricKernel

    W, nodes = random_graph(n, 4), np.arange(n)[:, None]

    def peer():
        # Every eigenvector is needed: the default of 1,000 gives a different kernel.
        return MaternGeometricKernel(spaces.Graph(W, normalize_laplacian=True), num=n)

    def ours():
        return DiffusionKernel(Graph(W, normalized=True), Heat(t))

    parameters, ready, theirs = heat_parameters(t), ours(), peer()
    compare("graph, all nodes", lambda: ours()(nodes), lambda: peer().K(parameters, nodes), 1)
    for X in (nodes, nodes[::6]):
        name = f"graph, {len(X)} nodes, peer's eigenvectors not counted"
        compare(name, lambda X=X: ready(X), lambda X=X: theirs.K(parameters, X))


def globe(n, unevenness):
    """Return a mesh of the unit sphere, whose vertices crowd to one pole if it is uneven."""
    height, angle = 1 - (2 * np.arange(n) + 1) / n, np.pi * (3 - 5**0.5) * np.arange(n)
    height = (height + unevenness) / (1 + unevenness * height)
    ring = np.sqrt(1 - height**2)
    vertices = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    return vertices, ConvexHull(vertices).simplices


def mesh(n=10_000, t=0.1):
    """Both sides get the same eigenpairs, and are compared with the sphere's own kernel."""
    from geometric_kernels import spaces
    from geometric_kernels.kernels import MaternGeometricKernel

    ids, degrees = np.arange(0, n, 10), np.repeat(np.arange(1, 6), np.arange(3, 12, 2))
    for unevenness in (0, 0.5):
        vertices, faces = globe(n, unevenness)
        X = vertices[ids]

        def ours(given=(vertices, faces), X=X):
            space = Mesh(*given, n_eigenpairs=144)
            K = DiffusionKernel(space, Heat(t))(X)
            return K, DiffusionFeatures(space, 35).fit(X[:1]).eigenvalues_

        def peer(given=(vertices, faces)):
            space = spaces.Mesh(*given)
            K = MaternGeometricKernel(space, num=144).K(heat_parameters(t), ids[:, None])
            return K, space.get_eigenvalues(144)[1:36, 0]

        exact = DiffusionKernel(Sphere(), Heat(t), True)(X)
        for name, method in [("ours", ours), ("geometric-kernels", peer)]:
            (K, mu), seconds = clock(method)
            print(
                f"mesh, unevenness {unevenness}, {name}: {seconds:.2f} s, kernel error "
                f"{np.abs(K / np.diag(K).mean() - exact).max():.4f}, eigenvalue error "
                f"{np.abs(mu / (degrees * (degrees + 1)) - 1).max():.2%}"
            )


if __name__ == "__main__":
    cases = {"smoother": smoother, "sphere": sphere, "graph": graph, "mesh": mesh}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=cases)
    only = parser.parse_args().only
    for case in cases.values() if only is None else [cases[only]]:
        case()
