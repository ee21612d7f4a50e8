"""The results as Markdown tables."""

from typing import Any

import numpy as np

from .experiments import Results
from .settings import LEARNED, PAPER_DRAWS, PAPER_TABLE, Budget

_FORMS = {
    "pca": "kernel PCA",
    "embedding": "embedding",
    "default": "**defaults**",
    "default_64": "**defaults**, 64 columns",
}
_MEASURES = ("Classification error", "Regression error")


def model_names(budget: Budget) -> dict[str, str]:
    """Return the title of each model, in the order of the tables."""
    return {
        "exact": f"Exact, {budget.exact_views} views",
        **{f"exact_{n}": f"Exact, {n} views" for _, n in budget.more_views},
        "exact_again": "Exact, second fit",
        **LEARNED,
    }


def report(results: Results, budget: Budget, seconds: dict[str, Any]) -> str:
    """Return the tables of whatever has been finished."""
    wall, cpu = sum(seconds.values(), np.zeros(2)) / 60
    sections = {
        **{title: _errors(results, budget, i) for i, title in enumerate(_MEASURES)},
        "Defaults less the paper's recipe, with standard errors": _gains(results, budget),
        "Mean |discrepancy − (2 − 2λ)| of 32 functions; mean alignment of 8": _fidelity(
            results, budget
        ),
        "CPU seconds of each network's fit": _fit_times(results, budget),
        "Cost": f"These cells took {cpu:.1f} CPU minutes, in {wall:.1f} minutes.",
    }
    return "\n".join(f"## {title}\n\n{text}\n" for title, text in sections.items())


def _errors(results: Results, budget: Budget, measure: int) -> str:
    """Return mean ± standard deviation over the splits, with the paper's figure in brackets."""
    cells = {}
    for model, name in model_names(budget).items():
        for form, form_name in _FORMS.items():
            printed = PAPER_TABLE.get(("exact" if model.startswith("exact") else model, form))
            for k in budget.draws:
                if (errors := results.errors.get((k, model, form))) is None:
                    continue
                text = f"{errors[:, measure].mean():.3f} ± {errors[:, measure].std(ddof=1):.3f}"
                if printed and k in PAPER_DRAWS:
                    text += f" ({printed[measure][PAPER_DRAWS.index(k)]:.3f})"
                cells[f"{name}: {form_name}", k] = text
    return _table(cells, budget)


def _gains(results: Results, budget: Budget) -> str:
    cells = {}
    for measure, title in enumerate(("classification", "regression")):
        for model, name in model_names(budget).items():
            for k in budget.draws:
                ours, theirs = (results.errors.get((k, model, form)) for form in ("default", "pca"))
                if ours is not None and theirs is not None:
                    gaps = (ours - theirs)[:, measure]
                    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
                    cells[f"{name}: {title}", k] = f"{gaps.mean():+.3f} ± {error:.3f}"
    return _table(cells, budget)


def _fidelity(results: Results, budget: Budget) -> str:
    cells = {}
    for model, name in model_names(budget).items():
        for k in budget.draws:
            if (spectrum := results.spectra.get((k, model))) is not None:
                gap = np.abs(spectrum["discrepancy"] - 2 + 2 * spectrum["eigenvalues"])[:32].mean()
                alignment = spectrum["alignment"].diagonal()[:8].mean()
                cells[name, k] = f"{gap:.2f}" + ("" if model == "exact" else f"; {alignment:.2f}")
    return _table(cells, budget)


def _fit_times(results: Results, budget: Budget) -> str:
    times = results.fit_seconds.items()
    return _table({(LEARNED[model], k): f"{cpu:.0f}" for (k, model), (_, cpu) in times}, budget)


def _table(cells: dict[tuple[str, int], str], budget: Budget) -> str:
    lines = [["", *(f"k = {k}" for k in budget.draws)], ["---"] * (len(budget.draws) + 1)]
    for name in dict.fromkeys(name for name, _ in cells):
        lines.append([name, *(cells.get((name, k), "") for k in budget.draws)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
