"""Large input stays within bounded memory, and what cannot fit is refused before allocating."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    LeadingComponents,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
)
from contrastive_sklearn._compute import chunks
from contrastive_sklearn.augment import FeatureMasking, GaussianNoise
from contrastive_sklearn.pairs import GroupPairs, NeighborPairs, TemporalPairs, sample_pairs
from contrastive_sklearn.semi_supervised import FewLabelClassifier

MB = 2**20


@contextmanager
def allocates_under(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_defaults_build_no_matrix_of_rows_by_rows_or_by_landmarks(make_closed_form):
    X = np.random.default_rng(0).standard_normal((80_000, 10), dtype=np.float32)
    # The smallest such matrix is that of 1,000 landmarks in float32.
    with allocates_under(0.8 * 4 * len(X) * 1000):
        Z = make_closed_form(64).fit_transform(X)
    assert Z.shape == (80_000, 64)
    assert np.isfinite(Z).all()


def test_predict_builds_no_matrix_of_rows_by_classes():
    rng, y = np.random.default_rng(0), np.arange(60_000) % 100
    X = rng.normal(size=(100, 4))[y] + 0.01 * rng.normal(size=(len(y), 4))
    model = FewLabelClassifier(random_state=0, n_jobs=1).fit(X[:200], y[:200])
    with config_context(working_memory=16), allocates_under(0.5 * 8 * len(X) * 100):
        predicted = model.predict(X)
    assert np.mean(predicted == y) > 0.99


def test_a_read_only_memmap_is_never_copied_whole(make_closed_form, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2)) @ rng.normal(size=(2, 400))
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    basis = make_closed_form(2, n_landmarks=20)
    with config_context(working_memory=2), allocates_under(X.nbytes):
        Z = basis.fit_transform(mapped)
        assert_array_equal(LeadingComponents(2).fit_transform(mapped), X[:, :2])
    assert_allclose(Z, basis.transform(X), atol=1e-8)


@pytest.fixture(scope="module")
def documents():
    """200 rows of 50,000 columns, in four topics with a hundred words each."""
    rng = np.random.default_rng(0)
    words = (rng.integers(100, size=(200, 20)) * 4 + np.arange(200)[:, None] // 50) * 125
    words[:, 0] = 1
    layout = rng.random(words.size) + 1, words.ravel(), np.arange(201) * 20
    return sparse.csr_matrix(layout, shape=(200, 50_000))  # With some entries repeated.


@pytest.mark.parametrize(
    "estimator",
    [
        PositivePairEigenbasis(3),
        PositivePairEigenbasis(3, kernel="linear", pairs=NeighborPairs(metric="cosine")),
        PositivePairEigenbasis(3, pairs=FeatureMasking(0.3), n_views=2, n_landmarks=100),
        PositivePairEigenbasis(3, kernel="cosine", pairs=TemporalPairs()),
        ContrastiveKernelPCA(3),
    ],
    ids=["default", "cosine-neighbors", "masking", "temporal", "pca"],
)
def test_wide_sparse_rows_are_never_dense_at_once(estimator, documents, monkeypatch):
    sizes = [0]
    for cls in (sparse.csr_matrix, sparse.csr_array):

        def toarray(self, *args, original=cls.toarray, **kwargs):
            sizes.append(np.prod(self.shape))
            return original(self, *args, **kwargs)

        monkeypatch.setattr(cls, "toarray", toarray)
    Z = estimator.set_params(random_state=0).fit_transform(documents)
    estimator.score(documents)
    assert max(sizes) < 20 * 50_000
    topics = Z.reshape(4, 50, 3)
    assert topics.var(axis=1).sum(axis=1).mean() < 0.5 * Z.var(axis=0).sum()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_sparse_neighbors_are_exact(metric, documents):
    dense = documents[:, np.unique(documents.indices)].toarray()
    nearest = NearestNeighbors(n_neighbors=1, metric=metric).fit(dense).kneighbors()[1][:, 0]
    keys = documents[:, [1]].toarray()[:, 0]
    a, b = sample_pairs(NeighborPairs(1, metric=metric), documents, n_pairs=3000, random_state=0)
    drawn = zip(*(m[:, [1]].toarray()[:, 0] for m in (a, b)), strict=True)
    assert set(map(frozenset, drawn)) == set(map(frozenset, zip(keys, keys[nearest], strict=True)))


def test_a_group_of_50_000_rows_is_never_written_out_as_pairs(make_paired):
    groups = np.arange(60_000) >= 50_000
    X = np.random.default_rng(0).normal(size=(60_000, 2)) + 8 * groups[:, None]
    with allocates_under(100 * MB):
        basis = make_paired(1, pairs=GroupPairs(), n_landmarks=20).fit(X, groups=groups)
    f = basis.set_params(weighting="unit").transform(X)[:, 0]
    # The indicator of a sixth of the rows, at unit variance.
    assert abs(f[groups].mean()) == pytest.approx(np.sqrt(5), abs=0.2)


@pytest.fixture
def one_gibibyte(monkeypatch):
    monkeypatch.setattr(chunks, "_memory_limit", lambda: 2**30)


@pytest.mark.usefixtures("one_gibibyte")
@pytest.mark.parametrize(
    ("estimator", "remedy"),
    [
        (PositivePairEigenbasis(kernel="rbf", n_landmarks=10**6), "Lower n_landmarks"),
        (PositivePairEigenbasis(n_landmarks=10**9, pairs=GaussianNoise(1)), "Lower n_landmarks"),
        (PositivePairEigenbasis(landmarks=np.zeros((10**4, 1))), "Lower n_landmarks"),
        (PositivePairEigenbasis(kernel="discrete", pairs=TemporalPairs()), "Merge rare states"),
        (PositivePairEigenbasis(pairs=NeighborPairs(10**4), n_landmarks=9), "Lower n_neighbors"),
        (ContrastiveKernelPCA(10**6, blend=0), "Lower n_components"),
        (ContrastiveKernelPCA(n_landmarks=10**6, pairs=GaussianNoise(1)), "Lower n_landmarks"),
        (NeuralContrastiveKernel(n_landmarks=10**6), "Lower n_landmarks"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_fit_that_cannot_fit_is_refused_with_its_size(estimator, remedy):
    with (
        allocates_under(20 * MB),
        pytest.raises(ValueError, match=f"would need [0-9,.]+ GiB.*has 1.0 GiB.*{remedy}"),
    ):
        estimator.fit(np.arange(10_000.0)[:, None])


@pytest.mark.usefixtures("one_gibibyte")
def test_a_result_that_cannot_fit_is_refused(X):
    pca = ContrastiveKernelPCA(50, pairs=GaussianNoise(1.0), n_views=2, random_state=0).fit(X)
    many = np.broadcast_to(np.int8(1), (10**7, 4))
    with allocates_under(20 * MB):
        for method, what in [
            ("transform", "Features"),
            ("posterior", "posterior"),
            ("gram", "Gram"),
        ]:
            with pytest.raises(ValueError, match=f"{what}.*would need"):
                getattr(pca, method)(many)
        with pytest.raises(ValueError, match=r"would need.*Lower n_transform_views"):
            pca.set_params(n_transform_views=10**9).transform(X)
        with pytest.raises(ValueError, match=r"would need.*Lower n_pairs"):
            sample_pairs(None, X, n_pairs=10**9)


def test_too_many_sources_give_a_subset_and_a_warning(X):
    pca = ContrastiveKernelPCA(2, pairs=GaussianNoise(1.0), n_landmarks=50, random_state=0)
    with pytest.warns(UserWarning, match="a random 50 rows are used"):
        assert len(pca.fit(X).sources_) == 50
    assert_array_equal(pca.fit(np.tile(X[:40], (3, 1))).sources_, X[:40])
