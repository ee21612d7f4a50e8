"""The table from the parameter `kernel` to the builder of its feature map."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from sklearn.metrics.pairwise import kernel_metrics

from .._utils import Array, Matrix, check_choice
from ._builder import Builder
from ._landmark_builders import (
    CallableBuilder,
    ChiSquaredBuilder,
    EstimatorBuilder,
    GaussianBuilder,
    GaussianProcessBuilder,
    LinearBuilder,
    NamedBuilder,
    SigmoidBuilder,
)
from ._special_builders import DiscreteBuilder, ExactBuilder, PrecomputedBuilder


class HasGram(Protocol):
    def gram(self, A: Matrix, B: Matrix) -> Array: ...


KernelLike: TypeAlias = str | Callable[..., Matrix] | HasGram

BUILDERS: dict[str, type[Builder]] = {
    **dict.fromkeys(kernel_metrics(), NamedBuilder),
    "rbf": GaussianBuilder,
    "linear": LinearBuilder,
    "sigmoid": SigmoidBuilder,
    "chi2": ChiSquaredBuilder,
    "additive_chi2": ChiSquaredBuilder,
    "precomputed": PrecomputedBuilder,
    "discrete": DiscreteBuilder,
    "exact": ExactBuilder,
}


def builder_of(kernel: object) -> type[Builder]:
    """Return the builder for a name, a function or an object, or refuse it."""
    if not isinstance(kernel, type):
        if hasattr(kernel, "gram"):
            return EstimatorBuilder
        if callable(kernel):
            return GaussianProcessBuilder if hasattr(kernel, "hyperparameters") else CallableBuilder
    check_choice(kernel, "kernel", BUILDERS)
    return BUILDERS[str(kernel)]
