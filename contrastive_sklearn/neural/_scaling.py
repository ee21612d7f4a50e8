"""How the built-in encoders standardise their input: by the column step, about the means."""

import numpy as np

from .._geometry import ColumnStep
from .._utils import Matrix, to_dense
from ._layers import Standardize


def standardize(views: Matrix, n_channels: int | None = None) -> Standardize:
    """Return a layer that gives each column, or each channel of an image, a mean and a scale."""
    values = views if n_channels is None else to_dense(views).reshape(-1, n_channels)
    step = ColumnStep.fit(values, standardize=True, drop=False)
    return Standardize(step.moved(np.ravel(step(values).mean(axis=0))))
