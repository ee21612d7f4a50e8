"""The order of the work: for each number of draws, each model's features and then its errors."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from contrastive_sklearn.diagnostics import alignment_matrix, pair_discrepancy
from contrastive_sklearn.pairs import GroupPairs

from .exact import exact_cell
from .learned import learned_cell
from .settings import LEARNED, Budget
from .store import Arrays, Store
from .sweeps import split_errors
from .task import Views, make_task

MODELS = ["exact", *LEARNED]
_N_ALIGNED = 32


@dataclass
class Results:
    """What the table and the figures need. Every key starts with the draws and the model."""

    #: For each form of the features, an array of shape (n_splits, 2).
    errors: dict[tuple[int, str, str], Any] = field(default_factory=dict)
    #: Eigenvalues, discrepancies and the alignment with the exact kernel, for each kernel PCA.
    spectra: dict[tuple[int, str], Arrays] = field(default_factory=dict)
    #: The wall and CPU seconds of each network's fit.
    fit_seconds: dict[tuple[int, str], Any] = field(default_factory=dict)


@dataclass
class Experiments:
    """`options` go to every estimator, and hold what does not change a result: the device."""

    images: Any
    labels: Any
    budget: Budget
    store: Store
    options: dict[str, Any]
    results: Results = field(default_factory=Results)

    def run(self, k: int, models: list[str]) -> None:
        """Add the results of these models, and of the exact kernel, for views of k pixels."""
        views = Views(make_task(self.images, self.labels, self.budget, k), self.budget.n_splits)
        exact = None
        for model, arrays in self._features(views, k, models):
            exact = exact or arrays
            if "pca" in arrays:
                self.results.spectra[k, model] = _spectrum(views, arrays, exact)
            if "fit_seconds" in arrays:
                self.results.fit_seconds[k, model] = arrays["fit_seconds"]
            if model == "exact_again":
                continue
            if model.startswith("exact"):  # Columns are nested, so this is n_components=64.
                arrays["default_64"] = arrays["default"][:, :64]
            for form in ("pca", "embedding", "default", "default_64"):
                if form in arrays:
                    name = f"errors-{model}-k{k}-{form}"
                    self.results.errors[k, model, form] = self._errors(name, views, arrays, form)

    def _features(self, views: Views, k: int, models: list[str]) -> Iterator[tuple[str, Arrays]]:
        budget, store, options = self.budget, self.store, self.options
        more = sorted(n_views for draws, n_views in budget.more_views if draws == k)
        yield "exact", exact_cell(store, views, budget.exact_views, 0, options, keep=bool(more))
        if "exact" in models:
            for n_views in more:
                keep = n_views < more[-1]
                yield f"exact_{n_views}", exact_cell(store, views, n_views, 0, options, keep)
        if budget.repeat_exact and "exact" in models:
            yield "exact_again", exact_cell(store, views, budget.exact_views, 1, options)
        steps = dict(budget.more_steps).get(k, budget.training.steps)
        training = replace(budget.training, steps=steps)
        for model in models:
            if model in LEARNED:
                yield model, learned_cell(store, views, model, training, options)

    def _errors(self, name: str, views: Views, arrays: Arrays, form: str) -> Any:
        features, every = arrays[form], self.budget.every_dimension

        def compute() -> Arrays:
            pieces = zip(views.of_splits(features), views.splits, strict=True)
            return {"errors": np.array([split_errors(*piece, form, every) for piece in pieces])}

        # Some rows of the features stand for them, so that new features get a new sweep.
        return self.store.cell(name, (views.key, every, features[:16].tobytes()), compute)["errors"]


def _spectrum(views: Views, arrays: Arrays, exact: Arrays) -> Arrays:
    features = views.of_pairs(arrays["pca"])
    # E f² is 1 on the views of the fit, but less on new ones if those were few.
    features = features / np.sqrt(np.mean(features**2, axis=0))
    measured = pair_discrepancy(
        features, features, pairs=GroupPairs(), groups=views.pair_sources, random_state=0
    )
    return {
        "eigenvalues": arrays["eigenvalues"],
        "discrepancy": measured.discrepancy,
        "alignment": alignment_matrix(exact["pca"][:, :_N_ALIGNED], arrays["pca"][:, :_N_ALIGNED]),
    }
