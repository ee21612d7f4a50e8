"""The labelled rows of a search, read in blocks so that X is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array, Matrix, issparse, rows_per_chunk, slices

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

    def __len__(self) -> int:
        return len(self.index)

    def subset(self, positions: Array) -> "LabeledRows":
        """Return the rows at `positions`, leaving out those of weight zero."""
        kept = positions[self.weights[positions] > 0]
        return LabeledRows(
            self.X, self.index[kept], self.y[kept], self.encoded[kept], self.weights[kept]
        )

    def times(self, factors: Array) -> "LabeledRows":
        """Return the same rows, with their weights multiplied by `factors`."""
        return replace(self, weights=self.weights * factors)

    def is_same(self, other: "LabeledRows") -> bool:
        """Say whether these are the other's rows. As train and test, they mean leave-one-out."""
        return self.index is other.index

    def read(self, n_columns: int, part: slice = slice(None)) -> Array:
        """Return a float64 copy of the leading columns."""
        if issparse(self.X):
            block = self.X[self.index[part]][:, :n_columns].toarray()
        else:
            block = self.X[self.index[part], :n_columns]
        return np.asarray(block, dtype=np.float64)

    def blocks(self, n_columns: int, size: int | None = None) -> Iterator[tuple[slice, Array]]:
        """Yield consecutive parts, each with a copy of its leading columns."""
        for part in slices(len(self), size or block_size(8 * n_columns)):
            yield part, self.read(n_columns, part)

    def outputs(self, coef: Array, intercept: Array) -> Array:
        """Return a linear model's outputs (n, n_outputs), for coef of shape (n_outputs, d)."""
        return np.vstack([X @ coef.T + intercept for _, X in self.blocks(coef.shape[1])])

    def mean(self, n_columns: int) -> Array:
        """Return the weighted mean of the leading columns."""
        # Summing offsets from one row makes the mean of a constant column exact.
        origin = self.read(n_columns, slice(1))[0]
        total = sum(self.weights[part] @ (X - origin) for part, X in self.blocks(n_columns))
        return origin + total / self.weights.sum()

    def variances(self, n_columns: int, center: bool) -> Array:
        """Return the weighted variance, or mean square, of each leading column."""
        mean = self.mean(n_columns) if center else 0.0
        total = np.zeros(n_columns)
        for part, X in self.blocks(n_columns):
            X -= mean
            total += self.weights[part] @ np.square(X, out=X)
        return total / self.weights.sum()


def linear_outputs(X: Matrix, coef: Array, intercept: Array | float) -> Array:
    """Return X coef' + intercept of shape (n, n_outputs), reading only the columns coef has."""
    n_outputs, d = coef.shape
    outputs = np.empty((X.shape[0], n_outputs))
    for part in slices(X.shape[0], block_size(8 * d)):
        outputs[part] = X[part, :d] @ coef.T
    outputs += intercept
    return outputs


def sign_codes(classes: Array, n_classes: int) -> Array:
    """Return ridge targets: +1 for a row's class and −1 for the others; one column for two."""
    columns = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(classes[:, None] == columns, 1.0, -1.0)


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
