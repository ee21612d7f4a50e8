import pickle
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from contrastive_sklearn import ContrastiveKernelPCA, PositivePairEigenbasis
from contrastive_sklearn._utils import cache
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.decomposition import Fit, MomentPass, _blend
from contrastive_sklearn.exceptions import CacheWarning
from contrastive_sklearn.kernels import Nystrom
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, NeighborPairs, Rows

X, y = (part[:240] for part in load_digits(return_X_y=True))
GAMMA = 1e-3


def kernel_with_a_global(A, B):
    return rbf_kernel(A, B, gamma=GAMMA)


@pytest.fixture
def solves(monkeypatch):
    calls, original = [], Fit._slow_functions
    monkeypatch.setattr(Fit, "_slow_functions", lambda fit: calls.append(fit) or original(fit))
    return calls


@pytest.fixture
def stages(monkeypatch):
    """Count the runs of the stages before the solve."""
    counts = Counter()
    hooks = {
        "links": (NeighborPairs, "_links"),
        "map": (Nystrom, "__init__"),
        "moments": (MomentPass, "run"),
    }
    for stage, (cls, name) in hooks.items():
        original = getattr(cls, name)

        def counted(*arguments, stage=stage, original=original, **options):
            counts[stage] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(cls, name, counted)
    return counts


def search(basis, **options):
    pipeline = Pipeline([("basis", basis), ("model", RidgeClassifier())])
    grid = {"basis__n_components": [2, 4, 8, 16], "model__alpha": [0.1, 10, 1000]}
    return GridSearchCV(pipeline, grid, cv=3, **options).fit(X, y).cv_results_["mean_test_score"]


@pytest.mark.parametrize("cls", [PositivePairEigenbasis, ContrastiveKernelPCA])
def test_a_search_decomposes_once_a_fold(cls, solves, tmp_path):
    cached = search(cls(memory=tmp_path, random_state=0))
    assert len(solves) == 4
    assert_array_equal(cached, search(cls(random_state=0)))


@pytest.mark.parametrize("seed", [0, None])
def test_each_stage_is_reused_while_its_own_settings_stay(stages, solves, seed, tmp_path):
    basis = PositivePairEigenbasis(4, n_landmarks=100, blend=0, memory=tmp_path, random_state=seed)
    basis.set_params(kernel="rbf")
    for params in [{}, {"regularization": 1}, {"center": False}]:
        basis.set_params(**params).fit(X)
    assert (stages, len(solves)) == ({"links": 1, "map": 1, "moments": 1}, 3)
    basis.set_params(kernel_params__gamma=1e-3).fit(X)
    assert (stages, len(solves)) == ({"links": 1, "map": 2, "moments": 2}, 4)
    fresh = clone(basis).set_params(memory=None, random_state=basis._fit.seed)
    assert_array_equal(basis.transform(X), fresh.fit_transform(X))


def test_a_cached_blend_equals_a_fresh_one_and_finds_its_geometry_once(tmp_path, monkeypatch):
    basis = PositivePairEigenbasis(4, n_landmarks=100, random_state=0)
    settings = [{}, {"regularization": 1}, {"blend": 0.3}, {"n_components": 2}]
    fresh = [clone(basis).set_params(**params).fit(X) for params in settings]
    basis.set_params(memory=tmp_path).fit(X)
    monkeypatch.setattr(_blend, "plain_geometry", None)
    for params, expected in zip(settings, fresh, strict=True):
        cached = clone(basis).set_params(**params).fit(X)
        assert_allclose(cached.transform(X), expected.transform(X), atol=1e-9)
        assert len(pickle.dumps(cached)) < 1.02 * len(pickle.dumps(expected))


def test_links_of_a_gram_matrix_are_not_taken_for_those_of_its_rows(tmp_path):
    gram = X @ X.T
    basis = PositivePairEigenbasis(3, n_landmarks=30, memory=tmp_path, random_state=0).fit(gram)
    cached = basis.set_params(kernel="precomputed").fit_transform(gram)
    assert_array_equal(cached, basis.set_params(memory=None).fit_transform(gram))


def test_weights_and_the_packages_code_count_in_the_key(solves, tmp_path, monkeypatch):
    basis = PositivePairEigenbasis(4, n_landmarks=40, memory=tmp_path, random_state=0)
    before = basis.fit_transform(X)
    assert not np.allclose(basis.fit_transform(X, sample_weight=y + 1), before)
    monkeypatch.setattr(cache, "_source_checksum", lambda: "another release")
    assert_array_equal(basis.fit_transform(X), before)
    assert len(solves) == 3


