"""The digits 0, 1 and 2 under the exact kernel and a learned map in the plane (appendix D.3)."""

from typing import Any

import numpy as np

from contrastive_sklearn import ContrastiveKernelPCA
from contrastive_sklearn.diagnostics import sample_trajectory

from .learned import fit_what_exists, kernel_pca, make_network, training_pairs
from .settings import Budget
from .store import Arrays, Store
from .task import make_task

_N_DRAWS = 20
_N_FUNCTIONS = 32
_N_STEPS = 60


def three_class_cells(
    images: Any, labels: Any, budget: Budget, store: Store, options: dict[str, Any]
) -> Arrays:
    """Return what the figures show of both kernels, on a walk and on one view of each source."""
    task = make_task(images, labels, budget, _N_DRAWS, classes=(0, 1, 2))
    views = task.augmenter.sample(task.sources, random_state=0)
    pairs = training_pairs(store, task, budget.training)

    def exact() -> Arrays:
        model = ContrastiveKernelPCA(
            _N_FUNCTIONS,
            pairs=task.augmenter,
            n_views=budget.exact_views,
            center=False,
            weighting="unit",
            random_state=0,
            **options,
        ).fit(task.sources)
        walk = sample_trajectory(model, n_steps=_N_STEPS, random_state=0)
        return {
            "exact": model.transform(views),
            "exact_eigenvalues": model.eigenvalues_,
            "exact_gram": model.gram(walk.views),
            "sources": model.sources_,
            "loadings": model.source_components_,
            **{
                f"walk_{part}": walk[part]
                for part in ("views", "sources", "features", "posteriors")
            },
        }

    of_exact = store.cell("three-classes-exact", (task.key, budget.exact_views, _N_STEPS), exact)
    walk = of_exact["walk_views"].astype(views.dtype)

    def learned() -> Arrays:
        net = make_network("rational_quadratic", pairs, task, budget.training, options)
        pca = kernel_pca(fit_what_exists(net, task.sources), task, budget.training)
        # NT-Xent leaves a factor free. The first eigenvalue of a contrastive kernel is 1.
        factor = pca.eigenvalues_[0]
        return {
            "learned": pca.transform(views)[:, :_N_FUNCTIONS],
            "learned_eigenvalues": pca.eigenvalues_[:_N_FUNCTIONS] / factor,
            "learned_gram": net.gram(walk) / factor,
            "map": net.set_params(output="projection").transform(views),
            "walk_map": net.transform(walk),
        }

    return {
        **of_exact,
        **store.cell("three-classes-learned", (task.key, budget.training, walk.tobytes()), learned),
        "labels": task.source_labels,
        "train_views": task.views[task.train],
        "train_labels": task.labels[task.train],
        "train_sources": task.sources[task.view_sources[task.train]],
        "image_shape": np.array(task.image_shape),
    }
