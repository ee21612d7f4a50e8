"""Classification from a handful of labels among many rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .._geometry import Coordinates
from .._typing import Array, Device, MatrixLike, MemoryLike, Seed
from ..decomposition import with_docs
from ..linear_model import (
    ClassWeight,
    LogitClassifier,
    check_classes,
    check_two_classes,
    class_factors,
    fit_temperature,
)
from ..pairs import PairsLike
from ._average import Averaging
from ._base import FewLabelModel, Result
from ._docs import FRAGMENTS
from ._estimates import estimate_accuracy
from ._labels import Column, Labels
from ._outputs import ClassOutput, log_shares
from ._pool import Pool
from ._support import Survey

#: A row counts by this power of one less the margin between its two likeliest classes.
DOUBT_POWER = 2
#: The labels' shares keep this weight, divided by the evidence that the pool's shares differ.
PRIOR_CAUTION = 1.2
#: Labels that were spread by design differ from the pool in X, which says little of the classes.
#: The evidence is divided by one plus this many times the square of their spread.
SPREAD_CAUTION = 0.25


@with_docs(FRAGMENTS)
class FewLabelClassifier(LogitClassifier, FewLabelModel[ClassOutput]):
    """A classifier for many rows and few labels, which needs no scaling and no tuning.

    {method}
    It works with one label a class, and with a label on every row.

    Parameters
    ----------
    {candidates}
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds -1 where it clearly
        marks rows among classes, and refuses what may be another marker.
    {settings}
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's labels, and its share in the predictions. "balanced"
        treats the classes as equally common. `estimated_score_` stays a plain accuracy.
    {device}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes. With several labels a row, the numbers of the columns of y.
    class_prior_ : ndarray of shape (n_classes,)
        The estimated share of the pool in each class, which the predictions follow.
    held_out_proba_ : ndarray of shape (n_labeled, n_classes)
        The probabilities behind `held_out_predictions_`.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_wine
    >>> from contrastive_sklearn import FewLabelClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> y_few = np.where(np.arange(len(y)) % 15 == 0, y, -1)  # 12 labels
    >>> FewLabelClassifier(random_state=0).fit(X, y_few).score(X, y) > 0.9
    True
    """

    _IS_CLASSES = True

    def __init__(
        self,
        *,
        pairs: PairsLike = None,
        bases: Sequence[BaseEstimator] | None = None,
        unlabeled: object = "auto",
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
        class_weight: ClassWeight = None,
        device: Device = None,
    ) -> None:
        super().__init__(
            pairs=pairs,
            bases=bases,
            unlabeled=unlabeled,
            memory=memory,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
            device=device,
        )
        self.class_weight = class_weight

    def decision_function(self, X: MatrixLike) -> Array:
        """Return the logit of each class, calibrated on the held-out predictions.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.

        Returns
        -------
        logits : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            The largest wins. With two classes, they are the log odds of `classes_[1]`, and with
            several labels a row, those of each label.
        """
        logits = self._logits(X)
        return logits[..., 1] - logits[..., 0] if logits.shape[-1] == 2 else logits

    def _doubt(self, rows: Coordinates) -> Array:
        P = np.sort(softmax(self._values(rows), axis=2))
        return np.mean((1 - (P[..., -1] - P[..., -2])) ** DOUBT_POWER, axis=1)

    def _logits(self, X: MatrixLike) -> Array:
        return self._shaped(self._map(self._coordinates(X), self._values))

    def _predictions(self, values: Array) -> Array:
        return self.classes_[values.argmax(axis=2)]

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y = check_classes(y)
        if self._is_flat:
            self.classes_, codes = np.unique(y, return_inverse=True)
            check_two_classes(y, self)
            return y, codes
        if len(others := y[~np.isin(y, [0, 1])]):
            raise ValueError(
                f"With several columns, y must hold 0, 1 or the marker, but has "
                f"{others.tolist()[0]!r}. Encode sets of labels by MultiLabelBinarizer, or fit a "
                "model for each column."
            )
        self.classes_ = np.arange(2)
        return y, y.astype(np.intp)

    def _fit_column(self, average: Averaging, column: Column) -> Result[ClassOutput]:
        labels = replace(column.labels, targets=np.eye(len(self.classes_))[column.labels.classes])
        shares, known = labels.shares(labels.masses), labels.predictable
        weights = labels.masses * self._factors(shares)[labels.classes]
        labels = replace(labels, weights=weights / weights.mean())
        (function, held_out), survey = average(labels), Survey.of(average.pool, column)
        unlabeled = function.of(survey.rows)
        temperature = fit_temperature(
            log_shares(held_out[known]), labels.classes[known], labels.weights[known], known.sum()
        )
        own, others = log_shares(held_out) / temperature, log_shares(unlabeled) / temperature
        prior = _class_prior(labels, own, others, survey)
        source, target = np.log(labels.shares(weights)), np.log(prior * self._factors(prior))
        output = ClassOutput(function, survey.support, temperature, source, target)
        held_out = output.logits(held_out, survey.gaps)
        new = output.logits(unlabeled, survey.distances)[survey.is_new]
        weights = labels.masses * (prior / shares)[labels.classes]
        estimate = estimate_accuracy(labels, weights, held_out, new, survey.new_share)
        estimate = estimate.allowing_for(survey.unknown_share, 0)
        return Result(output, column, held_out, estimate, prior)

    def _factors(self, shares: Array) -> Array:
        if self.class_weight is None:
            return np.ones(len(shares))
        return class_factors(self.class_weight, self.classes_, shares)

    def _report(self, pool: Pool, results: list[Result[ClassOutput]]) -> None:
        priors = np.array([result.prior for result in results])
        if not self._is_flat:
            self.classes_ = np.arange(len(results))
        super()._report(pool, results)
        P = softmax(self._held_out, axis=2)
        self.class_prior_ = priors[0] if self._is_flat else priors[:, 1]
        self.held_out_proba_ = P[:, 0] if self._is_flat else P[..., 1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _class_prior(labels: Labels, held_out: Array, unlabeled: Array, survey: Survey) -> Array:
    """Return the classes' shares, given logits of held-out labels and of the surveyed rows.

    This is the EM iteration of Saerens, Latinne and Decaestecker (2002), after a calibration of
    each class's bias. Each step is pulled towards the labels' shares, and wholly so if the pool's
    mean probabilities differ from those by no more than chance.
    """
    prior = shares = labels.shares(labels.masses)
    if not (survey.n_unlabeled and labels.predictable.any()):
        return shares
    bias = np.zeros(len(shares))
    for _ in range(20):
        bias += np.log(shares / np.average(softmax(held_out + bias, 1), 0, labels.masses))
    own, P = softmax(held_out + bias, axis=1), softmax(unlabeled + bias, axis=1)
    variance = np.maximum(own.var(axis=0), P.var(axis=0)) * (1 / labels.n_units + 1 / len(P))
    evidence = np.mean((P.mean(axis=0) - shares) ** 2 / (variance + 1e-9))
    caution = PRIOR_CAUTION * (1 + SPREAD_CAUTION * survey.spread**2)
    pull, ratios = caution / max(evidence, caution), P / shares
    for _ in range(100):
        prior = (1 - pull) * prior * (1 / (ratios @ prior) @ ratios) / len(P) + pull * shares
    return np.average([prior, shares], axis=0, weights=[survey.n_unlabeled, len(labels)])
