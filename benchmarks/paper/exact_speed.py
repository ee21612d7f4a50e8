"""Time the exact kernel at full size."""

import argparse
import cProfile
import pstats
import resource
import sys
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.paper.exact_speed", description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with mnist.npz; by default OpenML")
    time_fit(make_task(*load_mnist(parser.parse_args().data), CPU, 20))


if __name__ == "__main__":
    main()
