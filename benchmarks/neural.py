"""Accuracy of NeuralContrastiveKernel with few labels, and the cost of its training step."""

import copy
import time

import numpy as np
import torch
from _common import few_label_accuracy, load_pool, parse
from skorch.callbacks import Callback

from contrastive_sklearn import NeuralContrastiveKernel
from contrastive_sklearn.augment import ImageJitter
from contrastive_sklearn.neural import MLP, ConvNet
from contrastive_sklearn.pairs import NeighborPairs


def timed_accuracy(net, X, y, X_test, y_test):
    """Return the few-label accuracy and the seconds that `fit` took."""
    start = time.perf_counter()
    net.fit(X)
    seconds = time.perf_counter() - start
    return few_label_accuracy(net.transform(X), y, net.transform(X_test), y_test), seconds


def mnist(data):
    """Neighbours and jitter with a convolutional encoder, on 20,000 unlabelled images."""
    net = NeuralContrastiveKernel(
        pairs=NeighborPairs(augmenter=ImageJitter((28, 28))),
        encoder=ConvNet((28, 28)),
        random_state=0,
    )
    accuracy, seconds = timed_accuracy(net, *load_pool(data / "mnist.npz", 20_000))
    print(f"mnist, 20,000 rows: {accuracy:.1f}% after {seconds:.0f} s")


class Race(Callback):
    """Times each epoch of a fit, and after it as many steps of a bare loop on the same network.

    The bare loop has the same fused optimizer, and its batches are ready in memory. Taking turns
    exposes both to the same state of the machine.
    """

    def __init__(self, batches, times):
        self.batches, self.times = batches, times

    def on_train_begin(self, net, **kwargs):
        self.network_ = copy.deepcopy(net.module_).train()
        self.optimizer_ = torch.optim.Adam(self.network_.parameters(), 1e-3, fused=True)
        self.start_ = time.perf_counter()

    def on_epoch_end(self, net, **kwargs):
        middle, n_steps = time.perf_counter(), net.history[-1, "train_batch_count"]
        targets = torch.arange(net.batch_size)
        for batch in self.batches[:n_steps]:
            self.optimizer_.zero_grad()
            A, B = self.network_(batch).chunk(2)
            logits = A / 0.4 @ B.T
            loss = torch.nn.functional.cross_entropy(logits, targets)
            (loss + torch.nn.functional.cross_entropy(logits.T, targets)).backward()
            self.optimizer_.step()
        end = time.perf_counter()
        self.times.append([(middle - self.start_) / n_steps, (end - middle) / n_steps])
        self.start_ = end


def step(data):
    """A step of `fit`, with its drawing of pairs, against a bare torch loop."""
    rng = np.random.default_rng(0)
    for name, encoder, n_steps in [
        ("pendigits", MLP(), 25),
        ("mnist", MLP(), 20),
        ("mnist", ConvNet((28, 28)), 3),
    ]:
        X, times = load_pool(data / f"{name}.npz")[0], []
        batches = torch.from_numpy(X[rng.integers(len(X), size=(n_steps, 512))])
        NeuralContrastiveKernel(
            8,
            encoder=encoder,
            loss="nt_xent",
            max_steps=20 * n_steps,
            callbacks=[Race(batches, times)],
        ).fit(X)
        ours, bare = 1e3 * np.median(times, axis=0)
        print(f"{name}, {encoder}: {ours:.2f} ms, bare {bare:.2f} ms, ratio {ours / bare:.2f}")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (step, mnist)}
    folder, chosen = parse(__doc__, PARTS)
    for part in chosen:
        PARTS[part](folder)
