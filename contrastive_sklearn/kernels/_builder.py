"""The contract of a builder, which turns an estimator's kernel parameters into a feature map."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from .._utils import (
    Array,
    Matrix,
    MatrixLike,
    Rows,
    check_fits_in_memory,
    check_rows,
    float_dtype,
    tuning,
)
from ._base import FeatureMap


class Views(Protocol):
    """What a builder needs to know about the pairs. `pairs.Pairing` is the implementation."""

    @property
    def augmenters(self) -> Sequence[object]: ...
    @property
    def exact_augmenter(self) -> Any: ...
    @property
    def listed_views(self) -> list[Array | None]: ...
    @property
    def traces_neighbors(self) -> bool: ...
    def view(self, X: Matrix, rng: np.random.Generator) -> Matrix: ...


@dataclass
class Builder(metaclass=ABCMeta):
    """The parameters that describe a feature map. `pairs` is as the user gave it."""

    kernel: Any
    params: dict[str, Any]
    n_landmarks: int | None
    landmarks: MatrixLike | None
    pairs: object
    is_blended: bool = False
    #: The rows are one of two views.
    is_view: bool = False

    #: X is a Gram matrix between the rows.
    takes_gram: ClassVar[bool] = False
    #: The rows of X are points, between which lines, distances and ranks have a meaning.
    has_geometry: ClassVar[bool] = True
    #: The kernel is a function of two rows, which needs no pairs and no other rows.
    compares_rows: ClassVar[bool] = False

    @abstractmethod
    def build(self, rows: Rows, views: Views, rng: np.random.Generator) -> FeatureMap:
        """Return the feature map. The rows are in memory, and the augmenters are fitted."""

    def check(self, views: Views) -> None:
        """Refuse parameters that this kernel lacks, and pairs that cannot go with it."""
        if self.params:
            raise ValueError(f"kernel={self.kernel!r} takes no kernel_params; leave them at None.")

    def choose_rows(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Return the rows to fit on, which are all unless the kernel cannot take so many."""
        return rows

    @property
    def uses_labels(self) -> bool:
        """Whether building may read `y`."""
        return False

    @property
    def fits_on_rows(self) -> bool:
        """Whether building fits a model, for which a sample of the rows is not enough."""
        return False

    @property
    def _limit(self) -> int:
        return self.n_landmarks or tuning.LANDMARKS

    def _given_landmarks(self, rows: Rows, given: MatrixLike | None = None) -> Matrix | None:
        """Return the user's landmarks, checked against the rows."""
        given = self.landmarks if given is None else given
        if given is None:
            return None
        landmarks, names = check_rows(given), getattr(given, "columns", None)
        is_named = names is not None and all(isinstance(name, str) for name in names)
        rows._check_columns(landmarks.shape[1], names if is_named else None, "`landmarks`")
        check_basis_size(landmarks.shape[0])
        return landmarks.astype(float_dtype(landmarks))


def check_basis_size(
    n_features: int, remedy: str = "Lower n_landmarks; a few thousand are enough for most data."
) -> None:
    """Refuse an eigenproblem whose matrices would not fit in memory."""
    check_fits_in_memory(
        80 * float(n_features) ** 2,
        f"The eigenproblem for {n_features:,} landmarks, sources or states",
        remedy,
    )
