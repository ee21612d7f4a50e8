"""A contrastive kernel learned by a neural network, with its encoders, heads and losses."""

from ._encoders import MLP, ConvNet, ResNet
from ._estimator import NeuralContrastiveKernel
from ._heads import (
    ExponentialHead,
    Head,
    LinearHead,
    PositiveSimilarity,
    RationalQuadraticHead,
    ScaledExponentialHead,
    Similarity,
)
from ._losses import NTLogisticLoss, NTXentLoss, SpectralLoss
from ._user_modules import Pretrained

__all__ = [
    "MLP",
    "ConvNet",
    "ExponentialHead",
    "Head",
    "LinearHead",
    "NTLogisticLoss",
    "NTXentLoss",
    "NeuralContrastiveKernel",
    "PositiveSimilarity",
    "Pretrained",
    "RationalQuadraticHead",
    "ResNet",
    "ScaledExponentialHead",
    "Similarity",
    "SpectralLoss",
]
