import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from contrastive_sklearn.augment import FunctionAugmenter, GaussianNoise
from contrastive_sklearn.pairs import (
    GraphPairs,
    GroupPairs,
    LabelPairs,
    MixedPairs,
    NeighborPairs,
    TemporalPairs,
    sample_pairs,
)


def joint(pairs, n_rows, X=None, **metadata):
    """Return the observed frequency of each ordered pair of rows; column 0 of X numbers them."""
    X = np.arange(n_rows)[:, None] if X is None else X
    a, b = sample_pairs(pairs, X, n_pairs=100_000, random_state=0, **metadata)
    counts = np.zeros((n_rows, n_rows))
    np.add.at(counts, (np.rint(a[:, 0]).astype(int), np.rint(b[:, 0]).astype(int)), 1)
    return counts / counts.sum()


def edges(pairs, n_rows, **metadata):
    return sorted(map(tuple, np.argwhere(np.triu(joint(pairs, n_rows, **metadata))).tolist()))


@pytest.mark.parametrize("metric", ["auto", "euclidean", "cosine"])
def test_neighbors_are_the_nearest_rows(metric):
    X = np.column_stack([np.arange(30), 20 * np.random.default_rng(0).normal(size=(30, 3))])
    distances = cdist(X, X, metric.replace("auto", "euclidean")) + 1e9 * np.eye(30)
    nearest = distances <= np.sort(distances)[:, [2]]
    expected = (nearest / 2 + nearest.T / 2) / nearest.sum()
    assert_allclose(joint(NeighborPairs(3, metric=metric), 30, X), expected, atol=1.5e-3)


@pytest.mark.parametrize(
    "ids",
    [
        [0, 1, 1, 2, 2, 2, np.nan, np.nan],
        ["a", "b", "b", "c", "c", "c", None, np.nan],
        ["a", 1, 1, "c", "c", "c", None, None],
        pd.Categorical(["a", "b", "b", "c", "c", "c", None, None]),
        pd.array(["a", "b", "b", "c", "c", "c", None, None], dtype="string"),
        pd.array([0, 1, 1, 2, 2, 2, None, None], dtype="Int64"),
        pd.to_datetime(["2020", "2021", "2021", "2022", "2022", "2022", None, None]),
    ],
)
def test_each_row_of_a_group_weighs_the_same(ids):
    expected = np.zeros((8, 8))
    expected[1:3, 1:3], expected[3:6, 3:6] = 1 / 5, 1 / 10
    np.fill_diagonal(expected, 0)
    assert_allclose(joint(GroupPairs(), 8, groups=ids), expected, atol=5e-3)


@pytest.mark.parametrize(
    ("y", "marker"),
    [([0, -1, 0, -1], -1), (["a", "-1", "a", -1], -1), (["a", np.nan, "a", np.nan], np.nan)],
)
def test_the_marker_is_no_class(y, marker):
    assert edges(LabelPairs(marker), 4, y=y) == [(0, 2)]


DAYS = np.array([3, 0, 1, 4, 7, 2])


@pytest.mark.parametrize(
    ("times", "lag"),
    [
        (DAYS, 2),
        (DAYS * 0.1 + 1000, 0.2),
        ((DAYS * 0.1).astype(np.float32), 0.2),
        (DAYS + 2**60, 2),
        (np.datetime64("2024-02-27") + DAYS, 2),
        (np.datetime64("2024-02-27") + DAYS, np.timedelta64(48, "h")),
        ((np.datetime64("2024-01") + DAYS).astype("M8[ns]"), 2),
        (pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(DAYS, "D"), pd.Timedelta(days=2)),
        ([datetime.date(2024, 1, 1 + d) for d in DAYS.tolist()], datetime.timedelta(2)),
        ([f"2024-01-0{1 + d}" for d in DAYS], 2),
    ],
)
def test_lag_is_measured_in_times_not_positions(times, lag):
    assert edges(TemporalPairs(lag), 6, times=times) == [(0, 2), (1, 5), (3, 5)]


def test_time_pairs_stay_within_groups():
    groups = ["a", "b", "a", "b", "a", None]
    assert edges(TemporalPairs(), 6, groups=groups) == [(0, 2), (1, 3), (2, 4)]
    times = [0, 2, 1, 3, np.nan, 4]
    assert edges(TemporalPairs(), 6, groups=groups, times=times) == [(0, 2), (1, 3)]


