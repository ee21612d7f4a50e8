"""Streams whose rows or parameters change between chunks. Any other warning fails a test."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import signal, sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import contrastive_sklearn as cs
from contrastive_sklearn.augment import Compose, FeatureMasking, GaussianNoise
from contrastive_sklearn.pairs import GroupPairs, NeighborPairs, TemporalPairs

X, y = make_blobs(600, 6, centers=4, random_state=0)
SORTED = X[np.argsort(y, kind="stable")]
SMALL = {"n_components": 4, "n_landmarks": 30, "random_state": 0}
BASIS = cs.PositivePairEigenbasis(kernel="rbf", **SMALL)
GRAPH = {"kernel": "graph"}
TWO_VIEWS = cs.TwoViewEigenbasis(**SMALL)
NET = cs.NeuralContrastiveKernel(max_steps=2, batch_size=16, blend=0, **SMALL)


def stream(model, rows, n_chunks=4, wrap=np.asarray):
    model = clone(model)
    for chunk in np.array_split(rows, n_chunks):
        model.partial_fit(wrap(chunk), np.tanh(chunk / 9))
    return model


@pytest.mark.parametrize(
    ("model", "wrap"),
    [
        (BASIS, np.asarray),
        (BASIS, sparse.csr_array),
        (BASIS, da.from_array),
        (cs.ContrastiveKernelPCA(kernel="rbf", **SMALL), np.asarray),
        (TWO_VIEWS, np.asarray),
        (NET, np.asarray),
    ],
)
def test_a_sorted_stream_is_refused_and_a_shuffled_one_never(model, wrap):
    assert stream(model, X, wrap=wrap).n_components_ == 4
    model = stream(model, SORTED[:150], 1, wrap)
    before = model.transform(X)
    with pytest.raises(ValueError, match=r"sorted or drifts: 100% of one chunk.*Shuffle"):
        model.partial_fit(wrap(SORTED[-150:]), np.tanh(SORTED[-150:] / 9))
    assert_array_equal(model.transform(X), before)


def test_drift_shows_after_fit_in_single_pairs_and_in_the_second_view_alone():
    basis = clone(BASIS).set_params(blend=0).fit(SORTED[:150])
    basis.partial_fit(SORTED[-2:])
    with pytest.raises(ValueError, match="sorted or drifts"):
        [basis.partial_fit(pair) for pair in np.split(SORTED[-20:], 10)]
    with pytest.raises(ValueError, match="sorted or drifts"):
        clone(TWO_VIEWS).fit(X[:300], X[:300]).partial_fit(X[300:], X[300:] + 30)


@pytest.mark.parametrize("params", [{"landmarks": X[:40]}, {"kernel": "linear"}, GRAPH])
def test_fair_landmarks_plain_columns_and_the_graph_cover_a_sorted_stream(params):
    F = stream(clone(BASIS).set_params(**params), SORTED).transform(X)
    assert LogisticRegression().fit(F[:40], y[:40]).score(F, y) > 0.95


def test_dependent_or_weightless_rows_are_not_refused():
    rng, groups = np.random.default_rng(0), np.arange(1000) // 10
    replicates = rng.normal(size=(100, 6))[groups] + 0.02 * rng.normal(size=(1000, 6))
    basis = clone(BASIS).set_params(pairs=GroupPairs())
    for rows in rng.permuted(np.arange(1000).reshape(5, -1), axis=1):
        basis.partial_fit(replicates[rows], groups=groups[rows])
    series = signal.lfilter([1], [1, -0.98], rng.normal(size=(5000, 6)), axis=0)
    slow = stream(clone(BASIS).set_params(pairs=TemporalPairs()), series, 5)
    weighted = clone(BASIS).partial_fit(SORTED[:100])
    weighted.partial_fit(SORTED[100:], sample_weight=np.arange(500) < 50)
    assert basis.n_components_ == slow.n_components_ == weighted.n_components_ == 4


NOISY = NeighborPairs(augmenter=Compose([GaussianNoise(0.1), FeatureMasking(0.1)]))


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (BASIS, {"pairs": TemporalPairs()}),
        (BASIS, {"pairs__n_neighbors": 3}),
        (BASIS, {"kernel": "linear"}),
        (BASIS, {"kernel_params": {"gamma": 2.0}}),
        (BASIS, {"landmarks": X[:9]}),
        (BASIS, {"blend": 0.1}),
        (BASIS, {"random_state": 1}),
        (clone(BASIS).set_params(pairs=NOISY), {"pairs__augmenter": GaussianNoise(0.1)}),
        (clone(BASIS).set_params(pairs=GaussianNoise(1.0)), {"pairs__scale": 2.0}),
        (clone(BASIS).set_params(kernel=lambda A, B: A @ B.T), {"kernel": lambda A, B: -A @ B.T}),
        (TWO_VIEWS, {"n_landmarks": 20}),
        (NET, {"projection_dim": 5}),
        (NET, {"head": "linear"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_change_that_cannot_take_effect_is_refused(model, params):
    model = stream(model, X[:200], 2)
    before = model.transform(X)
    with pytest.raises(ValueError, match=f"{next(iter(params))}.* changed since the first chunk"):
        model.set_params(**params).partial_fit(X, X)
    assert_array_equal(model.transform(X), before)


def test_an_equal_value_is_no_change():
    model = clone(BASIS).set_params(landmarks=X[:20], kernel_params={"gamma": 1}).partial_fit(X)
    expected = clone(model).partial_fit(X).partial_fit(X).eigenvalues_
    model = pickle.loads(pickle.dumps(model))
    model.set_params(landmarks=X[:20].copy(), kernel_params__gamma=1.0, pairs=NeighborPairs())
    assert_array_equal(model.partial_fit(X).eigenvalues_, expected)
