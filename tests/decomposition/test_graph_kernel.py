import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import FunctionTransformer

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn._linalg import rough_eigenfunctions
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.decomposition import _graph
from contrastive_sklearn.diagnostics import subspace_score
from contrastive_sklearn.pairs import GraphPairs, GroupPairs, NeighborPairs, TemporalPairs

DIGITS, LABELS = load_digits(return_X_y=True)
X = DIGITS[:700]
GRAPH = PositivePairEigenbasis(8, kernel="graph", blend=0, random_state=0)
BOTH = [PositivePairEigenbasis(8, random_state=0), ContrastiveKernelPCA(8, random_state=0)]
both = pytest.mark.parametrize("model", BOTH, ids=["basis", "pca"])


def adjacency(rows, k=6):
    A = kneighbors_graph(rows, k)
    return sparse.csr_array(A + A.T)


def dense_spectrum(A):
    root = np.sqrt(A.sum(axis=1))
    values, vectors = linalg.eigh(A.toarray() / root / root[:, None])
    return values[::-1], vectors[:, ::-1] / root[:, None]


def accuracy(model, rows, y, per_class=1):
    Z = model.fit_transform(rows)
    chosen = np.concatenate([np.flatnonzero(y == c)[:per_class] for c in np.unique(y)])
    return LogisticRegression().fit(Z[chosen], y[chosen]).score(Z, y)


@pytest.mark.parametrize("n_rows", [200, 2200])
def test_given_edges_give_the_spectrum_of_the_normalised_adjacency(n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows, 3))
    A = adjacency(rows)
    model = clone(GRAPH).set_params(pairs=GraphPairs(A), regularization=0, weighting="unit")
    F, (values, functions) = model.fit_transform(rows), dense_spectrum(A)
    assert_allclose(model.eigenvalues_, values[1:9], atol=1e-8)
    assert_allclose(np.abs(F), np.abs(functions[:, 1:9]) * np.sqrt(A.sum()), atol=1e-3)


@pytest.mark.parametrize("shape", ["cloud", "line", "pieces", "hub"])
def test_the_rough_solve_is_within_a_few_percent_of_the_dense_one(shape):
    rows = np.random.default_rng(0).normal(size=(1500, 1 if shape == "line" else 4))
    rows[:, 0] += 100 * (np.arange(1500) % 5) * (shape == "pieces")
    A = adjacency(rows, 12).tolil()
    if shape == "hub":
        A[0, 1:] = A[1:, 0] = 1
    A = sparse.csr_array(A)
    mu, F = rough_eigenfunctions(A, 20, 40)
    assert_allclose(mu[:30], 1 - dense_spectrum(A)[0][:30], rtol=0.03, atol=1e-6)
    assert_allclose(F.T * A.sum(axis=1) @ F / A.sum(), np.eye(41), atol=1e-3)


@pytest.mark.parametrize("blend", [0, "auto"])
@both
def test_columns_are_nested_and_a_row_does_not_depend_on_its_batch(model, blend, tune):
    tune("CELL_SIZE", 40)
    model = clone(model).set_params(blend=blend)
    Z = model.fit_transform(X)
    assert_array_equal(Z, model.transform(X))
    wider = clone(model).set_params(n_components=100).fit_transform(X)
    assert_allclose(wider[:, :8], Z, rtol=1e-6, atol=1e-6)  # The table is in float32.
    new = DIGITS[700:900]
    singly = np.vstack([model.transform(row[None]) for row in new[:20]])
    assert_allclose(singly, model.transform(new)[:20], atol=1e-4)


@pytest.mark.parametrize("make", [make_moons, lambda n, **k: make_circles(n, factor=0.5, **k)])
@both
def test_one_label_a_class_is_enough_across_a_gap(model, make):
    rows, y = make(2000, noise=0.05, random_state=0)
    assert accuracy(clone(model).set_params(n_components=64), rows, y) > 0.98


def test_the_share_is_large_with_gaps_and_small_in_a_cloud_or_between_codes():
    rng = np.random.default_rng(0)
    codes = np.c_[3 * rng.integers(2, size=(1800, 5)), 0.3 * rng.normal(size=(1800, 2))]
    shares = [1 - clone(BOTH[0]).fit(Z).blend_ for Z in (DIGITS, rng.normal(size=(1800, 9)), codes)]
    assert shares[0] > 0.2
    assert max(shares[1:]) < 0.1


def test_a_search_over_blend_solves_the_graph_once(tmp_path, monkeypatch):
    calls, solve = [], _graph.rough_eigenfunctions
    monkeypatch.setattr(_graph, "rough_eigenfunctions", lambda *a: calls.append(1) or solve(*a))
    model = clone(BOTH[0]).set_params(memory=tmp_path)
    cached = [model.set_params(blend=b).fit_transform(X) for b in ("auto", 0, 0.3, 0.9, 1)]
    assert len(calls) == 1
    assert_allclose(cached[2], clone(BOTH[0]).set_params(blend=0.3).fit_transform(X), atol=1e-8)


def test_separate_pieces_get_columns_of_their_own():
    rows, y = make_blobs(1200, 5, centers=6, cluster_std=0.1, random_state=0)
    model = clone(GRAPH).fit(rows)
    assert_allclose(model.eigenvalues_[:5], 1, atol=1e-6)
    Z = model.transform(rows + 0.01)[:, :5]
    assert max(Z[y == c].std(axis=0).max() for c in range(6)) < 1e-3 * Z.std()
    assert accuracy(model, rows, y) == 1


