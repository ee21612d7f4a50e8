"""Every legal form of X gives the clean result, and every fault the same error."""

import datetime
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone

import contrastive_sklearn as cs
from contrastive_sklearn import augment
from contrastive_sklearn._input import check_rows
from contrastive_sklearn.diagnostics import diagnose
from contrastive_sklearn.diffusion import DiffusionKernel, Euclidean

rng = np.random.default_rng(0)
TOPICS = rng.dirichlet(np.full(12, 0.3), 3)
TOKENS = np.concatenate([rng.choice(12, 20, p=TOPICS[i % 3]) for i in range(60)])
BASIS = cs.PositivePairEigenbasis(2, n_landmarks=30, blend=0, random_state=0)
TWO_VIEWS = cs.TwoViewEigenbasis(2, n_landmarks=30, random_state=0)


def untidy(kind=sparse.csr_array):
    """Return one entry for each token, unsorted, with stored zeros and 64-bit indices."""
    values = np.tile([0.0, 1, 1, 1, 1], 240)
    X = kind((values, TOKENS.copy(), np.arange(61) * 20), shape=(60, 12))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


CLEAN = sparse.csr_array(untidy().toarray())


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_sparse_form_becomes_the_clean_one_and_is_left_unchanged(kind, form):
    X = untidy(kind).asformat(form)
    before, rows = pickle.dumps(X), check_rows(X)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(rows, name), getattr(CLEAN, name), strict=True)
    assert pickle.dumps(X) == before


def test_clean_sparse_rows_are_not_copied_and_a_stale_flag_is_not_believed():
    assert np.shares_memory(check_rows(CLEAN).data, CLEAN.data)
    X = sparse.csr_array([[1.0, 2.0]])
    assert X.has_canonical_format
    X.indices[1] = 0
    assert_array_equal(check_rows(X).data, [3])


@pytest.mark.parametrize(
    "result",
    [
        lambda X: clone(BASIS).set_params(kernel="cosine").fit_transform(X),
        lambda X: cs.DiffusionMap(2).fit_transform(X),
        lambda X: clone(TWO_VIEWS).fit(X, X).transform(None, X),
        lambda X: DiffusionKernel(Euclidean(), normalize=True)(X),
        lambda X: augment.MultinomialSampling(5).fit(X).sample(X, 0).toarray(),
        lambda X: augment.FeatureMasking(0.5).fit(X).sample(X, 0).toarray(),
    ],
)
def test_untidy_sparse_rows_give_the_clean_result(result):
    assert_allclose(result(untidy()), result(CLEAN), atol=1e-9)


def test_the_three_estimators_take_untidy_sparse_rows(make):
    assert_allclose(make().fit_transform(untidy()), make().fit_transform(CLEAN), atol=1e-6)


def test_untidy_views_of_a_users_function_are_tidied():
    views = augment.FunctionAugmenter(lambda X, rng: untidy()).fit(CLEAN).sample(CLEAN)
    assert_array_equal(views.data, CLEAN.data)


def test_masked_entries_are_missing_values(X):
    masked = np.ma.array(X.astype(np.float32))
    assert_array_equal(check_rows(masked), masked.data, strict=True)
    masked[7, 1] = np.ma.masked
    assert_array_equal(check_rows(masked, allow_nan=True), masked.filled(np.nan), strict=True)
    for act in (clone(BASIS).fit, lambda y: clone(TWO_VIEWS).fit(X, y), cs.DiffusionMap().fit):
        with pytest.raises(ValueError, match=r"masked entries, first in column 1 \(row 7\)"):
            act(masked)


DAYS = pd.date_range("2020", periods=3)


