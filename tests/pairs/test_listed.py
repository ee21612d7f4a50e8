import pickle
import warnings

import dask.array as da
import networkx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from contrastive_sklearn import NeuralContrastiveKernel, PositivePairEigenbasis, compact
from contrastive_sklearn.diagnostics import diagnose
from contrastive_sklearn.exceptions import PairsWarning
from contrastive_sklearn.pairs import (
    GraphPairs,
    ListedPairs,
    MixedPairs,
    NeighborPairs,
    sample_pairs,
)

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
X[1::2, 0] = X[::2, 0] + 0.1 * rng.normal(size=60)
EDGES = np.arange(120).reshape(60, 2)
FEW, NAMES = EDGES[:15], np.array([f"n{i}" for i in range(120)])
LINEAR = {"kernel": "linear", "regularization": 0, "blend": 0}


def eigenvalues(pairs, rows=X, **metadata):
    return PositivePairEigenbasis(3, pairs=pairs, **LINEAR).fit(rows, **metadata).eigenvalues_


def adjacency(edges, weights=1.0):
    W = np.zeros((120, 120))
    np.add.at(W, tuple(edges.T), weights)
    return W + W.T


def filled(edges, rows=X):
    """Return by brute force the graph in which every row gives out a weight of 1 on average."""
    distances = cdist(rows, rows)
    distances[distances == 0] = np.inf
    near = (distances <= np.sort(distances)[:, [6]]) / 7
    near[edges.ravel()] = 0
    return near + near.T + adjacency(edges, len(np.unique(edges)) / len(edges))


def small(pairs):
    return PositivePairEigenbasis(3, pairs=pairs, n_landmarks=30, random_state=0)


def test_rows_that_the_list_does_not_reach_get_their_neighbours():
    edges = np.vstack([FEW, [[0, 2], [0, 4]]])
    assert_allclose(eigenvalues(ListedPairs(edges)), eigenvalues(GraphPairs(filled(edges))))


def test_repeats_add_up_in_either_order_and_self_pairs_reach_no_row():
    counts = np.arange(60) % 3 + 1
    listed = np.vstack([EDGES, EDGES[counts > 1, ::-1], EDGES[counts > 2]])
    with pytest.warns(PairsWarning, match="disconnected"):
        expected = eigenvalues(GraphPairs(adjacency(EDGES, counts)))
    assert_allclose(eigenvalues(ListedPairs(listed, fill=None)), expected)
    assert_allclose(eigenvalues(ListedPairs(EDGES, counts)), expected)
    idle = ListedPairs([*FEW, (50, 50), (60, 61)], [5] * 16 + [0])
    assert_allclose(eigenvalues(idle), eigenvalues(ListedPairs(FEW)))


DATES = pd.date_range("2024-01-01", periods=120, unit="ns")
LONG = 2**60 + np.arange(120)


@pytest.mark.parametrize(
    ("pairs", "node_ids"),
    [
        (FEW.tolist(), None),
        (FEW.astype(float), None),
        (set(map(tuple, FEW)), None),
        (networkx.Graph(FEW.tolist()).edges, None),
        (pd.DataFrame(FEW, dtype="Int64"), None),
        (pl.DataFrame(FEW), np.arange(120.0)),
        (NAMES[FEW], NAMES.tolist()),
        ([*map(tuple, NAMES[FEW]), ("n40", "gone"), ("n41", None)], pd.Index(NAMES)),
        (pd.DataFrame(NAMES[FEW], dtype="category"), pl.Series(NAMES)),
        (pl.DataFrame(NAMES[FEW]), pd.Categorical(NAMES)),
        (pd.MultiIndex.from_arrays(NAMES[FEW].T), NAMES),
        ([(i, str(j)) for i, j in FEW], [str(i) if i % 2 else i for i in range(120)]),
        ([((i, "a"), (j, "a")) for i, j in FEW], [(i, "a") for i in range(120)]),
        ([(DATES[i], DATES[j]) for i, j in FEW], DATES),
        (LONG[FEW], LONG.astype(np.uint64)),
        (pl.DataFrame([*LONG[FEW].tolist(), [2**60, None]], orient="row"), LONG),
        (FEW, np.where(np.arange(120) < 100, np.arange(120), np.nan)),
    ],
)
def test_every_container_and_type_of_id_gives_the_same_pairs(pairs, node_ids):
    observed = eigenvalues(clone(ListedPairs(pairs)), node_ids=node_ids)
    assert_allclose(observed, eigenvalues(ListedPairs(FEW)))


