"""Checks for components that are invariant only because they follow ids or one input column."""

import numpy as np

from .._input import encode_ids
from .._linalg import sum_by_slot
from .._typing import Array
from ..decomposition import Inspection
from ._evidence import N_LEADING
from ._report import Finding

#: Ids are reported if they explain this share of the leading components. After a penalty, unseen
#: subjects explain under a tenth.
_BY_IDS = 0.15
#: A column is reported if it explains this share of half of them. In standardised tables, one
#: column seldom explains over 0.6.
_BY_COLUMN = 0.7
#: That column's units are blamed if its variance is this many times that of the median other one.
_DOMINANT = 10
#: Only this many columns, those of largest variance, are tried.
_N_COLUMNS = 256


def find_shortcuts(
    fit: Inspection,
    views: Array,
    components: Array,
    ids: dict[str, Array],
    verdicts: Array,
    rng: np.random.Generator,
) -> list[Finding]:
    """Return findings if the leading components mostly follow the views' ids or one column."""
    is_varied = ~np.isin(verdicts, ["constant", "collapsed"]) & (components.std(axis=0) > 0)
    leading = np.flatnonzero(is_varied)[:N_LEADING]
    if not len(leading) or len(views) < 4 * N_LEADING:
        return []
    F, weights = components[:, leading], fit.basis.strength[leading] ** 2
    found = [_identifies_groups(fit, F, weights, ids), _one_column(fit, F, views, rng)]
    return [finding for finding in found if finding]


def _identifies_groups(
    fit: Inspection, F: Array, weights: Array, ids: dict[str, Array]
) -> Finding | None:
    messages = {}
    for name, values in ids.items():
        shares = _explained_by_ids(F, encode_ids(values))
        share = max(shares.mean(), np.average(shares, weights=weights))
        if share >= _BY_IDS:
            messages[name] = (
                f"The leading components tell the ids in `{name}` apart: those explain {share:.0%} "
                f"of the variance of the first {F.shape[1]}."
            )
    # GroupPairs asks for components that tell the groups apart, so that is not reported.
    if fit.pairing.joins("groups"):
        messages.pop("groups", None)
    if not messages:
        return None
    message = " ".join(messages.values())
    remedy = "Fit with nuisance_penalty=20, and pass them to fit as `nuisance`."
    if penalty := fit.solver.nuisance_penalty:
        remedy = (
            f"Fit on more of them as `nuisance`, or raise nuisance_penalty (now {penalty:g}): it "
            "removes only the differences that it has seen."
        )
    if "nuisance" in messages:
        return Finding("identifies_groups", message, remedy)
    # This is only a note: without labels, groups that are classes cannot be told from subjects.
    advice = "That is good if a group has one target, and bad for subjects, batches or devices."
    return Finding("identifies_groups", f"{message} {advice}", remedy, is_problem=False)


def _one_column(
    fit: Inspection, F: Array, views: Array, rng: np.random.Generator
) -> Finding | None:
    variances = views.var(axis=0) * (np.ptp(views, axis=0) > 0)
    varying = np.argsort(-variances)[: np.count_nonzero(variances)]
    if len(varying) < 2 or fit.is_gram:
        return None
    # Shuffle, or rows that tie in a column would stay in time order and seem explained by it.
    order = rng.permutation(len(F))
    shares = [
        np.quantile(_explained_by_column(F[order], views[order, j]), 0.5, method="lower")
        for j in varying[:_N_COLUMNS]
    ]
    column, share = varying[np.argmax(shares)], max(shares)
    if share < _BY_COLUMN:
        return None
    name = int(column) if fit.names is None else fit.names[column]
    ratio = variances[column] / np.median(variances[varying[varying != column]])
    message = (
        f"The leading components mostly follow input column {name!r}: it explains at least "
        f"{share:.0%} of the variance of most of the first {F.shape[1]}."
    )
    if ratio < _DOMINANT:
        remedy = "If it is an id, a row number or a time, drop it."
        return Finding("one_column", message, remedy, is_problem=False)
    return Finding(
        "one_column",
        f"{message} Its spread is {np.sqrt(ratio):,.0f} times that of a typical other column, so "
        "it decides the distances.",
        "Put a StandardScaler before this step, or drop the column if it is an id or a weight.",
    )


def _explained_by_ids(F: Array, codes: Array) -> Array:
    """Return each column's adjusted R² on the ids, which is 0 on average for unrelated ones."""
    F = F[codes >= 0]
    _, slots, counts = np.unique(codes[codes >= 0], return_inverse=True, return_counts=True)
    if len(F) - len(counts) < 2 * N_LEADING:
        return np.zeros(F.shape[1])
    means = sum_by_slot(F, slots, 1 / counts[slots], len(counts))
    within = ((F - means[slots]) ** 2).sum(axis=0) / (len(F) - len(counts))
    return 1 - (within + 1e-300) / (F.var(axis=0, ddof=1) + 1e-300)


def _explained_by_column(F: Array, x: Array) -> Array:
    """Return the R² of any function of x, from how much each column changes between adjacent x."""
    steps = np.diff(F[np.argsort(x, kind="stable")], axis=0)
    return 1 - np.mean(steps**2, axis=0) / 2 / F.var(axis=0, ddof=1)
