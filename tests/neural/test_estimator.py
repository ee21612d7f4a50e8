"""The estimator among other scikit-learn tools."""

import copy
import pickle
import random

import numpy as np
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from skorch.callbacks import Callback

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
)
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.neural import MLP, ConvNet, ExponentialHead
from contrastive_sklearn.neural._net import ContrastiveNet
from contrastive_sklearn.pairs import GroupPairs, LabelPairs, MixedPairs, NeighborPairs


def search(net, grid, **options):
    pipeline = Pipeline([("net", net), ("clf", RidgeClassifier())])
    return GridSearchCV(pipeline, grid, error_score="raise", **{"cv": 2} | options)


def test_the_slowest_functions_of_a_circle_are_found(small, X):
    Z = small(2, max_steps=40, weighting="unit").fit_transform(X)
    # Any two columns of X span the sine and the cosine of the angle.
    residual = np.linalg.lstsq(np.c_[Z, np.ones(120)], X[:, :2])[1]
    assert (residual / 120 < 0.1 * X[:, :2].var(axis=0)).all()


def test_columns_are_nested_and_sorted(small, X):
    net = small(8).fit(X)
    assert_allclose(small(3).fit_transform(X), net.transform(X)[:, :3], atol=1e-10)
    assert (np.diff(net.eigenvalues_) <= 0).all()


@pytest.mark.parametrize(
    ("output", "width"), [("components", 3), ("embedding", 16), ("projection", 33)]
)
def test_eigenvalues_give_the_discrepancy_of_each_output_column(small, X, output, width):
    noise = GaussianNoise(0.5).fit(X)
    net = small(pairs=noise, head="scaled_exponential", output=output).fit(X)
    a, b = (net.transform(noise.sample(np.tile(X, (50, 1)), seed)) for seed in (1, 2))
    assert a.shape[1] == net.n_components_ == len(net.get_feature_names_out()) == width
    discrepancy = np.mean((a - b) ** 2, axis=0) / a.var(axis=0)
    # A unit that is seldom active has a noisy estimate, so the errors are averaged.
    assert np.abs(discrepancy - (2 - 2 * net.eigenvalues_)).mean() < 0.08


def test_a_seed_fixes_the_fit_and_global_generators_are_untouched(small, X):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    net = small(encoder=MLP(width=8, dropout=0.5), pairs=GaussianNoise(0.1))
    outputs = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        before = states()
        outputs.append(net.fit_transform(X))
        assert states() == before
    assert_array_equal(*outputs)
    assert not np.allclose(net.set_params(random_state=1).fit_transform(X), outputs[0])


def test_score_does_not_depend_on_batch_sizes(small, X):
    net = small().fit(X[:60])
    expected = net.score(X[60:])
    assert expected > 1
    with sklearn.config_context(working_memory=0.1):
        assert net.set_params(batch_size=7).score(X[60:]) == pytest.approx(expected)


def test_a_search_with_a_notebook_module_pickles_and_runs_in_parallel(small, X):
    namespace = {"__name__": "__main__", "torch": torch}
    exec("class Mine(torch.nn.Linear):\n    pass", namespace)
    y, grid = X[:, 0] > 0, {"net__n_components": [1, 2]}
    mine = small(
        encoder=namespace["Mine"], net_params={"module__in_features": 16, "module__out_features": 4}
    )
    # With a single task only one worker imports torch, which is most of this test's time.
    one_split = [(np.arange(60), np.arange(60, 120))]
    serial, parallel = (search(mine, {}, cv=one_split, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (serial, parallel)))
    assert_array_equal(copy.deepcopy(parallel).predict(X), serial.predict(X))
    fitted = search(small(), grid).fit(X, y)
    restored = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(restored.decision_function(X), fitted.decision_function(X))


def test_a_cached_search_over_columns_and_outputs_trains_once_per_fold(
    small, X, tmp_path, monkeypatch
):
    calls, train_on = [], ContrastiveNet._train_on
    monkeypatch.setattr(ContrastiveNet, "_train_on", lambda *a: calls.append(1) or train_on(*a))
    grid = {"net__n_components": [1, 2, 4], "net__output": ["components", "embedding"]}
    grid["net__regularization"] = [0.1, 1]
    search(small(memory=tmp_path), grid, refit=False).fit(X, X[:, 0] > 0)
    assert len(calls) == 2


def test_a_cached_net_trains_once_whether_kernel_or_transformer(small, X, tmp_path, monkeypatch):
    net, expected = small(memory=tmp_path), small().fit_transform(X)
    calls, train_on = [], ContrastiveNet._train_on
    monkeypatch.setattr(ContrastiveNet, "_train_on", lambda *a: calls.append(1) or train_on(*a))
    for d in (1, 2):
        ContrastiveKernelPCA(d, kernel=net, n_landmarks=20).fit(X)
    assert_array_equal(net.fit_transform(X), expected)
    assert len(calls) == 1


