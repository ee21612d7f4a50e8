import copy
import io
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skorch.callbacks import Callback
from torch import nn

from contrastive_sklearn import neural
from contrastive_sklearn.augment import FeatureMasking
from contrastive_sklearn.neural import MLP, ConvNet, Pretrained, ResNet
from contrastive_sklearn.neural._layers import BatchNorm, run_layers
from contrastive_sklearn.neural._module import seeded
from contrastive_sklearn.pairs import GroupPairs


class Noisy(nn.Module):
    def __init__(self, n_features, width=8):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(n_features, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.3)
        )

    def forward(self, X):
        return self.layers(X)


class CastsAndWrites(nn.Linear):
    def forward(self, X):
        return super().forward(X.mul_(2).float())


def noisy():
    with seeded(0):
        return Noisy(16)


def same_state(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize(
    "encoder",
    [
        MLP(width=8, dropout=0.3),
        ConvNet((4, 4), width=4),
        ConvNet((2, 4, 2), width=4, mixed_precision=True, freeze_batch_norm=(0.3, 0.6)),
        ResNet((4, 4), blocks=(1, 1), width=4, downsample_stem=False),
        Noisy,
    ],
    ids=["mlp", "convnet", "channels", "resnet", "class"],
)
def test_a_row_gets_the_same_output_alone_in_a_batch_and_shuffled(small, X, encoder):
    net = small(encoder=encoder).fit(X)
    Z, order = net.transform(X), np.random.default_rng(0).permutation(len(X))
    assert_allclose(net.transform(X[5:6]), Z[5:6], atol=1e-8)
    assert_allclose(net.transform(X[order]), Z[order], atol=1e-8)
    assert_allclose(net.transform(X.astype(np.float32)), Z, atol=1e-2)
    assert_allclose(net.transform(sparse.csr_array(X)), Z, atol=1e-8)
    assert_array_equal(pickle.loads(pickle.dumps(net)).transform(X), Z)


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-3, 0), (1, 1e6)])
def test_the_mlp_does_not_see_units(small, X, factor, shift):
    expected = small().fit_transform(X)
    assert_allclose(small().fit_transform(X * factor + shift), expected, atol=0.02)


@pytest.mark.filterwarnings("ignore:The pairs carry no signal")
@pytest.mark.parametrize("pairs", [None, FeatureMasking(0.2)])
def test_wide_sparse_rows_are_never_densified_whole(small, monkeypatch, pairs):
    X = sparse.random_array((200, 50_000), density=0.002, format="csr", rng=0)
    toarray = sparse.csr_array.toarray

    def refuse_large(self, *args, **kwargs):
        assert np.prod(self.shape) < np.prod(X.shape) / 2
        return toarray(self, *args, **kwargs)

    monkeypatch.setattr(sparse.csr_array, "toarray", refuse_large)
    net = small(pairs=pairs, encoder=MLP(width=4), batch_size=256, max_steps=2)
    assert np.isfinite(net.fit_transform(X)).all()


def test_sparse_rows_train_like_dense_ones(small, X):
    X, groups = np.maximum(X, 0), np.argmax(X, axis=1)
    net = small(pairs=GroupPairs())
    expected = net.fit_transform(X, groups=groups)
    assert_allclose(net.fit_transform(sparse.csr_matrix(X), groups=groups), expected, atol=0.01)


def test_a_module_instance_is_left_alone_and_refits_from_its_own_weights(small, X):
    module = noisy()
    net = small(encoder=module).fit(X[:60]).fit(X[60:])
    assert same_state(module, noisy())
    assert module.training
    assert not same_state(net.net_.module_.encoder.module, module)
    assert_array_equal(net.transform(X), small(encoder=noisy()).fit(X[60:]).transform(X))


def test_a_module_class_takes_arguments_from_net_params(small, X):
    net = small(encoder=Noisy, net_params={"module__width": 5}, output="embedding")
    assert net.fit_transform(X).shape == (120, 5)


def test_a_module_may_insist_on_float32_and_work_in_place(small, X):
    before = X.copy()
    assert small(encoder=CastsAndWrites(16, 4)).fit_transform(X).dtype == np.float64
    assert_array_equal(X, before)


@pytest.mark.parametrize("pairs", [None, FeatureMasking(0.2)])
def test_a_frozen_module_keeps_its_weights_and_statistics(small, X, pairs):
    module = noisy()
    net = small(encoder=Pretrained(module), pairs=pairs, output="embedding").fit(X)
    assert same_state(net.net_.module_.encoder.module, module)
    assert all(parameter.requires_grad for parameter in module.parameters())
    expected = copy.deepcopy(module).eval().double()(torch.tensor(X)).detach()
    assert_allclose(net.transform(X), expected)
    net.set_params(encoder__trainable=True).fit(X)
    assert not same_state(net.net_.module_.encoder.module, module)


def test_a_frozen_module_embeds_plain_rows_once_however_long_the_training(small, X):
    module, seen = noisy(), []
    module.register_forward_hook(lambda module, inputs, output: seen.append(len(output)))
    small(encoder=Pretrained(module), max_steps=5).fit(X)
    n_rows = sum(seen)
    small(encoder=Pretrained(module), max_steps=25).fit(X)
    assert sum(seen) == 2 * n_rows


def test_pretrained_gets_preprocessed_images_with_channels_first(small, X):
    encoder = Pretrained(nn.Identity(), (2, 4, 2), preprocess=torch.neg)
    Z = small(encoder=encoder, output="embedding").fit_transform(X)
    assert_allclose(Z, -X.reshape(-1, 2, 4, 2).transpose(0, 3, 1, 2).reshape(-1, 16))


