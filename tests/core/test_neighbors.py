import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.neighbors import NearestNeighbors

from contrastive_sklearn._geometry import ColumnStep, search_space
from contrastive_sklearn._linalg import cells, neighbors


def curved(n_rows, rng):
    return np.tanh(rng.normal(size=(n_rows, 5)) @ rng.normal(size=(5, 20)))


def test_approximate_search_finds_most_true_neighbors():
    rng = np.random.default_rng(0)
    Z = curved(10_000, rng)
    Z[:3] += 1000 * rng.normal(size=(3, 20))
    found = neighbors.nearest_neighbors(Z, 7, rng)
    true = NearestNeighbors(n_neighbors=8).fit(Z).kneighbors(Z[:1000], return_distance=False)
    assert (found[:1000, :, None] == true[:, None, 1:]).any(axis=2).mean() > 0.95
    with_own = np.sort(np.column_stack([np.arange(len(Z)), found]))
    assert (np.diff(with_own) > 0).all()


@pytest.mark.parametrize("width", [8, 15])
@pytest.mark.parametrize("spread", [1, 1e-9])
def test_the_exact_search_resolves_tight_clusters(width, spread):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(5, width))[np.arange(200) % 5] + spread * rng.normal(size=(200, width))
    true = np.argsort(cdist(Z, Z), axis=1)[:, 1:8]
    assert_array_equal(neighbors.nearest_neighbors(Z, 7, rng), true)


def test_the_search_in_cells_finds_the_nearest_members_of_the_probed_cells(tune):
    tune("CELL_SIZE", 10)
    tune("CELLS_PROBED", 2)
    rng = np.random.default_rng(0)
    Z, new = curved(400, rng), curved(100, rng)
    order, (centres, starts, offsets) = cells.sort_into_cells(Z, 7, rng)
    assert np.diff(starts).min() >= 7
    labels = np.repeat(np.arange(len(centres)), np.diff(starts))
    probes = np.argsort(cdist(new, centres), axis=1)[:, :2]
    probed = np.where((probes[:, :, None] == labels).any(axis=1), cdist(new, Z[order]), np.inf)
    found = cells.search_cells((centres, starts, offsets), new, 7)
    assert_array_equal(found, np.argsort(probed, axis=1)[:, :7])


def test_heavy_tails_keep_the_search_in_cells_within_bounds():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(8500, 10)) * np.exp(2 * rng.normal(size=(8500, 1)))
    tracemalloc.start()
    found = neighbors.nearest_neighbors(Z, 7, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * found.size
    assert recall(found, Z, np.arange(200)) > 0.9


def test_repeated_rows_never_become_their_own_neighbors():
    rng = np.random.default_rng(0)
    Z = curved(9000, rng)
    Z[:6000] = Z[0]
    with_own = np.sort(np.column_stack([np.arange(9000), neighbors.nearest_neighbors(Z, 7, rng)]))
    assert (np.diff(with_own) > 0).all()


@pytest.mark.parametrize("n_equal", [0, 2990])
def test_regions_cover_each_row_once_and_are_bounded(tune, n_equal):
    tune("REGION_SIZE", 200)
    rng = np.random.default_rng(0)
    Z = curved(3000, rng)
    Z[:n_equal] = 0
    found = list(neighbors.regions(Z.__getitem__, len(Z), 8, rng))
    assert_array_equal(np.sort(np.concatenate(found)), np.arange(3000))
    assert all(8 <= len(region) <= 216 for region in found)
    if not n_equal:
        assert np.mean([Z[region].var(axis=0).sum() for region in found]) < 0.6 * Z.var(0).sum()


@pytest.mark.parametrize("shape", [(300, 120), (40, 120), (300, 60)])
def test_search_space_is_the_same_for_sparse_and_dense_rows(shape):
    X = sparse.random_array(shape, density=0.3, rng=0, format="csr")
    spaces = [search_space(A, None, np.random.default_rng(0))(A) for A in (X, X.toarray())]
    assert_allclose(pdist(spaces[0]), pdist(spaces[1]), atol=1e-3)


def recall(found, Z, rows):
    true = np.argsort(cdist(Z[rows], Z), axis=1)[:, 1:8]
    return (found[rows, :, None] == true[:, None]).any(axis=2).mean()


def test_fill_values_do_not_spoil_the_approximate_search():
    rng = np.random.default_rng(0)
    Z = curved(9000, rng)
    Z[::1000, 3] = 9.97e36
    found = neighbors.nearest_neighbors(Z, 7, rng)
    assert recall(found, Z, np.arange(1, 100)) > 0.95
    assert (found != np.arange(9000)[:, None]).all()


def test_a_crowd_of_nearly_equal_rows_is_sorted_into_cells_too():
    rng = np.random.default_rng(0)
    Z = curved(9000, rng)
    Z[:6000] = Z[0] + 1e-9 * Z[:6000]
    found = neighbors.nearest_neighbors(Z, 7, rng)
    assert np.diff(cells.sort_into_cells(Z, 8, rng)[1][1]).max() <= cells.LARGEST_CELL
    assert recall(found, Z, np.arange(100)) > 0.95
    assert recall(found, Z, np.arange(8900, 9000)) > 0.9


@pytest.mark.parametrize("code", [9999, 9.97e36])
def test_codes_do_not_spoil_the_regions(tune, code):
    tune("REGION_SIZE", 1500)
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(2000, 2)) * [10, 1]
    along = Z[:, 0].copy()
    Z[::100, 1] = code
    Z = ColumnStep.fit(Z)(Z)
    found = neighbors.regions(Z.__getitem__, len(Z), 8, rng)
    assert max(along[region].var() for region in found) < 50


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "rank"), [(2, 2), (8, 8), (30, 4), (51, 4), (90, 4)])
def test_wide_rows_of_low_rank_keep_their_distances(n_rows, rank, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, 200))
    space = search_space(form(X), None, rng)
    assert_allclose(pdist(space(form(X))), pdist(X), rtol=1e-4)
    # Centred rows span one direction fewer than their count.
    assert space.factors.shape[1] < n_rows