@both
def test_copies_act_as_weights_and_sparse_rows_as_dense_ones(model):
    counts = np.random.default_rng(0).integers(1, 4, 300)
    weighted = clone(model).fit(X[:300], sample_weight=counts).transform(X)
    repeated = np.repeat(X[:300], counts, axis=0)
    assert_allclose(clone(model).fit(repeated).transform(X), weighted, atol=1e-2)
    assert_allclose(clone(model).fit(sparse.csr_array(repeated)).transform(X), weighted, atol=1e-2)


def test_neighbours_in_a_space_place_new_rows_by_that_space():
    rows, y = make_moons(900, noise=0.05, random_state=0)
    quiet = (
        np.c_[rows, 0.3 * np.random.default_rng(0).normal(size=(900, 30))] * np.r_[9, 9, [5] * 30]
    )
    model = clone(GRAPH).set_params(pairs=NeighborPairs(space=PCA(2))).fit(quiet[:700])
    first = model.transform(quiet[700:])[:, 0]
    assert abs(np.corrcoef(first, y[700:])[0, 1]) > 0.95


@pytest.mark.parametrize("width", [5, 100])
@pytest.mark.parametrize("blend", [0, 0.01])
def test_a_far_row_is_no_member_of_the_nearest_cluster(width, blend):
    rows, y = make_blobs(900, width, centers=15, random_state=0)
    model = clone(GRAPH).set_params(n_components=14, blend=blend).fit(rows)
    centre = rows[y == 0].mean(axis=0)
    outward = rows.mean(axis=0) + 4 * (centre - rows.mean(axis=0))
    typical, far = model.transform([centre, outward])
    assert np.linalg.norm(far - typical) > 0.6 * np.linalg.norm(typical)


def test_n_landmarks_caps_the_rows_of_the_graph():
    pca = ContrastiveKernelPCA(8, blend=0, random_state=0)
    capped = clone(pca).set_params(n_landmarks=300).fit(X)
    assert (len(capped.sources_), len(pca.fit(X).sources_)) == (300, 700)
    assert subspace_score(capped.transform(X), pca.transform(X)) > 0.8
    assert np.median(capped.posterior(X).sum(axis=1)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (GroupPairs(), "GroupPairs, which leave 700 of 700 rows in 140 separate pieces"),
        (GaussianNoise(1.0), "cannot go with GaussianNoise"),
    ],
)
def test_pairs_that_make_no_graph_are_refused_by_name(pairs, message):
    with pytest.raises(ValueError, match=message):
        clone(GRAPH).set_params(pairs=pairs).fit(X, groups=np.arange(700) // 5)


def test_a_series_gives_cosines_but_cannot_come_in_chunks():
    model = clone(GRAPH).set_params(pairs=TemporalPairs(), n_components=3, weighting="unit")
    cosines = np.sqrt(2) * np.cos(np.outer(np.linspace(0, np.pi, 700), [1, 2, 3]))
    assert_allclose(np.abs(model.fit_transform(X)), np.abs(cosines), atol=1e-3)
    with pytest.raises(ValueError, match="needs all rows at once"):
        model.partial_fit(X)


@pytest.mark.parametrize("subsample", ["auto", 400])
@both
def test_the_order_of_chunks_does_not_matter(model, subsample):
    model = clone(model).set_params(subsample=subsample)
    chunks = [X[LABELS[:700] // 2 == k] for k in range(5)]
    forward, backward = clone(model), clone(model)
    for first, last in zip(chunks, chunks[::-1], strict=True):
        forward.partial_fit(first)
        backward = pickle.loads(pickle.dumps(backward.partial_fit(last)))
    Z = forward.transform(X)
    assert_array_equal(Z, backward.transform(X))
    assert forward._model().chunk_rows == (700 if subsample == "auto" else 400)
    assert subspace_score(Z, model.fit_transform(X)) > (0.97 if subsample == "auto" else 0.8)


def test_a_stream_goes_on_from_a_fit_and_dask_equals_memory():
    whole = clone(BOTH[0]).fit_transform(X)
    lazy = clone(BOTH[0]).fit(da.from_array(X, chunks=100))
    assert_allclose(lazy.transform(X), whole, atol=1e-8)
    rows = X.copy()
    continued = clone(BOTH[0]).fit(rows[:400])
    rows[:400] = 0
    assert subspace_score(continued.partial_fit(rows[400:]).transform(X), whole) > 0.97


def test_a_sampled_chunk_counts_for_all_its_rows():
    rng = np.random.default_rng(0)
    model = ContrastiveKernelPCA(2, subsample=300, random_state=0).fit(rng.normal(size=(3000, 2)))
    sources = model.partial_fit(rng.normal(size=(1000, 2)) + 20).sources_
    assert np.mean(sources[:, 0] > sources[:, 0].min() + 10) == pytest.approx(0.25, abs=0.07)


def test_a_space_gets_integer_rows_as_floats():
    U = np.random.default_rng(0).integers(256, size=(300, 4), dtype=np.uint8)
    model = clone(GRAPH).set_params(pairs=NeighborPairs(space=FunctionTransformer(np.diff)))
    expected = model.fit_transform(U.astype(float))
    assert_allclose(model.transform(U), expected)
    assert_allclose(model.fit_transform(U), expected)
