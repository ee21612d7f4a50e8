"""Pair sources: ways to say which rows should get similar predictions."""

from ._graph import GraphPairs
from ._groups import GroupPairs, LabelPairs
from ._mixed import MixedPairs
from ._neighbors import NeighborPairs
from ._sampling import sample_pairs
from ._temporal import TemporalPairs

__all__ = [
    "GraphPairs",
    "GroupPairs",
    "LabelPairs",
    "MixedPairs",
    "NeighborPairs",
    "TemporalPairs",
    "sample_pairs",
]
