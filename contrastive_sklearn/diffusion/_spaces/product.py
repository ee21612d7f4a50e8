"""Cartesian products of spaces."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone

from ..._input import check_integer
from ..._typing import Array, Matrix
from .._filters import Filter
from .._groups.base import Group
from .base import MAX_LISTED, Eigenfunctions, ExpandedSpace, Space, SpaceFunctions
from .graph import Graph

#: Products of eigenfunctions. Each lists (factor, eigenfunction) for its non-constant factors.
Terms: TypeAlias = list[list[tuple[int, int]]]


class Product(ExpandedSpace):
    """The Cartesian product of spaces. X holds the columns of each factor, side by side.

    The Laplacian is the sum of the factors' Laplacians, so the heat kernel is the product of their
    heat kernels. Other filters do not factorise, and need a finite product of at most 5,040 points.

    Parameters
    ----------
    spaces : list of spaces
        The factors. A normalised graph is refused, since normalised Laplacians do not add.
    n_columns : list of int, default=None
        The number of columns of each factor. Needed only when more than one factor, such as
        `Sphere()` or `Hamming(4)`, leaves that open.
    """

    def __init__(self, spaces: Sequence[Space], *, n_columns: Sequence[int] | None = None) -> None:
        self.spaces = spaces
        self.n_columns = n_columns

    def _stated_widths(self) -> list[int | None]:
        """Check the parameters, and return each factor's width, or None where X decides."""
        spaces = self.spaces if isinstance(self.spaces, list | tuple) else []
        if not spaces or not all(isinstance(space, Space) for space in spaces):
            raise ValueError(
                "spaces must be a list of spaces, as in Product([Cycle(7), Cycle(24)]); got "
                f"{self.spaces!r}."
            )
        if any(isinstance(space, Graph) and space.normalized for space in spaces):
            raise ValueError(
                "Product cannot take Graph(normalized=True): the normalised Laplacian of a "
                "product is not the sum of its factors'. Use normalized=False."
            )
        if self.n_columns is None:
            widths = [space._width() for space in spaces]
            if widths.count(None) > 1:
                raise ValueError(
                    f"{widths.count(None)} factors take their dimension from X, so its columns "
                    "cannot be shared out. Pass n_columns, with one count per factor."
                )
            return widths
        if np.shape(self.n_columns) != (len(spaces),):
            raise ValueError(
                f"n_columns must hold {len(spaces)} counts, one per factor; got {self.n_columns!r}."
            )
        for space, width in zip(spaces, self.n_columns, strict=True):
            space._check_width(check_integer(width, "Each of n_columns"))
        return list(self.n_columns)

    def _width(self) -> int | None:
        widths = self._stated_widths()
        return None if None in widths else sum(filter(None, widths))

    def _parts(self, width: int) -> list[tuple[Space, slice, int]]:
        """Return each factor with its columns and their count."""
        stated = self._stated_widths()
        spare = width - sum(filter(None, stated))
        if None in stated and spare < 1:
            raise ValueError(
                f"This Product needs more than {width - spare} column(s), but X has {width}."
            )
        widths = [spare if w is None else w for w in stated]
        ends = np.cumsum(widths).tolist()
        return [(s, slice(e - w, e), w) for s, e, w in zip(self.spaces, ends, widths, strict=True)]

    def _points(self, X: Matrix) -> Matrix:
        for space, columns, _ in self._parts(X.shape[1]):
            space._from_rows(X[:, columns])
        return X

    def _split(self, *sets: Matrix) -> Iterator[tuple[Any, ...]]:
        """Yield each factor, followed by its own points in each set of rows."""
        for space, columns, _ in self._parts(sets[0].shape[1]):
            yield space, *(space._points(A[:, columns]) for A in sets)

    def _default_time(self, width: int) -> float:
        return float(np.exp(np.log([s._default_time(w) for s, _, w in self._parts(width)]).mean()))

    def _default_walk_time(self, width: int) -> float:
        return min(space._default_walk_time(w) for space, _, w in self._parts(width))

    def _spectral_bound(self, width: int) -> float:
        return sum(space._spectral_bound(w) for space, _, w in self._parts(width))

    def _features(self, A: Matrix, g: Filter) -> Array:
        n = self._n_states(A.shape[1])
        if n is None or n > MAX_LISTED:
            raise g._refusal(
                f"A Product of more than {MAX_LISTED:,} points", "it does not factorise"
            )
        functions = self._basis(A.shape[1], n)
        return functions(A) * np.exp(g._log(functions.eigenvalues) / 2) / np.sqrt(n)

    def _kernel(self, A: Matrix, B: Matrix, g: Filter, normalize: bool) -> Array:
        if g._heat_time() is None:
            return super()._kernel(A, B, g, normalize)
        K = np.ones((A.shape[0], B.shape[0]))
        for space, a, b in self._split(A, B):
            K *= space._kernel(a, b, g, normalize)
        return K

    def _warn_if_unresolved(self, g: Filter) -> None:
        for space in self.spaces:
            space._warn_if_unresolved(g)

    def _log_diagonal(self, A: Matrix, g: Filter) -> Array:
        if g._heat_time() is None:
            return super()._log_diagonal(A, g)
        return np.sum([space._log_diagonal(a, g) for space, a in self._split(A)], axis=0)

    def _log_scale(self, A: Matrix, g: Filter) -> float | None:
        if g._heat_time() is None:
            return None
        # A factor with no typical diagonal, such as a graph, counts as 1.
        return sum(space._log_scale(a, g) or 0.0 for space, a in self._split(A))

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        factors = [space._basis(w, n) for space, _, w in self._parts(width)]
        eigenvalues, terms = lowest_terms([factor.eigenvalues for factor in factors], n)
        return SpaceFunctions(self, eigenvalues, (factors, terms))

    def _evaluate(self, A: Matrix, data: tuple[list[Eigenfunctions], Terms]) -> Array:
        factors, terms = data
        points = [a for _, a in self._split(A)]
        return multiply(terms, A.shape[0], lambda i: factors[i](points[i]))

    def _n_states(self, width: int) -> int | None:
        sizes = [space._n_states(w) for space, _, w in self._parts(width)]
        return None if None in sizes else prod(filter(None, sizes))

    def _states(self, width: int) -> Array:
        return cartesian([space._states(w) for space, _, w in self._parts(width)])

    def _walk(self, A: Matrix, t: float, rng: np.random.Generator) -> Array:
        return np.hstack([space._walk(a, t, rng) for space, a in self._split(A)])

    def _log_transition(self, A: Matrix, B: Matrix, t: float) -> Array:
        result = np.zeros((A.shape[0], B.shape[0]))
        for space, a, b in self._split(A, B):
            result += space._log_transition(a, b, t)
        return result

    def _group_factors(self) -> list[Group]:
        self._stated_widths()
        return [group for space in self.spaces for group in space._group_factors()]

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.spaces, safe=False), n_columns=self.n_columns)


