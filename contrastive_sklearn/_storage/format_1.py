"""The reader of format 1, whose pickles name private classes by the modules that held them.

`answer_old_paths` makes those names resolve, and `upgrade` rewrites an estimator's attributes.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType

import numpy as np

from .records import State, build, class_of

_PACKAGE = __name__.partition(".")[0]

#: Public names that have left a module: old module → (public folder, names).
_PUBLIC = {
    "_utils.rows": ("pairs", "Rows"),
    "diffusion._class_kernel": ("diffusion", "ClassFunctionKernel"),
    "diffusion._cycle": ("diffusion", "Cycle"),
    "diffusion._euclidean": ("diffusion", "Euclidean"),
    "diffusion._features": ("diffusion", "DiffusionFeatures"),
    "diffusion._finite_group": ("diffusion", "FiniteGroup"),
    "diffusion._graph": ("diffusion", "Graph"),
    "diffusion._hamming": ("diffusion", "CompleteGraph Hamming"),
    "diffusion._kernel": ("diffusion", "DiffusionKernel"),
    "diffusion._map": ("diffusion", "DiffusionMap"),
    "diffusion._product": ("diffusion", "Product"),
    "diffusion._smoother": ("diffusion", "GraphSmoother"),
    "diffusion._space": ("diffusion", "HomogeneousSpace Space"),
    "diffusion._sphere": ("diffusion", "Simplex Sphere"),
    "diffusion._symmetric": ("diffusion", "SymmetricGroup"),
    "diffusion._tree": ("diffusion", "RegularTree"),
    "model_selection._logistic": ("linear_model", "TruncatedLogisticRegressionCV"),
    "model_selection._ridge": ("linear_model", "TruncatedRidgeCV TruncatedRidgeClassifierCV"),
}
#: Private classes that have left a module: old path → their kind in format 2.
_PRIVATE = {
    "augment._custom._LikelihoodAdapter": "likelihood_adapter",
    "augment._mixture.MixtureTable": "mixture_table",
    "augment._rows.ColumnView": "column_view",
    "diffusion._cycle._Waves": "waves",
    "diffusion._hamming._Contrasts": "contrasts",
    "diffusion._harmonics.Harmonics": "harmonics",
    "diffusion._product.ProductBasis": "product_functions",
    "diffusion._product._SplitBasis": "split_functions",
    "diffusion._space.TableBasis": "tabulated_functions",
    "diffusion._symmetric._EntryBasis": "representation_entries",
    "_linalg.search_space.SearchSpace": "search_space",
    "kernels._functions.Gaussian": "gaussian",
    "kernels._functions.General": "kernel_function",
    "kernels._functions.Named": "named_kernel",
    "kernels._functions.Precomputed": "precomputed",
    "kernels._nystrom.Nystrom": "nystrom",
    "kernels._plain.Columns": "columns",
    "kernels._plain.States": "states",
    "kernels._named.PositivePart": "positive_part",
    "neural._components.LearnedFeatures": "neural.features",
    "neural._network.Embedder": "neural.embedder",
    "neural._network.Network": "neural.network",
    "neural._network.ProjectionKernel": "neural.projection_kernel",
}


class _Model:
    """Receives the attributes of a `Model` or `NeuralModel`, until `upgrade` reads them."""


def _embed() -> None:
    """Marks the partial function that embedded views, until its holder is converted."""


#: What replaces the classes and functions that are gone.
_GONE: dict[str, Callable[[], object]] = {
    "decomposition._model.Model": lambda: _Model,
    "neural._components.NeuralModel": lambda: _Model,
    "decomposition._kernel_pca._embed": lambda: _embed,
    "decomposition._kernel_pca._inner_products": lambda: _named_kernel("linear"),
    "kernels._named.definite_additive_chi2": lambda: _named_kernel("additive_chi2"),
    "kernels._named.require_non_negative": lambda: None,  # The named kernel checks this itself.
}


def answer_old_paths() -> None:
    """Make the paths of format 1 importable. Call it once the package's folders are imported."""
    answers = dict(_GONE)
    for old, (folder, names) in _PUBLIC.items():
        answers |= {f"{old}.{name}": partial(_public, folder, name) for name in names.split()}
    answers |= {path: partial(class_of, kind, 1) for path, kind in _PRIVATE.items()}

    def look_up(module: str, name: str) -> object:
        if f"{module}.{name}" not in answers:
            raise AttributeError(f"module '{_PACKAGE}.{module}' has no attribute {name!r}")
        return answers[f"{module}.{name}"]()

    for old in {path.rpartition(".")[0] for path in answers}:
        module = sys.modules.setdefault(f"{_PACKAGE}.{old}", ModuleType(f"{_PACKAGE}.{old}"))
        vars(module)["__getattr__"] = partial(look_up, old)


def _named_kernel(name: str) -> object:
    return build("named_kernel", 2, name=name, params={})


def _public(folder: str, name: str) -> object:
    return getattr(import_module(f"{_PACKAGE}.{folder}"), name)


def upgrade(state: State) -> State:
    """Return the attributes of an estimator of format 1, by way of those of format 2.

    Only the three transformers differ. They held a list of one `Model`, and read the settings of
    the solve from their parameters.
    """
    if "_state" not in state:
        return state
    state = dict(state)
    old = vars(state.pop("_state")[0])
    moments, features = old["moments"], old["features"]
    fit = {name: old[name] for name in ("pairing", "features", "seed", "moments", "n_chunks")}
    fit |= {"n_components": state["n_components"], "verbose": state["verbose"], "is_compact": False}
    for part in old["pairing"].parts:
        part.pairs = vars(part).pop("source")
    if hasattr(state.get("kernel"), "gram"):
        features.family = "learned"
    settings = {name: state[name] for name in ("center", "regularization") if name in state}
    if "net" in old:
        kind, solver = "neural.fit", "neural.solver"
        fit |= {name: old[name] for name in ("net", "embedders", "invariance")}
        fit |= {"dtype": "float64", "chunk_rows": old["n_rows"]}
        feature_mean = np.empty(0)  # It was not kept, and only an exact kernel reads it.
    else:
        kind = "fit"
        solver = "rayleigh_ritz" if "regularization" in state else "principal_components"
        # The count of rows matters only for neighbours, whose pairs weigh 1 for each row.
        fit |= {"dtype": moments.dtype, "chunk_rows": moments.weight / old["n_chunks"]}
        feature_mean = moments.first / moments.weight
    if (basis := old["basis"]) is not None:
        vars(basis).update(feature_mean=feature_mean, n_classes=old["n_classes"])
    return state | {
        "_fit": build(kind, 2, **fit, solver=build(solver, 2, **settings), solved=basis)
    }
