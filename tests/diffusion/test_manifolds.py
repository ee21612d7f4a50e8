"""Meshes and boxes with a metric, against spectra and kernels that are known in closed form."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from scipy.spatial import ConvexHull, Delaunay
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import diffusion as d
from contrastive_sklearn.diffusion._spaces import manifold
from contrastive_sklearn.exceptions import KernelWarning, PairsWarning

rng = np.random.default_rng(0)
DIRECTIONS = rng.normal(size=(60, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)
SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]]), np.array([[0, 1, 2], [1, 3, 2]])


def globe(n):
    height, angle = 1 - (2 * np.arange(n) + 1) / n, np.pi * (3 - 5**0.5) * np.arange(n)
    ring = np.sqrt(1 - height**2)
    vertices = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    return vertices, ConvexHull(vertices).simplices


def spectrum(space, point, n):
    return d.DiffusionFeatures(space, n).fit([point]).eigenvalues_


def box_spectrum(sides, periodic, n):
    waves = [np.arange(-24, 25, 2) if wraps else np.arange(25) for wraps in periodic]
    return np.sort(np.square(np.pi * np.array(list(product(*waves))) / sides).sum(axis=1))[1:][:n]


@pytest.fixture(scope="module")
def fine():
    return d.Mesh(*globe(3000))


def test_a_sphere_mesh_has_the_eigenvalues_of_the_sphere(fine):
    degrees = np.repeat(np.arange(1, 6), 2 * np.arange(1, 6) + 1)
    assert_allclose(spectrum(fine, [0, 0, 1], 35), degrees * (degrees + 1), rtol=0.005)
    assert fine.default_time() == pytest.approx(d.Sphere(2).default_time(), rel=0.002)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_sphere_mesh_has_the_kernel_of_the_sphere_between_its_vertices(fine, normalize):
    ours, exact = (d.DiffusionKernel(s, d.Heat(0.3), normalize) for s in (fine, d.Sphere()))
    K = exact(DIRECTIONS)
    assert_allclose(ours(DIRECTIONS), K, atol=0.004 * K.max())
    assert_allclose(ours(DIRECTIONS[:7], DIRECTIONS[3:]), ours(DIRECTIONS)[:7, 3:], atol=1e-12)
    assert_allclose(ours.diag(DIRECTIONS), ours(DIRECTIONS).diagonal())


def test_a_border_reflects_and_bending_a_mesh_changes_nothing():
    flat = np.array(list(product(np.linspace(0, 2, 41), np.linspace(0, 1, 21))))
    faces = Delaunay(flat).simplices
    mu = spectrum(d.Mesh(flat, faces), [1, 0.5], 6)
    assert_allclose(mu, box_spectrum([2, 1], [False, False], 6), rtol=0.005)
    x, y = flat.T
    folded = np.column_stack([np.minimum(x, 1), y, np.maximum(x - 1, 0)])
    assert_allclose(spectrum(d.Mesh(folded, faces), [1, 0, 0], 6), mu, rtol=1e-8)


def test_a_point_takes_the_values_of_the_nearest_point_of_the_surface():
    """Faces of very different sizes, against a search over a fine grid on every face."""
    plane = rng.normal(size=(25, 2)) * np.geomspace(0.02, 1, 25)[:, None]
    vertices, faces = np.c_[plane, 0.3 * np.sin(3 * plane[:, 0])], Delaunay(plane).simplices
    grid = np.array([(i, j, 60 - i - j) for i in range(61) for j in range(61 - i)]) / 60
    surface = (grid @ vertices[faces]).reshape(-1, 3)
    points = rng.normal(size=(80, 3)) * np.geomspace(0.02, 0.4, 80)[:, None]
    elements = d.Mesh(vertices, faces, max_distance=5)._elements()
    weights = elements(points)
    assert weights.min() >= 0
    assert_allclose(weights.sum(axis=1), 1)
    ours = np.linalg.norm(weights @ elements.vertices - points, axis=1)
    searched = np.array([np.linalg.norm(surface - point, axis=1).min() for point in points])
    assert (ours <= searched + 1e-12).all()
    assert_allclose(ours, searched, atol=0.02)


def test_the_form_and_the_units_of_a_mesh_do_not_matter():
    vertices, faces = globe(200)
    features = d.DiffusionFeatures(d.Mesh(vertices, faces), 6).fit_transform(vertices[:20])
    soup = vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)
    for mesh, X in [
        (d.Mesh(*soup), sparse.csr_array(vertices[:20])),
        (d.Mesh(pd.DataFrame(vertices), faces[:, ::-1].tolist()), pd.DataFrame(vertices[:20])),
        (d.Mesh(np.r_[vertices, [[9, 9, 9]]], np.r_[faces, faces[:9]] * 1.0), vertices[:20]),
        (d.Mesh(1e-9 * vertices, faces), 1e-9 * vertices[:20]),
        (d.Mesh(1e3 * vertices + 1e7, faces), 1e3 * vertices[:20] + 1e7),
    ]:
        assert_allclose(d.DiffusionFeatures(mesh, 6).fit_transform(X), features, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_seam_that_closes_up_to_rounding_is_closed(dtype):
    flat = np.array(list(product(np.linspace(0, 2 * np.pi, 40), np.linspace(0, 1, 5))))
    angle, height = flat.astype(dtype).T
    tube = d.Mesh(np.column_stack([np.cos(angle), np.sin(angle), height]), Delaunay(flat).simplices)
    assert_allclose(spectrum(tube, [1, 0, 0], 4), [1, 1, 4, 4], rtol=0.01)


def test_a_filter_that_rises_again_is_summed_to_its_end():
    def two_humps(mu):
        return np.exp(-mu) + np.exp(-((mu - 110) ** 2) / 50)

    meshes = d.Mesh(*globe(600)), d.Mesh(*globe(600), n_eigenpairs=600)
    assert_allclose(*(d.DiffusionKernel(m, two_humps)(DIRECTIONS) for m in meshes), atol=1e-5)


def test_nothing_diffuses_between_the_parts_of_a_mesh():
    vertices, faces = globe(400)
    two = d.Mesh(np.r_[vertices, vertices / 2 + 4], np.r_[faces, faces + 400])
    X = np.r_[vertices[:5], vertices[:5] / 2 + 4]
    model = d.DiffusionFeatures(two, 4, "unit").fit(X)
    assert_allclose(model.eigenvalues_, [0, 2, 2, 2], rtol=0.02)
    assert_allclose(model.transform(X)[:, 0], np.repeat([0.5, -2], 5))  # Areas of 4 to 1.
    K = d.DiffusionKernel(two, d.Heat(0.3))(X)
    assert_allclose(K[:5, :5], d.DiffusionKernel(d.Mesh(vertices, faces), d.Heat(0.3))(X[:5]), 1e-5)
    assert_allclose(K[:5, 5:], 0, atol=1e-7)
    with pytest.warns(PairsWarning, match="2 disconnected"):
        d.DiffusionFeatures(two, 1).fit(X)


@pytest.mark.parametrize(
    ("sides", "periodic"),
    [
        ([3], [True]),
        ([1, 1], [True, True]),
        ([20, 1], [False, True]),
        ([1, 1.3, 0.8], [True, True, True]),
    ],
)
def test_a_flat_box_has_its_known_spectrum(sides, periodic):
    box = d.Riemannian(1, [(-1, side - 1) for side in sides], periodic=periodic)
    assert_allclose(spectrum(box, [-1] * len(sides), 20), box_spectrum(sides, periodic, 20), 0.005)


def test_a_constant_metric_with_cross_terms_gives_a_slanted_torus():
    G, waves = np.array([[2, 0.9], [0.9, 1]]), np.array(list(product(range(-9, 10), repeat=2)))
    exact = np.sort(4 * np.pi**2 * np.vecdot(waves @ np.linalg.inv(G), waves))[1:21]
    assert_allclose(spectrum(d.Riemannian(G, [(0, 1)] * 2, periodic=True), [0, 0], 20), exact, 1e-3)


def test_a_circle_under_an_uneven_metric_is_the_circle_of_its_length():
    circle = d.Riemannian(lambda x: (1 + 0.8 * np.cos(x)) ** 2, (0, 2 * np.pi), periodic=True)
    assert_allclose(spectrum(circle, [0], 20), np.repeat(np.arange(1, 11), 2) ** 2, rtol=1e-4)
    x = rng.uniform(-20, 20, (30, 1))
    arc = x + 0.8 * np.sin(x)
    exact = d.DiffusionKernel(d.Sphere(), d.Heat(0.1))(np.c_[np.cos(arc), np.sin(arc)])
    assert_allclose(d.DiffusionKernel(circle, d.Heat(0.1))(x), exact, atol=1e-4)


@pytest.mark.parametrize(
    ("metric", "bounds", "length"),
    [
        (lambda x: x**-2, (1e-12, 1e3), np.log(1e15)),
        (lambda p: 1 / (p * (1 - p)), (0, 1), np.pi),
        (lambda x: 1 if x < 0.3 else 25, (0, 1), 3.8),
    ],
)
def test_a_steep_singular_or_broken_metric_gives_the_interval_of_its_length(metric, bounds, length):
    mu = spectrum(d.Riemannian(metric, bounds), [0.5], 10)
    assert_allclose(mu, box_spectrum([length], [False], 10), rtol=0.01)


def test_features_are_orthonormal_nested_and_sum_to_the_kernel():
    def torus():
        return d.Riemannian(4, [(0, 1)] * 2, periodic=True, n_cells=20)

    grid = (np.array(list(product(range(50), repeat=2))) + 0.5) / 50
    F = d.DiffusionFeatures(torus(), 150, "unit", center=False).fit_transform(grid)
    assert_allclose(F[:, :40].T @ F / len(grid), np.eye(40, 150), atol=0.005)
    # These come from Lanczos and those from a dense solver. The seventh has three equals.
    few = d.DiffusionFeatures(torus(), 7, "unit", center=False).fit_transform(grid)
    assert_allclose(few, F[:, :7], atol=1e-6)
    F = d.DiffusionFeatures(torus(), 150, d.Heat(0.1), center=False).fit_transform(grid[::97])
    assert_allclose(F @ F.T / 4, d.DiffusionKernel(torus(), d.Heat(0.1))(grid[::97]), atol=1e-5)


def test_every_copy_of_a_repeated_eigenvalue_is_found():
    vertices, faces = globe(40)
    copies = np.vstack([vertices + 3 * i for i in range(30)])
    mesh = d.Mesh(copies, np.vstack([faces + 40 * i for i in range(30)]))
    one = np.r_[0, spectrum(d.Mesh(vertices, faces), vertices[0], 2)]
    assert_allclose(spectrum(mesh, vertices[0], 70), np.repeat(one, 30)[1:71])


def test_a_product_of_boxes_is_a_box():
    X, sides = rng.random((20, 2)), [d.Riemannian(1, (0, 1)), d.Riemannian(4, (0, 1))]
    spaces = d.Product(sides), d.Riemannian([1, 4], [(0, 1)] * 2)
    assert_allclose(*(d.DiffusionKernel(space, d.Heat(0.1))(X) for space in spaces), atol=1e-4)
    assert_allclose(*(spectrum(space, X[0], 9) for space in spaces), rtol=1e-3)


def test_a_time_that_the_elements_cannot_resolve_gives_a_warning(monkeypatch):
    coarse = d.Riemannian(1, (0, 1), n_cells=8)
    for space, X in [(coarse, [[0.5]]), (d.Product([d.Cycle(3), coarse]), [[0, 0.5]])]:
        with pytest.warns(KernelWarning, match="refine the space"):
            d.DiffusionKernel(space, d.Heat(1e-4))(X)
    with pytest.warns(KernelWarning, match="refine the space.*at most 5"):
        d.DiffusionKernel(coarse.set_params(n_eigenpairs=10), d.Heat(1e-4))([[0.5]])
    d.DiffusionKernel(coarse.set_params(n_eigenpairs=5), d.Heat(1e-4))([[0.5]])
    monkeypatch.setattr(manifold, "_ALL_UP_TO", 100)
    monkeypatch.setattr(manifold, "_MOST_EIGENPAIRS", 70)
    with pytest.warns(KernelWarning, match="resolves 70 .* raise n_eigenpairs"):
        d.DiffusionKernel(d.Riemannian(1, (0, 1)), d.Heat(1e-5))([[0.5]])
    cut = d.DiffusionKernel(d.Riemannian(1, (0, 1), n_eigenpairs=2), d.Heat(1e-9))
    assert_allclose(cut([[0]], [[0], [0.5], [1]]), [[3, 1, -1]], atol=1e-5)


def test_models_search_learn_and_store_a_manifold():
    mesh, y = d.Mesh(*globe(500)), special.eval_legendre(2, DIRECTIONS[:, 2])
    pipe = make_pipeline(d.DiffusionFeatures(mesh), Ridge(1e-6))
    search = GridSearchCV(pipe, {"diffusionfeatures__n_components": [3, 8]}, cv=2)
    assert search.fit(DIRECTIONS, y).best_score_ > 0.99
    restored = pickle.loads(pickle.dumps(search))
    assert_allclose(restored.predict(DIRECTIONS), search.predict(DIRECTIONS))
    times = [
        GaussianProcessRegressor(d.DiffusionKernel(space, t_bounds=(0.1, 5)), alpha=0.01)
        .fit(DIRECTIONS, y)
        .kernel_.filter.t
        for space in (mesh, d.Sphere(2))
    ]
    assert times[0] == pytest.approx(times[1], rel=0.02)


def test_the_border_rounded_to_float32_is_inside():
    model = d.DiffusionFeatures(d.Riemannian(1, (0, np.pi)), 1, "unit")
    assert_allclose(abs(model.fit_transform(np.float32([[0], [np.pi]]))), 2**0.5, rtol=1e-5)


@pytest.mark.parametrize(
    ("space", "point", "message"),
    [
        (d.Mesh([[0, 0], [1, 1], [3, 3]], [[0, 1, 2]]), [0, 0], "No face of the mesh has an area"),
        (d.Mesh(SQUARE[0], SQUARE[1] + 1), [0, 0], "Face 1 is .* subtract 1"),
        (d.Mesh(SQUARE[0], [[0, 1, 3, 2]]), [0, 0], "Split other polygons"),
        (d.Mesh(SQUARE[0], [[0, 1, 2], [0, 1, 3, 2]]), [0, 0], "several sizes"),
        (d.Mesh(SQUARE[0] * [1, np.nan], SQUARE[1]), [0, 0], "Vertex 0"),
        (d.Mesh([0, 1, 2], SQUARE[1]), [0, 0], "2 or more coordinates"),
        (d.Mesh(*SQUARE, max_distance=0), [0, 0], "max_distance must"),
        (d.Mesh(*SQUARE), [3], r"vertices\[numbers\]"),
        (d.Mesh(*SQUARE), [1e300, 0], "raise max_distance"),
        (d.Mesh(*globe(50)), [0, 0, 0], r"\[0.0, 0.0, 0.0\] is more than"),
        (d.Riemannian([[1, 2], [2, 1]], [(0, 1)] * 2), [0, 0], "metric is indefinite at"),
        (d.Riemannian(lambda x: 0.9 - x, (0, 1)), [0], r"metric is indefinite at \[0.9"),
        (d.Riemannian([1, 0], [(0, 1)] * 2), [0, 0], "metric is singular"),
        (d.Riemannian([[1, 0.5], [0, 1]], [(0, 1)] * 2), [0, 0], "not symmetric"),
        (d.Riemannian(np.nan, (0, 1)), [0], "not finite"),
        (d.Riemannian(np.eye(3), [(0, 1)] * 2), [0, 0], "a 2 × 2 matrix"),
        (d.Riemannian(1, [(0, 1)] * 4), [0] * 4, "one to three coordinates"),
        (d.Riemannian(1, (1, 0)), [0], "low < high"),
        (d.Riemannian(1, (0, np.inf)), [0], "finite pair"),
        (d.Riemannian(1, (0, 1)), [1.01], "holds 1.01, outside its bounds"),
        (d.Riemannian(1, (1.7e9, 1.7e9 + 600)), [1.7e9 + 900], "outside its bounds"),
        (d.Riemannian(lambda x: x**-2, (0, 1)), [1], "bound 0 of coordinate 0 is infinitely far"),
        (d.Riemannian(1, (0, 1), periodic=[True] * 2), [0], "periodic must be one value"),
        (d.Riemannian(1, (0, 1), periodic="yes"), [0], "periodic must be one of"),
        (d.Riemannian(1, (0, 1), n_cells=1), [0], "n_cells must"),
        (d.Riemannian(1, (0, 1), n_eigenpairs=0), [0], "n_eigenpairs must"),
    ],
)
def test_a_fault_is_refused_by_name(space, point, message):
    with pytest.raises(ValueError, match=message):
        d.DiffusionKernel(space)([point])


def test_flat_faces_slivers_and_crumbs_leave_the_spectrum_of_the_surface():
    rng = np.random.default_rng(0)
    V = rng.normal(size=(400, 3))
    V /= np.linalg.norm(V, axis=1, keepdims=True)
    F = ConvexHull(V).simplices
    clean = d.DiffusionFeatures(d.Mesh(V, F), 8).fit(V)
    # A new vertex on an edge of the first face, with a flat face that closes the seam.
    (a, b, c), m = F[0], 400
    seam = [[a, m, c], [m, b, c], [a, b, m], [a, a, b]]
    crumbs = 1.2 * V[:5, None] + 0.01 * rng.normal(size=(5, 3, 3))
    for height in (0, 1e-9, 1e-6):
        middle = (V[a] + V[b]) / 2 + height * (V[c] - V[a])
        vertices = np.vstack([V, middle, *crumbs])
        faces = np.vstack([F[1:], seam, 401 + np.arange(15).reshape(5, 3)])
        found = d.DiffusionFeatures(d.Mesh(vertices, faces), 8).fit(V)
        assert_allclose(found.eigenvalues_, clean.eigenvalues_, rtol=2e-3)
        assert_allclose(*(np.sum(f.transform(V) ** 2) for f in (found, clean)), rtol=5e-3)
