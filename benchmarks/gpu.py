"""Each path that can use a GPU, on generated rows: its time and eigenvalues beside the CPU's."""

import argparse
from functools import partial

import numpy as np
from _common import best_time
from sklearn.base import clone

from contrastive_sklearn import (
    ContrastiveKernelPCA,
    NeuralContrastiveKernel,
    PositivePairEigenbasis,
)
from contrastive_sklearn.augment import GaussianNoise, MultinomialSampling
from contrastive_sklearn.neural import ConvNet, ResNet


def cases(n_rows):
    """Yield a name, an estimator and its rows, which lie near a closed curve."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, (n_rows, 1))
    X = np.cos(angles + np.arange(784)) + 0.3 * rng.normal(size=(n_rows, 784))
    X, few = X.astype(np.float32), slice(n_rows // 30)
    yield "Default fit", PositivePairEigenbasis(2), X
    every_row, long = PositivePairEigenbasis(2, subsample=None), np.tile(X[:, :50], (16, 1))
    yield "Graph of every row", every_row, long + rng.standard_normal(long.shape, np.float32) / 3
    yield "RBF moments", PositivePairEigenbasis(2, kernel="rbf"), X
    yield "Gaussian likelihood", ContrastiveKernelPCA(2, pairs=GaussianNoise(10.0)), X[few]
    yield (
        "Multinomial likelihood",
        ContrastiveKernelPCA(2, pairs=MultinomialSampling(20), n_transform_views=1),
        X[few] ** 2,
    )
    network = partial(NeuralContrastiveKernel, 2, max_steps=n_rows // 600)
    yield "MLP", network(), X
    yield "ConvNet", network(encoder=ConvNet((28, 28))), X
    yield "ResNet", network(encoder=ResNet((28, 28))), X


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=60_000)
    given = parser.parse_args()
    for name, estimator, X in cases(given.rows):
        for device in (given.device, None):
            model = clone(estimator).set_params(device=device, random_state=0)
            # The first of the two runs pays for starting the device.
            seconds, _ = best_time(partial(model.fit_transform, X), repeats=2)
            print(f"{name}, device={device}: {seconds:.1f} s, λ = {model.eigenvalues_.round(4)}")