def test_later_stages_follow_a_stage_that_comes_out_differently(tmp_path, monkeypatch):
    basis = PositivePairEigenbasis(4, n_landmarks=40, memory=tmp_path, random_state=0)
    basis.set_params(kernel="rbf").fit(X)
    for path in tmp_path.rglob("output.pkl"):
        if b"nystrom" in path.read_bytes():
            path.unlink()
    monkeypatch.setattr(Rows, "_sample", lambda rows, n, rng: (np.arange(len(rows))[:n], None))
    expected = clone(basis).set_params(memory=None).fit_transform(X)
    assert_array_equal(basis.fit_transform(X), expected)


def test_two_workers_share_a_cache(tmp_path):
    shared = search(PositivePairEigenbasis(memory=str(tmp_path), random_state=0), n_jobs=2)
    assert_array_equal(shared, search(PositivePairEigenbasis(memory=tmp_path, random_state=0)))


def test_the_key_holds_what_matters_and_nothing_else(solves, tmp_path):
    basis = PositivePairEigenbasis(4, pairs=GaussianNoise(3.0), n_landmarks=40, n_views=2)
    basis.set_params(memory=tmp_path).fit(X)
    basis.set_params(n_components=6, weighting=np.exp, n_transform_views=2).fit(X, y)
    assert (len(solves), basis.n_components_) == (1, 6)
    basis.set_params(pairs__scale=4.0).fit(X)
    basis.fit(X[::-1])
    basis.set_params(pairs=GroupPairs(), n_transform_views=None).fit(X, groups=y)
    basis.fit(X, groups=y // 2)
    basis.set_params(pairs=LabelPairs()).fit(X, y)
    basis.fit(X, y // 2)
    assert len(solves) == 7


class KernelObject:
    def __call__(self, A, B):
        return kernel_with_a_global(A, B)


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": kernel_with_a_global},
        {"kernel": KernelObject()},
        {"kernel": KernelObject().__call__},
        {"kernel": partial(kernel_with_a_global)},
        {"kernel": lambda A, B: kernel_with_a_global(A, B)},
        {"pairs": NeighborPairs(space=FunctionTransformer(lambda Z: np.sin(1e3 * GAMMA * Z)))},
    ],
)
def test_edited_user_code_is_never_stale(params, tmp_path, monkeypatch):
    basis = PositivePairEigenbasis(4, n_landmarks=50, memory=tmp_path, random_state=0, **params)
    found = []
    for gamma in (1e-3, 1e-4):
        monkeypatch.setattr(sys.modules[__name__], "GAMMA", gamma)
        with pytest.warns(CacheWarning, match="whose changes the cache cannot see"):
            found.append(basis.fit_transform(X))
    assert not np.allclose(*found)
    assert_array_equal(found[1], basis.set_params(memory=None).fit_transform(X))


def test_a_librarys_function_is_cached(solves, tmp_path):
    basis = PositivePairEigenbasis(4, kernel=rbf_kernel, kernel_params={"gamma": GAMMA})
    basis.set_params(memory=tmp_path).fit(X).fit(X)
    assert len(solves) == 1


@pytest.mark.filterwarnings("ignore:.*Exception while loading")
@pytest.mark.parametrize("damage", ["truncate", "overwrite"])
def test_a_damaged_file_is_recomputed(damage, solves, tmp_path):
    basis = PositivePairEigenbasis(4, memory=tmp_path, random_state=0)
    expected = basis.fit_transform(X)
    for path in tmp_path.rglob("output.pkl"):
        content = path.read_bytes()
        rest = b"" if damage == "truncate" else bytes(800) + content[5800:]
        path.write_bytes(content[:5000] + rest)
    assert_array_equal(basis.fit_transform(X), expected)
    assert len(solves) == 2


def test_a_hit_repeats_the_warnings(tmp_path):
    basis = ContrastiveKernelPCA(2, pairs=GaussianNoise(0.01), n_views=2, memory=tmp_path)
    for _ in range(2):
        with pytest.warns(UserWarning) as caught:  # noqa: PT030
            basis.fit(X[:20])
        assert "Views identify their source" in str(caught[0].message)
