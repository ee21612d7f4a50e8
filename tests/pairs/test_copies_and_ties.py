"""Neighbours look past a row's copies, and break ties without regard to row order."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer, normalize
from threadpoolctl import threadpool_limits

from contrastive_sklearn import PositivePairEigenbasis
from contrastive_sklearn._linalg import find_copies
from contrastive_sklearn.pairs import NeighborPairs, Rows

GRID = np.array(list(itertools.product(range(3), repeat=5)), dtype=float)
ONE_HOT = np.c_[np.eye(3)[GRID.astype(int)].reshape(243, 15), np.zeros((243, 50))]


def edges(X, is_kernel=False, **params):
    found = NeighborPairs(**params)._links(Rows(X, is_kernel=is_kernel), np.random.default_rng(0))
    (links,) = found
    return links.members, links.weight


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_every_copy_pairs_with_the_nearest_other_values_by_their_counts(container):
    X = np.array([0.0, 1, 3, 10, 1, 0, 1, 10, 1, 10])[:, None]
    ends, weight = edges(container(X), n_neighbors=2)
    assert_allclose(np.bincount(ends[:, 0], weight), 1)
    table = np.zeros((11, 11))
    np.add.at(table, tuple(X[ends, 0].astype(int).T), weight)
    expected = [
        [0, 2 * 4 / 5, 2 / 5, 0],
        [4 * 2 / 3, 0, 4 / 3, 0],
        [2 / 6, 4 / 6, 0, 0],
        [0, 3 * 4 / 5, 3 / 5, 0],
    ]
    assert_allclose(table[np.ix_([0, 1, 3, 10], [0, 1, 3, 10])], expected)


def test_rows_that_differ_only_beside_a_huge_value_are_not_copies():
    first, numbers = find_copies(np.array([[1e20, 0], [1e20, 1], [5, 5], [5, 5]]))
    assert_array_equal(np.sort(first), [0, 1, 2])
    assert numbers[2] == numbers[3]


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (GRID, {}),
        (ONE_HOT, {"metric": "euclidean"}),
        (sparse.csr_array(ONE_HOT), {"metric": "cosine"}),
        (ONE_HOT @ ONE_HOT.T, {"is_kernel": True}),
    ],
    ids=["grid", "one-hot", "sparse", "kernel"],
)
def test_ties_favour_neither_early_nor_late_rows(X, options):
    ends = edges(X, n_neighbors=3, **options)[0]
    assert 0.42 < np.mean(ends[:, 1] < ends[:, 0]) < 0.58
    assert_array_equal((GRID[ends[:, 0]] != GRID[ends[:, 1]]).sum(axis=1), 1)


def test_tied_pairs_do_not_depend_on_row_order_or_threads():
    order = np.random.default_rng(0).permutation(243)
    with threadpool_limits(1):
        plain = edges(GRID)[0]
    with threadpool_limits(2):
        shuffled = order[edges(GRID[order])[0]]
    assert set(map(tuple, plain)) == set(map(tuple, shuffled))


def test_the_approximate_search_does_not_favour_early_rows():
    ends = edges(
        np.array(list(itertools.product(range(2), repeat=14)), dtype=float), n_neighbors=3
    )[0]
    assert 0.45 < np.mean(ends[:, 1] < ends[:, 0]) < 0.55


def test_repeating_every_row_changes_nothing():
    X = np.random.default_rng(0).normal(size=(30, 5))
    basis = PositivePairEigenbasis(4, random_state=0)
    assert_allclose(
        basis.fit(np.repeat(X, 20, axis=0)).transform(X), basis.fit_transform(X), atol=1e-6
    )


def test_copies_are_found_beside_a_huge_constant_column():
    X = np.random.default_rng(0).integers(3, size=(300, 3))
    stamped = np.c_[np.full(300, 1.7e18), X]
    first, numbers = find_copies(stamped)
    assert len(first) == 27
    assert_array_equal(X[first[numbers]], X)


def test_a_wild_first_row_does_not_move_the_neighbours_of_the_others():
    X = np.random.default_rng(0).normal(size=(200, 5))
    expected = edges(X[1:], metric="euclidean")[0] + 1
    X[0, 0] = 1e12
    assert_array_equal(edges(X, metric="euclidean")[0][7:], expected)


@pytest.mark.parametrize("metric", ["auto", "euclidean"])
@pytest.mark.parametrize("code", [999, 9.97e36])
def test_codes_in_wide_rows_do_not_move_the_neighbours_of_the_others(metric, code):
    X = np.random.default_rng(0).normal(size=(200, 60)).astype(np.float32)
    expected = edges(X[6:], metric=metric)[0] + 6
    clean = edges(X, metric=metric)[0][42:]
    X[range(6), range(6)] = code
    found = edges(X, metric=metric)[0][42:]
    # Six more rows of any kind move the axes, and so some neighbours.
    kept = [len(set(map(tuple, some)) & set(map(tuple, expected))) for some in (found, clean)]
    assert kept[0] > 0.94 * kept[1]


@pytest.mark.parametrize("n_columns", [40, 80])
def test_an_empty_row_has_a_cosine_of_zero_whether_dense_or_sparse(n_columns):
    X = sparse.random_array((150, n_columns), density=0.2, rng=0).toarray()
    X[70] = 0
    unit = normalize(X)
    nearest = np.argsort(2 * np.eye(150) - unit @ unit.T, axis=1)[:, :7]
    for rows in (X, sparse.csr_array(X)):
        found = edges(rows, metric="cosine")[0][:, 1].reshape(150, 7)
        assert_array_equal(np.delete(found, 70, axis=0), np.delete(nearest, 70, axis=0))


def test_ties_are_broken_when_a_space_merges_most_rows():
    X = np.random.default_rng(0).normal(size=(400, 2))
    space = FunctionTransformer(lambda X: X * (X[:, :1] > 1))
    assert np.bincount(edges(X, metric="euclidean", space=space)[0][:, 1]).max() < 25
