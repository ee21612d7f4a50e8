"""Linear elements on a mesh of triangles."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from ..._compute import slices
from ..._input import check_number
from ..._typing import Array, SparseMatrix

#: A face is flat if its height is under this share of its longest edge.
_FLAT = 1e-7
#: A loose piece with under this share of the largest one's area is a crumb.
_CRUMB = 0.01
#: Vertices within this share of the bounding box's diagonal are merged, since the two sides of a
#: seam, such as the angles 0 and 2π, are equal only up to rounding.
_SAME_PLACE = 2e-7
#: By default a point may be this share of the bounding box's diagonal away from the surface.
_REACH = 0.02


@dataclass
class Triangles:
    """One function for each vertex, which is 1 there and falls linearly to 0 at its neighbours."""

    vertices: Array
    faces: Array
    reach: float
    #: The element of each vertex, if there are crumbs. Their vertices come last, and take the
    #: element of the nearest vertex of the surface.
    elements: Array | None = None

    @classmethod
    def checked(cls, vertices: ArrayLike, faces: ArrayLike, reach: float | None) -> Self:
        """Return the elements of a user's mesh, without repeated or unused vertices and faces."""
        vertices = _check_vertices(vertices)
        faces = _check_faces(faces, len(vertices))
        vertices, merged = _merge(vertices, faces)
        has_three_corners = (merged != np.roll(merged, 1, axis=1)).all(axis=1)
        faces = np.unique(np.sort(merged[has_three_corners]), axis=0)
        areas, is_flat = _areas(vertices[faces])
        if is_flat.all():
            raise ValueError(
                "No face of the mesh has an area: the corners of each coincide or lie on one line. "
                "Check that `faces` holds vertex numbers."
            )
        # A flat face stays only where it closes a seam between faces that have an area.
        is_kept = np.isin(faces, faces[~is_flat]).all(axis=1)
        faces, areas = faces[is_kept], areas[is_kept]
        edges = np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
        pieces = csgraph.connected_components(
            sparse.coo_array(edges, (len(vertices),) * 2), directed=False
        )[1]
        sizes, used = np.bincount(pieces[faces[:, 0]], areas), np.unique(faces)
        is_crumb = sizes[pieces[used]] < _CRUMB * sizes.max()
        order = np.argsort(is_crumb, kind="stable")
        vertices, faces = vertices[used[order]], np.argsort(order)[np.searchsorted(used, faces)]
        surface = vertices[: np.count_nonzero(~is_crumb)]
        if reach is None:
            reach = _REACH * float(np.linalg.norm(np.ptp(surface, axis=0)))
        elements = KDTree(surface).query(vertices)[1] if is_crumb.any() else None
        return cls(vertices, faces, check_number(reach, "max_distance", above=True), elements)

    @cached_property
    def _numbers(self) -> Array:
        return np.arange(len(self.vertices)) if self.elements is None else self.elements

    def matrices(self) -> tuple[SparseMatrix, SparseMatrix]:
        """Return the stiffness and the mass matrix.

        A face of area A adds e_i·e_j / 4A to the first, where e_i is the edge opposite corner i.
        The second is the mean of the exact mass matrix and its diagonal form. Those two give
        eigenvalues that are too high and too low by about as much. A flat face is so stiff that its
        middle corner follows the other two.
        """
        faces = self.faces[self.faces[:, 0] <= self._numbers.max()]
        corners = self.vertices[faces]
        areas, edges = _areas(corners)[0][:, None, None], _opposite_edges(corners)
        places = np.repeat(faces, 3, axis=1).ravel(), np.tile(faces, 3).ravel()
        stiffness, mass = edges @ edges.mT / (4 * areas), areas * (1 + 5 * np.eye(3)) / 24
        S, M = (sparse.csr_array((parts.ravel(), places)) for parts in (stiffness, mass))
        return S, M

    def __call__(self, A: Array) -> SparseMatrix:
        """Return the elements at the point of the surface that is nearest to each row."""
        faces, weights = np.empty(len(A), np.intp), np.empty((len(A), 3))
        for rows in slices(len(A), 1024):
            faces[rows], weights[rows] = self._locate(A[rows])
        columns = self._numbers[self.faces[faces]]
        layout = weights.ravel(), columns.ravel(), np.arange(0, weights.size + 1, 3)
        return sparse.csr_array(layout, shape=(len(A), self._numbers.max() + 1))

    def _locate(self, A: Array) -> tuple[Array, Array]:
        """Return the nearest face of each row, and the weights of its corners."""
        low, high = self.vertices.min(axis=0) - self.reach, self.vertices.max(axis=0) + self.reach
        self._refuse(A, ((low > A) | (high < A)).any(axis=1))
        bound = np.full(len(A), self.reach)
        for members, tree, _ in self._trees:
            guess = self.faces[members[tree.query(A)[1]]]
            bound = np.minimum(bound, _nearest_in(self.vertices[guess], A)[0])
        rows, faces = [], []
        for members, tree, radius in self._trees:
            # A face within `bound` of a point has its centre within this distance.
            hits = tree.query_ball_point(A, (bound + radius) * (1 + 1e-9), return_sorted=False)
            rows.append(np.repeat(np.arange(len(A)), list(map(len, hits))))
            faces.append(members[np.fromiter(chain.from_iterable(hits), np.intp)])
        row, face = np.concatenate(rows), np.concatenate(faces)
        distances, weights = _nearest_in(self.vertices[self.faces[face]], A[row])
        self._refuse(A, np.bincount(row, distances <= self.reach, len(A)) == 0)
        order = np.lexsort((face, distances, row))
        best = order[np.searchsorted(row[order], np.arange(len(A)))]
        return face[best], weights[best]

    def _refuse(self, A: Array, is_far: Array) -> None:
        if is_far.any():
            raise ValueError(
                f"The point {A[is_far.argmax()].tolist()} is more than {self.reach:.3g} from the "
                "surface of the Mesh. Give coordinates in the units of `vertices`, without scaling "
                "them, or raise max_distance to use the nearest point of the surface."
            )

    @cached_property
    def _trees(self) -> list[tuple[Array, KDTree, float]]:
        """Sets of faces of similar size, each with a tree of their centres and their radius.

        With one tree, a single large face would widen the search around every point.
        """
        corners = self.vertices[self.faces]
        centres = corners.mean(axis=1)
        radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
        sizes = np.floor(np.log2(radii.max() / radii))
        sizes[_areas(corners)[1]] = -1
        sets = (np.flatnonzero(sizes == size) for size in np.unique(sizes[sizes >= 0]))
        return [(members, KDTree(centres[members]), radii[members].max()) for members in sets]


