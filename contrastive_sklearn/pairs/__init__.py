"""Pair sources: ways to say which rows should get similar predictions."""

from .._storage import publish
from ._base import SameRow as SameRow
from ._graph import GraphPairs
from ._groups import GroupPairs, LabelPairs
from ._groups import encode as encode
from ._links import Batch as Batch
from ._links import Links as Links
from ._mixed import MixedPairs
from ._neighbors import NeighborPairs
from ._pairing import Pairing as Pairing
from ._pairing import Part as Part
from ._pairing import stack as stack
from ._rows import Rows as Rows
from ._sampling import PairSampler as PairSampler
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

publish(globals())
