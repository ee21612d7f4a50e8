"""Two gloo processes on loopback. torchrun runs this same file as their script."""

import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback, EarlyStopping

from contrastive_sklearn import NeuralContrastiveKernel
from contrastive_sklearn.augment import GaussianNoise
from contrastive_sklearn.neural import MLP, ConvNet
from contrastive_sklearn.neural._distributed import Processes

pytestmark = pytest.mark.skipif(
    not (torch.distributed.is_available() and torch.distributed.is_gloo_available()),
    reason="needs gloo",
)

X = np.cos(np.linspace(0, 6, 80)[:, None] ** 1.1 + np.arange(16))
CASES = {
    "nt_xent": {
        "head": "scaled_exponential",
        "callbacks": [EarlyStopping(threshold=0.9, patience=2)],
    },
    "spectral": {"head": "linear"},
    "sum": {"head": "rational_quadratic", "loss": {"nt_xent": 0.9, "nt_logistic": 0.1}},
    "batch_norm": {"encoder": ConvNet((4, 4), width=4, mixed_precision=False)},
}


class Watch(Callback):
    def __init__(self):
        self.gradients, self.batches = [], []

    def on_grad_computed(self, net, named_parameters, batch, **kwargs):
        found = [p.grad.flatten() for _, p in named_parameters if p.requires_grad]
        self.gradients.append(torch.cat(found).cpu().numpy())
        self.batches.append(batch[0].numpy())


def train(X=X, callbacks=(), **params):
    watch = Watch()
    # An odd batch gives the processes unequal shares. Adam would amplify rounding errors.
    common = {"encoder": MLP(width=8), "batch_size": 33, "max_steps": 4, "random_state": 0}
    net = NeuralContrastiveKernel(
        2,
        callbacks=[watch, *callbacks],
        net_params={"optimizer": torch.optim.SGD},
        n_landmarks=10,
        learning_rate=1e-4,
        **common | params,
    )
    features = pickle.loads(pickle.dumps(net.fit(X))).transform(X)
    return {"gradients": watch.gradients, "batches": watch.batches, "features": features}


def work(folder):
    rank = int(os.environ["RANK"])
    results = {name: train(**params) for name, params in CASES.items()}
    results["unseeded"] = train(pairs=GaussianNoise(0.1), random_state=None)
    results["apart"] = train(X + rank, distributed=False)
    with pytest.raises(ValueError, match="different rows"):
        train(X + rank)
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(results))


def work_on_gpus(folder):
    rank = int(os.environ["RANK"])
    results = [train(device=device) for device in (f"cuda:{rank}", "cuda")]
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(results))


def launch(job, folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = {"linux": "lo", "darwin": "lo0"}.get(sys.platform)
    script, interfaces = [__file__, job, str(folder)], ["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *options, *script],
        env=os.environ | (dict.fromkeys(interfaces, loopback) if loopback else {}),
        check=True,
        timeout=300,
    )
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in (0, 1)]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return launch("work", tmp_path_factory.mktemp("ranks"))


@pytest.mark.parametrize("name", CASES)
def test_two_processes_share_the_pairs_and_match_the_gradients_of_one(ranks, name):
    alone, first, second = train(**CASES[name]), ranks[0][name], ranks[1][name]
    assert len(first["batches"][0]) == 32
    assert_array_equal(np.hstack([first["batches"], second["batches"]]), alone["batches"])
    assert_array_equal(first["gradients"], second["gradients"])
    scale = np.abs(alone["gradients"]).max()
    assert scale > 0.01
    assert_allclose(first["gradients"], alone["gradients"], atol=1e-4 * scale)
    assert_allclose(first["features"], alone["features"], atol=0.01)


def test_unseeded_processes_end_with_one_model(ranks):
    assert_array_equal(*(rank["unseeded"]["features"] for rank in ranks))


def test_processes_can_train_apart(ranks):
    assert [len(rank["apart"]["batches"][0]) for rank in ranks] == [66, 66]


@pytest.mark.parametrize("mode", ["auto", False])
def test_a_process_selects_its_gpu_before_it_joins_a_group(monkeypatch, mode):
    calls = []
    monkeypatch.setattr(torch.cuda, "set_device", calls.append)
    monkeypatch.setattr(torch.distributed, "init_process_group", calls.append)
    monkeypatch.setattr(torch.distributed, "is_torchelastic_launched", lambda: True)
    Processes.join(mode, "cuda:1")
    assert calls == (["cuda:1", "nccl"] if mode else [])


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_match_the_gradients_of_one_cpu(tmp_path):
    expected = np.array(train()["gradients"])
    for results in launch("work_on_gpus", tmp_path):
        for result in results:
            assert_allclose(result["gradients"], expected, atol=1e-3 * np.abs(expected).max())


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
