"""A row of weight w counts as w copies of it."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
    _input,
)
from contrastive_sklearn.augment import FeatureSwap, FiniteAugmenter, GaussianNoise
from contrastive_sklearn.pairs import (
    GraphPairs,
    GroupPairs,
    LabelPairs,
    Links,
    MixedPairs,
    NeighborPairs,
    Pairing,
    PairSampler,
    PairSource,
    TemporalPairs,
)

rng = np.random.default_rng(0)
GROUPS = np.repeat(np.arange(30), np.tile([1, 2, 3, 4, 10], 6))
X = (rng.normal(size=(30, 3)) * [3, 2, 1])[GROUPS] + 0.4 * rng.normal(size=(120, 3))
Y = np.where(np.arange(120) % 7, np.digitize(X[:, 0], [-2, 0, 1, 2]), -1)
W = rng.integers(4, size=120)
COPIES = np.repeat(np.arange(120), W)
NEAR = kneighbors_graph(X, 6).toarray() * rng.random((120, 120))
FIXED = {"kernel": "rbf", "landmarks": X[::8], "kernel_params": {"gamma": 0.1}, "random_state": 0}
BOTH = [PositivePairEigenbasis, ContrastiveKernelPCA]
TABLE = rng.dirichlet(np.full(7, 0.5), size=5)
IDS = rng.integers(5, size=(120, 1))


def assert_same_fit(first, second, rows=X):
    assert_allclose(first.eigenvalues_, second.eigenvalues_, atol=1e-8, rtol=0)
    assert_allclose(first.transform(rows), second.transform(rows), atol=1e-8, rtol=0)


@pytest.mark.parametrize("cls", BOTH)
@pytest.mark.parametrize(
    "pairs",
    [GroupPairs(), LabelPairs(), MixedPairs([GroupPairs(), LabelPairs()], [3, 1])],
    ids=repr,
)
@pytest.mark.parametrize("way", ["memory", "tiny batches", "dask", "torch", "sparse"])
def test_weights_equal_repeated_rows(cls, pairs, way):
    repeated = cls(3, pairs=pairs, **FIXED).fit(X[COPIES], Y[COPIES], GROUPS[COPIES])
    weighted = clone(repeated).set_params(device="cpu" if way == "torch" else None)
    rows = {"dask": da.from_array(X, chunks=50), "sparse": sparse.csr_array(X)}.get(way, X)
    with config_context(working_memory=0.002 if way == "tiny batches" else 1024):
        weighted.fit(rows, Y, GROUPS, sample_weight=W)
    assert_same_fit(weighted, repeated)


@pytest.mark.parametrize("cls", BOTH)
def test_weights_add_over_chunks(cls):
    whole = cls(3, pairs=GroupPairs(), **FIXED).fit(X, groups=GROUPS, sample_weight=W)
    stream = clone(whole)
    for rows in np.split(np.arange(120), [20, 80]):
        stream.partial_fit(X[rows], groups=GROUPS[rows], sample_weight=W[rows])
    assert_same_fit(stream, whole)


@pytest.mark.parametrize("rows", [X, da.from_array(X, chunks=50)], ids=["memory", "dask"])
def test_every_copy_of_a_node_has_its_edges(rows):
    A = NEAR + NEAR.T + np.eye(120)
    repeated = PositivePairEigenbasis(3, pairs=GraphPairs(A[np.ix_(COPIES, COPIES)]), **FIXED)
    weighted = PositivePairEigenbasis(3, pairs=GraphPairs(A), **FIXED)
    assert_same_fit(weighted.fit(rows, sample_weight=W), repeated.fit(X[COPIES]))


def test_a_weighted_series_equals_repeated_series():
    series, weights = np.arange(120) // 30, np.array([2, 0, 1, 3])
    kept = np.repeat(np.arange(120).reshape(4, 30), weights, axis=0).ravel()
    basis = PositivePairEigenbasis(3, pairs=TemporalPairs(), **FIXED)
    repeated = clone(basis).fit(X[kept], groups=np.arange(len(kept)) // 30)
    assert_same_fit(basis.fit(X, groups=series, sample_weight=weights[series]), repeated)


def test_a_row_without_weight_leaves_a_gap_in_a_series():
    basis, kept = PositivePairEigenbasis(3, pairs=TemporalPairs(), **FIXED), np.flatnonzero(W)
    without = clone(basis).fit(X[kept], times=kept)
    assert_same_fit(basis.fit(X, sample_weight=W > 0), without)


@pytest.mark.parametrize("rows", [X, da.from_array(X, chunks=120)], ids=["memory", "dask"])
def test_each_copy_chooses_among_the_copies_of_its_neighbours(rows):
    kept = np.flatnonzero(W)
    near = np.zeros((120, 120))
    near[np.ix_(kept, kept)] = kneighbors_graph(X[kept], 4).toarray()
    choices = near[np.ix_(COPIES, COPIES)]
    pairs = GraphPairs(choices / choices.sum(axis=1, keepdims=True), symmetrize=True)
    repeated = PositivePairEigenbasis(3, pairs=pairs, **FIXED).fit(X[COPIES])
    weighted = PositivePairEigenbasis(3, pairs=NeighborPairs(4), blend=0, **FIXED)
    assert_same_fit(weighted.fit(rows, sample_weight=W), repeated)


@pytest.mark.parametrize("cls", BOTH)
@pytest.mark.parametrize(
    ("pairs", "kernel"),
    [
        (FiniteAugmenter(TABLE), "exact"),
        (FiniteAugmenter(TABLE), "discrete"),
        (GroupPairs(augmenter=FiniteAugmenter(TABLE)), "discrete"),
    ],
)
@pytest.mark.filterwarnings("ignore:The pairs carry no signal")
def test_listed_views_equal_repeated_rows(cls, pairs, kernel):
    weights = W * (IDS[:, 0] != 2)
    copies = np.repeat(np.arange(120), weights)
    repeated = cls(2, pairs=pairs, kernel=kernel).fit(IDS[copies], groups=GROUPS[copies])
    weighted = clone(repeated).fit(IDS, groups=GROUPS, sample_weight=weights)
    assert_same_fit(weighted, repeated, np.arange(7)[:, None])


def test_given_centres_equal_repeated_rows():
    repeated = ContrastiveKernelPCA(3, landmarks=X[::4], random_state=0).fit(X[COPIES])
    weighted = clone(repeated).fit(X, sample_weight=W)
    assert_same_fit(weighted, repeated)
    assert_allclose(weighted.gram(X[:5]), repeated.gram(X[:5]))


@pytest.mark.parametrize(
    "estimator",
    [
        PositivePairEigenbasis(1, kernel="linear"),
        PositivePairEigenbasis(1, n_landmarks=50),
        ContrastiveKernelPCA(1, n_landmarks=600),
        NeuralContrastiveKernel(1, max_steps=60, n_landmarks=50),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::contrastive_sklearn.exceptions.KernelWarning")
def test_weights_reshape_the_distribution_under_sampled_views(estimator):
    """An even grid weighted by the normal density has λ = 1 / (1 + σ²), and Hermite's f(x) = x."""
    grid = np.linspace(-6, 6, 2000)[:, None]
    estimator = clone(estimator).set_params(pairs=GaussianNoise(1.0), random_state=0)
    estimator.fit(grid, sample_weight=np.exp(-(grid[:, 0] ** 2) / 2))
    assert estimator.eigenvalues_[0] == pytest.approx(0.5, abs=0.04)


