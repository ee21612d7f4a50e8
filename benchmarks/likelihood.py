"""Time the multinomial log-likelihood against a dense product with SciPy's logsumexp.

    python benchmarks/likelihood.py --data <folder with mnist.npz>

The size is the paper's: 5,120 images, 64 copies of each and 784 pixels. Both methods get their
table ready-made, and they are timed in turns.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from _common import best_time, median_times
from scipy.special import gammaln, logsumexp

from contrastive_sklearn.augment import ImageJitter, MultinomialSampling


def dense_log_likelihood(views, log_theta, n_copies, sources_per_block):
    """The plain method, on blocks of sources so that its temporaries stay small."""
    step = sources_per_block * n_copies
    blocks = [
        logsumexp((views @ log_theta[i : i + step].T).reshape(len(views), -1, n_copies), axis=2)
        for i in range(0, len(log_theta), step)
    ]
    counts = views.astype(np.float64)
    constant = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)
    return np.hstack(blocks) + (constant - np.log(n_copies))[:, None]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="folder with mnist.npz")
    parser.add_argument("--draws", type=int, default=20, help="pixels drawn for a view")
    parser.add_argument("--views", type=int, default=4096, help="views in a call")
    args = parser.parse_args()

    images = np.load(args.data / "mnist.npz")["X"][:5120].astype(np.float32) / 255
    jitter = ImageJitter((28, 28), rotation=20, translation=3, scale=0, blur=(0.5, 1.5))
    augmenter = MultinomialSampling(args.draws, jitter, floor=0.002).fit(images)
    rows = np.resize(images, (args.views, images.shape[1]))
    sampling, views = best_time(lambda: augmenter.sample(rows, random_state=0), 3)
    building, _ = best_time(lambda: augmenter.log_likelihood(views[:1]), 1)
    print(f"sampling        {len(views) / sampling:8,.0f} views/s")
    print(f"table           {building:8.1f} s")

    log_theta = np.empty((len(images), 64, images.shape[1]), dtype=np.float32)
    for number in range(64):
        log_theta[:, number] = np.log(augmenter._copies(images, number))
    log_theta = log_theta.reshape(-1, images.shape[1])
    few = views[:512]
    dense = {n: partial(dense_log_likelihood, few, log_theta, 64, n) for n in (4, 16, 64, 512)}
    fastest = min(dense.values(), key=lambda function: best_time(function, 1)[0])
    times = median_times({"ours": lambda: augmenter.log_likelihood(views), "dense": fastest}, 3)
    rate, dense_rate = len(views) / times["ours"], len(few) / times["dense"]
    print(f"log_likelihood  {rate:8,.0f} views/s")
    print(f"dense           {dense_rate:8,.0f} views/s at its best block size")
    print(f"ratio           {rate / dense_rate:8.1f}")
    print(f"largest gap     {np.abs(augmenter.log_likelihood(few) - fastest()).max():8.1e}")


if __name__ == "__main__":
    main()
