"""Diffusion kernels and features on graphs, groups and manifolds.

A space gives a spectrum, a filter weights it, and the result is a kernel, ordered features or an
augmenter.
"""

from .._storage import publish
from ._augmenter import Diffuse
from ._class_kernel import ClassFunctionKernel
from ._cycle import Cycle
from ._euclidean import Euclidean
from ._features import DiffusionFeatures
from ._filters import Heat, RandomWalk, RegularizedLaplacian
from ._finite_group import FiniteGroup
from ._fourier import (
    characters,
    conjugacy_classes,
    fourier_transform,
    group_elements,
    inverse_fourier_transform,
    irreducible_representations,
    is_positive_definite,
)
from ._graph import Graph
from ._hamming import CompleteGraph, Hamming
from ._kernel import DiffusionKernel
from ._map import DiffusionMap
from ._product import Product
from ._smoother import GraphSmoother
from ._sphere import Simplex, Sphere
from ._symmetric import SymmetricGroup
from ._tree import RegularTree

__all__ = [
    "ClassFunctionKernel",
    "CompleteGraph",
    "Cycle",
    "Diffuse",
    "DiffusionFeatures",
    "DiffusionKernel",
    "DiffusionMap",
    "Euclidean",
    "FiniteGroup",
    "Graph",
    "GraphSmoother",
    "Hamming",
    "Heat",
    "Product",
    "RandomWalk",
    "RegularTree",
    "RegularizedLaplacian",
    "Simplex",
    "Sphere",
    "SymmetricGroup",
    "characters",
    "conjugacy_classes",
    "fourier_transform",
    "group_elements",
    "inverse_fourier_transform",
    "irreducible_representations",
    "is_positive_definite",
]

publish(globals())
