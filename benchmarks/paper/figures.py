"""The paper's figures, drawn with the package's Displays."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import uniform_filter

from contrastive_sklearn import plotting

from .experiments import Results
from .report import model_names
from .settings import Budget
from .store import Arrays


def draw_spectra(results: Results, budget: Budget, k: int, folder: Path) -> None:
    """Figures 4 to 6: each kernel's alignment with the exact one, above its discrepancies."""
    names = model_names(budget)
    models = [model for model in names if (k, model) in results.spectra]
    figure = _figure(2.6 * len(models), 5.2)
    axes = figure.subplots(2, len(models), squeeze=False)
    for model, (top, bottom) in zip(models, axes.T, strict=True):
        spectrum = results.spectra[k, model]
        if model == "exact":  # It aligns with itself, so its spectrum is of more use.
            plotting.SpectrumDisplay(spectrum["eigenvalues"]).plot(top)
        else:
            display = plotting.AlignmentDisplay(spectrum["alignment"], names=("Exact", ""))
            display.plot(top, colorbar=model == models[-1])
        top.set_title(names[model])
        points = plotting.DiscrepancyDisplay(spectrum["eigenvalues"], spectrum["discrepancy"])
        points.plot(bottom, markersize=2)
        bottom.set_ylabel("Discrepancy" if model == "exact" else "")
    figure.suptitle(f"k = {k}")
    _save(figure, folder, f"spectra_k{k}")


def draw_three_classes(arrays: Arrays, folder: Path) -> None:
    """Figures 1 to 3 and 7 to 10."""
    for draw in (_embedding, _trajectory, _expansion, _training_set, _long_walk, _loadings, _gram):
        _save(draw(arrays), folder, draw.__name__.lstrip("_"))


def _walk(arrays: Arrays, steps: slice, **more: Any) -> plotting.TrajectoryDisplay:
    shape = tuple(arrays["image_shape"].tolist())
    # Single pixels are hard to see, so each is drawn as a box.
    views = arrays["walk_views"][steps].reshape(-1, *shape)
    boxes = uniform_filter(views, (1, 3, 3), mode="constant")
    return plotting.TrajectoryDisplay(
        arrays["walk_features"][steps],
        views=boxes.reshape(len(boxes), -1),
        sources=arrays["walk_sources"][steps],
        image_shape=shape,
        posteriors=arrays["walk_posteriors"][steps],
        **more,
    )


def _trajectory(arrays: Arrays) -> Figure:
    figure = _figure(9, 3.8)
    _walk(arrays, slice(20)).plot(figure.subplots())
    return figure


def _long_walk(arrays: Arrays, n_each: int = 20) -> Figure:
    starts = range(0, len(arrays["walk_views"]), n_each)
    figure = _figure(11, 3.6 * len(starts))
    for start, part in zip(starts, figure.subfigures(len(starts)), strict=True):
        axes = part.subplots(4, height_ratios=(1, 1, 2.2, 2.2))
        display = _walk(arrays, slice(start, start + n_each), source_labels=arrays["labels"])
        display.plot(axes, components=[1, 2, 3])
        axes[-1].set_xticks(range(0, n_each, 5), range(start, start + n_each, 5))
    return figure


def _training_set(arrays: Arrays) -> Figure:
    figure, labels = _figure(10, 4.2), arrays["train_labels"]
    for label, axes in zip(np.unique(labels), figure.subplots(6).reshape(3, 2), strict=True):
        sources, views = (arrays[f"train_{part}"][labels == label] for part in ("sources", "views"))
        shape = tuple(arrays["image_shape"].tolist())
        plotting.PairsDisplay(sources, views, image_shape=shape).plot(axes, vmax=0.5)
        axes[0].yaxis.label.set_text("Source")
        axes[1].yaxis.label.set_text(f"View of {label}")
    return figure