def test_swapped_values_come_from_rows_by_their_weight():
    far = np.vstack([X, X + 1000])
    basis = PositivePairEigenbasis(2, pairs=FeatureSwap(0.3), kernel="linear", random_state=0)
    weighted = clone(basis).fit(far, sample_weight=np.repeat([1, 1e-12], 120))
    assert_allclose(weighted.eigenvalues_, basis.fit(X).eigenvalues_, atol=0.05)


@pytest.mark.parametrize("cls", BOTH)
@pytest.mark.parametrize("pairs", [None, GaussianNoise(1.0)])
def test_rows_without_weight_change_nothing(cls, pairs):
    spoiled = np.where(W[:, None] > 0, X, 1e4)
    without = cls(3, pairs=pairs, n_landmarks=100, n_views=4, random_state=0).fit(X[W > 0])
    if pairs is not None and cls is PositivePairEigenbasis:  # Its landmarks are drawn by weight.
        without.set_params(landmarks=X[::8]).fit(X[W > 0])
    assert_same_fit(clone(without).fit(spoiled, sample_weight=W > 0), without)


@pytest.mark.parametrize("cls", BOTH)
def test_rows_of_negligible_weight_do_not_become_landmarks(cls):
    rows = np.vstack([X, 100 * rng.normal(size=(200, 3))])
    light = cls(3, random_state=0).fit(rows, sample_weight=np.repeat([1, 1e-10], [120, 200]))
    assert light.score(X) == pytest.approx(cls(3, random_state=0).fit(X).score(X), rel=0.1)