def _check_vertices(given: ArrayLike) -> Array:
    vertices = np.asarray(given, dtype=np.float64)
    if vertices.ndim != 2 or vertices.shape[1] < 2:
        raise ValueError(
            f"vertices must have a row of 2 or more coordinates each; got shape {vertices.shape}."
        )
    if len(bad := np.flatnonzero(~np.isfinite(vertices).all(axis=1))):
        raise ValueError(f"Vertex {bad[0]} is {vertices[bad[0]].tolist()}. Give finite values.")
    return vertices


def _check_faces(given: ArrayLike, n_vertices: int) -> Array:
    is_ragged = isinstance(given, list | tuple) and len(set(map(np.shape, given))) > 1
    faces = np.asarray([] if is_ragged else given)
    if faces.ndim != 2 or faces.shape[1] != 3 or not len(faces):
        got = "faces of several sizes" if is_ragged else f"shape {faces.shape}"
        raise ValueError(
            f"faces must have a row of 3 vertex numbers for each triangle; got {got}. Split "
            "other polygons into triangles."
        )
    if len(bad := np.flatnonzero(~np.isin(faces, np.arange(n_vertices)).all(axis=1))):
        raise ValueError(
            f"Face {bad[0]} is {faces[bad[0]].tolist()}, but the vertices are numbered from 0 to "
            f"{n_vertices - 1}. If your file counts from 1, subtract 1."
        )
    return faces.astype(np.intp)


def _merge(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """Return the vertices in use, with one for each place, and the faces in their numbers."""
    vertices, numbers = np.unique(vertices[faces.ravel()], axis=0, return_inverse=True)
    tolerance = _SAME_PLACE * np.linalg.norm(np.ptp(vertices, axis=0))
    pairs = KDTree(vertices).query_pairs(tolerance, output_type="ndarray")
    near = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(vertices),) * 2)
    places = csgraph.connected_components(near, directed=False)[1]
    return vertices[np.unique(places, return_index=True)[1]], places[numbers].reshape(-1, 3)


def _opposite_edges(corners: Array) -> Array:
    return np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)


def _height(base: Array, side: Array) -> Array:
    """Return the part of each side that is at a right angle to its base."""
    along = np.vecdot(side, base) / np.maximum(np.vecdot(base, base), 1e-300)
    return side - along[:, None] * base


def _areas(corners: Array) -> tuple[Array, Array]:
    """Return each face's area, which stays accurate and above zero, and whether it is flat."""
    edges = _opposite_edges(corners)
    lengths = np.linalg.norm(edges, axis=2)
    heights = np.linalg.norm(_height(edges[:, 0], edges[:, 1]), axis=1)
    areas, least = lengths[:, 0] * heights / 2, _FLAT * lengths.max(axis=1) ** 2 / 2
    return np.maximum(areas, least), areas <= least


def _nearest_in(corners: Array, A: Array) -> tuple[Array, Array]:
    """Return each row's distance from its own triangle, and the weights of the nearest point."""
    corners = corners - A[:, None]
    edges = _opposite_edges(corners)
    # The candidates are the nearest point of each edge, and the foot of the row on the plane.
    weights = np.zeros((len(A), 4, 3))
    for i, start, end in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]:
        edge = edges[:, i]
        along = (-np.vecdot(corners[:, start], edge) / np.vecdot(edge, edge)).clip(0, 1)
        weights[:, i, start], weights[:, i, end] = 1 - along, along
        height = _height(edge, edges[:, start])
        weights[:, 3, i] = -np.vecdot(corners[:, start], height) / np.vecdot(height, height)
    # Clipping moves an outside foot into the triangle. The nearest point is then on an edge.
    weights[:, 3] = weights[:, 3].clip(1e-300)
    weights /= weights.sum(axis=2, keepdims=True)
    distances = np.linalg.norm(weights @ corners, axis=2)
    return distances.min(axis=1), weights[np.arange(len(A)), distances.argmin(axis=1)]
