"""Pairs, bases, the cache, many labels, and the reasons that a fit gives."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from contrastive_sklearn import (
    FewLabelClassifier,
    FewLabelRegressor,
    PositivePairEigenbasis,
    compact,
)
from contrastive_sklearn.exceptions import LabelWarning
from contrastive_sklearn.model_selection import SemiSupervisedSplit
from contrastive_sklearn.pairs import GroupPairs, LabelPairs


@pytest.fixture
def replicates():
    """A faint direction tells the classes, and only it is constant within a group."""
    rng, groups = np.random.default_rng(0), np.arange(400) // 4
    y, turn = groups % 2, np.linalg.qr(rng.normal(size=(12, 12)))[0]
    X = np.c_[2 * y + 0.3 * rng.normal(size=400), 1.5 * rng.normal(size=(400, 11))] @ turn
    return X, y, np.where((groups < 12) & (np.arange(400) % 4 == 0), y, -1), groups


def share(model, words):
    return sum(weight for name, weight in model.kernel_weights_.items() if words in name)


def test_good_pairs_and_bases_help(replicates):
    X, y, few, groups = replicates
    alone = FewLabelClassifier(random_state=0).fit(X, few).score(X, y)
    paired = FewLabelClassifier(pairs=GroupPairs(), random_state=0).fit(X, few, groups)
    assert paired.score(X, y) > alone + 0.08
    assert share(paired, "of the pairs") > 0.5
    basis = PositivePairEigenbasis(1, pairs=GroupPairs(), kernel="linear")
    for given in (
        make_pipeline(StandardScaler(), basis),
        FrozenEstimator(basis.fit(X, None, groups)),
    ):
        model = FewLabelClassifier(bases=[given], random_state=0).fit(X, few, groups)
        assert model.score(X, y) > 0.97
        assert share(model, "bases[0]") > 0.5


@pytest.mark.filterwarnings("ignore:.*The pairs carry no signal")
def test_bad_pairs_get_little_weight(curve):
    X, y, few = curve
    model = FewLabelRegressor(pairs=GroupPairs(), random_state=0).fit(X, few, np.arange(300) // 2)
    assert model.score(X, y) > FewLabelRegressor(random_state=0).fit(X, few).score(X, y) - 0.02


def test_nuisance_ids_add_a_basis_that_ignores_them():
    rng, y, batch = np.random.default_rng(0), np.arange(600) % 2, np.arange(600) // 100
    X = np.c_[3 * y, 3 * rng.normal(size=(6, 5))[batch]] + 0.4 * rng.normal(size=(600, 6))
    few = np.where(np.arange(600) < 20, y, -1)
    model = FewLabelClassifier(random_state=0).fit(X, few, nuisance=batch)
    assert share(model, "of the pairs") > 0.2
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("library", [pd, pl])
def test_a_basis_sees_the_users_frame_without_its_gaps(curve, library):
    X, y, few = curve
    X[::10, 1] = np.nan
    frame = library.DataFrame(dict(zip("abcde", X.T, strict=True)))
    basis = make_column_transformer((PCA(), ["a", "b"]))
    model = FewLabelRegressor(bases=[basis], random_state=0).fit(frame, few)
    assert share(model, "bases[0]") > 0.2
    assert pickle.loads(pickle.dumps(compact(model))).score(frame, y) > 0.9
    assert not hasattr(basis, "transformers_")


def test_label_pairs_that_a_fold_would_empty_are_left_out_with_a_warning(blobs):
    X, y, _ = blobs
    few = np.full(150, -1)
    few[np.flatnonzero(y == 0)[:2]], few[np.flatnonzero(y == 1)[0]] = 0, 1
    with pytest.warns(LabelWarning, match="left out"):
        assert share(FewLabelClassifier(pairs=LabelPairs()).fit(X, few), "pairs") == 0


def test_routed_groups_reach_the_splitter_and_the_pairs(replicates):
    X, y, few, groups = replicates
    pipeline = make_pipeline(StandardScaler(), FewLabelClassifier(random_state=0))
    grid = {"fewlabelclassifier__pairs": [GroupPairs()]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=SemiSupervisedSplit(2), error_score="raise")
        assert search.fit(X, few, groups=groups).score(X, y) > 0.85
    with pytest.raises(ValueError, match="GroupPairs needs `groups`"):
        search.best_estimator_.fit(X, few)


def test_a_refit_under_memory_fits_and_applies_no_basis(replicates, tmp_path, monkeypatch):
    X, y, few, groups = replicates
    more = np.where(groups < 20, y, -1)
    params = {"pairs": GroupPairs(), "bases": [PCA(2)], "random_state": 0}
    expected = FewLabelClassifier(**params).fit(X, more, groups)
    model = FewLabelClassifier(memory=tmp_path, **params).fit(X, few, groups)
    with monkeypatch.context() as patch:
        for kind in (PositivePairEigenbasis, PCA):
            patch.setattr(kind, "fit", None)
            patch.setattr(kind, "transform", None)
        model.fit(X, more, groups)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("groups", [None, np.arange(300) // 5])
def test_many_labels_move_to_landmarks_and_a_sampled_pool(curve, groups, tune):
    X, y, _ = curve
    exact = FewLabelRegressor(random_state=0).fit(X, y, groups)
    sizes = {"EXACT_LABELS": 80, "SCREENING_LABELS": 60, "FEWEST_LABEL_LANDMARKS": 40}
    for name, size in (sizes | {"POOL_ROWS": 100, "UNSCREENED_LABELS": 70}).items():
        tune(name, size)
    with config_context(working_memory=0.2):
        model = FewLabelRegressor(random_state=0, n_jobs=2).fit(X, y, groups)
    assert {len(centres) for centres in model._outputs[0].function.kernels.landmarks} == {80}
    assert model.estimated_score_ == pytest.approx(exact.estimated_score_, abs=0.02)
    assert_allclose(model.transduction_, model.predict(X))
    assert model.score(X, exact.predict(X)) > 0.99


def test_reasons_name_the_columns_and_kernels_that_matter(curve):
    X, _, few = curve
    model = FewLabelRegressor(random_state=0).fit(X, few)
    # The two terms have variances of 4 and 0.5.
    assert_allclose(model.feature_importances_, [0.89, 0.11, 0, 0, 0], atol=0.07)
    assert sum(model.kernel_weights_.values()) == pytest.approx(1)
    assert share(model, "relevan") > 0.8


def test_a_rare_column_that_moves_the_predictions_is_important():
    X = np.c_[np.random.default_rng(0).normal(size=(1500, 3)), np.arange(1500) < 8]
    y = np.where(np.arange(1500) < 60, X[:, 0] + 20 * X[:, 3], np.nan)
    # The two terms have variances of 1 and 2.1.
    importances = FewLabelRegressor(random_state=0).fit(X, y).feature_importances_
    assert_allclose(importances, [0.32, 0, 0, 0.68], atol=0.1)


def test_label_pairs_see_a_class_named_minus_one(blobs):
    X, y, few = blobs
    model = FewLabelClassifier(pairs=LabelPairs(), random_state=0)
    plain, signed = (np.where(few < 0, np.nan, np.where(y, 1, low)) for low in (0, -1))
    assert_allclose(model.fit(X, signed).predict_proba(X), model.fit(X, plain).predict_proba(X))


def test_compact_and_stored_copies_answer_alike(blobs):
    X, _, few = blobs
    model = FewLabelClassifier(bases=[PositivePairEigenbasis(2)], random_state=0).fit(X, few)
    small, data = compact(model), skops.io.dumps(model)
    assert len(pickle.dumps(small)) < 0.7 * len(pickle.dumps(model))
    assert not hasattr(small, "transduction_")
    restored = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    for copy in (pickle.loads(pickle.dumps(small)), restored):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        assert copy.kernel_weights_ == model.kernel_weights_


def test_progress_threads_and_a_stateless_basis(curve, capsys):
    X, y, _ = curve
    params = {"bases": [FunctionTransformer(np.sin)], "random_state": 0}
    quiet = FewLabelRegressor(n_jobs=1, **params).fit(X, y)
    assert capsys.readouterr().err == ""
    loud = FewLabelRegressor(n_jobs=2, verbose=True, **params).fit(X, y)
    assert "Kernels: 100%" in capsys.readouterr().err
    assert_allclose(loud.predict(X), quiet.predict(X), atol=1e-6)


def test_a_basis_far_from_its_origin_is_fitted_despite_the_rounding_of_its_products():
    X = np.random.default_rng(0).normal(size=(500, 3))
    y = X[:, 0] + X[:, 2]
    X[:, 2] = 1.7e9 + 1900 * X[:, 2]
    assert (
        FewLabelRegressor(bases=[FunctionTransformer()], random_state=0).fit(X, y).score(X, y)
        > 0.999
    )