def test_pretrained_is_cached_by_its_weights(small, X, tmp_path):
    def n_entries(module):
        small(encoder=Pretrained(module), memory=tmp_path).fit(X)
        return len(list(tmp_path.rglob("output.pkl")))

    changed = noisy().layers
    changed[1].running_mean += 0.1
    assert 0 < n_entries(noisy().layers) == n_entries(noisy().layers) < n_entries(changed)


def test_four_stages_make_resnet_18():
    views = np.random.default_rng(0).random((2, 8 * 8 * 3))
    with seeded(0):
        module = ResNet((8, 8, 3), blocks=(2, 2, 2, 2))._build(views)
    # The well-known 11,689,512, less the layer of 1,000 classes.
    assert sum(parameter.numel() for parameter in module.parameters()) == 11_689_512 - 513_000


def test_resnet_blends_into_frozen_statistics(small, X):
    class Watch(Callback):
        def on_batch_end(self, net, **kwargs):
            norm = next(m for m in net.module_.modules() if isinstance(m, BatchNorm))
            states.append((norm.frozen, norm.running_mean.sum().item()))

    states = []
    encoder = ResNet((4, 4), blocks=(), width=4)
    small(encoder=encoder, max_steps=100, batch_size=8, callbacks=[Watch()]).fit(X)
    frozen, means = np.transpose(states)
    assert_allclose(frozen, np.interp(np.arange(100), [70, 74], [0, 1]), atol=1e-9)
    assert_array_equal(np.diff(means) != 0, np.arange(1, 100) < 74)


def test_blended_normalisation_meets_both_ends():
    X = torch.randn(6, 3, 2, 2, generator=torch.Generator().manual_seed(0)) * 2 + 1
    for frozen, reference in [(1e-9, nn.BatchNorm2d(3)), (1 - 1e-9, nn.BatchNorm2d(3).eval())]:
        norm = BatchNorm(3)
        norm.frozen = frozen
        assert_allclose(norm(X).detach(), reference(X).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ("mlp", "encoder must be None"),
        (MLP(depth=0), "depth must be an integer"),
        (ConvNet((5, 5)), "has 25 values, but X has 16"),
        (ConvNet((4, 4), mixed_precision="yes"), "mixed_precision must be"),
        (ResNet((4, 4), blocks=2), "blocks must be a sequence"),
        (ResNet((4, 4), freeze_batch_norm=0.7), "two shares"),
        (ResNet((4, 4), freeze_batch_norm=(0.7, 0.5)), "end of freeze_batch_norm"),
        (Pretrained(Noisy), "needs a torch.nn.Module instance"),
        (Pretrained(nn.Identity(), preprocess="resize"), "preprocess must be"),
        (nn.Linear, "could not be built"),
        (nn.Linear(5, 2), r"failed on a tensor of shape \(2, 16\)"),
        (Pretrained(nn.Conv2d(3, 2, 1), (4, 4)), r"shape \(2, 1, 4, 4\).* `preprocess`"),
        (nn.GRU(16, 2), "must return one tensor"),
    ],
)
def test_unusable_encoders_are_refused_by_name(small, X, encoder, message):
    with pytest.raises(ValueError, match=message):
        small(encoder=encoder).fit(X)


@pytest.mark.parametrize(
    ("encoder", "head"),
    [
        (MLP(width=8), "linear"),
        (ConvNet((4, 4), width=2), "scaled_exponential"),
        (ResNet((4, 4), blocks=(1, 1), width=4), "rational_quadratic"),
        (Pretrained(nn.Linear(16, 4)), "exponential"),
    ],
    ids=["MLP", "ConvNet", "ResNet", "Pretrained"],
)
def test_a_stored_net_names_no_private_class_and_its_module_can_be_copied(small, X, encoder, head):
    net, paths = small(encoder=encoder, head=head).fit(X).net_, set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            paths.add(f"{module}.{name}")
            return super().find_class(module, name)

    loaded = Recorder(io.BytesIO(pickle.dumps(net))).load()
    ours = [path.rpartition(".")[2] for path in paths if path.startswith("contrastive_sklearn")]
    assert set(ours) - set(neural.__all__) == {"load"}

    file, rows = io.BytesIO(), torch.tensor(X, dtype=torch.float32)
    torch.save(net.module_, file)
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for module in (loaded.module_, copy.deepcopy(net.module_), saved):
        assert torch.equal(module(rows), net.module_(rows))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(4, 1, 1), (16, 9, 1), (3, 1, 9), (4, 32, 32), (7, 9, 9)])
@pytest.mark.parametrize("size", [1, 3, 5, 7])
def test_strided_convolutions_have_the_values_and_gradients_of_float64(size, shape, dtype):
    with seeded(0):
        exact = nn.Conv2d(shape[0], 8, size, 2, size // 2, bias=False).double()
        images = torch.randn(32, *shape).contiguous(memory_format=torch.channels_last)
    layer = copy.deepcopy(exact).to(dtype, memory_format=torch.channels_last)
    found, expected = run_layers(nn.Sequential(layer), images.to(dtype)), exact(images.double())
    for output in (found, expected):
        output.square().sum().backward()
    for ours, true in [(found, expected), (layer.weight.grad, exact.weight.grad)]:
        assert ours.shape == true.shape
        assert (ours - true).abs().max() < 0.03 * true.abs().max()
