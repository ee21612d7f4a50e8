"""Augmenters: random views of a row, two of which make a positive pair."""

from ._base import Augmenter
from ._base import AugmenterLike as AugmenterLike
from ._base import LikelihoodAugmenter as LikelihoodAugmenter
from ._base import sources_of as sources_of
from ._base import view_width as view_width
from ._categorical import CategoricalNoise
from ._columns import ColumnAugmenter
from ._compose import Compose
from ._custom import FunctionAugmenter
from ._custom import as_augmenter as as_augmenter
from ._draws import draw_entries as draw_entries
from ._draws import running_sum as running_sum
from ._finite import FiniteAugmenter
from ._gaussian import GaussianNoise
from ._image import ImageJitter
from ._image import check_image_shape as check_image_shape
from ._masking import FeatureMasking, FeatureSwap
from ._multinomial import MultinomialSampling
from ._rows import per_column as per_column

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
