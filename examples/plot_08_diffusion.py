"""
Diffusion on a graph
====================

The nodes are the tiles of three rooms, and edges join tiles that touch. Heat spreads through the
doors and not through the walls, so its kernel knows that two tiles can be close and yet unrelated.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.kernel_ridge import KernelRidge

from contrastive_sklearn import DiffusionFeatures
from contrastive_sklearn.diffusion import DiffusionKernel, Graph, Heat

floor = np.ones((24, 36), dtype=bool)
floor[:, 15] = floor[12, 15:] = False  # Walls
floor[3:6, 15] = floor[12, 30:33] = True  # Doors

adjacency = grid_to_graph(*floor.shape, mask=floor).tocsr()
adjacency.setdiag(0)
graph = Graph(adjacency)
nodes = np.arange(floor.sum())[:, None]  # X is one column of node ids.
tiles = np.argwhere(floor)


def draw(ax, values, title, **style):
    image = np.full(floor.shape, np.nan)
    image[floor] = values
    ax.imshow(image, **style)
    ax.set(title=title, xticks=[], yticks=[], facecolor="0.35")


def node_at(row, column):
    return nodes[(tiles == (row, column)).all(axis=1)]


# %%
# The kernel and its eigenfunctions
# ---------------------------------
# The upper row shows the kernel between one tile and all others. The lower row shows the smoothest
# functions on the graph, which `DiffusionFeatures` returns in order. The first two tell the rooms
# apart.

figure, axes = plt.subplots(2, 3, figsize=(10, 5), layout="constrained")
for ax, t in zip(axes[0], [3, 20, 150], strict=True):
    heat = DiffusionKernel(graph, Heat(t))(node_at(6, 19), nodes)[0]
    draw(ax, heat, f"Heat kernel, t = {t}", cmap="magma")
columns = DiffusionFeatures(graph, n_components=3).fit_transform(nodes)
for i, (ax, column) in enumerate(zip(axes[1], columns.T, strict=True)):
    limit = np.abs(column).max()
    draw(ax, column, f"Column {i}", cmap="RdBu_r", vmin=-limit, vmax=limit)
plt.show()

# %%
# Three labels
# ------------
# One tile in each room has a label. A Gaussian kernel on the coordinates ignores the walls.

labelled = np.vstack([node_at(13, 9), node_at(8, 20), node_at(20, 27)])
rows, targets = labelled[:, 0], np.eye(3)
by_position = KernelRidge(alpha=0.01, kernel="rbf", gamma=0.01).fit(tiles[rows], targets)
by_heat = KernelRidge(alpha=0.01, kernel=DiffusionKernel(graph, Heat(25), normalize=True))
predictions = {
    "Gaussian kernel": by_position.predict(tiles),
    "Heat kernel": by_heat.fit(labelled, targets).predict(nodes),
}

figure, axes = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
for ax, (name, scores) in zip(axes, predictions.items(), strict=True):
    draw(ax, scores.argmax(axis=1), name, cmap="Set2", vmin=0, vmax=7)
    ax.plot(tiles[rows, 1], tiles[rows, 0], "k*", markersize=12)
plt.show()
