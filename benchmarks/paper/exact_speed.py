"""Time the exact kernel at full size, or compare dense moments with those of pruned posteriors."""

import argparse
import cProfile
import pstats
import resource
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils import Bunch

from contrastive_sklearn import ContrastiveKernelPCA

from .settings import CPU, N_COMPONENTS
from .store import clocks
from .task import load_mnist, make_task


def time_fit(task: Bunch) -> None:
    """Print the time and peak memory of a first fit, and the functions that took longest."""
    model = ContrastiveKernelPCA(
        N_COMPONENTS, pairs=task.augmenter, n_views=8, verbose=True, random_state=0
    )
    start = clocks()
    with cProfile.Profile() as profile:
        model.fit(task.sources)
    wall, cpu = clocks() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(30)
    print(f"Fit: {wall:.1f} s, {cpu:.0f} CPU s, {peak / 1e9:.2f} GB at the peak")


def prune(posteriors: Any, mass: float) -> Any:
    """Drop each row's smallest entries, up to a total of `mass`.

    The dropped parts d have Σₓ′ E[dₓ dₓ′] ≤ mass · p(x), so their normalised moment has norm at
    most `mass`. Hence no √λ of E[pp′]/√(p(x)p(x′)) moves by more than √mass.
    """
    ordered = np.sort(posteriors, axis=1)
    n_dropped = np.count_nonzero(ordered.cumsum(axis=1) <= mass, axis=1)
    smallest = ordered[np.arange(len(ordered)), n_dropped]
    return sparse.csr_array(posteriors * (posteriors >= smallest[:, None]))


def time_pruning(task: Bunch, mass: float = 1e-3, n_views: int = 2048) -> None:
    """Print the CPU time a view of the likelihood, and of the dense and the pruned moments."""
    chosen = np.random.default_rng(0).choice(len(task.sources), n_views)
    views = task.augmenter.sample(task.sources[chosen], random_state=0)
    task.augmenter.log_likelihood(views[:1])  # This builds the table.
    times = [clocks()]
    logs = task.augmenter.log_likelihood(views)
    times.append(clocks())
    posteriors = softmax(logs, axis=1)
    posteriors[posteriors < 1e-15] = 0  # As the estimator does, since denormal products are slow.
    times.append(clocks())
    dense = posteriors.T @ posteriors
    times.append(clocks())
    kept = prune(posteriors, mass)
    pruned = (kept.T @ kept).toarray()
    times.append(clocks())
    likelihood, _, dense_time, pruned_time = np.diff(times, axis=0)[:, 1] * 1e3 / n_views
    print(
        f"k = {task.augmenter.n_draws}: {kept.nnz / n_views:.0f} sources kept, "
        f"{1 - pruned.sum(dtype=float) / dense.sum(dtype=float):.4f} of the moments lost. "
        f"ms a view: likelihood {likelihood:.2f}, dense {dense_time:.2f}, pruned {pruned_time:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.paper.exact_speed", description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with mnist.npz; by default OpenML")
    parser.add_argument("--pruning", action="store_true", help="make the comparison")
    given = parser.parse_args()
    for k in (20, 50) if given.pruning else (20,):
        task = make_task(*load_mnist(given.data), CPU, k)
        (time_pruning if given.pruning else time_fit)(task)


if __name__ == "__main__":
    main()
