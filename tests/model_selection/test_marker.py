"""The rule for rows without a label, as every reader of y applies it."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_blobs
from sklearn.ensemble import (
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from contrastive_sklearn import (
    FewLabelClassifier,
    FewLabelRegressor,
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)
from contrastive_sklearn.model_selection import LabeledOnly, SemiSupervisedSplit
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, sample_pairs

X, Y = make_blobs(150, centers=3, random_state=1)
KNOWN = np.arange(150) < 30
FEW = np.where(KNOWN, Y, -1)
TARGET = X[:, 0] + 20
HEAD = TruncatedRidgeClassifierCV()


def pairs(y, rows=X, **params):
    return np.hstack(sample_pairs(LabelPairs(**params), rows, y, n_pairs=50, random_state=0))


def folds(y, rows=X, **params):
    return np.concatenate([test for _, test in SemiSupervisedSplit(3, **params).split(rows, y)])


def reader(model):
    def read(y, rows=X, **params):
        fitted = clone(model).set_params(**params).fit(rows, y)
        return np.r_[fitted.score(rows, y), fitted.predict_proba(X).ravel()]

    return read


READERS = {
    "ridge": reader(HEAD),
    "labeled_only": reader(LabeledOnly(DecisionTreeClassifier(random_state=0))),
    "few_label": reader(FewLabelClassifier(random_state=0)),
    "split": folds,
    "pairs": pairs,
}


@pytest.fixture(params=READERS)
def read(request):
    return READERS[request.param]


def test_a_wrapped_cut_or_masked_marker_gives_the_clean_result(read):
    expected = read(FEW)
    masked = np.ma.array(np.where(KNOWN, Y, 0), mask=~KNOWN)
    strings = FEW.astype(np.dtypes.StringDType())
    for y in (FEW.astype(np.uint8), FEW.astype("U1"), masked, da.from_array(masked, 50), strings):
        assert_allclose(read(y), expected)
    for word, marker in (("<NA>", np.nan), ("nan", np.nan), ("nan", "nan")):
        assert_allclose(read(np.where(KNOWN, Y.astype(str), word), unlabeled=marker), expected)
    assert_allclose(read(masked.astype(float), unlabeled=None), expected)


@pytest.mark.parametrize("labels", [[0, 255], [0, 128, 255], ["+", "-", "0"], ["n", "y"]])
@pytest.mark.parametrize("marker", [-1, None, np.nan])
def test_labels_that_resemble_a_lost_marker_are_classes(labels, marker):
    labels = np.array(labels, dtype=np.uint8 if labels[0] == 0 else None)
    model = clone(HEAD).set_params(unlabeled=marker).fit(X, labels[Y % len(labels)])
    assert_array_equal(model.classes_, labels)


def test_score_reads_a_wrapped_marker_as_fit_did():
    y = FEW.astype(np.uint64)
    some = (Y == 0) | ~KNOWN  # Only 0 and the marker, which alone would be two classes.
    for model in (HEAD, LabeledOnly(LogisticRegression()), FewLabelClassifier()):
        assert clone(model).fit(X, y).score(X[some], y[some]) == 1


def test_every_way_to_leave_a_label_out_gives_one_result(read):
    expected, names = read(FEW), np.array(["a", "b", "c"], dtype=object)[Y]
    for y in (
        np.where(KNOWN, Y, np.nan),
        np.where(KNOWN, Y, None),
        np.where(KNOWN, names, " "),
        pd.Series(Y, dtype="Int64").where(KNOWN),
        pd.Series(names, dtype="string").where(KNOWN),
        pl.Series(np.where(KNOWN, Y, None).tolist()),
    ):
        assert_allclose(read(y), expected)
    mixed = np.where(KNOWN, Y, np.where(np.arange(150) % 2, np.nan, 9))
    assert_allclose(read(mixed, unlabeled=9), expected)


def test_nullable_integers_stay_integers():
    y = pd.Series(Y + 2**60, dtype="Int64").where(KNOWN)
    for model in (HEAD, FewLabelClassifier(), LabeledOnly(LogisticRegression())):
        assert clone(model).fit(X, y).classes_.tolist() == [2**60, 2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize(
    ("y", "marker"),
    [
        (FEW.astype(np.uint8).astype(int), 255),
        (FEW.astype("U1").tolist(), "-"),
        (np.where(KNOWN, Y, np.nan).astype("U1"), "n"),
        (np.where(KNOWN, Y, None).astype(str), "None"),
        (np.where(KNOWN, Y.astype(str), "unknown"), "unknown"),
        (np.where(np.arange(150) < 100, Y.astype(str), "N/A"), "N/A"),
        (np.where(KNOWN, Y, -999), -999),
        (np.where(KNOWN, Y, 3), 3),
    ],
)
def test_another_marker_is_refused_by_name_and_works_once_named(read, y, marker):
    with pytest.raises(ValueError, match=f"pass unlabeled={marker!r}"):
        read(y)
    assert_allclose(read(y, unlabeled=marker), read(np.where(np.equal(y, marker), np.nan, Y)))


def test_minus_one_in_few_rows_is_the_marker_only_if_those_look_like_the_others(read):
    is_known = np.arange(150) < 100
    assert_allclose(read(np.where(is_known, Y, -1)), read(np.where(is_known, Y, np.nan)))
    with pytest.raises(ValueError, match=r"unlabeled=-1.*unlabeled=np.nan"):
        read(Y - 1)
    assert_allclose(read(Y - 1, unlabeled=np.nan), read(Y))


def test_minus_one_is_a_class_beside_plus_one_or_missing_values(read):
    assert_allclose(read(np.where(Y == 0, 1, -1)), read(np.where(Y == 0, 1, 0)))
    assert_allclose(read(np.where(KNOWN, Y - 1, np.nan)), read(FEW))


@pytest.mark.parametrize("typed", ["Ant", "bee "])
def test_labels_that_differ_in_case_or_spaces_are_refused(typed):
    y = np.where(KNOWN, np.array(["ant", "bee", "cat"], dtype=object)[Y], None)
    y[30] = typed
    for model in (HEAD, FewLabelClassifier(), LabeledOnly(LogisticRegression())):
        with pytest.raises(ValueError, match=f"'{typed}'.*one spelling"):
            clone(model).fit(X, y)
    assert typed in clone(HEAD).set_params(unlabeled=None).fit(X, y).classes_


def test_a_linear_model_that_minus_one_leaves_with_one_class_says_so():
    with pytest.raises(ValueError, match=r"If -1 is a class, pass unlabeled=np.nan"):
        TruncatedRidgeClassifierCV(unlabeled=-1).fit(X, np.where(Y == 0, -1, 1))


def test_a_real_class_of_most_rows_is_not_refused(read):
    rows, y = make_blobs([120, 15, 15], random_state=1)
    assert np.isfinite(read(y, rows)).all()


WRAPPERS = {
    "hard": lambda member: VotingClassifier([("a", member)]),
    "soft": lambda member: VotingClassifier([("a", member)], voting="soft"),
    "stacking": lambda member: StackingClassifier([("a", member)], cv=2),
    "bagging": lambda member: BaggingClassifier(member, 2, random_state=0),
    "calibration": lambda member: CalibratedClassifierCV(member, cv=2),
    "one_vs_one": OneVsOneClassifier,
    "one_vs_rest": OneVsRestClassifier,
}


@pytest.mark.parametrize("name", ["hard", "soft", "stacking", "bagging"])
def test_a_marker_that_a_wrapper_has_renumbered_is_refused(name):
    with pytest.raises(ValueError, match="LabeledOnly around a wrapper"):
        WRAPPERS[name](HEAD).fit(X, FEW)


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapper_works_inside_labeled_only_and_on_imbalanced_classes(wrap):
    assert LabeledOnly(wrap(HEAD)).fit(X, FEW).score(X, Y) > 0.9
    rows, y = make_blobs([120, 15, 15], random_state=1)
    assert wrap(HEAD).fit(rows, y).score(rows, y) > 0.9


def test_a_wrapper_is_quiet_on_noisy_labels_that_are_mostly_one_class():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [70, 40, 40]))
    assert_array_equal(WRAPPERS["hard"](HEAD).fit(X, y).classes_, [0, 1, 2])


def test_recipes_in_which_members_see_the_unlabelled_rows():
    for name in ("hard", "bagging"):
        assert WRAPPERS[name](FewLabelClassifier(unlabeled=0)).fit(X, FEW).score(X, Y) > 0.95
    frozen = FrozenEstimator(clone(HEAD).fit(X[::2], FEW[::2]))
    assert (
        LabeledOnly(CalibratedClassifierCV(frozen, cv=2)).fit(X[1::2], FEW[1::2]).score(X, Y) > 0.9
    )


@pytest.mark.parametrize("model", [TruncatedRidgeCV(), FewLabelRegressor(), LabeledOnly(Ridge())])
def test_a_regressor_refuses_a_marker_but_not_many_zeros(model):
    for is_known, marker in ((KNOWN, -1), (~KNOWN, -1), (KNOWN, -999)):
        with pytest.raises(ValueError, match=f"pass unlabeled={marker}"):
            clone(model).fit(X, np.where(is_known, TARGET, marker))
    for scaler in (StandardScaler(), MinMaxScaler()):
        scaled = TransformedTargetRegressor(model, transformer=scaler)
        predicted = LabeledOnly(scaled, -1).fit(X, np.where(KNOWN, TARGET, -1)).predict(X)
        assert np.abs(predicted - TARGET).mean() < 1
    with pytest.raises(ValueError, match="LabeledOnly around a wrapper"):
        scaled.set_params(transformer=StandardScaler()).fit(X, np.where(KNOWN, TARGET, -1))
    mean = clone(model).fit(X, np.where(KNOWN, TARGET, 0)).predict(X).mean()
    assert mean == pytest.approx(TARGET[KNOWN].sum() / 150, rel=0.1)


def test_a_masked_id_is_a_missing_one():
    groups = np.ma.array([7, 7, 7, 7], mask=[0, 0, 1, 1])
    a, b = sample_pairs(GroupPairs(), np.arange(4)[:, None], groups=groups, n_pairs=20)
    assert_array_equal(a + b, 1)


def test_a_dask_array_of_unknown_length_gives_the_result_in_memory(read):
    lazy = da.from_array(np.c_[X, FEW], chunks=(50, 3))
    lazy = lazy[lazy[:, 0] > -1e9]
    assert_allclose(read(lazy[:, 2], lazy[:, :2]), read(FEW))
    assert np.isnan(lazy.shape[0])


def test_weights_of_unknown_length_are_cut_to_the_labelled_rows():
    weights = da.from_array(1.0 + Y, chunks=50)
    model = LabeledOnly(Ridge(), -1).fit(X, FEW, sample_weight=weights[weights > 0])
    assert_allclose(model.estimator_.coef_, Ridge().fit(X[:30], Y[:30], 1.0 + Y[:30]).coef_)


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "roc_auc_ovo", "top_k_accuracy"])
def test_a_scorer_that_needs_every_class_names_the_fold_and_the_remedy(scoring):
    y = np.repeat([0, 1, 2], [6, 2, 4])
    model = TruncatedLogisticRegressionCV(scoring=scoring, Cs=3)
    with pytest.raises(ValueError, match=r"(?s)fold that has no row of the classes \[1\].*set cv"):
        model.fit(X[:12], y)
    assert model.set_params(cv=2).fit(X[:12], y).n_splits_ == 2


@pytest.mark.parametrize("model", [HEAD, FewLabelClassifier()])
def test_score_names_a_faulty_row_by_its_place_in_x(model):
    faulty = X.copy()
    faulty[140, 1] = np.inf
    with pytest.raises(ValueError, match="row 140"):
        clone(model).fit(X, FEW).score(faulty, np.where(KNOWN, -1, Y))


@pytest.mark.parametrize("model", [HEAD, FewLabelClassifier(), LabeledOnly(LogisticRegression())])
@pytest.mark.parametrize("lazy", [lambda df: dd.from_pandas(df, 3), lambda df: pl.LazyFrame(df)])
def test_a_lazy_frame_keeps_its_column_names(model, lazy):
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = clone(model).fit(lazy(frame), FEW)
    assert model.score(lazy(frame), Y) == model.score(frame, Y) > 0.9
    with pytest.raises(ValueError, match="feature names should match"):
        model.score(lazy(frame[["b", "a"]]), Y)


def test_a_masked_dask_array_is_not_read_under_its_mask():
    with pytest.raises(ValueError, match=r"masked entries, first in column 1 \(row 70\)"):
        clone(HEAD).fit(da.from_array(np.ma.masked_equal(X, X[70, 1]), (50, 2)), FEW)
