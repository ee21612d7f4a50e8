"""The device path against NumPy's results, under a GPU's rules, with its transfers counted."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, config_context
from torch.overrides import TorchFunctionMode

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    FewLabelClassifier,
    FewLabelRegressor,
    PositivePairEigenbasis,
    suggest_rows,
)
from contrastive_sklearn.pairs import NeighborPairs, TemporalPairs

pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


class AsOnGpu(TorchFunctionMode):
    """Refuses what only works on torch's CPU device, and lists the shapes that are transferred."""

    def __init__(self):
        super().__init__()
        self.up, self.down = [], []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        assert name != "__array__", "NumPy cannot read a tensor on a GPU"
        if name in ("arange", "empty", "zeros", "ones", "full", "eye"):
            assert "device" in kwargs
        operands = args[2:] if name in ("__getitem__", "__setitem__") else args
        assert not any(isinstance(operand, np.ndarray) for operand in operands), name
        if name == "numpy":
            self.down.append(tuple(args[0].shape))
        elif name == "to" and isinstance(args[1], str | torch.device):
            self.up.append(tuple(args[0].shape))
        return function(*args, **kwargs)


def table(n_rows, width):
    """Return rows along a curve, of which a few hold a wild value, and their places on it."""
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 5, n_rows))
    X = np.cos(t[:, None] + np.arange(width)) + rng.normal(0, 0.2, (n_rows, width))
    X[::97, 1] = 1e4 + np.arange(len(X[::97]))
    return X, t


def holds_tensors(model):
    seen, waiting = set(), [model]
    while waiting:
        if torch.is_tensor(value := waiting.pop()):
            return True
        if id(value) not in seen and not isinstance(value, type | ModuleType | FunctionType):
            seen.add(id(value))
            waiting += gc.get_referents(value)
    return False


def assert_same_geometry(A, B, tolerance):
    """Compare inner products, which do not depend on the basis among nearly tied columns."""
    A, B = (Z[:500] @ Z[:500].T for Z in (A, B))
    assert np.linalg.norm(A - B) < tolerance * np.linalg.norm(B)


@pytest.mark.parametrize(
    ("params", "width", "form"),
    [
        ({}, 12, np.asarray),
        ({}, 60, np.float32),
        ({}, 300, sparse.csr_array),
        ({"blend": 0, "n_landmarks": 350}, 3, np.asarray),
        ({"kernel": "rbf", "n_landmarks": 50}, 12, np.asarray),
        ({"pairs": NeighborPairs(metric="cosine")}, 12, np.asarray),
        ({"pairs": NeighborPairs(metric="cosine"), "n_landmarks": 350}, 60, sparse.csr_array),
        ({"pairs": TemporalPairs(), "kernel": "graph", "blend": 0}, 12, np.asarray),
    ],
)
def test_a_fit_on_a_device_gives_numpys_columns(device, params, width, form):
    X = form(table(600, width)[0])
    expected = PositivePairEigenbasis(20, random_state=0, **params).fit(X)
    with AsOnGpu() as transfers:
        model = clone(expected).set_params(device=device).fit(X)
        found = model.transform(1.01 * X)
    assert transfers.down
    assert model.blend_ == expected.blend_
    assert_same_geometry(found, expected.transform(1.01 * X), 2e-3)
    assert not holds_tensors(model)


def test_the_rows_go_to_the_device_once_and_the_results_come_back_once(device):
    X = np.float32(table(9000, 70)[0])
    expected = ContrastiveKernelPCA(20, random_state=0).fit(X)
    counts = []
    for memory in (1024, 64):  # The second makes many more blocks.
        with config_context(working_memory=memory), AsOnGpu() as fit:
            model = clone(expected).set_params(device=device).fit(X)
        with config_context(working_memory=memory), AsOnGpu() as transform:
            found = model.transform(X)
        # A fit also sends the blend's sample, and a transform a few hundred landmarks and centres.
        assert [s for s in fit.up if s[1:] == (70,) and s[0] > 3072] == [X.shape]
        assert 9000 <= sum(s[0] for s in transform.up if s[1:] == (70,)) < 9000 + 1400
        # These are the labels of the cells, the neighbours, the table and the graph's functions.
        assert {shape[1:] for shape in fit.down if shape[0] == 9000} == {(), (15,), (71,), (81,)}
        assert fit.down.count((9000, 81)) == fit.down.count((9000, 71)) == 1
        assert transform.up.count((9000, 81)) == transform.up.count((9000, 71)) == 1
        # The vectors count the rows that visit each cell.
        chunks = [shape for shape in transform.down if len(shape) > 1]
        assert np.sum(chunks, axis=0).tolist() == [9000, 20 * len(chunks)]
        assert len(chunks) == 1 or memory == 64
        counts.append(sum(len(shape) > 1 for shape in fit.down))
        assert_same_geometry(found, expected.transform(X), 0.03)
    assert counts[0] == counts[1]


@pytest.mark.parametrize("exact_labels", [2000, 40])
def test_few_label_models_on_a_device_predict_as_with_numpy(device, exact_labels, tune):
    tune("EXACT_LABELS", exact_labels)
    X, t = table(280, 12)
    few, groups = np.where(np.arange(280) % 4, np.nan, t), np.arange(280) // 8
    for kind, y, method in [
        (FewLabelClassifier, few // 2, "predict_proba"),
        (FewLabelRegressor, few, "predict_interval"),
    ]:
        expected = kind(random_state=0).fit(X, y, groups)
        with AsOnGpu() as transfers:
            model = clone(expected).set_params(device=device).fit(X, y, groups)
            found, rows = getattr(model, method)(X), suggest_rows(model, X, y, random_state=0)
        assert transfers.down
        assert_allclose(found, getattr(expected, method)(X), atol=1e-4)
        assert_array_equal(rows, suggest_rows(expected, X, y, random_state=0))
        assert not holds_tensors(model)
        assert_allclose(getattr(model.set_params(device="cuda:99"), method)(X), found, atol=1e-6)
        assert_array_equal(suggest_rows(model, X, y, random_state=0), rows)
    with pytest.raises(ValueError, match="no such device"):
        model.fit(X, few)
