import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from contrastive_sklearn import FewLabelClassifier, FewLabelRegressor, compact, suggest_rows
from contrastive_sklearn.exceptions import LabelWarning
from contrastive_sklearn.pairs import GroupPairs


def test_the_first_choice_meets_every_cluster_and_later_ones_those_without_a_label():
    X, y = make_blobs([150, 100, 40, 20, 10], 6, random_state=0)
    model = FewLabelClassifier()
    assert set(y[suggest_rows(model, X, n_rows=8, random_state=0)]) == {0, 1, 2, 3, 4}
    for known in (1, 3):
        few = np.where((y < known) & (np.arange(320) < 100), y, -1)
        rows = suggest_rows(model, X, few, n_rows=8, random_state=0)
        assert {3, 4} <= set(y[rows])
        assert (few[rows] == -1).all()


def test_a_diffuse_class_around_a_tight_one_is_met():
    for seed, rng in enumerate(map(np.random.default_rng, range(4))):
        X = rng.normal(size=(400, 10)) * np.where(np.arange(400) < 40, 3, 1)[:, None]
        assert (suggest_rows(FewLabelClassifier(), X, random_state=seed) < 40).any()


def test_later_rounds_go_to_the_border_between_classes():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    few = np.where(np.arange(400) < 60, X[:, 0] > 0, -1)
    assert np.median(abs(X[suggest_rows(FewLabelClassifier(), X, few, random_state=0), 0])) < 0.2


def test_regression_goes_where_there_are_no_labels(curve):
    X, y, _ = curve
    few = np.where(X[:, 0] < 0, y, np.nan)
    rows = suggest_rows(FewLabelRegressor(), X, few, n_rows=5, random_state=0)
    assert X[rows, 0].mean() > X[X[:, 0] > 0, 0].mean()


@pytest.mark.parametrize("kind", [FewLabelClassifier, FewLabelRegressor])
def test_no_two_rows_are_equal(kind):
    X = np.repeat(np.random.default_rng(0).normal(size=(20, 3)), 6, axis=0)
    X[:6, 0] = np.nan
    with pytest.warns(LabelWarning, match="only 20 different rows"):
        rows = suggest_rows(kind(), sparse.csr_array(X), n_rows=25)
    assert sorted(rows // 6) == list(range(20))
    few = np.where(np.arange(120) < 60, np.arange(120) // 30, np.nan) + np.tile([0, np.nan], 60)
    assert suggest_rows(kind(), X, few, n_rows=10).min() >= 60


def test_fitted_or_not_the_estimator_is_unchanged_and_the_choice_the_same(blobs):
    X, _, few = blobs
    model = make_pipeline(StandardScaler(), FewLabelClassifier(random_state=0))
    found = []
    for prepare in (lambda: model, lambda: model.fit(X, few), lambda: compact(model)):
        before = pickle.dumps(estimator := prepare())
        found.append(suggest_rows(estimator, X, few, random_state=1))
        assert pickle.dumps(estimator) == before
    assert_array_equal(found[1:], [found[0]] * 2)
    assert_array_equal(suggest_rows(model, X, few, n_rows=4, random_state=1), found[0][:4])


def test_pairs_need_their_metadata_only_until_they_are_fitted(blobs):
    X, y, few = blobs
    model, groups = FewLabelClassifier(pairs=GroupPairs()), y + 3 * (np.arange(150) % 10)
    assert len(suggest_rows(model, X, few, groups=groups)) == 10
    assert len(suggest_rows(model.fit(X, few, groups), X, few)) == 10


def test_refusals(blobs):
    X, y, few = blobs
    for arguments, message in [
        ((make_pipeline(Ridge()), X), "Pipeline that ends in one; got Ridge"),
        ((FewLabelClassifier(), X, y), "Every row has a label"),
        ((FewLabelClassifier(), X, few[:9]), "each of the 150 rows"),
        ((FewLabelClassifier().fit(X, few), X[:, :2]), "expecting 4 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            suggest_rows(*arguments)
    with pytest.raises(TypeError, match="n_samples"):
        suggest_rows(FewLabelClassifier(), X, n_samples=3)


@pytest.mark.parametrize("kind", [FewLabelClassifier, FewLabelRegressor])
def test_many_rows_are_chosen_in_rounds_that_keep_away_from_each_other(kind, tune):
    tune("SUGGESTION_ROWS", 40)
    tune("ROUND_ROWS", 30)
    X, y = make_blobs(60, 8, centers=15, cluster_std=0.05, random_state=0)
    rows = suggest_rows(kind(), X, n_rows=31, random_state=0)
    assert len(set(rows)) == 31
    counts = np.bincount(y[rows], minlength=15)
    assert counts.min() >= 1
    assert counts.max() <= 3