def _expansion(arrays: Arrays) -> Figure:
    target = (arrays["labels"] == 0).astype(float)
    figure = _figure(8, 5)
    for kernel, axes in zip(("exact", "learned"), figure.subplots(2, 2), strict=True):
        functions = arrays[kernel][:, :16]
        plotting.TargetExpansionDisplay(
            target @ functions / len(target),
            mean_square=target.mean(),
            name=f"Digit 0, {kernel} kernel",
        ).plot(axes)
    return figure


def _loadings(arrays: Arrays, n_rows: int = 6, n_each: int = 8) -> Figure:
    images = arrays["sources"].reshape(-1, *arrays["image_shape"])
    figure = _figure(9, 3.2)
    grid = figure.subplots(n_rows, 3, width_ratios=(2, 1, 2))
    for i, (low, middle, high) in enumerate(grid, start=1):  # The first function is constant.
        order = np.argsort(arrays["loadings"][i])
        for ax, ends in ((low, order[:n_each]), (high, order[-n_each:])):
            ax.imshow(np.hstack(images[ends]), cmap="gray_r")
            ax.set(xticks=[], yticks=[])
        low.set_ylabel(f"$f_{{{i}}}$", rotation=0, ha="right", va="center")
        middle.fill_between(range(len(order)), arrays["loadings"][i, order])
        middle.set_axis_off()
    for ax, title in zip(grid[0], ("Lowest", "Sorted loadings", "Highest"), strict=True):
        ax.set_title(title)
    return figure


def _gram(arrays: Arrays) -> Figure:
    figure = _figure(13, 4)
    *pair, plane = figure.subplots(1, 3, width_ratios=(1, 1, 1.15))
    top = np.percentile(arrays["exact_gram"], 95)
    for kernel, ax in zip(("exact", "learned"), pair, strict=True):
        display = plotting.GramDisplay(arrays[f"{kernel}_gram"], name=f"{kernel.title()} kernel")
        display.plot(ax, vmin=0, vmax=top, colorbar=kernel == "learned")
        ax.set(xlabel="Step", ylabel="Step")
    scale = np.exp(arrays["map"][:, 2])
    points = plotting.EigenfunctionDisplay(arrays["map"][:, :2], arrays["labels"][:, None])
    points.plot(plane, colorbar=False, s=8 * scale / scale.mean(), cmap="tab10", vmin=0, vmax=10)
    plane.plot(*arrays["walk_map"][:, :2].T, "k.--", markersize=4, linewidth=0.8)
    plane.legend(*points.scatters_[0].legend_elements(), title="Digit")
    plane.set_title("Learned plane, and the walk")
    return figure


def _embedding(arrays: Arrays) -> Figure:
    figure = _figure(11, 5.2)
    axes, position = figure.subplots(2, 4), arrays["map"][:, :2]
    for label in np.unique(arrays["labels"]):
        axes[0, 0].scatter(*position[arrays["labels"] == label].T, s=3, label=str(label))
    axes[0, 0].legend(markerscale=3)
    axes[0, 0].set(title="Digit")
    axes[1, 0].scatter(*position.T, s=3, c=arrays["map"][:, 2])
    axes[1, 0].set(title="Learned log s (yellow is high)")
    for kernel, row in zip(("exact", "learned"), axes, strict=True):
        plotting.EigenfunctionDisplay(
            position, arrays[kernel], eigenvalues=arrays[f"{kernel}_eigenvalues"]
        ).plot(row[1:], components=[1, 2, 3], colorbar=False, s=10)
        row[1].set_ylabel(f"{kernel.title()} kernel")
    return figure


def _figure(width: float, height: float) -> Any:
    return Figure((width, height), dpi=90, layout="constrained")


def _save(figure: Figure, folder: Path, name: str) -> None:
    path = folder / f"paper_{name}.png"
    figure.savefig(path)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(128)  # A palette takes a third of the bytes.
    small.save(path, optimize=True)
