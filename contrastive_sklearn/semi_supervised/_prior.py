"""The classes' shares of the pool, from the probabilities of its unlabelled rows."""

import numpy as np
from scipy.special import softmax

from .._utils import Array
from ._labels import Labels
from ._support import Survey

#: The labels' shares keep this weight, divided by the evidence that the pool's shares differ.
PRIOR_CAUTION = 1.2
#: Labels that were spread by design differ from the pool in X, which says little of the classes.
#: The evidence is divided by one plus this many times the square of their spread.
SPREAD_CAUTION = 0.25


def class_prior(labels: Labels, held_out: Array, unlabeled: Array, survey: Survey) -> Array:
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
