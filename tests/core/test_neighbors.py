import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.neighbors import NearestNeighbors

from contrastive_sklearn._linalg import neighbors
from contrastive_sklearn._linalg.search_space import SearchSpace
from contrastive_sklearn._utils import tuning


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


def test_repeated_rows_never_become_their_own_neighbors():
    rng = np.random.default_rng(0)
    Z = curved(9000, rng)
    Z[:6000] = Z[0]
    with_own = np.sort(np.column_stack([np.arange(9000), neighbors.nearest_neighbors(Z, 7, rng)]))
    assert (np.diff(with_own) > 0).all()


@pytest.mark.parametrize("n_equal", [0, 2990])
def test_regions_cover_each_row_once_and_are_bounded(monkeypatch, n_equal):
    monkeypatch.setattr(tuning, "REGION_SIZE", 200)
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
    spaces = [SearchSpace.fit(A, np.random.default_rng(0))(A) for A in (X, X.toarray())]
    assert_allclose(pdist(spaces[0]), pdist(spaces[1]), atol=1e-3)
