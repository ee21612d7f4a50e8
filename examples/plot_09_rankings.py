"""
Diffusion on the rankings of four items
=======================================

The 24 orders of four items form the group S4. Its Cayley graph joins two rankings that differ by an
exchange of consecutive ranks, and is the frame of a solid with square and hexagonal faces.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection

from contrastive_sklearn.diffusion import (
    DiffusionKernel,
    Heat,
    SymmetricGroup,
    group_elements,
    kernel_generator,
)

space = SymmetricGroup(4, "adjacent")
rankings = group_elements(space)

# %%
# The kernel determines the graph: its generator is the Laplacian, with −1 on every edge.

laplacian = kernel_generator(DiffusionKernel(space, Heat(1.0))(rankings), t=1.0)
edges = np.argwhere(np.triu(laplacian < -0.5))
print(f"{len(rankings)} rankings, {len(edges)} edges")

# %%
# Heat starts on the order ABCD. The solid is laid flat, with one ring for each rank of A.

centred = rankings - 1.5
angle = np.arctan2(centred @ [0, 1, 1, -2] / np.sqrt(3), centred @ [0, 1, -1, 0])
radius = np.array([1.2, 2.3, 3.4, 4.8])[rankings[:, 0]]
places = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

figure, axes = plt.subplots(1, 3, figsize=(14, 4.6), layout="constrained")
for ax, t in zip(axes, [0.3, 1, 3], strict=True):
    heat = DiffusionKernel(space, Heat(t))([[0, 1, 2, 3]], rankings)[0]
    ax.add_collection(LineCollection(places[edges], color="0.6", zorder=0))
    nodes = ax.scatter(*places.T, c=heat, s=520, cmap="YlOrRd", vmin=0, edgecolor="0.6")
    for place, ranks, share in zip(places, rankings, heat / heat.max(), strict=True):
        order = "".join("ABCD"[item] for item in ranks.argsort())
        color = "white" if share > 0.6 else "black"
        ax.text(*place, order, ha="center", va="center", size=6.5, color=color)
    figure.colorbar(nodes, ax=ax, location="bottom", shrink=0.6, aspect=30, label="Heat")
    ax.set(title=f"t = {t}", aspect="equal", xlim=(-5.3, 5.3), ylim=(-4.8, 4.8))
    ax.set_axis_off()
plt.show()
