"""The user's transformer in whose output neighbours are sought."""

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from .._compute import rows_per_chunk, slices, stack
from .._geometry import Linear, Transformed
from .._input import Rows, as_frame, check_rows
from .._utils import fit_clone


def check_space(space: BaseEstimator) -> BaseEstimator:
    """Return a parameter that must be a transformer."""
    needed = "fit", "transform", "get_params", "__sklearn_tags__"
    if isinstance(space, type) or not all(hasattr(space, name) for name in needed):
        raise ValueError(
            "space must be a scikit-learn transformer that can transform new rows, such as "
            f"PCA(20); got {space!r:.80}. Wrap a function of rows in FunctionTransformer."
        )
    return space


def fit_space(space: BaseEstimator, rows: Rows, seed: int) -> FrozenEstimator:
    """Return a frozen clone, fitted on the rows of positive weight and on what came with them."""
    rows = rows._with_weight()
    given = rows.metadata | ({} if rows.weights is None else {"sample_weight": rows.weights})
    y = given.pop("y", None)
    X = as_frame(rows.X, rows.names, rows.library)
    return FrozenEstimator(fit_clone(space, X, y, given, seed))


def as_view(space: FrozenEstimator, rows: Rows) -> Transformed:
    """Return the space as a view, which gets its input in the form that it was fitted on."""
    names, width = rows.names, getattr(space, "n_features_in_", None)
    if width is not None:
        names = getattr(space, "feature_names_in_", None)
        rows._check_columns(width, names, "The frozen space")
    return Transformed(space, None, names, rows.library)


def embed(space: FrozenEstimator, rows: Rows) -> Rows:
    """Return the rows as the space transforms them, which it does in chunks."""
    names = as_view(space, rows).names
    blocks = []
    for chunk in slices(len(rows), rows_per_chunk(8 * rows.X.shape[1], 1024)):
        # The chunk is copied, since a user's function may scale its input in place.
        output = space.transform(as_frame(rows.X[chunk].copy(), names, rows.library))
        try:
            blocks.append(check_rows(output))
            if blocks[-1].shape[0] != chunk.stop - chunk.start:
                raise ValueError("It does not have one row for each row that it was given.")
        except ValueError as error:
            raise ValueError(
                f"The output of `space` for rows {chunk.start} to {chunk.stop - 1} cannot be "
                f"searched for neighbours. {error}"
            ) from error
    Z = stack(blocks)
    if not (Z.max(axis=0) != Z.min(axis=0)).sum():
        raise ValueError(
            f"`space` gives all {len(rows):,} rows the same output, so they have no neighbours. "
            "Check its parameters, and that X is scaled as it expects."
        )
    step = rows.column_step if isinstance(rows.column_step, Linear) else None
    return Rows(Z, weights=rows.weights, column_step=step)
