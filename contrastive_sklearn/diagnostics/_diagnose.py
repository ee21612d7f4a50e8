"""The label-free check-up of a fitted estimator."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._compute import as_generator, sample_rows, to_dense
from .._input import gather_rows
from .._typing import MatrixLike, Seed
from ..semi_supervised import FewLabelModel
from ._evidence import Evidence
from ._few_labels import FewLabelDiagnosis, diagnose_model
from ._findings import conclude, judge_components, judge_fit
from ._fitted import holds_transformer, inspect_fit, steps_of
from ._held_out import PairedRows
from ._loadings import correlations
from ._report import Diagnosis
from ._shortcuts import find_shortcuts

_SPARSER = (
    "Neighbours among these rows may lie further apart than they did in the fit, which raises "
    "every discrepancy, so overfitting is reported only where it is gross."
)


def diagnose(
    estimator: BaseEstimator,
    X: MatrixLike,
    groups: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    node_ids: ArrayLike | None = None,
    y: ArrayLike | None = None,
    n_pairs: int | None = None,
    random_state: Seed = 0,
    nuisance: ArrayLike | None = None,
) -> Diagnosis | FewLabelDiagnosis:
    """Check on held-out rows, without labels, whether a fit worked and what to change if not.

    Pairs are formed as in `fit`, with `n_neighbors` scaled by the number of rows. Each component's
    discrepancy is compared with the 2 − 2λ that the fit predicts, and with the 2 of unrelated rows.

    For a few-label model only X is read, and it may be the pool of the fit. The report gives the
    model's score, confused classes, doubtful labels and the share of rows unlike any labelled row.

    Parameters
    ----------
    estimator : estimator
        A fitted `PositivePairEigenbasis`, `ContrastiveKernelPCA`, `NeuralContrastiveKernel` or
        `TwoViewEigenbasis`, or else a few-label model. It may be within a Pipeline, FrozenEstimator
        or search. Earlier steps transform X, and name the columns that they pass on.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Rows that the fit has not seen, from groups that it has not seen; a few hundred are enough.
        On the training rows, overfitting cannot show.
    groups, times, node_ids : array-like of shape (n_samples,), default=None
        What the pair source needs to know about each row. `groups` also enter the errors.
    y : array-like of shape (n_samples,) or (n_samples, n_other_features), default=None
        Labels, read only by `LabelPairs`, or the second view for `TwoViewEigenbasis`.
    n_pairs : int, default=None
        How many pairs to draw; by default 16 a row, from 4,096 to 32,768 (8,192 with augmenters).
    random_state : int, RandomState or Generator, default=0
        Seeds the draw. The default gives the same report every time.
    nuisance : array-like of shape (n_samples,), default=None
        Ids that the components should not tell apart, such as subjects. It is a problem if they do.
        `groups` are checked in the same way, but give only a note.

    Returns
    -------
    diagnosis : Diagnosis or FewLabelDiagnosis
        The findings and, for a transformer, a table of the components.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from contrastive_sklearn import PositivePairEigenbasis
    >>> from contrastive_sklearn.diagnostics import diagnose
    >>> X = load_digits().data
    >>> basis = PositivePairEigenbasis(8, n_landmarks=200, random_state=0).fit(X[::2])
    >>> diagnose(basis, X[1::2]).ok
    True
    """
    *earlier, last = steps_of(estimator)
    if isinstance(last, FewLabelModel) and not holds_transformer(estimator):
        for step in earlier:
            X = step.transform(X)
        return diagnose_model(last, X)
    fit, X = inspect_fit(estimator, X)
    paired = PairedRows.like_fit(fit, X, y=y, groups=groups, times=times, node_ids=node_ids)
    n_pairs = paired.count_pairs(n_pairs)
    rng, basis = as_generator(random_state), fit.basis
    evidence = Evidence(fit, paired, n_pairs, rng)
    verdicts = judge_components(evidence)
    findings = judge_fit(fit, evidence, verdicts)
    rows = gather_rows(fit.check(X), nuisance=nuisance, groups=groups)
    chosen = sample_rows(len(rows), min(2048, 2**23 // rows.X.shape[1] + 2), rng)
    views = fit.pairing.view(rows.X[chosen], rng)
    components = fit.unit_projection()(views).astype(np.float64)
    views = to_dense(views).astype(np.float64)
    ids = {name: values[chosen] for name, values in rows.metadata.items()}
    findings += find_shortcuts(fit, views, components, ids, verdicts, rng)
    loadings = closest = None
    if fit.names is not None:
        loadings = correlations(components, views)
        closest = fit.names[abs(loadings).argmax(axis=1)]
    return Diagnosis(
        findings=conclude(fit, findings, verdicts),
        eigenvalues=basis.eigenvalues.copy(),
        expected_discrepancy=2 - 2 * basis.invariance,
        discrepancy=evidence.discrepancy,
        standard_error=evidence.standard_error,
        variance=evidence.variance,
        verdicts=verdicts,
        closest_columns=closest,
        loadings=loadings,
        feature_names=fit.names,
        caveat=_SPARSER if paired.is_sparser else None,
        estimator_name=fit.name,
        n_rows=len(rows),
        n_pairs=n_pairs,
    )
