"""The types that the folders have in common."""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

if TYPE_CHECKING:
    import torch

Array: TypeAlias = NDArray[Any]
SparseMatrix: TypeAlias = sparse.csr_array | sparse.csr_matrix
#: Rows that have been validated.
Matrix: TypeAlias = Array | SparseMatrix
#: Rows as a user may give them. Data frames and Dask arrays count as array-like.
MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
#: A matrix on a `Backend`. On a torch device it is a tensor, of which only the operations that
#: NumPy spells alike may be used, so it is checked against NumPy's interface.
DeviceArray: TypeAlias = Matrix
Device: TypeAlias = "str | torch.device | None"
MemoryLike: TypeAlias = str | PathLike[str] | joblib.Memory | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
#: A name, or a function from eigenvalues of a Laplacian to weights.
Weighting: TypeAlias = str | Callable[[Array], ArrayLike]


def issparse(X: object) -> TypeGuard[SparseMatrix]:
    """Tell whether X is sparse, in a way that narrows its static type."""
    return not isinstance(X, np.ndarray) and bool(sparse.issparse(X))
