"""Kernel PCA of the exact contrastive kernel, in rounds that survive an interruption."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from contrastive_sklearn import ContrastiveKernelPCA

from .settings import N_COMPONENTS
from .store import Arrays, Store, clocks
from .task import Views

#: Views of each source in one call of `partial_fit`.
ROUND_VIEWS = 8


def exact_cell(
    store: Store, views: Views, n_views: int, seed: int, options: dict[str, Any], keep: bool = False
) -> Arrays:
    """Return the exact kernel's features of the views, in the paper's form and in the default one.

    With `keep`, the summed moments stay on disk for a cell with more views to start from.
    """
    task = views.task
    name = f"exact-k{task.augmenter.n_draws}-seed{seed}"
    checkpoint = store.path(name, task.key, ".pickle")

    def compute() -> Arrays:
        model = ContrastiveKernelPCA(
            min(N_COMPONENTS, len(task.sources) // 2) - 1,
            pairs=task.augmenter,
            n_views=ROUND_VIEWS,
            random_state=seed,
            **options,
        )
        model, earlier = _add_rounds(store, checkpoint, model, task.sources, n_views)
        return _both_forms(model, views.rows) | {"seconds": earlier}

    is_new = not store.path(f"{name}-views{n_views}", views.key).exists()
    arrays = store.cell(f"{name}-views{n_views}", views.key, compute)
    if is_new and not keep:
        checkpoint.unlink()
    return arrays


def _add_rounds(
    store: Store, checkpoint: Path, model: ContrastiveKernelPCA, sources: Any, n_views: int
) -> tuple[ContrastiveKernelPCA, Any]:
    """Return a model of `n_views` views a source, and the seconds that stopped runs gave to it."""
    done, earlier, start = 0, np.zeros(2), clocks()
    if checkpoint.exists():
        saved = pickle.loads(checkpoint.read_bytes())
        if saved["done"] <= n_views:
            done = saved["done"]
            model = saved["model"].set_params(device=model.device, verbose=model.verbose)
            if saved["goal"] == n_views:
                earlier = saved["seconds"]
    while done < n_views:
        model.partial_fit(sources)
        done += ROUND_VIEWS
        seconds = earlier + clocks() - start
        with store.writing(checkpoint) as file:
            pickle.dump({"model": model, "done": done, "goal": n_views, "seconds": seconds}, file)
        store.check_time()
    return model, earlier


def _both_forms(model: ContrastiveKernelPCA, rows: Any) -> Arrays:
    """Evaluate the likelihood of the rows once, for two sets of columns.

    The default columns are the paper's, less its first, which is constant, and each times a weight.
    """
    weighted = model.transform(rows[:64])
    unit = model.set_params(weighting="unit").transform(rows)
    weights = np.linalg.norm(weighted, axis=0) / np.linalg.norm(unit[:64], axis=0)
    return {
        "pca": np.column_stack([np.ones(len(rows), unit.dtype), unit]),
        "eigenvalues": np.append(1, model.eigenvalues_),
        "default": unit * weights,
    }
