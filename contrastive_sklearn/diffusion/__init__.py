"""Diffusion kernels and features on graphs, groups and manifolds.

A space gives a spectrum, a filter weights it, and the result is a kernel, ordered features or an
augmenter.
"""

from ._augmenter import Diffuse
from ._filters import Filter, Heat, RandomWalk, RegularizedLaplacian
from ._fourier import (
    characters,
    conjugacy_classes,
    fourier_transform,
    group_elements,
    inverse_fourier_transform,
    irreducible_representations,
    is_positive_definite,
)
from ._kernels.class_function import ClassFunctionKernel
from ._kernels.diffusion import DiffusionKernel
from ._kernels.generator import kernel_generator
from ._manifolds.fisher import fisher_metric
from ._spaces.base import Eigenfunctions, HomogeneousSpace, Space
from ._spaces.cycle import Cycle
from ._spaces.euclidean import Euclidean
from ._spaces.finite_group import FiniteGroup
from ._spaces.graph import Graph
from ._spaces.hamming import CompleteGraph, Hamming
from ._spaces.mesh import Mesh
from ._spaces.product import Product
from ._spaces.riemannian import Riemannian
from ._spaces.sphere import Simplex, Sphere
from ._spaces.symmetric import SymmetricGroup
from ._spaces.tree import RegularTree
from ._transformers.features import DiffusionFeatures
from ._transformers.map import DiffusionMap
from ._transformers.smoother import GraphSmoother

__all__ = [
    "ClassFunctionKernel",
    "CompleteGraph",
    "Cycle",
    "Diffuse",
    "DiffusionFeatures",
    "DiffusionKernel",
    "DiffusionMap",
    "Eigenfunctions",
    "Euclidean",
    "Filter",
    "FiniteGroup",
    "Graph",
    "GraphSmoother",
    "Hamming",
    "Heat",
    "HomogeneousSpace",
    "Mesh",
    "Product",
    "RandomWalk",
    "RegularTree",
    "RegularizedLaplacian",
    "Riemannian",
    "Simplex",
    "Space",
    "Sphere",
    "SymmetricGroup",
    "characters",
    "conjugacy_classes",
    "fisher_metric",
    "fourier_transform",
    "group_elements",
    "inverse_fourier_transform",
    "irreducible_representations",
    "is_positive_definite",
    "kernel_generator",
]
