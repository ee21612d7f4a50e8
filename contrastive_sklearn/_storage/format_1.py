"""The reader of format 1, whose pickles name private classes by the modules that held them.

`answer_old_paths` makes those names resolve, and `upgrade` rewrites an estimator's attributes.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType

from .records import State, class_of

_PACKAGE = __name__.partition(".")[0]

#: Public names that have left a module: old module → (public folder, names).
_PUBLIC = {
    "diffusion._augmenter": ("diffusion", "Diffuse"),
    "diffusion._class_kernel": ("diffusion", "ClassFunctionKernel"),
    "diffusion._cycle": ("diffusion", "Cycle"),
    "diffusion._euclidean": ("diffusion", "Euclidean"),
    "diffusion._features": ("diffusion", "DiffusionFeatures"),
    "diffusion._finite_group": ("diffusion", "FiniteGroup"),
    "diffusion._fourier": (
        "diffusion",
        "characters conjugacy_classes fourier_transform group_elements inverse_fourier_transform "
        "irreducible_representations is_positive_definite",
    ),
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
    "model_selection._logistic": ("model_selection", "TruncatedLogisticRegressionCV"),
    "model_selection._ridge": ("model_selection", "TruncatedRidgeCV TruncatedRidgeClassifierCV"),
}
#: Private classes that have left a module with their attributes unchanged: old path → kind.
_PRIVATE = {
    "diffusion._cycle._Waves": "waves",
    "diffusion._hamming._Contrasts": "contrasts",
    "diffusion._harmonics.Harmonics": "harmonics",
    "diffusion._product.ProductBasis": "product_functions",
    "diffusion._product._SplitBasis": "split_functions",
    "diffusion._space.TableBasis": "tabulated_functions",
    "diffusion._symmetric._EntryBasis": "representation_entries",
}


def answer_old_paths() -> None:
    """Make the paths of format 1 importable. Call it once the package's folders are imported."""
    answers: dict[str, Callable[[], object]] = {}
    for old, (folder, names) in _PUBLIC.items():
        answers |= {f"{old}.{name}": partial(_public, folder, name) for name in names.split()}
    answers |= {path: partial(class_of, kind) for path, kind in _PRIVATE.items()}

    def look_up(module: str, name: str) -> object:
        if f"{module}.{name}" not in answers:
            raise AttributeError(f"module '{_PACKAGE}.{module}' has no attribute {name!r}")
        return answers[f"{module}.{name}"]()

    for old in {path.rpartition(".")[0] for path in answers}:
        module = sys.modules.setdefault(f"{_PACKAGE}.{old}", ModuleType(f"{_PACKAGE}.{old}"))
        vars(module)["__getattr__"] = partial(look_up, old)


def _public(folder: str, name: str) -> object:
    return getattr(import_module(f"{_PACKAGE}.{folder}"), name)


def upgrade(state: State) -> State:
    """Return the attributes that an estimator stored in format 1 has in format 2."""
    return state