def test_lost_order_and_irregular_times_are_noticed():
    rng = np.random.default_rng(0)
    walk = np.cumsum(rng.normal(size=(300, 3)), axis=0)
    sample_pairs(TemporalPairs(50), walk)
    with pytest.raises(ValueError, match="no closer than random"):
        sample_pairs(TemporalPairs(), rng.permutation(walk))
    with pytest.warns(UserWarning, match="Only 1 of 300"):
        sample_pairs(TemporalPairs(), walk, times=np.arange(300) ** 2)


def test_graph_pairs_follow_weights_and_node_ids():
    W = np.array([[2, 1, 0, 5], [1, 0, 3, 0], [0, 3, 0, 0], [5, 0, 0, 0.0]])
    assert_allclose(joint(GraphPairs(sparse.csr_matrix(W)), 4), W / W.sum(), atol=5e-3)
    part = W[np.ix_([2, 0, 1], [2, 0, 1])]
    assert_allclose(joint(GraphPairs(W), 3, node_ids=[2, 0, 1]), part / part.sum(), atol=5e-3)
    assert edges(GraphPairs(np.triu(W, 1), symmetrize=True), 4) == [(0, 1), (0, 3), (1, 2)]


def test_a_mixture_gives_each_source_its_share():
    W = np.zeros((4, 4))
    W[0, 3] = W[3, 0] = 1e6
    pairs = MixedPairs([GraphPairs(W), MixedPairs([GroupPairs(), GaussianNoise(1e-3)])], [1, 4])
    observed = joint(pairs, 4, groups=[0, 1, 1, 2])
    assert_allclose(
        [observed[0, 3], observed[1, 2], np.trace(observed)], [0.1, 0.2, 0.4], atol=0.01
    )


def test_augmenters_apply_to_both_members_innermost_first():
    double, shift = FunctionAugmenter(lambda X, rng: 2 * X), FunctionAugmenter(lambda X, rng: X + 1)
    pairs = MixedPairs([GroupPairs(augmenter=double)], augmenter=shift)
    a, b = sample_pairs(pairs, [[1], [10]], groups=[0, 0], n_pairs=5)
    assert_array_equal(np.sort(np.hstack([a, b])), [[3, 21]] * 5)


def test_mixture_parameters_can_be_searched():
    pairs = MixedPairs([NeighborPairs(), GaussianNoise(1.0)])
    changed = clone(pairs).set_params(sources__1__scale=2.0)
    assert (pairs.sources[1].scale, changed.get_params()["sources__1__scale"]) == (1, 2)
    with pytest.raises(ValueError, match="by its position"):
        pairs.set_params(sources__scale=1)


@pytest.mark.parametrize(
    ("pairs", "metadata", "message"),
    [
        (GroupPairs(), {}, "<step>__groups=.*enable_metadata_routing"),
        (GroupPairs(), {"groups": [0, 1, 2]}, "no two rows share"),
        (GroupPairs(), {"groups": [0, 1]}, "one entry for each of the 3 rows"),
        (LabelPairs(), {}, r"fit\(X, y\)"),
        (LabelPairs(), {"y": [-1, -1, 0]}, "no two labelled rows"),
        (TemporalPairs(), {"times": [0, 1, 1]}, "Rows 1 and 2 have the same time"),
        (TemporalPairs(5), {}, "found no pairs"),
        (TemporalPairs(0), {}, "lag must be"),
        (TemporalPairs(), {"times": ["a", "b", "c"]}, "numbers or dates"),
        (TemporalPairs(datetime.timedelta(1)), {"times": [0, 1, 2]}, "needs dates"),
        (GraphPairs(np.ones((4, 4))), {}, "needs `node_ids`"),
        (GraphPairs(np.ones((4, 4))), {"node_ids": [0, 1, 4]}, "from 0 to 3"),
        (GraphPairs(np.ones((4, 4))), {"node_ids": [0, 1, 1]}, "node 1 2 times"),
        (GraphPairs(np.tri(3)), {}, "directed"),
        (GraphPairs(-np.ones((3, 3))), {}, "negative"),
        (GraphPairs(np.zeros((3, 3))), {}, "no edge"),
        (MixedPairs([NeighborPairs()], [1, 2]), {}, "weights must be"),
        (NeighborPairs(0), {}, "n_neighbors must be"),
        ("neighbors", {}, "must be a pair source"),
        (GroupPairs, {}, "must be a pair source"),
    ],
)
def test_bad_input_is_named(pairs, metadata, message):
    with pytest.raises(ValueError, match=message):
        sample_pairs(pairs, [[0], [1], [2]], **metadata)
