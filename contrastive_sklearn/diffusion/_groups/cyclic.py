"""The cyclic groups."""

import numpy as np
from scipy import fft

from ..._utils import Array
from .base import Group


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
