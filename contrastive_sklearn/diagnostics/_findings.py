"""The rules that turn measurements into verdicts on components and findings about the fit."""

from dataclasses import replace

import numpy as np

from .._typing import Array
from ..decomposition import Inspection
from ._evidence import FAINT, FLAT, N_LEADING, Evidence
from ._report import Finding, count_reliable

#: A component is overfitted if it loses this much correlation, and this share of what it had.
_LOSS, _LOST_SHARE, _GROSS_SHARE = 0.15, 0.3, 0.7
#: The remedies for `TwoViewEigenbasis`, which has no augmenter, lag or groups to change.
_FOR_TWO_VIEWS = {
    "no_signal": "Check that row i of X and row i of y describe the same item.",
    "pairs_too_strong": "Scale the columns of both views, or use more rows.",
    "disconnected": "If these classes are batches, subtract each one's mean from one of the views.",
    "identifies_groups": "Subtract each id's mean from one of the views.",
}


def judge_components(evidence: Evidence) -> Array:
    """Return one word for each component; later rules override earlier ones."""
    value, error = evidence.held_out, evidence.error
    verdicts = np.full(len(value), "trusted", dtype=object)
    unsure = value - evidence.margin() * error <= 0
    verdicts[unsure] = "uncertain"
    verdicts[(value < FAINT) | (unsure & (value + 2 * error < 0.3))] = "not invariant"
    share = _GROSS_SHARE if evidence.is_sparser else _LOST_SHARE
    loss = evidence.fitted - (value + 2 * error)
    verdicts[loss > np.maximum(_LOSS, share * evidence.fitted)] = "overfitted"
    verdicts[evidence.variance < FLAT] = "collapsed"
    verdicts[evidence.is_constant] = "constant"
    return verdicts


def judge_fit(fit: Inspection, evidence: Evidence, verdicts: Array) -> list[Finding]:
    """Return the findings. Once a cause is found, checks that would fail from it are skipped."""
    if evidence.is_constant.all():
        message = "The only component is the constant."
        return [Finding("collapse", message, "Raise n_components, or set center=True.")]
    leading = verdicts[evidence.leading]
    if finding := _without_signal(evidence, leading) or _too_weak(fit, evidence):
        return [finding]
    findings = [_collapse(fit, evidence, leading), _overfitting(fit, evidence, leading)]
    if not any(findings):
        findings = [_disconnected(fit, evidence), _too_strong(evidence)]
    return [finding for finding in findings if finding]


def conclude(fit: Inspection, findings: list[Finding], verdicts: Array) -> dict[str, Finding]:
    """Return the findings by code, adding a problem if the leading components fail without one."""
    verdicts = verdicts[verdicts != "constant"]
    if not any(f.is_problem for f in findings) and not count_reliable(verdicts == "trusted"):
        findings = [_unreliable(fit, verdicts[:N_LEADING]), *findings]
    remedies = _FOR_TWO_VIEWS if fit.has_two_views else {}
    return {f.code: replace(f, remedy=remedies.get(f.code, f.remedy)) for f in findings}


def _unreliable(fit: Inspection, verdicts: Array) -> Finding:
    failed = verdicts[verdicts != "trusted"]
    message = f"{len(failed)} of the first {len(verdicts)} components, the very first among them, "
    if (failed == "uncertain").mean() >= 0.5:
        message += "cannot be confirmed on these rows."
        return Finding("too_few_rows", message, "Hold out more rows, from more groups.")
    remedy = _overfitting_remedy(fit)
    return Finding("unreliable", message + "do not hold up on these pairs.", remedy)


def _overfitting_remedy(fit: Inspection) -> str:
    size, family = fit.features.n_basis, fit.features.family
    or_regularize = f", raise regularization (now {fit.solver.regularization:g})"
    if fit.solver.method == "principal":
        or_regularize = ""
    if fit.solver.method == "sorted":
        return "Lower max_steps, stop early on `valid_loss`, add an augmenter, or use more rows."
    return {
        "states": "Merge rare states, or use more pairs.",
        "sources": "Use more sources, raise n_views, or strengthen the augmenter.",
        "graph": "Use more rows or more pairs, or kernel='rbf', whose functions are smooth.",
        "linear": f"Use fewer columns (now {size:,}){or_regularize}, or use more rows.",
    }.get(family, f"Lower n_landmarks (now {size:,}){or_regularize}, or use more rows.")


def _without_signal(evidence: Evidence, verdicts: Array) -> Finding | None:
    if (verdicts == "collapsed").mean() >= 0.5 or (verdicts == "trusted").mean() > 0.5:
        return None
    if evidence.has_signal:
        return None
    value, error = evidence.held_out[evidence.leading], evidence.error[evidence.leading]
    if evidence.n_units < 8 or np.median(value + 2 * error) > 0.3:
        return Finding(
            "too_few_rows",
            f"These {evidence.n_units} independent rows or groups are too few to tell whether the "
            "pairs carry any signal.",
            "Hold out more rows, from more groups.",
        )
    return Finding(
        "no_signal",
        "The members of a held-out pair are no more alike than unrelated rows, in the components "
        f"(the first has correlation {value[0]:.2f} ± {error[0]:.2f}) or in the input.",
        "Check that `groups`, `times` and `node_ids` line up with the rows of X. If there is an "
        "augmenter, it is too strong: weaken it.",
    )


