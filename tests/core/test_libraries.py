"""Results do not depend on how the caller has set up torch, scikit-learn or the thread pools."""

import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, config_context
from threadpoolctl import threadpool_info, threadpool_limits

from contrastive_sklearn import (
    DiffusionMap,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
    TwoViewEigenbasis,
)
from contrastive_sklearn._compute import full_precision, own_threads, thread_map, threads
from contrastive_sklearn._linalg import moments
from contrastive_sklearn.augment import ImageJitter
from contrastive_sklearn.neural import ConvNet, Pretrained
from contrastive_sklearn.pairs import NeighborPairs

rng = np.random.default_rng(0)
X = np.float32(np.cos(rng.uniform(0, 6, (120, 1)) + np.arange(64)) + rng.normal(0, 0.3, (120, 64)))
basis = partial(PositivePairEigenbasis, 2, n_landmarks=40, random_state=0)
net = partial(
    NeuralContrastiveKernel, 2, max_steps=4, batch_size=32, n_landmarks=16, random_state=0
)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@contextmanager
def setting(change, value, usual):
    change(value)
    try:
        yield
    finally:
        change(usual)


coarse_products = partial(setting, torch.set_float32_matmul_precision, "medium", "highest")
float64_default = partial(setting, torch.set_default_dtype, torch.float64, torch.float32)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "estimator",
    [
        basis(),
        basis(pairs=NeighborPairs(augmenter=ImageJitter((8, 8)))),
        net(),
        net(encoder=ConvNet((8, 8), width=4, mixed_precision=False)),
        net(
            encoder=torch.nn.Linear,
            net_params={"module__in_features": 64, "module__out_features": 8},
        ),
    ],
    ids=["basis", "jitter", "mlp", "convnet", "module"],
)
def test_the_callers_torch_settings_change_nothing(tune, monkeypatch, estimator, device):
    tune("FLOAT32_WORK", 0)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    estimator = clone(estimator).set_params(device=device)
    expected = estimator.fit_transform(X)
    autocast = partial(torch.autocast, device)
    for context in [
        coarse_products,
        float64_default,
        autocast,
        torch.no_grad,
        torch.inference_mode,
    ]:
        with context():
            assert_allclose(estimator.fit(X).transform(X), expected, atol=1e-5)


def test_an_encoders_own_autocast_sees_the_weights_of_each_step():
    layer, rows = torch.nn.Linear(1, 1, bias=False), torch.ones(1, 1)
    with full_precision("cpu"):
        for weight in (1.0, 2.0):
            torch.nn.init.constant_(layer.weight, weight)
            with torch.autocast("cpu"):
                assert layer(rows).item() == weight


def test_the_moments_are_summed_at_full_precision(monkeypatch):
    seen, product = set(), moments._product

    def watched(A, B):
        if torch.is_tensor(A):
            seen.add(torch.backends.mkldnn.matmul.fp32_precision)
        return product(A, B)

    monkeypatch.setattr(moments, "_product", watched)
    with coarse_products():
        basis(device="cpu").fit(X)
        assert torch.get_float32_matmul_precision() == "medium"
    assert seen == {"ieee"}


def test_tf32_is_off_until_the_last_of_overlapping_blocks_ends():
    operations = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    with coarse_products(), ExitStack() as first, ExitStack() as second:
        first.enter_context(full_precision("cuda:1"))
        second.enter_context(full_precision("cuda"))
        first.close()
        assert {operation.fp32_precision for operation in operations} <= {"ieee", "none"}
        assert not torch.backends.cudnn.allow_tf32
        assert not torch.backends.cuda.matmul.allow_tf32
        assert torch.get_float32_matmul_precision() == "highest"
        second.close()
        assert {operation.fp32_precision for operation in operations} == {"tf32"}
        assert torch.backends.cudnn.allow_tf32


@pytest.mark.gpu
def test_convolutions_on_a_gpu_keep_float32():
    model = net(encoder=ConvNet((8, 8)), output="embedding", device="cuda").fit(X)
    exact = model.transform(X.astype(np.float64))
    assert_allclose(model.transform(X), exact, atol=2e-5 * np.abs(exact).max())


def test_a_module_and_constants_made_under_a_float64_default_train():
    with float64_default():
        module, shift = torch.nn.Linear(64, 8), torch.ones(64)
        model = net(encoder=Pretrained(module, preprocess=shift.add), output="embedding").fit(X)
        assert_allclose(model.transform(X), module(shift + torch.tensor(X)).detach(), atol=1e-5)
        assert torch.get_default_dtype() == torch.float64


@pytest.mark.parametrize("dispatch", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [basis(), net(), DiffusionMap(2, random_state=0), TwoViewEigenbasis(2, random_state=0)],
)
def test_tensors_give_what_arrays_give(monkeypatch, estimator, dispatch):
    if dispatch:
        pytest.importorskip("sklearn", minversion="1.7", reason="1.6 needs array-api-compat")
        monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    expected = clone(estimator).fit(X, X[:, :4]).transform(X)
    tensor = torch.tensor(X, requires_grad=True)
    with config_context(array_api_dispatch=dispatch):
        result = clone(estimator).fit(tensor, tensor[:, :4]).transform(tensor)
    assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("device", DEVICES)
def test_sparse_and_bfloat16_tensors_are_read(device):
    model, tensor = basis().fit(X), torch.tensor(X, device=device)
    assert_array_equal(model.transform(tensor.to_sparse()), model.transform(sparse.csr_array(X)))
    rounded = tensor.bfloat16()
    assert_array_equal(model.transform(rounded), model.transform(rounded.float().cpu().numpy()))


def test_workers_use_one_thread_of_every_library_and_the_limits_come_back():
    threads._libraries.cache_clear()  # It may be from before torch was loaded.

    def limits(_=None):
        return {library["filepath"]: library["num_threads"] for library in threadpool_info()}

    with threadpool_limits(2):
        before = limits()
        for inside in thread_map(limits, range(4), n_jobs=2):
            assert set(inside.values()) == {1}
        assert limits() == before


def test_own_threads_keeps_blas_serial_and_still_shares_out_work():
    threads._libraries.cache_clear()
    with threadpool_limits(2):
        before = threadpool_info()
        with own_threads():
            assert {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"} == {1}
            assert threading.get_ident() not in thread_map(lambda _: threading.get_ident(), "ab")
        assert threadpool_info() == before
    with threadpool_limits(1), own_threads():
        assert set(thread_map(lambda _: threading.get_ident(), "ab")) == {threading.get_ident()}


def test_each_worker_sets_a_limit_that_is_kept_by_thread(monkeypatch):
    state = threading.local()

    def limit(limits):
        state.limit = limits
        return ExitStack()

    monkeypatch.setattr(threads, "_libraries", lambda: SimpleNamespace(limit=limit))
    with threads.serial_pool(2) as pool:
        assert list(pool.map(lambda _: state.limit, range(4))) == [1] * 4
