"""An estimator with `gram(A, B)` given as the `kernel` of a closed-form estimator."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from .._utils import Matrix, draw_seed
from ..kernels import General
from ..pairs import Pairing, Rows


def needs_labels(kernel: Any) -> bool:
    """Tell whether fitting the kernel may read `y`."""
    if isinstance(kernel, FrozenEstimator) or not hasattr(kernel, "gram"):
        return False
    if hasattr(kernel, "_fit_as_kernel"):
        return bool(kernel._uses_labels(Pairing.of(kernel.pairs)))
    return hasattr(kernel, "__sklearn_tags__") and kernel.__sklearn_tags__().target_tags.required


def fit_kernel(kernel: Any, rows: Rows, pairs: Any, rng: np.random.Generator) -> Any:
    """Return a fitted copy that takes `pairs` and a seed if it has none, or a frozen original."""
    if isinstance(kernel, FrozenEstimator):
        _check_same_columns(kernel.estimator, rows)
        return kernel.estimator
    kernel = clone(kernel, safe=False)
    own = kernel.get_params(deep=False) if hasattr(kernel, "get_params") else {}
    for name, value in {"pairs": pairs, "random_state": draw_seed(rng)}.items():
        if own.get(name, False) is None:
            kernel.set_params(**{name: value})
    if hasattr(kernel, "_fit_as_kernel"):
        return kernel._fit_as_kernel(rows)
    if hasattr(kernel, "fit"):
        metadata = rows.metadata.items()
        kernel.fit(rows.X, **{k: v for k, v in metadata if has_fit_parameter(kernel, k)})
    return kernel


def against_fitted(kernel: Any, landmarks: Matrix) -> General:
    """Return the kernel of a fitted estimator against landmarks, which it embeds just once."""
    if hasattr(kernel, "_kernel_parts"):
        embed, function = kernel._kernel_parts()
        return General(function, embed(landmarks), embed)
    return General(kernel.gram, landmarks)


def _check_same_columns(kernel: Any, rows: Rows) -> None:
    width = getattr(kernel, "n_features_in_", rows.X.shape[1])
    rows.check_columns(width, getattr(kernel, "feature_names_in_", None), "The frozen kernel")
