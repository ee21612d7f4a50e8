"""The blend of the slow functions with the rows' plain geometry."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.neighbors import kneighbors_graph

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
    TruncatedRidgeClassifierCV,
)
from contrastive_sklearn._geometry import ColumnStep, Coordinates, Kernel, Linear, Ranks
from contrastive_sklearn._linalg import PairSample
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.decomposition._blend import plain_geometry
from contrastive_sklearn.diagnostics import alignment_matrix, pair_discrepancy, subspace_score
from contrastive_sklearn.exceptions import DimensionWarning, PairsWarning
from contrastive_sklearn.neural import ConvNet
from contrastive_sklearn.pairs import GroupPairs, MixedPairs, NeighborPairs

rng = np.random.default_rng(0)
GROUPS = np.arange(300) // 3
X = (rng.normal(size=(100, 4)) * [3, 2, 1, 0.5])[GROUPS] + 0.5 * rng.normal(size=(300, 4))
NET = NeuralContrastiveKernel(8, max_steps=10, batch_size=32, n_landmarks=100, random_state=0)
BASIS, PCA = PositivePairEigenbasis(8, random_state=0), ContrastiveKernelPCA(8, random_state=0)
every_estimator = pytest.mark.parametrize("model", [BASIS, PCA, NET], ids=["basis", "pca", "net"])
closed_forms = pytest.mark.parametrize("model", [BASIS, PCA], ids=["basis", "pca"])


def neighbour_pairs(rows, is_graded=True):
    A = kneighbors_graph(rows, 7).toarray()
    if is_graded:
        ranks = stats.rankdata(cdist(rows, rows), axis=1) - 1
        A = np.where((ranks > 0) & (ranks <= 14), 1 / np.maximum(ranks, 1), 0)
        A = np.sqrt(A * A.T) + 0.04 * A
    return (A + A.T) / (2 * A.sum())


@pytest.mark.parametrize(
    ("model", "params", "guessed"),
    [
        (BASIS, {}, 1),
        (BASIS, {"pairs": NeighborPairs(4), "regularization": 1, "n_landmarks": 50}, 1),
        (BASIS, {"pairs": NeighborPairs(mutual=True)}, 1),
        (BASIS, {"pairs": GroupPairs()}, 0),
        (BASIS, {"pairs": NeighborPairs(augmenter=GaussianNoise()), "n_views": 1}, 0),
        (BASIS, {"pairs": MixedPairs([NeighborPairs(), GroupPairs()], [3, 1])}, 0.75),
        (BASIS, {"kernel": "laplacian"}, 1),
        (BASIS, {"kernel_params": {"gamma": 0.1}}, 1),
        (BASIS, {"center": False}, 1),
        (BASIS, {"regularization": 0, "n_landmarks": 50}, 1),
        (PCA, {}, 1),
        (PCA, {"kernel": "rbf"}, 1),
        (NET, {}, 1),
        (NET, {"head": "exponential"}, 1),
        (NET, {"encoder": ConvNet((2, 2), width=2)}, 1),
    ],
)
def test_auto_follows_the_pairs_on_rows_without_gaps(model, params, guessed):
    model = clone(model).set_params(**params).fit(X, groups=GROUPS)
    usual = 0.92 if model._fit.features.family == "graph" else 0.72
    assert model.blend_ == pytest.approx(usual * guessed**2)
    explicit = clone(model).set_params(blend=model.blend_).fit(X, groups=GROUPS)
    assert_array_equal(explicit.transform(X), model.transform(X))


@every_estimator
def test_columns_are_nested_uncorrelated_and_described_by_their_eigenvalues(model):
    joint = neighbour_pairs(X, model is not NET)
    model = clone(model).set_params(weighting="unit")
    F, mass = model.fit_transform(X), joint.sum(axis=1)
    assert_allclose(mass @ F, 0, atol=1e-7)
    assert_allclose(F.T * mass @ F, np.eye(8), atol=1e-6)
    measured = np.diag(F.T @ joint @ F)
    assert_allclose(
        model.set_params(weighting="sqrt_eigenvalue").transform(X), F * measured**0.5, atol=1e-6
    )
    if not hasattr(model, "sources_"):
        assert_allclose(model.eigenvalues_, measured, atol=1e-6)
    assert_allclose(
        model.set_params(n_components=3, weighting="unit").fit_transform(X), F[:, :3], atol=1e-9
    )


def test_the_columns_are_the_principal_components_of_gram():
    pca = clone(PCA).set_params(weighting="unit").fit(X)
    mass = neighbour_pairs(X).sum(axis=1)
    centring = np.eye(300) - mass
    root = np.sqrt(mass)[:, None]
    variances, vectors = np.linalg.eigh(root * (centring @ pca.gram(X) @ centring.T) * root.T)
    assert_allclose(pca.eigenvalues_, variances[::-1][:8], atol=1e-8)
    assert_allclose(np.abs(pca.transform(X)), np.abs(vectors[:, ::-1][:, :8] / root), atol=1e-5)
    posterior = pca.posterior(X)
    loadings = pca.transform(X).T * mass @ posterior / np.sqrt(mass @ posterior)
    assert_allclose(
        pca.source_components_, loadings / np.linalg.norm(loadings, axis=1)[:, None], atol=1e-6
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [3, 70, 300])
def test_the_plain_kernel_is_its_formula(width, container):
    rows = np.round(rng.normal(size=(40, width)), 1)
    centred, ranks = rows - rows.mean(axis=0), (stats.rankdata(rows, axis=0) - 0.5) / 40 - 0.5
    squares = cdist(rows, rows, "sqeuclidean")
    steps = np.sqrt(cdist(ranks, ranks, "sqeuclidean") + 1e-6)
    steps = cdist(ranks, ranks, "cityblock") if width == 3 else steps
    parts = [centred @ centred.T, np.exp(-2 * squares / np.median(squares[squares > 0]))]
    parts += [ranks @ ranks.T, np.exp(-steps / steps.mean())] * (width < 300)
    shares = (0.7, 0.5, 0.4, 0.4)[: len(parts)]
    expected = np.average([K / (np.diag(K).mean() - K.mean()) for K in parts], 0, shares)
    given, view = Coordinates(container(rows)), Linear()
    plain = plain_geometry(given, np.arange(40), view, Ranks(view, given) if width < 300 else None)
    assert_allclose(plain.metric(), expected, atol=1e-5)
    assert_allclose(plain(rows) + plain.shift, expected, atol=1e-5)


def test_a_small_share_tends_to_the_directions_of_the_slow_functions():
    basis = clone(BASIS).set_params(n_landmarks=300)
    slow = basis.set_params(n_components=80, blend=0).fit_transform(X)
    slow /= np.linalg.norm(slow, axis=1, keepdims=True)
    F = basis.set_params(n_components=3, blend=1e-6).fit_transform(X)
    assert np.linalg.lstsq(np.c_[slow, np.ones(300)], F)[1].max() < 1e-6 * (F**2).sum()


@closed_forms
@pytest.mark.parametrize("width", [3, 20, 300])
def test_a_small_fit_has_256_good_columns_from_few_landmarks(model, width):
    rows = np.random.default_rng(0).normal(size=(600, width))
    model = clone(model).set_params(n_components=256, weighting="unit")
    F = model.fit_transform(rows)
    assert model._fit.basis.features.parts[0].n_features <= 180
    assert F.shape == (600, 256)
    if width <= 50:
        assert_allclose(F.T * neighbour_pairs(rows).sum(axis=1) @ F, np.eye(256), atol=1e-5)


def test_the_landmarks_of_a_small_fit_depend_on_neither_order_nor_copies():
    counts = np.random.default_rng(0).integers(0, 4, 300)
    copies = np.random.default_rng(0).permutation(np.repeat(X, counts, axis=0))
    expected = clone(BASIS).fit_transform(X, sample_weight=counts)
    assert_allclose(clone(BASIS).fit(copies).transform(X), expected, atol=1e-5)


@pytest.mark.parametrize(("kernel", "n"), [("rbf", 700), ("graph", 1400)])
def test_a_small_fit_still_follows_two_spirals(kernel, n):
    rng = np.random.default_rng(0)
    turn, y = 6 * np.pi * rng.random(n) ** 0.5, rng.integers(2, size=n)
    rows = turn[:, None] * np.c_[np.cos(turn + np.pi * y), np.sin(turn + np.pi * y)]
    basis = clone(BASIS).set_params(n_components=32, kernel=kernel)
    Z = basis.fit_transform(rows + rng.normal(0, 0.1, (n, 2)))
    assert RidgeClassifier().fit(Z[:60], y[:60]).score(Z[60:], y[60:]) > 0.82


def test_fifty_labels_of_the_digits_give_the_accuracy_that_a_release_promised():
    digits, y = load_digits(return_X_y=True)
    Z = PositivePairEigenbasis(128, random_state=0).fit_transform(digits)
    assert TruncatedRidgeClassifierCV().fit(Z[:50], y[:50]).score(Z[50:], y[50:]) > 0.9


def test_n_landmarks_gives_a_small_fit_more_columns():
    basis = clone(BASIS).set_params(n_components=280)
    with pytest.warns(DimensionWarning, match="larger n_landmarks"):
        basis.fit(X)
    assert basis.set_params(n_landmarks=600).fit(X).n_components_ == 280


@pytest.mark.parametrize("width", [3, 70, 300])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_the_plain_kernel_is_the_same_in_float32(width, scale):
    rows = (np.random.default_rng(0).normal(size=(60, width)) * scale).astype(np.float32)
    rows[-1, 0] = 3e38
    step, usual = ColumnStep.fit(rows[:40]), Coordinates(rows[:40])
    kernel = plain_geometry(usual, np.arange(30), step, Ranks(step, usual) if width < 300 else None)
    fast, exact = (kernel.of(Coordinates(rows, dtype=dtype)) for dtype in (np.float32, np.float64))
    assert fast.dtype == (np.float32 if scale == 1 else np.float64)
    assert_allclose(fast, exact, atol=3e-4)


def test_a_full_blend_ignores_the_slow_functions():
    basis = clone(BASIS).set_params(blend=1)
    assert_allclose(basis.fit_transform(X), basis.set_params(regularization=50).fit_transform(X))


@every_estimator
def test_irrelevant_categories_do_not_ruin_a_regression(model):
    numbers, y = make_friedman1(600, 5, noise=0.5, random_state=0)
    rows = np.c_[
        stats.zscore(numbers), stats.zscore(np.random.default_rng(0).random((600, 3)) > 0.5)
    ]

    def score(Z):
        return (
            RidgeCV(np.logspace(-2, 2, 9) * Z.var(axis=0).sum())
            .fit(Z[:60], y[:60])
            .score(Z[60:], y[60:])
        )

    model = clone(model).set_params(n_components=64)
    assert score(model.fit_transform(rows)) > score(rows) - 0.1


@closed_forms
@pytest.mark.parametrize("way", ["sparse", "shuffled", "torch", "repeated"])
def test_other_forms_of_the_same_rows_give_the_same_columns(model, way):
    model = clone(model).set_params(landmarks=X[::5])
    expected = model.fit_transform(X)
    rows = {
        "sparse": sparse.csr_array(X),
        "shuffled": rng.permutation(X),
        "repeated": np.tile(X, (3, 1)),
    }
    model.set_params(device="cpu" if way == "torch" else None).fit(rows.get(way, X))
    assert_allclose(model.transform(X), expected, atol=1e-5)


def test_chunks_and_blocks_give_the_one_shot_result_on_the_same_pairs():
    groups = np.arange(300) // 2
    whole = clone(BASIS).set_params(pairs=GroupPairs(), blend=0.5, landmarks=X[::10])
    expected, stream = whole.fit_transform(X, groups=groups), clone(whole)
    for rows in np.split(np.arange(300), [2, 100, 104]):
        stream = pickle.loads(pickle.dumps(stream.partial_fit(X[rows], groups=groups[rows])))
    assert_allclose(stream.transform(X), expected, atol=1e-6)
    assert_allclose(
        whole.fit(da.from_array(X, chunks=75), groups=groups).transform(X), expected, atol=1e-6
    )


@closed_forms
@pytest.mark.parametrize("way", ["fit", "stream", "dask"])
def test_a_sample_of_many_rows_is_bounded_and_fair(model, way, tune):
    rows = np.random.default_rng(1).normal(size=(3000, 3)) * [3, 2, 1]
    rows[1500:, 1] += 4  # The later chunks differ, so a sample of the first would not do.
    model = clone(model).set_params(n_components=3, landmarks=rows[::30], n_landmarks=100)
    expected = model.fit_transform(rows)
    tune("SAMPLE_ROWS", 800)
    model = clone(model)
    if way == "stream":
        for chunk in np.split(rows, 3):
            model.partial_fit(chunk)
    else:
        model.fit(da.from_array(rows, chunks=1000) if way == "dask" else rows)
    assert model._model().stream.moments.sample.views.shape[0] in (799, 800)
    assert subspace_score(model.transform(rows), expected) > 0.85
    assert np.triu(alignment_matrix(*[model.transform(rows)] * 2), 1).max() < 0.04


@pytest.mark.parametrize("pairs", [GroupPairs(), GaussianNoise(1.0)], ids=repr)
def test_real_pairs_can_be_blended_and_their_eigenvalues_hold(pairs):
    basis = clone(BASIS).set_params(pairs=pairs, blend=0.5, n_landmarks=100, n_views=4)
    measured = pair_discrepancy(basis.fit(X, groups=GROUPS), X, groups=GROUPS, random_state=0)
    assert_allclose(measured.discrepancy, 2 - 2 * basis.eigenvalues_, atol=0.15)


def test_a_sample_of_pairs_is_unbiased(tune):
    tune("SAMPLE_ROWS", 12)
    weight, totals = np.arange(1.0, 21), np.zeros(20)
    ids, ends = np.arange(21.0)[:, None], np.c_[np.arange(20), np.arange(1, 21)]
    for _ in range(3000):
        a, b = (
            PairSample.of(ids, ends[part], weight[part], rng) for part in (slice(8), slice(8, 20))
        )
        both = a + b
        totals[both.views[both.ends[:, 0], 0].astype(int)] += both.mass
    assert_allclose(totals[4:] / 3000, weight[4:], rtol=0.15)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"blend": 1.5}, r"blend must be a number in \[0, 1\]"),
        ({"blend": "half"}, "blend must be 'auto' or a number"),
        ({"blend": 0.5, "kernel": "precomputed"}, "X does not hold points"),
    ],
)
def test_a_blend_that_cannot_be_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        PositivePairEigenbasis(**params).fit(X @ X.T)


@closed_forms
@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_few_rows_among_many_copies_are_not_lost(model, in_chunks):
    rows, model = np.vstack([X[:20], np.zeros((20_000, 4))]), clone(model)
    for chunk in np.array_split(rows, 5 if in_chunks else 1):
        model.partial_fit(chunk)
    assert np.linalg.matrix_rank(model.transform(rows[:21]), 1e-3) == 8


def test_a_dense_chunk_leaves_the_sample_of_a_sparse_stream_sparse():
    rows = sparse.random_array((200, 5000), density=0.004, format="csr", random_state=0)
    basis = clone(BASIS).set_params(n_landmarks=20).partial_fit(rows[:190])
    assert len(pickle.dumps(basis.partial_fit(rows[190:].toarray()))) < 200 * 5000


@pytest.mark.parametrize(
    ("cls", "params"),
    [
        (PositivePairEigenbasis, {"kernel_params": {"gamma": 0.3}}),
        (PositivePairEigenbasis, {"kernel": "laplacian"}),
        (PositivePairEigenbasis, {"center": False}),
        (PositivePairEigenbasis, {"regularization": 0}),
        (PositivePairEigenbasis, {"pairs": NeighborPairs(mutual=True, metric="euclidean")}),
        (ContrastiveKernelPCA, {"center": False}),
        (ContrastiveKernelPCA, {"kernel": "rbf"}),
        (NeuralContrastiveKernel, {"head": "linear", "max_steps": 10}),
    ],
    ids=str,
)
def test_no_other_parameter_turns_the_hedge_off(cls, params):
    # Neighbours share the categories, which say nothing of the target.
    rng = np.random.default_rng(0)
    rows = np.c_[3 * rng.integers(2, size=(600, 6)), rng.normal(size=(600, 2))]
    with warnings.catch_warnings(action="ignore", category=PairsWarning):
        model = cls(200, random_state=0, **params).fit(rows)
    F, y = model.transform(rows), rows[:, 6] - rows[:, 7]
    assert model.blend_ >= 0.72
    assert RidgeCV().fit(F[:100], y[:100]).score(F[100:], y[100:]) > 0.9


@pytest.mark.parametrize("cls", [PositivePairEigenbasis, ContrastiveKernelPCA])
@pytest.mark.parametrize("width", [5, 50, 300])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_plain_geometry_runs_on_the_device(cls, width, device, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(200, width)) * 0.9 ** np.arange(width)
    rows[3, 0], rows[:, 1] = 1e9, 0
    expected = cls(4, random_state=0).fit_transform(rows)
    model, seen, call = cls(4, random_state=0, device=device).fit(rows), set(), Kernel.__call__

    def record(kernel, between, *factor):
        seen.add((kernel.shape, between.A.values.device.type))
        return call(kernel, between, *factor)

    monkeypatch.setattr(Kernel, "__call__", record)
    assert_allclose(model.transform(rows), expected, atol=1e-5)
    assert {("linear", device), ("Gaussian", device)} <= seen
