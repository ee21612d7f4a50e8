"""Front ends for images and sensor windows, whose output suits a distance as it is."""

from ._images import ImageGradients
from ._windows import WindowFeatures

__all__ = ["ImageGradients", "WindowFeatures"]
