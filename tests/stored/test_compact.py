import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import contrastive_sklearn as cs
from contrastive_sklearn.diagnostics import diagnose

catalogue = runpy.run_path(str(Path(__file__).with_name("models.py")))
output, metadata = catalogue["output"], catalogue["metadata"]
X = np.random.default_rng(0).normal(size=(3000, 100)) * 0.97 ** np.arange(100)


def size(model):
    return len(pickle.dumps(model))


@pytest.mark.parametrize("name", [name for name in catalogue["MODELS"] if name != "task"])
def test_the_copy_gives_the_same_results_and_the_original_goes_on(name):
    model, rows = catalogue["fitted"](name)
    small = pickle.loads(pickle.dumps(cs.compact(model)))
    assert_array_equal(output(small, rows), output(model, rows))
    arguments = metadata(model, rows.shape[0])
    if name == "eigenbasis_precomputed":
        with pytest.raises(ValueError, match="made by `compact`"):
            small.score(rows, **arguments)
    elif hasattr(model, "score"):
        assert small.score(rows, **arguments) == pytest.approx(model.score(rows, **arguments))
    if hasattr(model, "gram") and model.n_transform_views is None:
        assert_allclose(small.gram(rows[:5]), model.gram(rows[:5]), atol=1e-8)
    if hasattr(model, "partial_fit"):
        with pytest.raises(ValueError, match=r"made by `compact`.*start afresh"):
            small.partial_fit(rows, **arguments)
        model.partial_fit(rows, **arguments)
        small.fit(rows, **arguments).partial_fit(rows, **arguments)


@pytest.mark.parametrize(
    "model",
    [
        cs.PositivePairEigenbasis(kernel="rbf"),
        cs.NeuralContrastiveKernel(max_steps=2),
    ],
    ids=repr,
)
def test_a_fit_on_landmarks_is_under_two_megabytes(model):
    small = cs.compact(model.set_params(random_state=0).fit(X))
    assert size(small) < min(2e6, 0.6 * size(model))
    assert str(diagnose(small, X[:200])) == str(diagnose(model, X[:200]))


def test_it_reaches_a_kernel_within_a_kernel():
    inner = cs.ContrastiveKernelPCA(kernel="rbf", n_landmarks=300, blend=0)
    model = cs.PositivePairEigenbasis(2, kernel=inner, n_landmarks=300, blend=0).fit(X[:400, :20])
    # The inner kernel's factor and the embedded landmarks are needed, and are 300 × 300 each.
    assert size(cs.compact(model)) < 2.3 * 8 * 300**2


def test_it_looks_inside_other_estimators():
    rows, y = X[:400, :20], X[:400, 0]
    basis = cs.PositivePairEigenbasis(2, kernel="rbf", random_state=0)
    frozen = FrozenEstimator(cs.ContrastiveKernelPCA(2, kernel="rbf", blend=0).fit(rows[:, 10:]))
    columns = make_column_transformer((basis, slice(10)), (frozen, slice(10, 20)))
    search = GridSearchCV(make_pipeline(columns, Ridge()), {"ridge__alpha": [1, 2]}, cv=2)
    before = size(search.fit(rows, y))
    small = cs.compact(search)
    assert size(small) < before / 8
    assert size(search) == before
    assert_array_equal(small.predict(rows), search.predict(rows))


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(NotFittedError):
        cs.compact(cs.PositivePairEigenbasis())


def test_a_few_label_fit_leaves_the_users_frozen_space_whole():
    rows, y = X[:200, :5], np.where(np.arange(200) < 30, X[:200, 0], np.nan)
    space = cs.PositivePairEigenbasis(3, n_landmarks=20, random_state=0).fit(rows)
    before = size(space)
    pairs = cs.pairs.NeighborPairs(space=FrozenEstimator(space))
    cs.FewLabelRegressor(pairs=pairs, random_state=0).fit(rows, y)
    assert size(space) == before


@pytest.mark.parametrize("cls", [cs.PositivePairEigenbasis, cs.ContrastiveKernelPCA])
def test_a_large_graph_takes_under_400_bytes_a_row(cls, tune):
    tune("LARGE_TABLE", 1000)
    rows = np.random.default_rng(0).normal(size=(3000, 100))
    model = cls(blend=0, random_state=0).fit(rows)
    small = pickle.loads(pickle.dumps(cs.compact(model)))
    assert size(small) < 400 * len(rows)
    assert_array_equal(small.transform(rows[:50] + 0.1), model.transform(rows[:50] + 0.1))
