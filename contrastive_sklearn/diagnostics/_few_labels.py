"""The check-up of a few-label model, from its held-out labels and the rows of a pool."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import confusion_matrix
from sklearn.utils.validation import check_is_fitted

from .._typing import Array, MatrixLike
from ..semi_supervised import FAMILIAR_QUANTILE, FewLabelModel
from ._report import Finding, Report

#: A label is doubtful if a fit without it finds another class this many times as likely.
DOUBTFUL_ODDS = 10
#: A value is doubtful if its held-out error is this many times the usual one.
DOUBTFUL_ERROR = 5
#: Two classes are confused if they are swapped on two labels or more, and this share of theirs.
CONFUSED_SHARE = 0.15
#: From this share of rows unlike any label, the model needs labels among them.
UNFAMILIAR_SHARE = 0.03


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FewLabelDiagnosis(Report):
    """The report of `diagnose` on a few-label model. Print it, or let a notebook show it.

    Attributes
    ----------
    findings : dict of str to Finding
        What was noticed, by code.
    summary : str
        How good the model is.
    doubtful_rows : ndarray of shape (n_doubtful,)
        The positions, in the X of the fit, of the labels that look wrong, worst first.
    unfamiliar_share : float
        A low estimate of the share of the given rows that are unlike any labelled row.
    """

    summary: str
    doubtful_rows: Array
    unfamiliar_share: float

    def _paragraphs(self) -> list[tuple[str, str]]:
        lead = "No problem found." if self.ok else "This model needs attention."
        return [(lead, self.summary), *super()._paragraphs()]


def diagnose_model(model: FewLabelModel, X: MatrixLike) -> FewLabelDiagnosis:
    """Judge a fitted model. X is as it reaches the model."""
    check_is_fitted(model)
    if not hasattr(model, "_known"):
        raise ValueError("A compact or converted model has no labels. Fit it again.")
    share = _unfamiliar_share(model, X)
    known, values, is_classes = model._known, model._held_out, is_classifier(model)
    score, (low, high) = model.estimated_score_, model.estimated_score_interval_
    if is_classes:
        own = np.take_along_axis(values, np.nan_to_num(known).astype(int)[..., None], 2)[..., 0]
        doubt = np.where(np.isnan(known), 0, values.max(axis=2) - own) / np.log(DOUBTFUL_ODDS)
        prior, name = model.class_prior_, "accuracy"
        chance = prior.max() if model._is_flat else np.maximum(prior, 1 - prior).mean()
    else:
        cells = zip(model._outputs, known.T, values[..., 0].T, strict=True)
        doubt = np.transpose([o.surprise(y, guess) / DOUBTFUL_ERROR for o, y, guess in cells])
        name, chance = "R²", 0.0
    doubt = np.nanmax(doubt, axis=1)
    doubtful = model.labeled_rows_[np.argsort(-doubt, kind="stable")[: np.sum(doubt > 1)]]
    summary = (
        f"From {len(known):,} labelled rows, its {name} on new rows is about {score:.2f} (95% "
        f"interval {low:.2g} to {high:.2f}), against {chance:.2f} for a constant guess. "
        if not np.isnan(score)
        else f"These labels give no estimate of its {name} on new rows. "
    ) + f"About {share:.0%} of these rows are unlike any labelled row."
    findings = []
    if not low > chance:
        message = "The labels do not show that the model beats a constant guess."
        findings.append(Finding("no_skill", message, "Label more rows, from more groups if any."))
    if is_classes and model._is_flat and (pairs := [*_confusions(model)][:5]):
        remedy = "Label more rows of these classes, or check that X can tell them apart."
        findings.append(Finding("confused_classes", " ".join(pairs), remedy, is_problem=False))
    if len(doubtful):
        message = f"Fits without them contradict {len(doubtful)} label(s)."
        remedy = f"Check the rows {doubtful[:10].tolist()}; `doubtful_rows` lists all."
        findings.append(Finding("doubtful_labels", message, remedy, is_problem=False))
    if share >= UNFAMILIAR_SHARE:
        message = "Rows far from every label may be of a new kind, of which the score says little."
        remedy = "Label some of the rows that have the lowest `score_samples`."
        findings.append(Finding("unfamiliar_rows", message, remedy))
    return FewLabelDiagnosis(
        findings={finding.code: finding for finding in findings},
        summary=summary,
        doubtful_rows=doubtful,
        unfamiliar_share=share,
    )


def _unfamiliar_share(model: FewLabelModel, X: MatrixLike) -> float:
    """Return the share of rows that get half the trust, or that exceed chance past the radius."""
    rows = model._coordinates(X)
    trust = model._each(rows, lambda o, some: o.support.trust(o.support.distances(some)))
    usual = 1 - FAMILIAR_QUANTILE
    usual += 2 * np.sqrt(usual * FAMILIAR_QUANTILE / len(model.labeled_rows_))
    return float(max(np.mean(trust < 0.5), (np.mean(trust < 1) - usual) / FAMILIAR_QUANTILE))


def _confusions(model: FewLabelModel) -> Iterator[str]:
    """Yield a sentence for each pair of confused classes, most mistakes first."""
    names = model.classes_.tolist()
    found = model._known[:, 0].astype(int), model._held_out[:, 0].argmax(axis=1)
    counts = confusion_matrix(*found, labels=range(len(names)))
    swaps, sizes = np.triu(counts + counts.T, 1), np.add.outer(*[counts.sum(axis=1)] * 2)
    pairs = np.argwhere(swaps >= np.maximum(CONFUSED_SHARE * sizes, 2))
    for a, b in sorted(pairs, key=lambda pair: -swaps[*pair]):
        yield f"{names[a]!r} and {names[b]!r} swap on {swaps[a, b]} of their {sizes[a, b]} labels."
