"""DiffusionMap and DiffusionFeatures as scikit-learn transformers."""

import pickle
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll
from sklearn.utils.estimator_checks import estimator_checks_generator

from contrastive_sklearn import DiffusionFeatures, DiffusionMap, GraphSmoother
from contrastive_sklearn import diffusion as d
from contrastive_sklearn.exceptions import DimensionWarning, OutlierWarning, PairsWarning

CLOUD = np.random.default_rng(0).uniform(size=(150, 3)) * [4, 2.5, 1]


def with_checks(estimators):
    cases = [case for model in estimators for case in estimator_checks_generator(model)]
    ids = [f"{type(model).__name__}-{check.func.__name__}" for model, check in cases]
    return pytest.mark.parametrize(("estimator", "check"), cases, ids=ids)


@with_checks([DiffusionMap(), d.Diffuse(d.Euclidean())])
def test_estimator_checks(estimator, check):
    check(estimator)


class Lifted(d.Sphere):
    """A sphere that takes any row, by adding a constant column, so that every check applies."""

    def _from_rows(self, X):
        X = X.toarray() if sparse.issparse(X) else X
        return super()._from_rows(np.column_stack([X, np.ones(len(X))]))

    def _basis(self, width, n):
        return super()._basis(width + 1, n)

    def _default_time(self, width):
        return super()._default_time(width + 1)


@with_checks([DiffusionFeatures(Lifted(), 3)])
def test_estimator_checks_of_features(estimator, check):
    check(estimator)


class Bucketed(GraphSmoother):
    """A smoother that takes any row, by deriving a node id from it, so that every check applies."""

    def _node_ids(self, X, n_nodes):
        X = X.toarray() if sparse.issparse(X) else X
        return super()._node_ids(np.floor(10.0 * X[:, :1]) % n_nodes, n_nodes)


@with_checks([Bucketed(np.eye(7, k=1) + np.eye(7, k=-1), CLOUD[:7])])
def test_estimator_checks_of_the_smoother(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["fit", "transform"])
def test_the_smoother_takes_one_column_of_node_ids(method):
    smoother = GraphSmoother(np.ones((3, 3)), np.eye(3)).fit([[0]])
    assert_array_equal(smoother.transform(sparse.csr_array([[2], [0]])), smoother.smoothed_[[2, 0]])
    with pytest.raises(ValueError, match=r"have 1 column|expecting 1 features"):
        getattr(smoother, method)([[0, 1]])
    for wrong in (-1, 0.5, 3):
        with pytest.raises(ValueError, match="Node ids must be whole numbers from 0 to 2"):
            getattr(smoother, method)([[wrong]])


@pytest.fixture(params=["map", "features"])
def model(request):
    return DiffusionMap(5) if request.param == "map" else DiffusionFeatures(d.Sphere(), 5)


def test_columns_are_nested_and_free_of_row_order_and_batch(model):
    F = model.fit_transform(CLOUD)
    state = pickle.dumps(model)
    assert_allclose(model.transform(CLOUD[7:8]), F[7:8], atol=1e-12)
    assert_allclose(model.transform(sparse.csr_array(CLOUD[::-1])), F[::-1], atol=1e-10)
    assert pickle.dumps(model) == state
    wide = model.set_params(n_components=50).fit(CLOUD[::-1]).transform(CLOUD)
    assert_allclose(wide[:, :5], F, atol=1e-9)


def test_data_frames(model):
    X = pd.DataFrame(CLOUD, columns=["a", "b", "c"], index=np.arange(150) + 9)
    X = X.assign(b=(X["b"] * 9).round().astype("Int64"), c=X["c"] > 0.5)
    frame = model.set_output(transform="pandas").fit_transform(X)
    assert_array_equal(frame.index, X.index)
    assert frame.columns[4] == f"{type(model).__name__.lower()}4"
    with pytest.raises(ValueError, match="same order"):
        model.transform(X[["b", "a", "c"]])
    with pytest.raises(ValueError, match="Column 'c' of X is not numeric"):
        model.fit(X.assign(c="text"))
    assert_array_equal(model.transform(X), frame)


def test_filters_rescale_columns(model):
    unit = model.set_params(filter="unit").fit_transform(CLOUD)
    F = model.set_params(filter=None, filter__t=0.3).fit_transform(CLOUD)
    assert_allclose(F, unit * np.exp(-0.15 * model.eigenvalues_))


def test_too_many_components_warn():
    with pytest.warns(DimensionWarning, match="only 4"):
        assert DiffusionFeatures(d.Cycle(5)).fit([[0]]).n_components_ == 4
    with pytest.warns(DimensionWarning, match="only 3"):
        assert DiffusionMap(9).fit_transform(np.tile(CLOUD[:4], (3, 1))).shape == (12, 3)


