"""Converters of the eigenfunctions that formats 1 and 2 stored, one kind for each space."""

from typing import Any

from .format_1 import _public
from .records import build, converts


@converts("waves", "harmonics", "representation_entries", "tabulated_functions")
@converts("element_functions", "product_functions", "split_functions")
def _eigenfunctions(old: Any) -> object:
    """Return a space and its data. The space gets only the parameters that `_evaluate` reads."""
    count = len(old.eigenvalues)
    data: object
    match old.kind:
        case "waves":
            name, params, data = "Cycle", {"n": old.n}, count
        case "harmonics":
            name, params, data = "Sphere", {}, old.labels
        case "representation_entries":
            name, params, data = "SymmetricGroup", {"n": None}, (old.parts, count)
        case "tabulated_functions":
            name, params, data = "Graph", {"adjacency": None}, old.table
        case "element_functions" if old.elements.kind == "splines":
            name, params = "Riemannian", {"metric": None, "bounds": None}
            data = old.table, (old.elements.edges, old.elements.periodic)
        case "element_functions":
            name, params = "Mesh", {"vertices": None, "faces": None}
            data = old.table, (old.elements.vertices, old.elements.faces, old.elements.reach)
        case "product_functions":
            counts = [letters.q for letters, _ in old.factors]
            name, params, data = "Hamming", {"n_categories": counts}, old.terms
        case _:
            widths = [columns.stop - columns.start for _, columns in old.factors]
            name, params = "Product", {"spaces": old.spaces, "n_columns": widths}
            data = [functions for functions, _ in old.factors], old.terms
    space = _public("diffusion", name)(**params)  # type: ignore[operator]
    return build("space_functions", space=space, eigenvalues=old.eigenvalues, data=data)
