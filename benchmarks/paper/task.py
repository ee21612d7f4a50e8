"""The views on which every representation is evaluated."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from contrastive_sklearn.datasets import make_sampled_digits, redraw_labeled_views

from .settings import Budget


def load_mnist(folder: Path | None) -> tuple[Any, Any]:
    """Return the images and labels, from `X` and `y` of the folder's mnist.npz or from OpenML."""
    if folder is None:
        images, labels = fetch_openml(
            "mnist_784", version=1, return_X_y=True, as_frame=False, parser="liac-arff"
        )
        return images.astype(np.uint8), labels.astype(int)
    if not (path := folder / "mnist.npz").is_file():
        raise SystemExit(f"There is no {path}. Leave out --data to download MNIST from OpenML.")
    with np.load(path) as file:
        return file["X"], file["y"]


def make_task(images: Any, labels: Any, budget: Budget, n_draws: int, classes: Any = None) -> Bunch:
    """Return the sampled-digits task, with a `key` that tells its data from any other's."""
    task = make_sampled_digits(
        images,
        labels,
        n_draws=n_draws,
        classes=classes,
        n_sources_per_class=budget.n_sources_per_class,
        split_sizes=budget.split_sizes,
        n_copies=budget.n_copies,
        random_state=0,
    )
    digest = hashlib.sha256(task.sources.tobytes() + task.views.tobytes()).hexdigest()
    task.key = (digest, n_draws, budget.n_copies)
    return task


class Views:
    """The labelled views of each split, then a positive pair of every second source."""

    def __init__(self, task: Bunch, n_splits: int) -> None:
        self.task = task
        self.key = (task.key, n_splits)
        self.splits = [redraw_labeled_views(task, random_state=i + 1) for i in range(n_splits)]
        self.pair_sources = np.repeat(np.arange(0, len(task.sources), 2), 2)

    @cached_property
    def rows(self) -> Any:
        pairs = self.task.augmenter.sample(self.task.sources[self.pair_sources], random_state=0)
        return np.vstack([*(split.views for split in self.splits), pairs])

    def of_splits(self, features: Any) -> list[Any]:
        """Return the features of each split's labelled views, given those of `rows`."""
        return np.split(features[: -len(self.pair_sources)], len(self.splits))

    def of_pairs(self, features: Any) -> Any:
        """Return the features of the pairs, whose members are consecutive rows."""
        return features[-len(self.pair_sources) :]
