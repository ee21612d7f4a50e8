"""Containers, dtypes, scales and faults of X, on all three estimators."""

import copy
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    LeadingComponents,
    PositivePairEigenbasis,
    augment,
)
from contrastive_sklearn.pairs import GroupPairs, MixedPairs, NeighborPairs, sample_pairs


@pytest.mark.parametrize("width", [4, 70])
@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [(1, 100, np.float32), (1, 1e6, float), (1e-3, 0, float), (1e3, 0, float), (1e100, 0, float)],
)
def test_default_features_ignore_shift_and_scale(make_closed_form, width, scale, shift, dtype):
    X = np.random.default_rng(0).normal(size=(150, width)) * 0.8 ** np.arange(width)
    # A shift rounds away the last of 70 columns, whose ranks count in full in a blend.
    model = make_closed_form(8, blend=0 if width == 70 and shift else "auto")
    Z = model.fit_transform((X * scale + shift).astype(dtype))
    assert Z.dtype == dtype
    assert_allclose(Z, model.fit_transform(X), atol=5e-3)


def test_wide_rows_of_low_rank_are_as_good_as_their_narrow_form(make_closed_form, X):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(80, 4)))[0].T
    # A blend ranks the columns, which a rotation changes.
    wide, narrow = (make_closed_form(blend=0).fit_transform(rows) for rows in (X @ rotation, X))
    assert_allclose(np.abs(wide), np.abs(narrow), atol=5e-3)


@pytest.mark.parametrize(("scale", "message"), [(1e200, "too large"), (1e-200, "too small")])
def test_values_that_cannot_be_squared_are_refused(make, scale, message, X):
    with pytest.raises(ValueError, match=f"{message} to square"):
        make().fit(X * scale)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [4, 70])
def test_one_huge_value_does_not_drown_the_other_rows(make_closed_form, container, width):
    X, y = make_blobs(120, width, centers=4, cluster_std=2.0, random_state=1)
    X[0, 0] = 999_999_999
    Z = make_closed_form(6).fit_transform(container(X))
    assert LogisticRegression().fit(Z[1:30], y[1:30]).score(Z[30:], y[30:]) > 0.9


def test_transform_treats_each_row_alone_and_changes_nothing(make, X):
    X.flags.writeable = False
    basis = make().fit(X)
    stored, other = pickle.dumps(basis), X[::-1] * 1.1
    Z = basis.transform(other)
    basis.score(other)
    assert pickle.dumps(basis) == stored
    assert_array_equal(other, X[::-1] * 1.1)
    assert_allclose(basis.transform(other[[7]]), Z[[7]], atol=1e-7)
    assert_allclose(basis.transform(other[::-1]), Z[::-1], atol=1e-7)


def mixed_frame(X):
    columns = {
        "real": X[:, 0],
        "whole": np.round(3 * X[:, 1]).astype(int),
        "flag": X[:, 2] > 0,
        "nullable": pd.array(np.round(3 * X[:, 3]).astype(int), dtype="Int64"),
        "maybe": pd.array(X[:, 3] > 0, dtype="boolean"),
    }
    return pd.DataFrame(columns, index=np.arange(len(X))[::-1] + 1000)


def test_frames_of_mixed_dtypes_keep_their_index(make, X):
    frame = mixed_frame(X)
    expected = make().fit_transform(frame.to_numpy(dtype=float))
    pipeline = make_pipeline(make(), LeadingComponents(2)).set_output(transform="pandas")
    result = pipeline.fit_transform(frame)
    assert_allclose(result, expected[:, :2], atol=1e-5)
    assert result.index.equals(frame.index)
    assert list(result) == list(pipeline[0].get_feature_names_out()[:2])
    assert_allclose(make().fit_transform(pl.from_pandas(frame)), expected, atol=1e-5)


def test_reordered_or_renamed_columns_are_refused(make, X):
    frame = mixed_frame(X)
    for fitted in (make().fit(frame), LeadingComponents(2).fit(frame)):
        with pytest.raises(ValueError, match="must be in the same order"):
            fitted.transform(frame.iloc[:, ::-1])
        with pytest.raises(ValueError, match="unseen at fit time:\n- other"):
            fitted.transform(frame.rename(columns={"flag": "other"}))


