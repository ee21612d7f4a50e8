"""What few rows or few labels show must survive every sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from contrastive_sklearn import FewLabelClassifier, suggest_rows


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_column_that_only_labelled_rows_set_is_used(container):
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [12, 3, 3, 3])
    marks = np.eye(4)[y, 1:]
    X = np.c_[rng.normal(size=(30_000, 2)), np.r_[marks, np.zeros((30_000 - 21, 3))]]
    few = np.r_[y, np.full(30_000 - 21, np.nan)]
    model = FewLabelClassifier(random_state=0).fit(container(X), few)
    assert model.score(container(np.c_[rng.normal(size=(21, 2)), marks]), y) == 1


def test_tight_classes_of_four_labels_survive_among_many_noisy_ones(tune):
    tune("EXACT_LABELS", 300)
    tune("SCREENING_LABELS", 200)
    tune("FEWEST_LABEL_LANDMARKS", 300)
    rng, rare = np.random.default_rng(0), np.repeat([2, 3, 4, 5], 4)
    X, centres = rng.normal(size=(3000, 8)), 1.5 * rng.normal(size=(6, 8))
    y = (X[:, 0] + rng.normal(size=3000) > 0).astype(int)
    X[:16], y[:16] = rng.normal(centres[rare], 0.15), rare
    model = FewLabelClassifier(random_state=0).fit(X, y)
    assert model.score(rng.normal(centres[rare], 0.15), rare) > 0.85
    new = rng.normal(size=(1000, 8))
    assert model.score(new, (new[:, 0] > 0).astype(int)) > 0.93


def test_a_row_that_is_half_the_pool_is_suggested(tune):
    tune("SUGGESTION_ROWS", 100)
    X = np.r_[np.random.default_rng(0).normal(size=(1500, 3)), np.full((1500, 3), 4.0)]
    assert np.sum(suggest_rows(FewLabelClassifier(), X, n_rows=3, random_state=0) >= 1500) == 1


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_empty_rows_are_never_suggested(container):
    X = np.r_[np.random.default_rng(0).normal(size=(40, 3)), np.full((60, 3), np.nan)]
    assert suggest_rows(FewLabelClassifier(), container(X), n_rows=40).max() == 39
    with pytest.raises(ValueError, match="Every row without a label is empty"):
        suggest_rows(FewLabelClassifier(), X, np.r_[np.arange(40) % 2, X[40:, 0]])
