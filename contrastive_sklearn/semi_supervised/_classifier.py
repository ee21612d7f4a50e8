"""Classification from a handful of labels among many rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._geometry import Coordinates
from .._utils import Array, MatrixLike, MemoryLike, Seed, warn
from ..decomposition import with_docs
from ..exceptions import ScoreWarning
from ..linear_model import (
    ClassWeight,
    LogitClassifier,
    check_classes,
    check_two_classes,
    class_factors,
    fit_temperature,
)
from ..pairs import PairsLike
from ._base import FewLabelModel
from ._docs import FRAGMENTS
from ._estimates import accuracy_interval
from ._labels import Labels

#: Before the temperature, no class gets less than this, where the outputs sum to 1.
PROBABILITY_FLOOR = 0.1
#: A row counts by this power of one less the margin between its two likeliest classes.
DOUBT_POWER = 2


@with_docs(FRAGMENTS)
class FewLabelClassifier(LogitClassifier, FewLabelModel):
    """A classifier for many rows and few labels, which needs no scaling and no tuning.

    It learns several views of all the rows: their columns as given, standardised, ranked and
    whitened, and the slow functions of their neighbours. It fits kernel ridge regression to the
    one-hot labels on each of several kernels, and averages the fits by their held-out errors. It
    works with one label a class, and with a label on every row.

    Parameters
    ----------
    {candidates}
    unlabeled : "auto", scalar or None, default="auto"
        Rows whose target is missing or this value have no label. "auto" adds -1 where it clearly
        marks rows among classes, and refuses what may be another marker.
    {settings}
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's labels. The probabilities then describe classes that
        are so weighted. `estimated_score_` does not use it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes.
    held_out_proba_ : ndarray of shape (n_labeled, n_classes)
        The probabilities behind `held_out_predictions_`.
    {attributes}

    See Also
    --------
    suggest_rows : Which rows to label next.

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
    ) -> None:
        super().__init__(
            pairs=pairs,
            bases=bases,
            unlabeled=unlabeled,
            memory=memory,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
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
            The largest wins. With two classes, they are the log odds of `classes_[1]`.
        """
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def _doubt(self, rows: Coordinates) -> Array:
        second, best = np.sort(softmax(self._calibrated(self._function(rows)), axis=1))[:, -2:].T
        return (1 - (best - second)) ** DOUBT_POWER

    def _logits(self, X: MatrixLike) -> Array:
        check_is_fitted(self)
        return self._function(Coordinates(self._check(X)), self.n_jobs, self._calibrated)

    def _calibrated(self, outputs: Array) -> Array:
        return _log_shares(outputs) / self._temperature

    def _predictions(self, outputs: Array) -> Array:
        return self.classes_[outputs.argmax(axis=1)]

    def _encode(self, y: Array) -> tuple[Array, Array]:
        y = check_classes(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        check_two_classes(y, self)
        return y, codes

    def _fitted_targets(self, values: Array, weights: Array) -> tuple[Array, Array, Array]:
        if self.class_weight is not None:
            totals = np.bincount(values, weights)
            weights = weights * class_factors(self.class_weight, self.classes_, totals)[values]
        return np.eye(len(self.classes_))[values], weights, values

    def _calibrate(self, labels: Labels, held_out: Array, sets: Array) -> None:
        known = labels.predictable
        self._temperature = fit_temperature(
            _log_shares(held_out[known]), labels.classes[known], labels.weights[known], known.sum()
        )
        self.held_out_proba_ = softmax(self._calibrated(held_out), axis=1)[sets]
        if not known.any():
            self.estimated_score_, self.estimated_score_interval_ = np.nan, (0.0, 1.0)
            warn(
                "Each class has one labelled row or group, so none can be held out. All kernels "
                "weigh the same, and estimated_score_ is NaN. Label a second one for each class.",
                ScoreWarning,
            )
            return
        hits = (held_out.argmax(axis=1) == labels.classes) & known
        self.estimated_score_ = float(np.average(hits, weights=labels.masses))
        # A class with one labelled unit cannot be tested, so it may be all wrong or all right.
        low = accuracy_interval(hits, labels.masses, labels.units)[0]
        high = accuracy_interval(hits | ~known, labels.masses, labels.units)[1]
        self.estimated_score_interval_ = low, high


def _log_shares(outputs: Array) -> Array:
    """Return logits before the temperature.

    Ridge outputs on one-hot targets estimate probabilities, but may be negative. So each is kept
    above a floor, smoothly, before its logarithm is taken. The factor puts the usual temperature
    near that of a plain ridge classifier.
    """
    floor = PROBABILITY_FLOOR
    return 0.7 * np.log(floor * (1 + np.logaddexp(0, 2 * outputs / floor) / 2))
