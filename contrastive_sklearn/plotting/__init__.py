"""Displays in scikit-learn's manner: build one from arrays and `plot` it, or use `from_estimator`.

Drawing needs matplotlib, the `plot` extra.
"""

from ._few_labels import ImportanceDisplay, PoolDisplay
from ._fitting import SearchSurfaceDisplay, TrainingCurveDisplay
from ._functions import EigenfunctionDisplay, TargetExpansionDisplay
from ._loadings import LoadingsDisplay
from ._matrices import AlignmentDisplay, GramDisplay
from ._spectrum import DiscrepancyDisplay, SpectrumDisplay
from ._views import PairsDisplay, TrajectoryDisplay

__all__ = [
    "AlignmentDisplay",
    "DiscrepancyDisplay",
    "EigenfunctionDisplay",
    "GramDisplay",
    "ImportanceDisplay",
    "LoadingsDisplay",
    "PairsDisplay",
    "PoolDisplay",
    "SearchSurfaceDisplay",
    "SpectrumDisplay",
    "TargetExpansionDisplay",
    "TrainingCurveDisplay",
    "TrajectoryDisplay",
]
