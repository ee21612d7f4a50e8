"""Augmenters: random views of a row, two of which make a positive pair."""

from ._categorical import CategoricalNoise
from ._columns import ColumnAugmenter
from ._compose import Compose
from ._custom import FunctionAugmenter
from ._finite import FiniteAugmenter
from ._gaussian import GaussianNoise
from ._image import ImageJitter
from ._masking import FeatureMasking, FeatureSwap
from ._multinomial import MultinomialSampling

__all__ = [
    "CategoricalNoise",
    "ColumnAugmenter",
    "Compose",
    "FeatureMasking",
    "FeatureSwap",
    "FiniteAugmenter",
    "FunctionAugmenter",
    "GaussianNoise",
    "ImageJitter",
    "MultinomialSampling",
]