def test_a_fold_keeps_only_the_pairs_within_it():
    fold = np.random.default_rng(1).permutation(120)[:80]
    place = {row: i for i, row in enumerate(fold)}
    within = [(place[i], place[j]) for i, j in EDGES if i in place and j in place]
    observed = eigenvalues(ListedPairs(NAMES[EDGES]), X[fold], node_ids=NAMES[fold])
    assert_allclose(observed, eigenvalues(ListedPairs(within), X[fold]))
    with pytest.warns(PairsWarning, match="no listed pair.*paired with its neighbours"):
        alone = eigenvalues(ListedPairs(FEW), X[30:], node_ids=np.arange(30, 120))
    assert_allclose(alone, eigenvalues(NeighborPairs(), X[30:]))


def test_a_pair_of_exact_copies_does_not_reach_its_rows():
    rows = np.vstack([X, X[-1]])
    with_copies = ListedPairs([*FEW, (119, 120)])
    assert_allclose(eigenvalues(with_copies, rows), eigenvalues(ListedPairs(FEW), rows))
    with pytest.raises(ValueError, match="Every listed pair joins identical rows"):
        eigenvalues(ListedPairs([(119, 120)]), rows)


@pytest.mark.parametrize("fill", ["neighbors", None])
def test_whole_sample_weights_count_as_copies(fill):
    weights = np.random.default_rng(2).integers(3, size=120)
    copies = np.repeat(np.arange(120), weights)
    repeated = np.argwhere(adjacency(EDGES[:40])[np.ix_(copies, copies)])
    assert_allclose(
        eigenvalues(ListedPairs(EDGES[:40], fill=fill), sample_weight=weights),
        eigenvalues(ListedPairs(repeated, fill=fill), X[copies]),
    )


def test_the_blend_hedges_a_list_by_the_share_of_rows_that_are_filled():
    default = small(None).set_params(kernel="rbf").fit(X).blend_
    assert small(ListedPairs(EDGES[:29])).fit(X).blend_ == default > 0
    shares = [small(ListedPairs(EDGES[:n])).fit(X).blend_ for n in (31, 45, 57)]
    assert_allclose(shares, default * (np.array([29, 15, 3]) / 30) ** 2)
    assert small(ListedPairs(EDGES[:29], fill=None)).fit(X).blend_ == 0
    whole, graph = small(ListedPairs(EDGES)), small(GraphPairs(adjacency(EDGES)))
    with pytest.warns(PairsWarning, match="disconnected"):
        assert_allclose(whole.fit_transform(X), graph.fit_transform(X), atol=1e-6)


def test_streams_and_dask_find_neighbours_within_a_chunk():
    edges, halves = np.vstack([FEW, FEW + 60]), [slice(60), slice(60, None)]
    apart = X + np.repeat([0, 50], 60)[:, None]  # So that no row has a neighbour in the other half.
    expected = eigenvalues(ListedPairs(edges), apart)
    stream = PositivePairEigenbasis(3, pairs=ListedPairs(NAMES[edges]), **LINEAR)
    for half in halves:
        stream.partial_fit(apart[half], node_ids=NAMES[half])
    assert_allclose(stream.eigenvalues_, expected)
    across = ListedPairs([*edges, (40, 100)])
    lazy = da.from_array(apart, chunks=(60, 3))
    assert_allclose(eigenvalues(across, lazy), eigenvalues(across, apart))


def test_sparse_rows_and_a_gram_matrix_give_the_same():
    expected = eigenvalues(ListedPairs(FEW))
    assert_allclose(eigenvalues(ListedPairs(FEW), sparse.csr_array(X)), expected)
    gram = PositivePairEigenbasis(3, pairs=ListedPairs(FEW), kernel="precomputed", regularization=0)
    assert_allclose(gram.fit(X @ X.T).eigenvalues_, expected)


