import pickle
from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
    compact,
)
from contrastive_sklearn._linalg import IdSums
from contrastive_sklearn.augment import FiniteAugmenter, GaussianNoise
from contrastive_sklearn.decomposition import MomentPass, _nuisance
from contrastive_sklearn.diagnostics import PositivePairChain
from contrastive_sklearn.exceptions import PairsWarning
from contrastive_sklearn.pairs import GroupPairs

GROUPS = np.arange(600) // 2


def batches(ids, seed=0):
    """Return replicates whose column 0 is a signal, and whose column 1 mostly follows the id."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(ids), 4)) * [0.3, 0.1, 1, 1]
    X[:, 0] += np.repeat(rng.normal(size=len(ids) // 2), 2)
    X[:, 1] += np.linspace(-3, 3, ids.max() + 1)[ids]
    return X


IDS = np.arange(600) // 150
X = batches(IDS)


def explained(Z, ids):
    """Return the share of the columns' total variance that lies between the ids."""
    return pd.DataFrame(Z).groupby(ids).transform("mean").var().sum() / Z.var(axis=0, ddof=1).sum()


def basis(**options):
    defaults = {"pairs": GroupPairs(), "landmarks": X[::15], "nuisance_penalty": 20}
    return PositivePairEigenbasis(3, random_state=0, **defaults | options)


def output(ids, rows=X, **arguments):
    return basis().fit(rows, groups=GROUPS, nuisance=ids, **arguments).transform(X)


def test_it_adds_the_covariance_of_the_means_to_the_roughness(monkeypatch):
    between = IdSums.between
    monkeypatch.setattr(IdSums, "between", lambda sums: (between(sums)[0], 0.0))  # No chance level.
    model = basis(kernel="linear", landmarks=None, regularization=0, weighting="unit")
    # Heavy rows also pair with themselves, which makes L the covariance within the groups.
    model.set_params(nuisance_penalty=0.5)
    model.fit(X, groups=GROUPS, nuisance=IDS, sample_weight=np.full(600, 1e9))
    centred = X - X.mean(axis=0)
    own, shared = (pd.DataFrame(centred).groupby(g).transform("mean").values for g in (GROUPS, IDS))
    C, L, B = (A.T @ A / 600 for A in (centred, centred - own, shared))
    V = linalg.eigh(L + 0.5 * B, C)[1][:, :3]
    assert_allclose(abs(model.transform(X)), abs(centred @ V), atol=1e-5)
    assert_allclose(model.eigenvalues_, 1 - np.diag(V.T @ L @ V), atol=1e-6)


def test_an_exact_kernel_reports_each_columns_true_invariance():
    table = np.random.default_rng(0).dirichlet(np.full(6, 0.3), size=5)
    sources = np.repeat(np.arange(5), 40)[:, None]
    model = ContrastiveKernelPCA(3, pairs=FiniteAugmenter(table), random_state=0)
    model.set_params(nuisance_penalty=20).fit(sources, nuisance=sources < 2)
    chain, states = PositivePairChain(np.full(5, 0.2), table), np.arange(6)[:, None]
    F = model.set_params(weighting="unit").transform(states)
    scaled = model.set_params(weighting="sqrt_eigenvalue").transform(states)
    assert_allclose(F.T * chain.marginal @ F, np.eye(3), atol=1e-8)
    assert_allclose(chain.marginal @ scaled**2, np.diag(F.T @ chain.joint @ F), atol=1e-8)
    assert_allclose(np.linalg.norm(model.source_components_, axis=1), 1)


@pytest.mark.parametrize(
    "model",
    [
        basis(),
        basis(center=False),
        basis(blend=0.5, n_landmarks=60),
        PositivePairEigenbasis(3, n_landmarks=60),
        PositivePairEigenbasis(3, n_landmarks=60, blend=1),
        ContrastiveKernelPCA(3, n_landmarks=60),
        ContrastiveKernelPCA(3, n_landmarks=60, blend=0),
        ContrastiveKernelPCA(3, pairs=GroupPairs(), kernel="rbf", n_landmarks=60),
        ContrastiveKernelPCA(3, pairs=GaussianNoise(0.7), landmarks=X[::6], n_views=4),
        NeuralContrastiveKernel(3, pairs=GroupPairs(), max_steps=20, n_landmarks=60),
        NeuralContrastiveKernel(3, max_steps=20, n_landmarks=60),
    ],
)
def test_new_rows_no_longer_show_their_ids(model):
    shares = []
    for penalty in (None, 20):
        model = clone(model).set_params(nuisance_penalty=penalty, random_state=0)
        model.fit(X, groups=GROUPS, nuisance=IDS)
        shares.append(explained(model.transform(batches(IDS, seed=1)), IDS))
    assert shares[0] > 0.4
    assert shares[1] < 0.1


def test_without_a_penalty_the_ids_change_nothing():
    expected = basis(nuisance_penalty=None).fit(X, groups=GROUPS).transform(X)
    for penalty, ids in [(None, IDS), (0, IDS), (0, None)]:
        model = basis(nuisance_penalty=penalty).fit(X, groups=GROUPS, nuisance=ids)
        assert_array_equal(model.transform(X), expected)


