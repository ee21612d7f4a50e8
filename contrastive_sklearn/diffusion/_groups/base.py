"""What the spaces and the Fourier transform need from a finite group, and the cyclic groups."""

from abc import ABCMeta, abstractmethod

import numpy as np
from scipy import fft

from ..._typing import Array


class Group(metaclass=ABCMeta):
    """A finite group. Elements are integer rows; irreducibles and classes are numbered."""

    order: int
    n_classes: int
    width: int = 1

    @property
    @abstractmethod
    def dimensions(self) -> list[int]:
        """The size of each irreducible representation, the trivial one first."""

    @abstractmethod
    def classes(self) -> tuple[Array, Array]:
        """Return one element of each conjugacy class, the identity first, and the class sizes."""

    @abstractmethod
    def quotient_class(self, A: Array, B: Array) -> Array:
        """Return the class of b a⁻¹, with one row per element of A."""

    @abstractmethod
    def characters(self, classes: Array) -> Array:
        """Return the characters at some classes, with one column per irreducible."""

    @abstractmethod
    def represent(self, A: Array) -> list[Array]:
        """Return, for each irreducible, a stack of unitary matrices with one per element."""

    @abstractmethod
    def transform(self, f: Array) -> Array:
        """Return, for each row of f, the entries of every Σ f(x) ρ(x), flattened and joined."""

    @abstractmethod
    def inverse_transform(self, F: Array) -> Array:
        """Undo `transform`."""

    def random(self, size: int, rng: np.random.Generator) -> Array:
        """Return uniformly drawn elements."""
        return rng.integers(self.order, size=(size, 1))


class Cyclic(Group):
    """The integers modulo n, with ρ_k(x) = exp(2πikx / n)."""

    def __init__(self, n: int) -> None:
        self.order = self.n_classes = n

    @property
    def dimensions(self) -> list[int]:
        return [1] * self.order

    def classes(self) -> tuple[Array, Array]:
        return np.arange(self.order)[:, None], np.ones(self.order, dtype=int)

    def quotient_class(self, A: Array, B: Array) -> Array:
        return (B.T - A) % self.order

    def characters(self, classes: Array) -> Array:
        n = self.order
        return np.exp(2j * np.pi / n * (np.outer(classes, np.arange(n)) % n))

    def represent(self, A: Array) -> list[Array]:
        return list(self.characters(A[:, 0]).T[:, :, None, None])

    def transform(self, f: Array) -> Array:
        return fft.ifft(f, norm="forward")

    def inverse_transform(self, F: Array) -> Array:
        return fft.fft(F, norm="forward")
