"""Pair sources: ways to say which rows should get similar predictions."""

from .._input import Rows
from ._base import PairSource
from ._batches import Batch, batches
from ._graph import GraphPairs
from ._groups import GroupPairs, LabelPairs
from ._hedge import FEWEST_REFUSED_PAIRS, NoSignalError, hedge
from ._links import Links, sets_by_size
from ._listed import ListedPairs
from ._mixed import MixedPairs
from ._neighbors import NeighborPairs
from ._pairing import SINGLE_ROWS, Found, Pairing, PairsLike, Part
from ._sampling import PairSampler, sample_pairs
from ._temporal import TemporalPairs

__all__ = [
    "GraphPairs",
    "GroupPairs",
    "LabelPairs",
    "Links",
    "ListedPairs",
    "MixedPairs",
    "NeighborPairs",
    "PairSource",
    "Rows",
    "TemporalPairs",
    "sample_pairs",
]
