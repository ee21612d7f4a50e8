import pickle
import sys

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

import contrastive_sklearn as cs
from contrastive_sklearn.diagnostics import diagnose, pair_discrepancy
from contrastive_sklearn.pairs import GroupPairs, MixedPairs, NeighborPairs, Rows, sample_pairs

# The first column matters. The others are louder, and decide the plain neighbours.
X = np.random.default_rng(0).normal(size=(200, 4)) * [1, 20, 20, 20]
FITS = []
reads_polars = pytest.mark.skipif(
    not hasattr(StandardScaler().fit(pl.DataFrame({"a": [0.0]})), "feature_names_in_"),
    reason="This scikit-learn does not read column names from this release of polars.",
)


class Column(TransformerMixin, BaseEstimator):
    """Keeps one column, and records the rows and weights of every fit."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y=None, sample_weight=None):
        FITS.append((X.shape[0], sample_weight))
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return X[:, [self.column]]


@pytest.fixture(autouse=True)
def no_fits_yet():
    FITS.clear()


def joint(pairs, X, weights=None):
    """Return the weight of the edge from each row to each other."""
    W = np.zeros((X.shape[0],) * 2)
    for links in pairs._checked_links(Rows(X, weights=weights), np.random.default_rng(0)):
        np.add.at(W, tuple(links.members.T), links.weight)
    return W


def linear(space, **options):
    options |= {"kernel": "linear", "regularization": 0, "random_state": 0}
    return cs.PositivePairEigenbasis(1, pairs=NeighborPairs(space=space), **options)


def follows_the_first_column(model, rows=X):
    return abs(np.corrcoef(model.transform(rows)[:, 0], X[:, 0])[0, 1]) > 0.99


@pytest.mark.parametrize("k", [1, 7, 25])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_mutual_pairs_match_brute_force(k, form):
    rows = np.random.default_rng(0).normal(size=(80, 60))
    rank = cdist(rows, rows).argsort(axis=1).argsort(axis=1)
    named = (rank > 0) & (rank <= k)
    weak = 0.1 * (named & (rank <= 2))
    found = joint(NeighborPairs(k, metric="euclidean", mutual=True), form(rows))
    assert_allclose(found, np.where(named & named.T, 1, weak) / k)


def test_mutual_pairs_reach_every_row_of_every_region(tune):
    tune("REGION_SIZE", 50)
    W = joint(NeighborPairs(mutual=True), np.vstack([X, [1e3] * 4]))
    assert (W.sum(axis=1) > 0).all()
    assert_array_equal(W == 1 / 7, W.T == 1 / 7)
    assert W[-1].sum() == pytest.approx(2 * 0.1 / 7)


def test_whole_weights_equal_repeated_rows():
    weights = np.random.default_rng(1).integers(4, size=len(X))
    copies = np.repeat(np.arange(len(X)), weights)
    pairs, merge = NeighborPairs(mutual=True, space=Column()), np.eye(len(X))[copies]
    repeated = merge.T @ joint(pairs, X[copies]) @ merge
    assert_allclose(joint(pairs, X, weights.astype(float)), repeated)
    assert_array_equal(FITS[-1][1], weights[weights > 0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neighbours_are_those_of_the_output(form):
    assert_array_equal(
        joint(NeighborPairs(space=Column()), form(X)), joint(NeighborPairs(), X[:, :1])
    )


def test_rows_that_the_space_merges_are_neighbours():
    sign = FunctionTransformer(lambda rows: rows[:, :1] > 0)
    a, b = sample_pairs(NeighborPairs(space=sign), X, random_state=0)
    assert_array_equal(a[:, 0] > 0, b[:, 0] > 0)
    assert (a != b).all()


def test_a_function_that_works_in_place_leaves_x_alone():
    rows = X.copy()
    linear(FunctionTransformer(lambda chunk: np.tanh(chunk, out=chunk))).fit(rows)
    assert_array_equal(rows, X)


def test_by_default_only_fit_calls_the_space_and_ids_stay_integers():
    ids, calls = np.arange(len(X))[:, None], []
    lookup = FunctionTransformer(lambda rows: calls.append(len(rows)) or X[rows[:, 0]])
    model = cs.PositivePairEigenbasis(1, pairs=NeighborPairs(space=lookup), random_state=0)
    model.fit(np.c_[ids, (100 * X).astype(int)]).transform(np.c_[ids, (100 * X).astype(int)][:7])
    assert calls == [len(X)]


def test_one_clone_is_fitted_and_serves_later_rows():
    space = Column()
    model = linear(space).fit(X[:120]).partial_fit(X[120:])
    assert follows_the_first_column(model)
    assert model.score(X[:150]) > 0.8
    diagnose(model, X[:150])
    assert pair_discrepancy(model, X[:150], random_state=0).discrepancy < 0.1
    assert FITS == [(120, None)]
    assert model.pairs.space is space
    assert not hasattr(space, "n_features_in_")


def test_a_frozen_space_is_not_fitted_again():
    model = linear(FrozenEstimator(Column().fit(X[:5])))
    assert follows_the_first_column(clone(model).fit(X))
    assert FITS == [(5, None)]


def test_dask_blocks_share_one_space():
    model = linear(Column()).fit(da.from_array(X, chunks=(100, 4)))
    assert FITS == [(200, None)]
    assert_allclose(
        model.eigenvalues_, linear(Column()).fit(X[:100]).partial_fit(X[100:]).eigenvalues_
    )


def test_a_network_trains_on_the_pairs_of_the_space():
    pairs = MixedPairs([NeighborPairs(mutual=True, space=Column())])
    net = cs.NeuralContrastiveKernel(
        1, pairs=pairs, max_steps=40, batch_size=64, n_landmarks=32, random_state=0
    )
    assert net.fit(X).score(X) > 0.7
    assert FITS == [(200, None)]


def test_memory_keeps_the_space_and_tells_spaces_apart(tmp_path):
    # Column would not do, since FITS counts in the key of a class that uses it.
    space = make_pipeline(StandardScaler(), GaussianRandomProjection(2))
    model = linear(space, memory=tmp_path)
    expected = linear(space).fit_transform(X)
    assert_array_equal(model.fit_transform(X), expected)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GaussianRandomProjection, "fit", None)
        assert_array_equal(model.fit_transform(X), expected)
        model.set_params(kernel="rbf", regularization=0.1).fit(X).score(X)
    model.set_params(
        kernel="linear", regularization=0, pairs__space__standardscaler__with_std=False
    )
    assert not np.allclose(model.fit_transform(X), expected)


def test_a_search_reaches_into_the_space():
    name = "positivepaireigenbasis__pairs__space__column"
    search = GridSearchCV(make_pipeline(linear(Column()), Ridge()), {name: [1, 0, 2]}, cv=2)
    assert search.fit(X, X[:, 0]).best_params_ == {name: 0}


@pytest.mark.parametrize("frame", [pd.DataFrame, pytest.param(pl.DataFrame, marks=reads_polars)])
def test_the_space_can_choose_columns_by_name(frame):
    table = frame(dict(zip("abcd", X.T, strict=True)))
    by_name = make_column_transformer((StandardScaler(), ["a"]))
    fitted = clone(by_name).fit(table), Column().fit(X)
    for space in by_name, *map(FrozenEstimator, fitted):
        model = linear(space).fit(table)
        assert follows_the_first_column(model, table)
        assert model.score(table) > 0.8


@reads_polars
def test_names_reach_the_space_without_pandas(monkeypatch):
    monkeypatch.delitem(sys.modules, "pandas")
    space = FunctionTransformer(lambda table: table.select("a").to_numpy())
    a, b = sample_pairs(
        NeighborPairs(space=space), pl.DataFrame(X, list("abcd"), orient="row"), random_state=0
    )
    assert np.abs(a - b)[:, 0].mean() < 0.2


def test_the_space_gets_the_labels_and_groups_that_it_needs():
    groups = X[:, 0].argsort().argsort() // 10
    supervised = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(n_components=1))
    assert follows_the_first_column(linear(supervised).fit(X, groups))
    grouped = cs.PositivePairEigenbasis(1, pairs=GroupPairs(), kernel="linear", regularization=0)
    assert follows_the_first_column(linear(grouped).fit(X, groups=groups))
    assert linear(PCA(1)).fit(X, X).n_components_ == 1  # A y that nothing reads may have any shape.


def test_compact_reaches_the_fitted_space():
    model = linear(cs.PositivePairEigenbasis(2, kernel="rbf", blend=0)).fit(X)
    small = cs.compact(model)
    assert len(pickle.dumps(small)) < len(pickle.dumps(model)) / 5
    assert small.score(X) == model.score(X)


@pytest.mark.parametrize(("options", "blend"), [({"mutual": True}, 0.92), ({"space": Column()}, 0)])
def test_neighbours_in_the_users_space_are_no_guess(options, blend):
    assert cs.PositivePairEigenbasis(2, pairs=NeighborPairs(**options)).fit(X).blend_ == blend


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (X, "space must be a scikit-learn transformer"),
        (np.sin, "FunctionTransformer"),
        (PCA, "space must be"),
        (TSNE(), "can transform new rows"),
        (FrozenEstimator(PCA(1).fit(X[:, :2])), "frozen space has 2 columns, but X has 4"),
        (FunctionTransformer(lambda rows: rows * np.nan), r"output of `space`.*NaN"),
        (FunctionTransformer(lambda rows: rows[1:]), "one row for each row"),
    ],
)
def test_a_faulty_space_is_named(space, message):
    with pytest.raises(ValueError, match=message):
        linear(space).fit(X)


def test_other_misuses_are_named():
    with pytest.raises(ValueError, match="mutual must be one of True, False"):
        sample_pairs(NeighborPairs(mutual="yes"), X)
    with pytest.raises(ValueError, match="X is a Gram matrix"):
        linear(PCA(1)).set_params(kernel="precomputed").fit(X @ X.T)
    with pytest.raises(ValueError, match="all 200 rows the same output"):
        sample_pairs(NeighborPairs(space=FunctionTransformer(np.zeros_like)), X)
