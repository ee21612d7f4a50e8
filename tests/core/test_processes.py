"""Containers, nested estimators and process-wide settings that must change no result."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline, make_union

import contrastive_sklearn as cs
from contrastive_sklearn.diagnostics import diagnose
from contrastive_sklearn.diffusion import DiffusionKernel, DiffusionMap, Euclidean, Heat
from contrastive_sklearn.features import WindowFeatures
from contrastive_sklearn.pairs import GroupPairs, NeighborPairs

X, Y = make_blobs(120, 4, centers=3, center_box=(-40, 40), random_state=0)
FEW = np.where(np.arange(120) < 24, Y, np.nan)
FRAME = pd.DataFrame(X, columns=list("abcd"), index=np.arange(120)[::-1])
MODEL = cs.FewLabelClassifier(random_state=0)


class Table(pd.DataFrame):
    @property
    def _constructor(self):
        return Table


class Stateless(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X


def test_pandas_na_is_nan_and_a_subclass_is_a_frame():
    gaps = FRAME.mask(np.eye(120, 4, dtype=bool))
    expected = clone(MODEL).fit(gaps, FEW).predict_proba(gaps)
    for frame in (gaps.astype(object).mask(gaps.isna(), pd.NA), Table(gaps)):
        assert_allclose(clone(MODEL).fit(frame, FEW).predict_proba(frame), expected)


def test_a_space_gets_the_columns_of_a_subclass_by_name():
    by_name = NeighborPairs(space=Columns())
    basis = cs.PositivePairEigenbasis(4, pairs=by_name, random_state=0)
    assert_allclose(basis.fit_transform(Table(FRAME)), basis.fit_transform(FRAME))


class Columns(Stateless):
    def transform(self, X):
        return X[["a", "b"]]


@pytest.mark.parametrize("model", [MODEL, cs.PositivePairEigenbasis(2), cs.TruncatedRidgeCV()])
def test_reordered_polars_columns_are_refused(model):
    frame = pl.DataFrame(X, schema=list("abcd"), orient="row")
    model = clone(model).fit(frame, Y)
    with pytest.raises(ValueError, match="order"):
        getattr(model, "predict" if hasattr(model, "predict") else "transform")(frame[:, ::-1])


def test_the_second_view_keeps_its_own_index():
    second = pd.DataFrame(np.tanh(X / 30), index=np.arange(120) + 500)
    basis = cs.TwoViewEigenbasis(2).set_output(transform="pandas").fit(FRAME, second)
    first, other = basis.transform(FRAME, second)
    assert first.index.equals(FRAME.index)
    assert other.index.equals(second.index)
    assert basis.transform(None, second).equals(other)


def test_metadata_reaches_a_basis_inside_a_union():
    basis = cs.PositivePairEigenbasis(4, pairs=GroupPairs(), random_state=0)
    groups = np.argsort(np.argsort(Y, kind="stable")) // 2
    plain, joined = (
        clone(MODEL).set_params(bases=[b]).fit(X, FEW, groups) for b in (basis, make_union(basis))
    )
    assert_allclose(joined.predict_proba(X), plain.predict_proba(X))


def test_a_stateless_step_counts_as_fitted():
    pipe = make_pipeline(Stateless(), clone(MODEL)).fit(X, FEW)
    assert_array_equal(*(cs.suggest_rows(m, X, FEW, random_state=0) for m in (pipe, pipe[-1])))


def test_windows_of_unequal_length_are_refused_for_that():
    with pytest.raises(ValueError, match="length"):
        WindowFeatures(2).fit([np.zeros((2, n)) for n in (30, 40, 50)])


@pytest.mark.parametrize(
    "compute",
    [
        lambda: clone(MODEL).fit(X, FEW).predict_proba(X),
        lambda: cs.FewLabelRegressor(random_state=0).fit(X, FEW).predict_interval(X),
        lambda: cs.TruncatedLogisticRegressionCV().fit(X, FEW).predict_proba(1e3 * X),
        lambda: cs.ContrastiveKernelPCA(4, random_state=0).fit(X).transform(9 * X),
        lambda: diagnose(cs.PositivePairEigenbasis(4, random_state=0).fit(X), X).invariance,
        lambda: cs.PositivePairEigenbasis(4, random_state=0).partial_fit(X).eigenvalues_,
        lambda: DiffusionMap(4, random_state=0).fit(X / 9).transform(X),
        lambda: DiffusionKernel(Euclidean(), Heat(0.1))(X),
        lambda: cs.suggest_rows(MODEL, X, FEW, random_state=0),
    ],
)
def test_numpy_may_raise_on_every_floating_point_event(compute):
    with np.errstate(all="raise"):
        strict = compute()
    assert_allclose(strict, compute())


def test_cached_fits_in_threads_do_not_swallow_later_warnings(tmp_path):
    def fit(seed):
        return cs.FewLabelClassifier(memory=tmp_path, random_state=seed).fit(X, FEW).score(X, Y)

    with warnings.catch_warnings(record=True, action="always") as shown:
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(fit, range(6))) == [1] * 6
        warnings.warn("later", stacklevel=1)
    assert str(shown[-1].message) == "later"