def _too_weak(fit: Inspection, evidence: Evidence) -> Finding | None:
    fitted = evidence.fitted[~evidence.is_constant]
    # If eigenvalues of 1 are lower on held-out pairs, the fit has memorised single sources.
    is_memorised = np.median(fitted) > 0.99 and np.median(evidence.held_out) < 0.9
    is_exact = fit.features.family == "sources"
    # In few dimensions neighbours are always very close and the fit still works, so for
    # neighbours only near-duplicates are reported.
    has_neighbors = fit.pairing.joins("neighbors") or fit.pairing.guessed > 0
    too_alike = 1 - 1e-6 if has_neighbors else 0.995
    if is_exact and len(fitted) >= N_LEADING and (fitted.min() > 0.999 or is_memorised):
        what = "Views identify their source"
    elif evidence.inputs > too_alike and np.median(fitted) > 0.95:
        what = "The members of a pair are nearly the same row"
    else:
        return None
    return Finding(
        "pairs_too_weak",
        f"{what}, so almost any function looks invariant: the median eigenvalue is "
        f"{np.median(fitted):.4f}. The pairs say little about which differences do not matter.",
        "Strengthen the augmenter, lengthen the lag, or drop repeated rows.",
    )


def _collapse(fit: Inspection, evidence: Evidence, verdicts: Array) -> Finding | None:
    if (verdicts == "collapsed").mean() >= 0.5:
        return Finding(
            "collapse",
            "The components are nearly constant on these rows: the leading ones keep "
            f"{np.median(evidence.variance[evidence.leading]):.1%} of their variance.",
            "Check that these rows were prepared like the training rows. If so, the kernel is too "
            "narrow to reach new rows: lower its gamma, or leave it at the default.",
        )
    n_found = min(len(evidence.fitted), fit.features.n_features)  # A blend adds columns.
    n_expected = min(fit.solver.n_components, fit.n_inputs, 16)
    if fit.features.family == "learned" and n_found <= n_expected / 4:
        return Finding(
            "collapse",
            f"The learned kernel spans only {n_found} of the {fit.solver.n_components} components "
            "that were asked for.",
            "Raise projection_dim or the encoder's width, or lower learning_rate.",
        )
    return None


def _overfitting(fit: Inspection, evidence: Evidence, verdicts: Array) -> Finding | None:
    leading, n_overfitted = evidence.leading, np.count_nonzero(verdicts == "overfitted")
    fitted, held_out = evidence.fitted[leading], evidence.held_out[leading]
    # Compare the mean correlations with weights λ², so that noisy later components count little.
    has_faded = fitted**2 @ held_out < 0.65 * np.sum(np.abs(fitted) ** 3)
    if n_overfitted <= len(leading) / (4 if has_faded else 2):
        return None
    return Finding(
        "overfitting",
        f"{n_overfitted} of the first {len(leading)} components are far less invariant on these "
        f"pairs than on the training pairs. The mean correlation of all {len(leading)} falls from "
        f"{fitted.mean():.2f} to {held_out.mean():.2f}.",
        _overfitting_remedy(fit),
    )


def _disconnected(fit: Inspection, evidence: Evidence) -> Finding | None:
    n_classes, how = fit.basis.n_classes, "that no pair joins"
    if n_classes < 2:
        # A smooth kernel only approximates the indicators, so look for a jump in 1 − λ after 0.
        worse = np.minimum(evidence.fitted, evidence.held_out)
        gaps = np.sort(1 - worse[~evidence.is_constant])
        # The last component has no successor to compare with. A tenth of the input columns' 1 − λ
        # stands in for it, since the next component would be slower than those columns.
        after = np.r_[gaps[1:], (1 - evidence.inputs) / 10 if evidence.inputs else 0]
        is_last = (gaps < 2e-3) & (after > 10 * np.maximum(gaps, 1e-9))
        if not is_last.any():
            return None
        n_classes, how = int(np.flatnonzero(is_last)[-1]) + 2, "that hardly any pair joins"
    needed = n_classes - bool(fit.solver.center)
    is_cramped = len(evidence.fitted) <= needed
    return Finding(
        "disconnected",
        f"The rows fall into {'at least ' * is_cramped}{n_classes} classes {how}. Their indicators "
        f"have eigenvalue 1 and take up {needed} of the components, in an arbitrary rotation.",
        (f"Raise n_components above {needed}. " if is_cramped else "")
        + "If these are the classes to predict, label rows of each. If they are batches or "
        "subjects, link them with more neighbours, a stronger augmenter or MixedPairs.",
        is_problem=is_cramped,
    )


def _too_strong(evidence: Evidence) -> Finding | None:
    best = np.where(evidence.is_constant, -1, evidence.held_out).argmax()
    value, error = evidence.held_out[best], evidence.error[best]
    if value >= 0.25:
        return None
    return Finding(
        "pairs_too_strong",
        "The members of a pair share little: the most invariant component has correlation "
        f"{value:.2f} ± {error:.2f}, so most of what tells rows apart is treated as noise.",
        "Weaken the augmenter, shorten the lag, or use fewer neighbours or tighter groups.",
    )
