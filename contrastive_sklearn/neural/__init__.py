"""A contrastive kernel learned by a neural network, with its encoders, heads and losses."""

from .._storage import publish
from ._encoders import MLP, ConvNet, ResNet
from ._estimator import NeuralContrastiveKernel
from ._heads import ExponentialHead, LinearHead, RationalQuadraticHead, ScaledExponentialHead
from ._losses import NTLogisticLoss, NTXentLoss, SpectralLoss
from ._user_modules import Pretrained

__all__ = [
    "MLP",
    "ConvNet",
    "ExponentialHead",
    "LinearHead",
    "NTLogisticLoss",
    "NTXentLoss",
    "NeuralContrastiveKernel",
    "Pretrained",
    "RationalQuadraticHead",
    "ResNet",
    "ScaledExponentialHead",
    "SpectralLoss",
]

publish(globals())