def with_column(values):
    return pd.DataFrame({"good": [1.0, 2, 4], "bad": values})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_column(["u", "v", "w"]), "'bad' of X is not numeric.*OneHotEncoder"),
        (with_column(pd.array([None, "v", "w"], dtype="string")), "'bad' of X is not numeric"),
        (with_column(pd.Categorical(["u", "v", "u"])), "'bad' of X is not numeric"),
        (with_column(pd.date_range("2020", periods=3)), "'bad' of X is not numeric.*dates"),
        (pl.DataFrame({"good": [1, 2], "bad": ["u", None]}), "'bad' of X is not numeric"),
        ([[1, "u"], [2, "v"]], "Column 1 of X is not numeric"),
        (with_column([0, np.nan, 1]), "NaN, first in column 'bad' .row 1.*SimpleImputer"),
        (with_column(pd.array([0, 1, None], dtype="Int64")), "NaN, first in column 'bad' .row 2"),
        (with_column([0, 1, -np.inf]), "infinity, first in column 'bad' .row 2.*Clip"),
        (sparse.csr_array([[0, 1, 0], [0, 0, np.nan]]), "NaN, first in column 2 .row 1"),
        (np.empty((0, 2)), "0 sample.*Check the filter or split"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows_are_named_with_the_step_that_mends_them(make, data, message):
    for estimator in (make(), LeadingComponents()):
        with pytest.raises(ValueError, match=message):
            estimator.fit(data)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_one_row_and_equal_rows_are_refused(make, method):
    with pytest.raises(ValueError, match=r"1 sample.*minimum of 2"):
        getattr(make(), method)([[1.0, 2.0]])
    for data in (np.zeros((20, 3)), np.full((20, 60), 0.1), sparse.csr_array((20, 60))):
        with pytest.raises(ValueError, match="The data do not vary"):
            getattr(make(), method)(data)


def test_a_constant_column_changes_nothing(make_closed_form, X):
    padded = np.column_stack([X, np.full(120, 7.0)])
    assert_allclose(
        make_closed_form().fit_transform(padded), make_closed_form().fit_transform(X), atol=1e-6
    )


def test_half_the_rows_may_be_identical(make, X):
    data = np.column_stack([np.vstack([X, np.zeros((120, 4))]), np.ones(240)])
    Z = make(8).fit_transform(data)
    design = np.column_stack([Z, np.ones(240)])
    assert np.linalg.lstsq(design, data[:, 0])[1] < 0.15 * np.sum(data[:, 0] ** 2)


def test_rows_sorted_by_class_do_as_well_as_shuffled_ones(make):
    X, y = make_blobs(900, 6, centers=6, cluster_std=2.5, shuffle=False, random_state=0)
    labelled, accuracies = slice(None, None, 15), []
    for rows in (X, np.random.default_rng(0).permutation(X)):
        Z = make(8, n_landmarks=40).fit(rows).transform(X)
        accuracies.append(LogisticRegression().fit(Z[labelled], y[labelled]).score(Z, y))
    assert accuracies[0] > max(accuracies[1] - 0.03, 0.85)


def test_an_interrupt_propagates_and_leaves_the_estimator_as_it_was(make, X, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    fitted, fresh = make().fit(X), make()
    before = fitted.transform(X)
    with monkeypatch.context() as patch:
        patch.setattr("scipy.linalg.eigh", interrupt)
        for estimator in (fitted, fresh):
            with pytest.raises(KeyboardInterrupt):
                estimator.fit(X[:, :3])
    with pytest.raises(ValueError, match="NaN"):
        fitted.partial_fit(np.where(X > 5, np.nan, X))
    assert_array_equal(fitted.transform(X), before)
    assert vars(fresh) == vars(make())
    with pytest.raises(NotFittedError):
        fresh.transform(X)


def test_a_seed_decides_everything_and_global_generators_are_untouched(make_closed_form, X):
    basis, results = make_closed_form(pairs=augment.GaussianNoise(1.0), n_views=2), []
    for seed in (1, 2):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        results.append(basis.fit_transform(X))
        clone(basis).set_params(random_state=None).fit(X)
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    assert_array_equal(*results)


def test_a_fitted_search_survives_copying(make_closed_form, X):
    pipeline = make_pipeline(make_closed_form(), LeadingComponents(), LogisticRegression())
    search = GridSearchCV(pipeline, {"leadingcomponents__n_components": [1, 3]}, cv=2)
    expected = search.fit(X, X[:, 1] > 0).predict_proba(X)
    for copied in (copy.deepcopy(search), pickle.loads(pickle.dumps(search))):
        assert_array_equal(copied.predict_proba(X), expected)


def jitter(X, rng):
    return X + rng.uniform(-0.5, 0.5, X.shape)


NOISE, MASKING = augment.GaussianNoise(0.5), augment.FeatureMasking(0.1)
AUGMENTERS = [
    NOISE,
    MASKING,
    augment.FeatureSwap(0.1),
    augment.CategoricalNoise(0.1),
    augment.MultinomialSampling(12),
    augment.ImageJitter((2, 2)),
    augment.FiniteAugmenter(0.7 * np.eye(5, 6) + 0.3 * np.eye(5, 6, k=1)),
    augment.ColumnAugmenter([("noise", NOISE, ["x0", "x2"]), ("mask", MASKING, ["x1"])]),
    augment.FunctionAugmenter(jitter),
    augment.Compose([MASKING, NOISE]),
]


@pytest.mark.parametrize("place", ["alone", "in a source", "in a mixture"])
@pytest.mark.parametrize("augmenter", AUGMENTERS, ids=lambda a: type(a).__name__)
def test_eigenvalues_hold_on_fresh_pairs_under_every_augmenter(augmenter, place, X, groups):
    width = 1 if isinstance(augmenter, augment.FiniteAugmenter) else 4
    frame = pd.DataFrame(np.clip(np.round(X[:, :width] / 2 + 2), 0, 4)).add_prefix("x")
    pairs = {
        "alone": augmenter,
        "in a source": GroupPairs(augmenter=augmenter),
        "in a mixture": MixedPairs([NeighborPairs(), augmenter], [1, 3]),
    }[place]
    basis = PositivePairEigenbasis(2, pairs=pairs, weighting="unit", n_landmarks=12, n_views=96)
    basis.set_params(random_state=0).fit(frame, groups=groups)
    views = sample_pairs(pairs, frame, groups=groups, n_pairs=4000, random_state=1)
    a, b = (basis.transform(pd.DataFrame(view).add_prefix("x")) for view in views)
    assert_allclose(np.mean((a - b) ** 2, axis=0), 2 - 2 * basis.eigenvalues_, rtol=0.25)
    assert not hasattr(augmenter, "n_features_in_")


def test_centres_of_wide_rows_do_not_depend_on_rounding():
    """Past the 36th principal axis these rows vary by less than float32 resolves."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 70)) * 0.8 ** np.arange(70)
    pca = ContrastiveKernelPCA(8, random_state=0)
    centres = pca.fit(X).sources_[:, :20]
    for _ in range(5):
        rounded = X * (1 + 1e-7 * rng.normal(size=X.shape))
        assert_allclose(pca.fit(rounded).sources_[:, :20], centres, atol=1e-3)
