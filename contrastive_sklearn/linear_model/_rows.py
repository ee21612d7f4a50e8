"""The labelled rows of a search, read in blocks so that X is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._compute import rows_per_chunk, slices, to_dense
from .._typing import Array, Matrix
from ._folds import Split
from ._targets import ClassWeight, class_factors

#: Blocks of this many bytes are large enough for BLAS to run fast, and add little memory.
BLOCK_BYTES = 2**24


def block_size(item_bytes: float, limit: int = BLOCK_BYTES) -> int:
    """Return how many items to work on at once, within `limit` bytes and `working_memory`."""
    return rows_per_chunk(item_bytes, at_most=max(1, int(limit // max(item_bytes, 1))))


@dataclass
class LabeledRows:
    """Some rows of a labelled data set, such as one side of a split."""

    #: The whole set, of shape (n_labeled, n_features).
    X: Matrix
    #: The numbers in X of these rows. The fields below are aligned with it.
    index: Array
    #: Targets as the user gave them.
    y: Array
    #: Regression targets of shape (n, n_outputs), or class numbers of shape (n,).
    encoded: Array
    weights: Array
    #: Whether the user gave the weights, so that a scorer must receive them.
    is_weighted: bool
    #: The classes of the whole set. There are none in a regression.
    classes: Array
    class_weight: ClassWeight

    def __len__(self) -> int:
        return len(self.index)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def is_flat(self) -> bool:
        """Whether this is a regression on a one-dimensional y, whose predictions are so too."""
        return self.y.ndim < self.encoded.ndim

    def targets(self) -> Array:
        """Return least-squares targets of shape (n, n_outputs).

        A row's own class is coded as +1 and the others as −1. Two classes take one column.
        """
        if not self.n_classes:
            return self.encoded
        columns = np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])
        return np.where(self.encoded[:, None] == columns, 1.0, -1.0)

    def as_attributes(self, coef: Array, intercept: Array) -> tuple[Array, Array | float]:
        """Return `coef_` and `intercept_` for a model of the leading columns of X."""
        padded = np.zeros((len(coef), self.X.shape[1]))
        padded[:, : coef.shape[1]] = coef
        return (padded[0], float(intercept[0])) if self.is_flat else (padded, intercept)

    def subset(self, positions: Array) -> Self:
        """Return the rows at `positions`, leaving out those of weight zero."""
        kept = positions[self.weights[positions] > 0]
        index, y, encoded = self.index[kept], self.y[kept], self.encoded[kept]
        return replace(self, index=index, y=y, encoded=encoded, weights=self.weights[kept])

    def with_weight(self) -> Self:
        """Return the rows of positive weight, which are a copy only if that is not all of them."""
        return self if self.weights.all() else self.subset(np.arange(len(self)))

    def split(self, folds: list[Split]) -> list[tuple[Self, Self]]:
        """Return the rows of each (train, test) that has a test row of positive weight."""
        splits = [[self.subset(np.asarray(side)) for side in fold] for fold in folds]
        if not all(len(train) for train, _ in splits):
            raise ValueError(
                "A split of cv has no labelled training row of positive weight. Put some on both "
                "sides of every split."
            )
        if not any(len(test) for _, test in splits):
            raise ValueError(
                "No split of cv has a labelled test row of positive weight. Put some on both "
                "sides of every split; a generator of splits can be used only once."
            )
        return [(train, test) for train, test in splits if len(test)]

    def with_class_weights(self, train: Self) -> Self:
        """Return these rows with the weights that they have in the loss of a model of `train`."""
        if self.class_weight is None:
            return self
        totals = np.bincount(train.encoded, train.weights, self.n_classes)
        factors = class_factors(self.class_weight, self.classes, totals)
        return replace(self, weights=self.weights * factors[self.encoded])

    def predictable(self, train: Self) -> Array:
        """Mark the rows whose class is in `train`. The others would favour an unsure model."""
        if not self.n_classes:
            return np.ones(len(self), dtype=bool)
        counts = np.bincount(train.encoded, minlength=self.n_classes)
        return counts[self.encoded] > (1 if self.is_same(train) else 0)

    def is_same(self, other: Self) -> bool:
        """Say whether both are one selection of rows. Such a split stands for leave-one-out."""
        return self.index is other.index

    def read(self, n_columns: int, part: slice = slice(None)) -> Array:
        """Return a float64 copy of the leading columns."""
        return np.asarray(to_dense(self.X[self.index[part], :n_columns]), dtype=np.float64)

    def blocks(self, n_columns: int, size: int | None = None) -> Iterator[tuple[slice, Array]]:
        """Yield consecutive parts, each with a copy of its leading columns."""
        for part in slices(len(self), size or block_size(8 * n_columns)):
            yield part, self.read(n_columns, part)

    def mean(self, n_columns: int, center: bool) -> Array:
        """Return the weighted mean of the leading columns, or zeros if they are not centred."""
        if not center:
            return np.zeros(n_columns)
        # Summing offsets from one row makes the mean of a constant column exact.
        origin = self.read(n_columns, slice(1))[0]
        total = sum(self.weights[part] @ (X - origin) for part, X in self.blocks(n_columns))
        return origin + total / self.weights.sum()

    def variances(self, n_columns: int, center: bool) -> Array:
        """Return the weighted variance, or mean square, of each leading column."""
        mean = self.mean(n_columns, center)
        total = np.zeros(n_columns)
        for part, X in self.blocks(n_columns):
            X -= mean
            total += self.weights[part] @ np.square(X, out=X)
        return total / self.weights.sum()


def linear_outputs(X: Matrix, coef: Array, intercept: Array | float) -> Array:
    """Return X coef' + intercept, reading only as many leading columns as coef has."""
    *output_shape, d = coef.shape
    outputs = np.empty((X.shape[0], *output_shape))
    for part in slices(X.shape[0], block_size(8 * d)):
        outputs[part] = X[part, :d] @ coef.T
    outputs += intercept
    return outputs


def decided_classes(outputs: Array) -> Array:
    """Return the class numbers for decision values with the outputs on axis 1."""
    if outputs.shape[1] == 1:
        return (outputs[:, 0] > 0).astype(np.intp)
    return outputs.argmax(axis=1)


def class_logits(outputs: Array) -> Array:
    """Return one logit per class on axis 1, where two classes have a single output."""
    if outputs.shape[1] == 1:
        return np.concatenate([np.zeros_like(outputs), outputs], axis=1)
    return outputs
