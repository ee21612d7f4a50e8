"""What the spaces and the Fourier transform need from a finite group."""

from abc import ABCMeta, abstractmethod

import numpy as np

from ..._utils import Array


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
