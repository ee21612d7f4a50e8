"""The classes of the package's warnings, by which they can be filtered."""

__all__ = [
    "CacheWarning",
    "ContrastiveWarning",
    "DimensionWarning",
    "KernelWarning",
    "LabelWarning",
    "OutlierWarning",
    "PairsWarning",
    "ScoreWarning",
]


class ContrastiveWarning(UserWarning):
    """Base class of the package's warnings.

    A solver that stops early gives scikit-learn's `ConvergenceWarning` instead.
    """


class CacheWarning(ContrastiveWarning):
    """`memory` was not used. The result is the same as without it."""


class DimensionWarning(ContrastiveWarning):
    """Fewer columns exist than were asked for, and those that exist are used."""


class KernelWarning(ContrastiveWarning):
    """The kernel is built from a part of the rows only, or its scale does not suit the data."""


class LabelWarning(ContrastiveWarning):
    """There are too few labels, or too few rows without one, for a part of the work."""


class OutlierWarning(ContrastiveWarning):
    """A value or a target lies far beyond all others, so it is left out of a fit."""


class PairsWarning(ContrastiveWarning):
    """The pairs or edges are too few, carry no signal, or leave classes disconnected."""


class ScoreWarning(ContrastiveWarning):
    """A held-out score is biased, or could not be computed for some models."""
