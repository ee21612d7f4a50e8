"""Rankings: the symmetric group under all transpositions or adjacent ones."""

from itertools import groupby, permutations
from math import ceil, factorial, lgamma

import numpy as np
from scipy import special

from ..._compute import check_fits_in_memory, to_dense
from ..._input import check_choice, check_integer
from ..._typing import Array, Matrix
from .._filters import Filter
from .._groups import young
from .._groups.base import Group
from .._groups.symmetric import Symmetric
from .base import HomogeneousSpace, SpaceFunctions, by_blocks, shares, time_for_trace

_MAX_ITEMS = {"transpositions": 20, "adjacent": 10}


class SymmetricGroup(HomogeneousSpace):
    """Rankings of n items. Column i of X holds the rank of item i, from 0 to n − 1.

    Two rankings are neighbours when two items exchange ranks. With all transpositions the kernel
    is f(y x⁻¹) = Σ d χ(y x⁻¹) g(μ) / n! over the partitions of n, with χ the character and d its
    dimension. With adjacent ones it is the inverse Fourier transform of g(Σ (I − ρ(s))), which is
    not the Mallows kernel.

    Parameters
    ----------
    n : int
        The number of items: at most 20 with all transpositions, and 10 with adjacent ones, whose
        kernel takes a different value at almost every one of the n! permutations.
    generators : {"transpositions", "adjacent"}, default="transpositions"
        Whether any two items may exchange ranks, or only two whose ranks are consecutive.
    """

    def __init__(self, n: int, generators: str = "transpositions") -> None:
        self.n = n
        self.generators = generators

    def _width(self) -> int:
        check_choice(self.generators, "generators", _MAX_ITEMS)
        n = check_integer(self.n, "n", 2)
        if n > _MAX_ITEMS[self.generators]:
            raise ValueError(
                f"SymmetricGroup takes at most 10 items with generators='adjacent' and 20 with "
                f"'transpositions'; got n={n} with {self.generators!r}, a group of order "
                f"10^{lgamma(n + 1) / np.log(10):.1f}. For longer rankings, use Hamming(n)."
            )
        return n

    def _group(self) -> Symmetric:
        return self._cached("group", lambda: Symmetric(self._width()))

    def _group_factors(self) -> list[Group]:
        return [self._group()]

    def _points(self, X: Matrix) -> Array:
        X = to_dense(X)
        wrong = np.flatnonzero((np.sort(X, axis=1) != np.arange(self.n)).any(axis=1))
        if len(wrong):
            raise ValueError(
                f"Each row must hold every rank from 0 to {self.n - 1} once; row {wrong[0]} is "
                f"{X[wrong[0]].tolist()}. X.argsort(axis=1).argsort(axis=1) turns scores, or "
                "ranks that start at 1, into such rows."
            )
        return X.astype(np.intp)

    def _blocks(self) -> list[tuple[Array, Array]]:
        """Return the eigenpairs of the adjacent Laplacian in each representation."""
        shapes = self._group().shapes
        return self._cached(
            "blocks", lambda: [np.linalg.eigh(young.adjacent_laplacian(s)) for s in shapes]
        )

    def _levels(self) -> tuple[Array, Array]:
        """Return eigenvalues and the logarithms of their multiplicities."""
        group = self._group()
        if self.generators == "adjacent":
            mu = np.concatenate([values for values, _ in self._blocks()]).clip(0)
            return mu, np.repeat(np.log(group.dimensions), group.dimensions)
        mu = np.array([young.transposition_eigenvalue(shape) for shape in group.shapes], float)
        return mu, 2 * np.log(group.dimensions)

    def _default_time(self, width: int) -> float:
        mu, log_counts = self._levels()
        return time_for_trace(lambda t: special.logsumexp(log_counts - t * mu), factorial(width), 1)

    def _spectral_bound(self, width: int) -> float:
        return 2.0 * (width - 1) if self.generators == "adjacent" else float(width * (width - 1))

    def _log_peak(self, width: int, g: Filter) -> float:
        mu, log_counts = self._levels()
        return float(special.logsumexp(log_counts + g._log(mu)) - lgamma(width + 1))

    def _correlation(self, A: Array, B: Array, g: Filter) -> Array:
        group = self._group()
        mu, log_counts = self._levels()
        weights = shares(log_counts + g._log(mu))
        if self.generators == "adjacent":
            f = self._adjacent_function(weights)
            K = by_blocks(A, B, lambda a: f[group.quotient_rank(a, B)])
            return (K + K.T) / 2 if np.array_equal(A, B) else K
        table = self._cached("table", lambda: group.characters(np.arange(len(mu))))
        f = table @ (weights / group.dimensions)
        return by_blocks(A, B, lambda a: f[group.quotient_class(a, B)])

    def _adjacent_function(self, weights: Array) -> Array:
        """Return f(x) / f(identity) at every permutation. The latest is kept, for `predict`."""
        latest: dict[bytes, Array] = self._cached("latest", dict)
        f = latest.get(weights.tobytes())
        if f is None:
            parts = np.split(weights, np.cumsum(self._group().dimensions)[:-1])
            pairs = zip(self._blocks(), parts, strict=True)
            entries = np.concatenate([(U * w @ U.T / len(w)).ravel() for (_, U), w in pairs])
            f = self._group().inverse_transform(entries[None])[0]
            f /= f[0]
            latest.clear()
            latest[weights.tobytes()] = f
        return f

    def _basis(self, width: int, n: int) -> SpaceFunctions:
        group, (mu, _) = self._group(), self._levels()
        adjacent = self.generators == "adjacent"
        owners = np.repeat(np.arange(len(group.shapes)), group.dimensions if adjacent else 1)
        parts: list[tuple[young.Shape, Array]] = []
        eigenvalues: list[float] = []
        for level in np.argsort(mu.round(9), kind="stable"):
            owner = owners[level]
            shape, d = group.shapes[owner], group.dimensions[owner]
            check_fits_in_memory(
                200 * width * d, f"A representation of size {d:,}", "Lower n_components."
            )
            if adjacent:
                u = self._blocks()[owner][1][:, level - np.argmax(owners == owner)]
                vectors = [u * np.sign(u[np.argmax(np.abs(u) > 1e-6)])]
            else:
                vectors = list(np.eye(min(d, ceil((n - len(eigenvalues)) / d)), d))
            parts += [(shape, u) for u in vectors]
            eigenvalues += [mu[level]] * (d * len(vectors))
            if len(eigenvalues) >= n:
                break
        return SpaceFunctions(self, np.array(eigenvalues[:n]), (parts, n))

    def _evaluate(self, A: Array, data: tuple[list[tuple[young.Shape, Array]], int]) -> Array:
        """Return the first n entries of √d u'ρ(x), for eigenvectors u in each representation ρ."""
        (parts, n), inverse, columns = data, np.argsort(A, axis=1), []
        for shape, same_shape in groupby(parts, key=lambda part: part[0]):
            U = np.column_stack([u for _, u in same_shape])
            entries = young.represent(shape, inverse, np.sqrt(len(U)) * U)
            columns.append(entries.transpose(0, 2, 1).reshape(len(A), -1))
        return np.hstack(columns)[:, :n]

    def _n_states(self, width: int) -> int:
        return factorial(width)

    def _states(self, width: int) -> Array:
        return np.fromiter(permutations(range(width)), (np.intp, width), factorial(width))

    def _walk(self, A: Array, t: float, rng: np.random.Generator) -> Array:
        n, adjacent = A.shape[1], self.generators == "adjacent"
        gap = 2 - 2 * np.cos(np.pi / n) if adjacent else n
        if t * gap > 40 + lgamma(n + 1):  # The walk is uniform to double precision by then.
            return self._group().random(len(A), rng)
        holder = np.argsort(A, axis=1)
        steps = rng.poisson(t * self._spectral_bound(n) / 2, len(A))
        for step in range(steps.max()):
            rows = np.flatnonzero(steps > step)
            i = rng.integers(n - adjacent, size=len(rows))
            j = i + 1 if adjacent else (i + rng.integers(1, n, size=len(rows))) % n
            holder[rows, i], holder[rows, j] = holder[rows, j], holder[rows, i]
        return np.argsort(holder, axis=1)