def test_search_cache_diagnosis_and_storage(tmp_path):
    basis = small(ListedPairs(pd.DataFrame(NAMES[EDGES]))).set_params(memory=tmp_path)
    grid = {"pairs__fill": ["neighbors", None]}
    search = GridSearchCV(basis, grid, cv=KFold(2, shuffle=True, random_state=0))
    with config_context(enable_metadata_routing=True):
        search.fit(X, node_ids=NAMES)
    assert (search.cv_results_["mean_test_score"] > 0).all()
    stored = pickle.loads(pickle.dumps(compact(search.best_estimator_)))
    assert_array_equal(
        stored.transform(X),
        basis.set_params(**search.best_params_).fit_transform(X, node_ids=NAMES),
    )
    basis = small(ListedPairs(NAMES[EDGES])).fit(X[:80], node_ids=NAMES[:80])
    assert diagnose(basis, X[80:], node_ids=NAMES[80:]).verdicts[0] == "trusted"


def test_a_network_trains_on_a_list_and_blends_alike():
    options = {"max_steps": 3, "batch_size": 16, "n_landmarks": 16, "random_state": 0}
    net = NeuralContrastiveKernel(2, pairs=ListedPairs(FEW), **options)
    assert net.fit(X).blend_ > 0
    assert net.set_params(pairs__pairs=EDGES).fit(X).blend_ == 0


def test_row_numbers_are_not_applied_to_other_rows():
    with pytest.raises(ValueError, match="ListedPairs needs `node_ids`"):
        small(ListedPairs(FEW)).fit(X[:80]).score(X[80:])


def test_a_graph_that_leaves_most_rows_alone_is_hedged_unless_the_blend_is_given():
    W = adjacency(FEW) + np.eye(120)
    assert small(GraphPairs(W)).set_params(blend="auto").fit(X).blend_ > 0.2
    with pytest.warns(PairsWarning, match="disconnected classes"):
        assert small(GraphPairs(W)).set_params(blend=0).fit(X).blend_ == 0
    listed = ListedPairs(np.column_stack(W.nonzero()))
    assert_allclose(eigenvalues(listed), eigenvalues(GraphPairs(filled(FEW))))
    with warnings.catch_warnings(action="error"):
        small(MixedPairs([GraphPairs(W), NeighborPairs()])).fit(X)


@pytest.mark.parametrize(
    ("pairs", "node_ids", "message"),
    [
        (ListedPairs([(0, 3)]), None, "row numbers from 0 to 2.*such as 3"),
        (ListedPairs([(0, -1)]), None, "such as -1"),
        (ListedPairs([(0, 1.5)]), None, "such as 1.5"),
        (ListedPairs([("a", "b")]), None, "such as a.*node_ids="),
        (ListedPairs([(0, 1)]), ["0", "1", "2"], "such as 0, but.*such as '0'"),
        (ListedPairs([("a", "b")]), ["a", "b", "a"], "id a to several rows"),
        (ListedPairs([("a", "z")], fill=None), ["a", "b", "c"], "no listed pair"),
        (ListedPairs([], fill=None), None, "no listed pair"),
        (ListedPairs(np.zeros((2, 3))), None, r"shape \(2, 3\). Transpose"),
        (ListedPairs([(0, 1, 0.5)]), None, "third column as `weights`"),
        (ListedPairs(["ab"]), None, "the entry 'ab'"),
        (ListedPairs(zip([0], [1], strict=True)), None, "made a list"),
        (ListedPairs(sparse.eye_array(2)), None, "not a graph"),
        (ListedPairs([(0, 1)], [1, 2]), None, "each of the 1 listed"),
        (ListedPairs([(0, 1)], [-1]), None, "non-negative"),
        (ListedPairs({(0, 1)}, [1]), None, "no order"),
        (ListedPairs([(0, 1)], fill="neighbours"), None, "fill must be"),
        (GraphPairs(np.ones((3, 3))), ["a", "b", "c"], "ListedPairs"),
    ],
)
def test_bad_lists_are_named(pairs, node_ids, message):
    with pytest.raises(ValueError, match=message):
        sample_pairs(pairs, [[0], [1], [2]], node_ids=node_ids)
