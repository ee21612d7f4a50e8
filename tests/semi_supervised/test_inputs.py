"""Every ordinary form of rows and labels gives the clean result, and bad ones a clear error."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from skrub import TableVectorizer

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor, suggest_rows
from contrastive_sklearn.exceptions import ScoreWarning

NAMES = np.array(["ant", "bee", "cat"], dtype=object)


def classifier(**params):
    return FewLabelClassifier(random_state=0, **params)


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix", "ignore:Each class has one")
@parametrize_with_checks([FewLabelClassifier(), FewLabelRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "spell",
    [
        lambda y, known: np.where(known, y, np.nan),
        lambda y, known: np.where(known, NAMES[y], None),
        lambda y, known: np.where(known, NAMES[y], -1).tolist(),
        lambda y, known: np.where(known, NAMES[y], "-1").astype(str),
        lambda y, known: np.where(known, NAMES[y], " ").astype(str),
        lambda y, known: pd.Series(NAMES[y], dtype="category").where(known),
        lambda y, known: pd.Series(y, dtype="Int64").where(known),
        lambda y, known: pl.Series(np.where(known, NAMES[y], None).tolist()),
    ],
)
def test_markers_of_unlabelled_rows(blobs, spell):
    X, y, few = blobs
    expected, labels = classifier().fit(X, few), spell(y, few >= 0)
    model = classifier().fit(X, labels)
    assert_array_equal(model.labeled_rows_, np.arange(24))
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert_array_equal(model.transduction_, model.predict(X))
    assert model.score(X, labels) == expected.score(X[:24], y[:24])


def test_minus_one_is_a_class_only_beside_plus_one_and_always_a_value(blobs):
    X, y, few = blobs
    signs = np.where(y == 0, -1, 1)
    model = classifier().fit(X, np.where(few < 0, np.nan, signs))
    assert model.classes_.tolist() == [-1, 1]
    assert model.score(X[y == 0], signs[y == 0]) > 0.9
    assert classifier().fit(X, few).score(X[y == 1], np.where(few == 1, 1, -1)[y == 1]) == 1
    assert classifier(unlabeled=None).fit(X, y - 1).classes_.tolist() == [-1, 0, 1]
    assert classifier(unlabeled="?").fit(X, np.where(few < 0, "?", NAMES[y])).classes_.size == 3
    assert len(FewLabelRegressor().fit(X, y - 1).labeled_rows_) == 150


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_a_common_unit_and_offset_change_nothing(curve, scale):
    X, _, few = curve
    expected = FewLabelRegressor(random_state=0).fit(X, few).predict_interval(X)
    moved = (X + 1000) * scale
    model = FewLabelRegressor(random_state=0).fit(moved, (few - 5) * scale)
    assert_allclose(model.predict_interval(moved) / scale + 5, expected, atol=1e-3)


def test_mixed_units_gaps_constants_and_wild_values_cost_little(curve):
    X, y, few = curve
    messy = np.c_[X * [1e-6, 1, 1e6, 1e3, 1], np.ones(300), np.full(300, np.nan)]
    messy[::7, 2:5], messy[[3, 100], 4] = np.nan, 9.97e36
    before = messy.copy()
    model = FewLabelRegressor(random_state=0).fit(messy, few)
    assert model.score(messy[60:], y[60:]) > 0.85
    assert_array_equal(messy, before)
    assert_array_equal(model.feature_importances_[-2:], 0)
    assert np.isfinite(model.predict_interval(np.full((1, 7), np.nan))).all()


def test_a_missing_value_can_be_the_signal(curve):
    X, y = curve[0].copy(), np.arange(300) % 2
    X[y == 1, 3] = np.nan
    assert classifier().fit(X, np.where(np.arange(300) < 30, y, -1)).score(X, y) > 0.97


@pytest.mark.parametrize("width", [30, 400])
def test_sparse_rows_equal_dense_ones(width):
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    X = rng.multinomial(40, rng.dirichlet(np.full(width, 0.5), 3)[y]) * rng.uniform(1, 2, (120, 1))
    X[:, 0], X[::9, 1] = rng.normal(50, 1, 120), np.nan
    few = np.where(np.arange(120) < 15, y, -1)
    dense, model = classifier().fit(X, few), classifier().fit(sparse.coo_array(X), few)
    assert dense.score(X, y) > 0.9
    for rows in (X, sparse.csc_matrix(X)):
        assert_allclose(model.predict_proba(rows), dense.predict_proba(rows), atol=1e-3)
    assert_allclose(model.feature_importances_, dense.feature_importances_, atol=1e-3)


def test_a_million_columns_stay_sparse():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    words = (rng.integers(0, 900, (200, 30)) + 600 * y[:, None]) * 600
    X = sparse.csr_array((np.ones(6000), words.ravel(), np.arange(201) * 30), shape=(200, 10**6))
    model = classifier().fit(X, np.where(np.arange(200) < 20, y, -1))
    assert model.score(X, y) > 0.9


def test_one_label_a_class(blobs):
    X, y, _ = blobs
    few = np.full(150, -1)
    few[np.unique(y, return_index=True)[1]] = range(3)
    with pytest.warns(ScoreWarning, match="Label a second one"):
        model = classifier().fit(X, few)
    assert model.score(X, y) > 0.95
    assert np.isnan(model.estimated_score_)
    assert model.estimated_score_interval_ == (0, 1)


def test_a_discrete_table_learns_from_its_repeats():
    X = np.random.default_rng(0).integers(0, 2, (200, 2))
    y = X[:, 0] ^ X[:, 1]
    model = classifier().fit(X, np.where(np.arange(200) < 30, y, -1))
    assert model.score(X, y) == 1 == pytest.approx(model.estimated_score_, abs=1e-3)
    assert_array_equal(model.held_out_predictions_, y[:30])


def test_weights_have_no_unit_and_class_weights_move_the_decision(curve):
    X, y, _ = curve
    rare = np.where(np.arange(300) < 80, y + 2 * X[::-1, 0] > 2.5, -1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    light, heavy = (classifier().fit(X, rare, sample_weight=w) for w in (weights, 1e4 * weights))
    assert_allclose(light.predict_proba(X), heavy.predict_proba(X), atol=1e-6)
    balanced = classifier(class_weight="balanced").fit(X, rare, sample_weight=weights)
    assert balanced.predict(X).mean() > light.predict(X).mean() + 0.05


def test_several_outputs(curve):
    X, y, few = curve
    both = np.c_[y, 1e6 * X[:, 4], np.ones(300)]
    with pytest.warns(UserWarning, match="All labels of an output are equal"):
        model = FewLabelRegressor(random_state=0).fit(X, both + 0 * few[:, None])
    assert model.score(X, both) > 0.9
    assert model.predict_interval(X).shape == (300, 3, 2)
    assert model.held_out_predictions_.shape == (60, 3)
    model.fit(X, both[:, :2] + 0 * few[:, None])
    assert model.estimated_score_interval_[0] < model.estimated_score_ < 1


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_csv_through_table_vectorizer(blobs, read, tmp_path):
    X, y, few = blobs
    days = pd.date_range("2024-01-01", periods=150)
    table = pd.DataFrame({"size": X[:, 0], "place": NAMES[(y + (X[:, 1] > 7)) % 3], "day": days})
    table.loc[::11, "size"], table["label"] = np.nan, np.where(few < 0, None, NAMES[y])
    table.to_csv(tmp_path / "rows.csv", index=False, lineterminator="\r\n", encoding="utf-8-sig")
    table = read(tmp_path / "rows.csv")
    rows, model = table[["size", "place", "day"]], make_pipeline(TableVectorizer(), classifier())
    assert suggest_rows(model, rows, table["label"]).min() >= 24
    assert model.fit(rows, table["label"]).score(rows, NAMES[y]) > 0.9


@pytest.mark.parametrize(
    "column",
    [
        ["a"] * 150,
        pd.date_range("2024-01-01", periods=150),
        pd.date_range("2024-01-01", periods=150, tz="UTC"),
        [datetime.date(2024, 1, 1)] * 150,
    ],
)
def test_text_and_dates_are_sent_to_table_vectorizer(blobs, column):
    table = pd.DataFrame({"size": blobs[0][:, 0], "when": column})
    for frame in (table, pl.from_pandas(table)):
        with pytest.raises(ValueError, match=r"'when'.*TableVectorizer\(\), FewLabelClassifier"):
            classifier().fit(frame, blobs[2])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (classifier(), np.full(150, -1), "no labelled row"),
        (classifier(), np.r_[0, 0, np.full(148, -1)], "only one class"),
        (classifier(bases="pca"), np.arange(150) % 2, "list of transformers"),
        (classifier(n_jobs=0), np.arange(150) % 2, "n_jobs"),
        (FewLabelRegressor(), np.r_[1, np.full(149, np.nan)], "at least 2 different"),
        (FewLabelRegressor(), ["a"] * 150, "use a classifier"),
    ],
)
def test_a_refused_fit_leaves_no_trace(blobs, model, y, message):
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(blobs[0], y)
    assert vars(model) == before