def test_a_precomputed_kernel_takes_weights():
    columns = np.arange(0, 120, 8)
    given = PositivePairEigenbasis(3, kernel="precomputed", landmarks=columns)
    K = rbf_kernel(X, gamma=0.1)
    named = PositivePairEigenbasis(3, blend=0, **FIXED).fit(X, sample_weight=W)
    assert_allclose(given.fit_transform(K, sample_weight=W), named.transform(X), atol=1e-6)


@pytest.mark.parametrize("pairs", [None, GroupPairs(), GraphPairs(NEAR + NEAR.T)], ids=repr)
@pytest.mark.parametrize("scale", [1e-3, 1e-40])
def test_the_unit_of_light_weights_does_not_matter(pairs, scale, tune):
    tune("FLOAT32_WORK", 0)
    basis = PositivePairEigenbasis(3, pairs=pairs, **FIXED | {"kernel_params": {"gamma": 0.5}})
    expected = basis.fit_transform(X, groups=GROUPS, sample_weight=W / 3)
    assert basis._fit.dtype == "float32"
    assert_allclose(
        basis.fit_transform(X, groups=GROUPS, sample_weight=W * scale), expected, atol=1e-3
    )


class Triples(PairSource):
    def _links(self, rows, rng):
        yield Links.uniform(np.arange(len(rows)).reshape(-1, 3), 3.0)


@pytest.mark.parametrize("pairs", [GroupPairs(), Triples()], ids=repr)
def test_a_network_draws_pairs_by_their_weight(pairs):
    weights, groups = np.array([3, 1, 2, 0, 1, 4]), np.arange(6) // 3
    if isinstance(pairs, Triples):
        expected = np.sqrt(np.outer(weights, weights)) * (1 - np.eye(6))
    else:
        expected = (np.outer(weights, weights) - np.diag(weights)) / np.repeat([5, 4], 3)
    expected = expected * (groups == groups[:, None])
    rows = _input.gather_rows(np.zeros((6, 1)), None, weights, groups=groups)
    pairing, rng = Pairing.of(pairs), np.random.default_rng(0)
    ends = PairSampler(pairing, rows.X, pairing.links(rows, rng)).choose(200_000, rng)[0]
    counts = np.bincount(ends @ [6, 1], minlength=36).reshape(6, 6)
    assert_array_equal(counts > 0, expected > 0)
    assert_allclose(counts / counts.sum(), expected / expected.sum(), atol=0.004)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.zeros(120), "zero everywhere"),
        (-W, "non-negative"),
        (W[:5], "each of the 120 rows"),
        (W * 1e100, "too far from 1"),
        (np.arange(120) == 0, "found no pairs"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        PositivePairEigenbasis(2, pairs=TemporalPairs(), **FIXED).fit(X, sample_weight=weights)


def test_routing_passes_weights_only_on_request():
    basis = PositivePairEigenbasis(3, **FIXED)
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(clone(basis), Ridge().set_fit_request(sample_weight=True))
        assert_same_fit(model.fit(X, Y, sample_weight=W)[0], basis.fit(X))
        model[0].set_fit_request(sample_weight=True)
        assert_same_fit(model.fit(X, Y, sample_weight=W)[0], basis.fit(X, sample_weight=W))
