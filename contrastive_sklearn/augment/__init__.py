"""Augmenters: random views of a row, two of which make a positive pair."""

from ._base import Augmenter, AugmenterLike, LikelihoodAugmenter, sources_of, view_width
from ._categorical import CategoricalNoise
from ._columns import ColumnAugmenter
from ._compose import Compose
from ._custom import FunctionAugmenter, as_augmenter
from ._draws import draw_entries, running_sum
from ._finite import FiniteAugmenter
from ._gaussian import GaussianNoise
from ._image import ImageJitter, check_image_shape
from ._masking import FeatureMasking, FeatureSwap
from ._multinomial import MultinomialSampling
from ._rows import per_column

__all__ = [
    "Augmenter",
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