def test_map_returns_the_walks_eigenfunctions_at_fitted_rows():
    model = DiffusionMap(4, filter="unit", epsilon=0.1, alpha=0.5).fit(CLOUD)
    W = np.exp(-np.square(CLOUD[:, None] - CLOUD).sum(axis=2) / 0.4)
    W /= np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))
    F, mass = model.transform(CLOUD), W.sum(axis=1)
    assert_allclose(W @ F / mass[:, None], F * (1 - 0.1 * model.eigenvalues_), atol=1e-11)
    assert_allclose(F.T * mass @ F / mass.sum(), np.eye(4), atol=1e-11)


def test_map_unrolls_new_rows_and_is_finite_far_away():
    X, position = make_swiss_roll(1600, random_state=0)
    model = DiffusionMap(1).fit(X[:1000])
    assert abs(stats.spearmanr(model.transform(X[1000:])[:, 0], position[1000:])[0]) > 0.99
    assert np.abs(model.transform(X * 1e6)).max() < 3


@pytest.mark.parametrize(
    "change",
    [
        lambda X: (X + 100).astype(np.float32),
        lambda X: X + 1e6,
        lambda X: X * 1e-3,
        lambda X: X * 1e3,
    ],
)
def test_map_ignores_offset_and_scale(change):
    expected = DiffusionMap(3).fit_transform(CLOUD)
    assert_allclose(DiffusionMap(3).fit_transform(change(CLOUD)), expected, atol=1e-3)


def test_map_on_degenerate_data():
    with pytest.raises(ValueError, match="The data do not vary"):
        DiffusionMap().fit(np.zeros((20, 3)))
    with pytest.raises(ValueError, match="all rows look alike"):
        DiffusionMap(epsilon=1e12).fit(CLOUD)
    padded = np.column_stack([CLOUD, np.full(150, 7.0)])
    assert_allclose(DiffusionMap().fit_transform(padded), DiffusionMap().fit_transform(CLOUD))
    F = DiffusionMap().fit_transform(np.vstack([CLOUD, np.tile(CLOUD[0], (150, 1))]))
    assert abs(np.corrcoef(F[:150, 0], CLOUD[:, 0])[0, 1]) > 0.9
    with pytest.warns(PairsWarning, match="3 disconnected classes.*raise epsilon"):
        DiffusionMap(1).fit(CLOUD + 100 * (np.arange(150) % 3)[:, None])