def test_ids_of_any_type_and_sparse_rows():
    expected = output(IDS)
    dates = np.datetime64("2020-01-01") + IDS
    for ids in [
        [f"batch {i}" for i in IDS],
        pd.Categorical(IDS / 3),
        pd.DataFrame({"day": dates}),
        pd.Series(dates).dt.tz_localize("UTC"),
        np.array([1, "1", 2.5, b"x"], dtype=object)[IDS],
    ]:
        assert_allclose(output(ids), expected, atol=1e-7)
    assert_allclose(output(IDS, sparse.csr_array(X)), expected, atol=1e-5)


def test_rows_without_an_id_or_a_weight_are_not_an_id():
    is_last = IDS == 3
    expected = output(np.where(is_last, np.nan, IDS))
    assert_allclose(output(pd.Series(IDS, dtype="string").mask(is_last)), expected, atol=1e-7)
    assert not np.allclose(output(IDS), expected, atol=0.01)
    kept = basis().fit(X[:450], groups=GROUPS[:450], nuisance=IDS[:450])
    assert_allclose(output(IDS, sample_weight=~is_last), kept.transform(X), atol=1e-6)


@pytest.mark.parametrize("order", [np.arange(600), np.argsort(GROUPS % 7, kind="stable")])
def test_streams_and_dask_match_one_fit(order):
    ids = np.where(GROUPS < 5, np.nan, IDS)
    expected, model = output(ids), basis()
    for rows in np.split(order, [2, 10, 140, 400]):
        # A chunk without missing values holds its ids as integers.
        own = ids[rows] if np.isnan(ids[rows]).any() else IDS[rows]
        model = pickle.loads(
            pickle.dumps(model.partial_fit(X[rows], groups=GROUPS[rows], nuisance=own))
        )
    assert_allclose(model.transform(X), expected, atol=1e-6)
    assert_allclose(output(ids, da.from_array(X, chunks=99)), expected, atol=1e-6)


def test_a_blend_sees_the_ids_of_every_chunk_and_block(tune):
    tune("SAMPLE_ROWS", 400)
    model = basis(blend=0.7, n_landmarks=40)
    spread = clone(model).fit(da.from_array(X, chunks=200), groups=GROUPS, nuisance=IDS)
    for rows in np.split(np.arange(600), 4):
        model.partial_fit(X[rows], groups=GROUPS[rows], nuisance=IDS[rows])
    assert model._fit.stream.id_sample.views.shape == (400, 4)
    assert explained(model.transform(X), IDS) < 0.05
    assert explained(spread.transform(X), IDS) < 0.05
    assert compact(model)._fit.stream is None


@pytest.mark.parametrize("blend", [0, 0.5])
def test_many_small_ids_take_bounded_room(blend, tune):
    tune("NUISANCE_IDS", 300)
    # An id holds four groups, so it explains a quarter of the signal by chance.
    ids, groups = np.arange(4000) // 8, np.arange(4000) // 2
    rows, model = batches(ids), basis(blend=blend, n_landmarks=40)
    for chunk in np.split(np.arange(4000), 4):
        model.partial_fit(rows[chunk], groups=groups[chunk], nuisance=ids[chunk])
    assert len(model._fit.stream.id_sums.keys) == 300
    with_signal, with_ids = abs(np.corrcoef(model.transform(rows).T, rows[:, :2].T)[3:, :3])
    assert with_signal.max() > 0.8
    assert with_ids.max() < 0.3


def test_ids_that_explain_nothing_leave_the_columns():
    plain = basis(nuisance_penalty=None).fit(X, groups=GROUPS).transform(X)
    unrelated = output(np.random.default_rng(0).permutation(300)[GROUPS] // 3)
    assert np.corrcoef(plain[:, 0], unrelated[:, 0])[0, 1] > 0.99


def test_a_routed_search_repeats_only_the_solve(monkeypatch, tmp_path):
    counts = Counter()
    for cls, name in [(MomentPass, "run"), (_nuisance, "measure")]:
        original = getattr(cls, name)

        def counted(*arguments, name=name, original=original, **options):
            counts[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(cls, name, counted)
    steps = [("basis", basis(memory=tmp_path).set_params(n_components=1)), ("model", Ridge())]
    grid = {"basis__nuisance_penalty": [None, 10, 20]}
    order = np.argsort(GROUPS % 2, kind="stable")
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(Pipeline(steps), grid, cv=2, refit=False)
        search.fit(X[order], X[order, 0], groups=GROUPS[order], nuisance=IDS[order])
    assert counts == {"run": 2, "measure": 2}
    scores = search.cv_results_["mean_test_score"]
    assert scores[0] < 0.1 < 0.8 < scores[1:].min()


def test_what_cannot_work_says_why():
    for ids, message in [
        (None, r"needs `nuisance`.*<step>__nuisance"),
        (IDS[:5], "one entry for each"),
        (np.arange(600), "missing or occurs once"),
        (GROUPS, "in one group"),
        ([None] * 600, "missing or occurs once"),
    ]:
        with pytest.raises(ValueError, match=message):
            output(ids)
    with pytest.warns(PairsWarning, match="same `nuisance` id"):
        output(np.zeros(600))
    for model, message in [
        (basis(nuisance_penalty=-1), "nuisance_penalty must be a number"),
        (basis(kernel=ContrastiveKernelPCA(nuisance_penalty=1)), "Set it on the estimator"),
        (NeuralContrastiveKernel(nuisance_penalty=1, output="embedding"), "output='components'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, groups=GROUPS, nuisance=IDS)