@pytest.mark.parametrize(
    "column",
    [
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period("D"),
        pd.Categorical(DAYS),
        pd.array(DAYS, dtype="timestamp[us, tz=UTC][pyarrow]"),
        pd.array([None, *DAYS.date[1:]], dtype="date32[pyarrow]"),
        pd.array(DAYS - DAYS[0], dtype="duration[s][pyarrow]"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_dates_are_refused_by_name_in_every_frame(column):
    frame = pd.DataFrame({"a": [1.0, 2, 4], "when": column})
    others = [] if column.dtype == "period[D]" else [pl.from_pandas(frame), pa.table(frame)]
    for X in (frame, *others):
        with pytest.raises(ValueError, match=r"'when' of X is not numeric.*dates"):
            check_rows(X)


@pytest.mark.parametrize("X", [DAYS.to_numpy()[:, None], [[datetime.date(2020, 1, 1)]]])
def test_dates_are_refused_in_arrays_and_lists(X):
    with pytest.raises(ValueError, match=r"Column 0 of X is not numeric.*dates"):
        check_rows(X)


def lazy(X):
    return da.from_array(X, chunks=(25, 3)[: X.ndim] + (-1,) * (X.ndim - 2), asarray=False)


def of_unknown_length(X):
    return lazy(X)[da.ones(len(X), dtype=bool, chunks=25)]


def test_an_xarray_in_memory_is_an_ordinary_input(make, X):
    model, wrapped = make().fit(X), xarray.DataArray(X)
    assert_allclose(make().fit_transform(wrapped), model.transform(X), atol=1e-6)
    assert model.score(wrapped) == model.score(X)
    assert str(diagnose(model, wrapped, n_pairs=99)) == str(diagnose(model, X, n_pairs=99))


@pytest.mark.parametrize("wrap", [of_unknown_length, lambda X: xarray.DataArray(lazy(X))])
def test_wrapped_and_filtered_dask_arrays_equal_plain_ones(wrap, X):
    y = X[:, 0] + X[:, 1] ** 2
    for model in (clone(BASIS), clone(TWO_VIEWS)):
        result = model.fit_transform(wrap(X), wrap(y))
        assert isinstance(result, da.Array)
        assert_allclose(result, model.fit_transform(lazy(X), lazy(y)), atol=1e-9)


@pytest.mark.parametrize(("name", "frame"), [("polars", pl.DataFrame), ("pandas", pd.DataFrame)])
def test_a_dask_array_gives_the_frame_that_was_asked_for(name, frame, X):
    for model in (clone(BASIS).fit(X), clone(TWO_VIEWS).fit(X, X**2)):
        expected = model.transform(X)
        with config_context(transform_output=name):
            by_config = model.transform(lazy(X))
        for result in (by_config, model.set_output(transform=name).transform(lazy(X))):
            assert isinstance(result, frame)
            assert_allclose(result.to_numpy(), expected, atol=1e-9)


def with_value(X, value, rows=(57, 80, 119)):
    X = X.astype(object) if isinstance(value, str) else np.ma.array(X.copy())
    X[rows, 2] = value
    return X if value is np.ma.masked else np.asarray(X)


def error_of(act, *arguments):
    with pytest.raises(ValueError, match=r"\w") as caught:
        np.asarray(act(*arguments))
    return str(caught.value)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200, np.ma.masked, "u"], ids=str)
def test_dask_reports_a_faulty_value_as_memory_does(value, X):
    several, one = with_value(X, value), with_value(X, value, 80)
    for act, bad in [
        (clone(BASIS).fit, several),
        (clone(BASIS).fit(X).partial_fit, one),
        (clone(BASIS).fit(X).transform, one),
        (lambda y: clone(TWO_VIEWS).fit(X, y), several),
    ]:
        assert error_of(act, lazy(bad)) == error_of(act, bad)


@pytest.mark.parametrize("shape", [(0, 4), (1, 4), (60, 0), (60, 4), (60, 4, 2)])
def test_dask_reports_a_faulty_shape_or_equal_rows_as_memory_does(shape):
    bad = np.ones(shape)
    assert error_of(clone(BASIS).fit, lazy(bad)) == error_of(clone(BASIS).fit, bad)