def test_groups_are_routed_to_the_splitter_and_the_net(small, X):
    groups = np.argsort(np.argsort(X[:, 0])) // 6
    with sklearn.config_context(enable_metadata_routing=True):
        found = search(small(pairs=GroupPairs()), {}, cv=GroupKFold(2))
        assert found.fit(X, X[:, 0] > 0, groups=groups).best_score_ > 0.85


def test_mixed_pairs_train(small, X):
    pairs = MixedPairs([LabelPairs(), NeighborPairs(), GaussianNoise(0.1)], [1, 1, 1])
    assert small(pairs=pairs).fit(X, X[:, 0] > 0).eigenvalues_[0] > 0.7


@pytest.mark.parametrize("outer", [ContrastiveKernelPCA, PositivePairEigenbasis])
def test_the_net_is_a_kernel_for_the_closed_form_estimators(small, X, outer):
    groups = np.argsort(np.argsort(X[:, 0])) // 6
    net = small()
    fitted = outer(2, kernel=net, pairs=GroupPairs(), random_state=0).fit(X, groups=groups)
    assert not hasattr(net, "net_")
    net.set_params(pairs=GroupPairs()).fit(X, groups=groups)
    for kernel in (FrozenEstimator(net), net.gram):
        other = outer(2, kernel=kernel, pairs=GroupPairs(), random_state=0).fit(X, groups=groups)
        assert_allclose(other.transform(X), fitted.transform(X), atol=1e-4)


def test_a_net_given_as_kernel_does_not_solve_for_its_own_unused_columns(X, monkeypatch):
    monkeypatch.setattr(NeuralContrastiveKernel, "_output", None)
    net = NeuralContrastiveKernel(max_steps=2, projection_dim=4, head="linear")
    assert ContrastiveKernelPCA(2, kernel=net).fit(X).n_components_ == 2


def test_nested_parameters_work_on_the_defaults():
    net = NeuralContrastiveKernel().set_params(encoder__width=8, head__alpha=0.3)
    assert (net.encoder.width, net.head.alpha) == (8, 0.3)
    net.set_params(net_params__optimizer__weight_decay=0.1)
    assert net.net_params == {"optimizer__weight_decay": 0.1}


@pytest.mark.parametrize(
    ("parent", "is_learned"), [({"head": "exponential"}, True), ({"loss": "nt_xent"}, False)]
)
def test_nested_parameters_reach_a_head_that_is_named_or_implied(parent, is_learned):
    expected = ExponentialHead(temperature=0.1, learn_temperature=is_learned).get_params()
    at_once = NeuralContrastiveKernel().set_params(head__temperature=0.1, **parent)
    later = NeuralContrastiveKernel(**parent).set_params(head__temperature=0.1)
    assert at_once.head.get_params() == later.head.get_params() == expected


@pytest.mark.parametrize(
    ("params", "remedy"),
    [
        ({"encoder": torch.nn.Linear, "encoder__bias": False}, "net_params__module__"),
        ({"callbacks": [Callback()], "callbacks__Callback__x": 1}, "net_params__callbacks__"),
        ({"loss": "nt_xent", "loss__nt_logistic": 0.1}, "dict of weights"),
    ],
)
def test_a_nested_key_that_cannot_work_names_one_that_does(params, remedy):
    with pytest.raises(ValueError, match=remedy):
        NeuralContrastiveKernel().set_params(**params)


def test_a_model_fitted_on_an_absent_device_transforms_on_the_cpu(small, X):
    net = small(device="cpu").fit(X)
    expected = net.transform(X)
    net.device = "cuda:99"
    for embedder in net._model().embedders.values():
        embedder.device = "cuda:99"
    assert_allclose(pickle.loads(pickle.dumps(net)).transform(X), expected, atol=1e-9)


@pytest.mark.gpu
@pytest.mark.parametrize("encoder", [MLP(), ConvNet((4, 4))])
def test_a_gpu_trains_and_leaves_the_state_on_the_cpu(small, X, encoder):
    class OnGpu(Callback):
        def on_batch_end(self, net, loss, **kwargs):
            assert loss.is_cuda

    net = small(encoder=encoder, device="cuda", callbacks=[OnGpu()]).fit(X).partial_fit(X)
    moments = [t for state in net.net_.optimizer_.state.values() for t in state.values()]
    assert not any(t.is_cuda for t in [*net.net_.module_.state_dict().values(), *moments])
    on_gpu = net.transform(X)
    for embedder in net._model().embedders.values():
        embedder.device = "cpu"
    assert_allclose(net.set_params(device=None).transform(X), on_gpu, atol=1e-6)
