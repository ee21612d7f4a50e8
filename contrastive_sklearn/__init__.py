"""Ordered features from positive pairs, for linear models with few labels."""

__version__ = "0.1.0"

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import augment, exceptions, features, linear_model, model_selection, pairs, semi_supervised
from ._storage import answer_old_paths as _answer_old_paths
from ._storage import compact
from .decomposition import (
    ContrastiveKernelPCA,
    LeadingComponents,
    PositivePairEigenbasis,
    TwoViewEigenbasis,
)
from .diffusion import DiffusionFeatures, DiffusionMap, GraphSmoother
from .linear_model import (
    TruncatedLogisticRegressionCV,
    TruncatedRidgeClassifierCV,
    TruncatedRidgeCV,
)
from .semi_supervised import FewLabelClassifier, FewLabelRegressor, suggest_rows

__all__ = [
    "ContrastiveKernelPCA",
    "DiffusionFeatures",
    "DiffusionMap",
    "FewLabelClassifier",
    "FewLabelRegressor",
    "GraphSmoother",
    "LeadingComponents",
    "NeuralContrastiveKernel",
    "PositivePairEigenbasis",
    "TruncatedLogisticRegressionCV",
    "TruncatedRidgeCV",
    "TruncatedRidgeClassifierCV",
    "TwoViewEigenbasis",
    "augment",
    "compact",
    "exceptions",
    "features",
    "linear_model",
    "model_selection",
    "pairs",
    "semi_supervised",
    "suggest_rows",
]

_answer_old_paths()

if _TYPE_CHECKING:
    from .neural import NeuralContrastiveKernel
else:

    def __getattr__(name: str) -> object:
        # These load on first use, since some bring in torch or matplotlib.
        if name == "NeuralContrastiveKernel":
            return _import_module(".neural", __name__).NeuralContrastiveKernel
        if name in ("datasets", "diagnostics", "diffusion", "neural", "plotting"):
            return _import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
