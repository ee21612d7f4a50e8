"""A surface of triangles as a space."""

import numpy as np
from numpy.typing import ArrayLike

from ..._compute import to_dense
from ..._typing import Array, Matrix, SparseMatrix
from .._manifolds.triangles import Triangles
from .manifold import Manifold


class Mesh(Manifold):
    """A surface of triangles. A row of X holds the coordinates of a point on it.

    The Laplace–Beltrami operator is solved by linear finite elements, and any border reflects. The
    heat kernel is a density in area. A point between vertices takes its values from the corners of
    its face. For vertex numbers, pass `vertices[numbers]` as X.

    Parameters
    ----------
    vertices : array-like of shape (n_vertices, n_features)
        Coordinates, in two or more dimensions. Vertices within 2e-7 of the mesh's size are merged.
        They are read once: do not change them in place afterwards.
    faces : array-like of shape (n_faces, 3)
        The vertex numbers of each triangle, counted from 0, in any orientation. A loose piece with
        under 1% of the largest one's area takes the values of the nearest part of the surface.
    max_distance : float, default=None
        A row within this distance of the surface stands for the nearest point of it, and any other
        is refused. None means 2% of the diagonal of the surface's bounding box.
    n_eigenpairs : int, default=None
        The terms of a kernel's sum. None takes those with over 1e-7 of the filter's largest weight,
        but at most 1,024 on a mesh of more than 4,096 vertices.
    """

    _element_type = Triangles

    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        *,
        max_distance: float | None = None,
        n_eigenpairs: int | None = None,
    ) -> None:
        self.vertices = vertices
        self.faces = faces
        self.max_distance = max_distance
        self.n_eigenpairs = n_eigenpairs

    def _elements(self) -> Triangles:
        given = self.vertices, self.faces, self.max_distance
        return self._cached("elements", lambda: Triangles.checked(*given))

    def _matrices(self) -> tuple[SparseMatrix, SparseMatrix]:
        return self._elements().matrices()

    def _width(self) -> int:
        return self._elements().vertices.shape[1]

    def _check_width(self, width: int) -> None:
        if width == 1:
            raise ValueError(
                f"Points of this Mesh have {self._width()} coordinates, but X has 1 column. For "
                "vertex numbers, pass vertices[numbers]."
            )
        super()._check_width(width)

    def _points(self, X: Matrix) -> Array:
        points = np.asarray(to_dense(X), dtype=np.float64)
        self._elements()(points)  # This refuses points that are far from the surface.
        return points