def cartesian(sets: list[Array]) -> Array:
    """Return every way to join one row of each array, the last varying fastest."""
    choices = np.unravel_index(np.arange(prod(map(len, sets))), [len(rows) for rows in sets])
    return np.hstack([rows[choice] for rows, choice in zip(sets, choices, strict=True)])


def lowest_terms(spectra: list[Array], n: int) -> tuple[Array, Terms]:
    """Return the n least sums of one eigenvalue of each factor, ascending, and their terms."""
    order = sorted((i for i, mu in enumerate(spectra) if len(mu) > 1), key=lambda i: spectra[i][1])
    # On the heap, a term gives its factors by their places in `order`. Each term is the child of
    # exactly one term, whose eigenvalue is no greater, so the heap yields every term once, in
    # ascending order of eigenvalue.
    heap: list[tuple[float, int, tuple[tuple[int, int], ...], float]] = [(0.0, 0, (), 0.0)]
    terms: Terms = []
    eigenvalues: list[float] = []
    while heap and len(eigenvalues) < n:
        _, _, term, value = heapq.heappop(heap)
        terms.append([(order[place], level) for place, level in term])
        eigenvalues.append(value)
        place, level = term[-1] if term else (-1, 0)
        children = []
        if term and level + 1 < len(spectra[order[place]]):
            children.append((*term[:-1], (place, level + 1)))
        if place + 1 < len(order):
            children.append((*term, (place + 1, 1)))
            if level == 1:
                children.append((*term[:-1], (place + 1, 1)))
        for child in children:
            total = sum(spectra[order[i]][j] for i, j in child)
            # The key has 12 digits, so that rounding error does not decide the order of ties.
            heapq.heappush(heap, (float(f"{total:.11e}"), len(child), child, total))
    return np.array(eigenvalues), terms


def multiply(terms: Terms, n_rows: int, factor_values: Callable[[int], Array]) -> Array:
    """Return one column for each term. `factor_values(i)` gives the eigenfunctions of factor i."""
    uses: dict[int, list[tuple[int, int]]] = {}
    for column, term in enumerate(terms):
        for i, level in term:
            uses.setdefault(i, []).append((column, level))
    F = np.ones((n_rows, len(terms)), order="F")
    for i, pairs in uses.items():
        columns, levels = np.array(pairs).T
        F[:, columns] *= factor_values(i)[:, levels]
    return F