def test_map_streams_a_large_read_only_file(tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(80_000, 10)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    F = DiffusionMap(n_landmarks=100, random_state=0).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert_allclose(DiffusionMap(n_landmarks=100, random_state=0).fit(X).transform(X[:9]), F[:9])


def test_what_cannot_fit_is_refused_before_allocating():
    with pytest.raises(ValueError, match=r"100,000 landmarks.*GiB"):
        DiffusionMap(epsilon=1e9, n_landmarks=10**5).fit(np.arange(1e5)[:, None])
    with pytest.raises(ValueError, match="GiB"):
        DiffusionFeatures(d.Hamming(2), 10**12).fit(np.zeros((1, 60)))


def test_map_refuses_values_whose_squares_overflow():
    with pytest.raises(ValueError, match="too large to square"):
        DiffusionMap().fit(CLOUD * 1e160)
    with pytest.raises(ValueError, match="too large to square"):
        DiffusionMap().fit(CLOUD).transform(CLOUD * 1e160)


@pytest.mark.parametrize("space", [d.Sphere(), d.Simplex()])
def test_features_keep_wide_rows_sparse(space):
    rng = np.random.default_rng(0)
    X = sparse.hstack([rng.random((200, 9)), sparse.eye_array(200, 49_991)], format="csr")
    tracemalloc.start()
    F = DiffusionFeatures(space, 5, "unit").fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 50_000
    # The harmonics of degree 1 are the coordinates, scaled to a mean square of 1.
    points = X if isinstance(space, d.Sphere) else X.sqrt()
    lengths = np.sqrt(points.power(2).sum(axis=1))[:, None]
    assert_allclose(F, points[:, [1, 0, 2, 3, 4]].toarray() / lengths * np.sqrt(50_000))


@pytest.mark.parametrize("container", [np.float32, sparse.csr_array])
@pytest.mark.parametrize(("height", "n_rows"), [(40, 1), (121, 3), (9999, 15), (9.97e36, 1)])
def test_stray_rows_leave_the_map_of_the_others_as_it_was(container, height, n_rows):
    roll = make_swiss_roll(400, random_state=0)[0]
    strays = roll[:n_rows] * [0.1, 0, 0.1] + [0, height, 0]
    with pytest.warns(OutlierWarning, match="such as row 0") if height > 999 else nullcontext():
        F = DiffusionMap(3).fit_transform(container(np.vstack([strays, roll])))
    expected = DiffusionMap(3).fit_transform(container(roll))
    assert_allclose(F[n_rows:], expected, atol=1e-5)
    assert np.abs(F).max() < 1.5 * np.abs(expected).max()


def test_a_fill_value_leaves_the_euclidean_kernel_of_other_rows_alone():
    kernel = d.DiffusionKernel(d.Euclidean())
    assert_allclose(kernel(np.vstack([CLOUD[0] + 9.97e36, CLOUD]))[1:, 1:], kernel(CLOUD))
    for fill in (9.97e36, -9.97e36):
        two_rows = np.vstack([CLOUD[0], CLOUD[0] + fill])
        assert_allclose(kernel(CLOUD, two_rows)[:, 0], kernel(CLOUD)[:, 0])


ROLL = make_swiss_roll(400, random_state=0)[0]


@pytest.mark.parametrize(
    "strays",
    [
        np.full((11, 3), -99),
        np.full((55, 3), 9999),
        np.random.default_rng(0).uniform(-150, 150, (20, 3)),
        np.random.default_rng(0).uniform(-300, 300, (60, 3)),
    ],
)
def test_repeated_and_scattered_strays_leave_the_map_as_it_was(strays):
    with pytest.warns(OutlierWarning, match=f"{len(strays)} of the .* left out"):
        F = DiffusionMap(3).fit_transform(np.vstack([strays, ROLL]))
    assert_allclose(F[len(strays) :], DiffusionMap(3).fit_transform(ROLL), atol=1e-6)


def test_a_code_in_scattered_cells_leaves_the_map_of_the_other_rows_as_it_was():
    X = load_digits().data[:500]
    coded = np.where(np.random.default_rng(0).random(X.shape) < 0.002, 9999, X)
    clean = X[(coded == X).all(axis=1)]
    with pytest.warns(OutlierWarning, match=f"{500 - len(clean)} of the 500 rows"):
        F = DiffusionMap(5).fit(coded).transform(clean)
    assert_allclose(F, DiffusionMap(5).fit_transform(clean), atol=1e-6)


def test_columns_on_too_many_strays_to_leave_out_are_reported():
    X = np.vstack([np.random.default_rng(0).uniform(-300, 300, (170, 3)), ROLL])
    with pytest.warns(OutlierWarning, match="variance on 170 isolated rows.*Remove those rows"):
        DiffusionMap().fit(X)


@pytest.mark.parametrize("sizes", [[300, 100, 15], [50, 42, 8]])
def test_a_small_cluster_keeps_a_column_without_a_warning(sizes):
    X, y = make_blobs(sizes, centers=[[0, 0], [3, 0], [40, 0]], random_state=0)
    assert abs(np.corrcoef(DiffusionMap().fit_transform(X)[:, 0], y == 2)[0, 1]) > 0.99


@pytest.mark.parametrize("width", [2, 10])
def test_heavy_tails_give_no_warning(width):
    X = np.random.default_rng(0).standard_t(3, (400, width))
    assert len(DiffusionMap(8).fit(X).landmarks_) >= 380


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_large_cloud_is_linked_to_its_nearest_rows_and_agrees_with_all_links(container, tune):
    rows = np.random.default_rng(0).normal(size=(1500, 3))
    rows = np.vstack([rows / np.linalg.norm(rows, axis=1, keepdims=True), [[9, 9, 9]]])
    dense = DiffusionMap(8).fit(rows)
    tune("DENSE_NODES", 1000)
    large = DiffusionMap(8).fit(container(rows))
    assert large._table is not None
    assert large.landmarks_.shape == (1500, 3)
    assert_allclose(large.eigenvalues_, dense.eigenvalues_, rtol=0.01)
    assert_allclose(np.abs(large.transform(rows)), np.abs(dense.transform(rows)), atol=0.05)
    assert_allclose(DiffusionMap(20).fit_transform(container(rows))[:, :8], large.transform(rows))
    wide = DiffusionMap(3, epsilon=0.2).fit(rows[:-1])
    tune("DENSE_NODES", 2048)
    assert_allclose(wide.eigenvalues_, DiffusionMap(3, epsilon=0.2).fit(rows[:-1]).eigenvalues_)
