"""Reproduce Table 2 and the figures of Johnson, El Hanchi and Maddison (2022).

Finished cells are saved, so the same command resumes a run that was stopped.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .experiments import MODELS, Experiments
from .figures import draw_spectra, draw_three_classes
from .report import report
from .settings import CPU, FULL, PAPER_DRAWS, Budget
from .store import OutOfTime, Store
from .task import load_mnist
from .three_classes import three_class_cells

PARTS = [*MODELS, "three_classes"]


def run(
    images: Any,
    labels: Any,
    budget: Budget,
    folder: Path,
    *,
    parts: list[str] = PARTS,
    draws: list[int] | None = None,
    minutes: float = np.inf,
    **options: Any,
) -> bool:
    """Compute the missing cells, write the tables and figures, and tell whether all was done."""
    store = Store(folder / "cells", minutes)
    experiments = Experiments(images, labels, budget, store, options)
    is_done = True
    try:
        if set(parts) & set(MODELS):
            for k in draws or budget.draws:
                experiments.run(k, parts)
                draw_spectra(experiments.results, budget, k, folder)
        if "three_classes" in parts:
            draw_three_classes(three_class_cells(images, labels, budget, store, options), folder)
    except OutOfTime:
        is_done = False
    tables = report(experiments.results, budget, store.seconds)
    (folder / "tables.md").write_text(tables, encoding="utf-8")
    return is_done


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.paper", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="folder with mnist.npz; without it, MNIST comes from OpenML")
    add("--full", action="store_true", help="the paper's own settings, which need a GPU")
    add("--device", help="a torch device; by default 'cuda' under --full, and otherwise the CPU")
    add("--out", type=Path, help="by default results/paper, or results/paper_full under --full")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="run only these")
    add("--draws", nargs="+", type=int, choices=PAPER_DRAWS, help="run only these values of k")
    add(
        "--more-views",
        type=int,
        choices=(16, 32, 64, 128),
        help="for the second exact row at k = 50",
    )
    add("--minutes", type=float, default=np.inf, help="start no new cell after this long")
    add("--quiet", action="store_true", help="show no progress bars")
    given = parser.parse_args(arguments)
    folder = given.out or Path("results", "paper_full" if given.full else "paper")
    budget = FULL if given.full else CPU
    if given.more_views:
        budget = replace(budget, more_views=((50, given.more_views),))
    is_done = run(
        *load_mnist(given.data),
        budget,
        folder,
        parts=given.parts,
        draws=given.draws,
        minutes=given.minutes,
        device=given.device or ("cuda" if given.full else None),
        verbose=not given.quiet,
    )
    print((folder / "tables.md").read_text(encoding="utf-8"))
    print(f"The tables and figures are in {folder}.")
    if not is_done:
        print("The time ran out. Give the same command again to resume.")


if __name__ == "__main__":
    main()
