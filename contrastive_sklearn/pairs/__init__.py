"""Pair sources: ways to say which rows should get similar predictions."""

from .._utils import Rows
from ._base import PairSource
from ._base import SameRow as SameRow
from ._batches import Batch as Batch
from ._batches import batches as batches
from ._graph import GraphPairs
from ._groups import GroupPairs, LabelPairs
from ._groups import encode as encode
from ._links import Links
from ._listed import ListedPairs
from ._mixed import MixedPairs
from ._neighbors import NeighborPairs
from ._pairing import Found as Found
from ._pairing import Pairing as Pairing
from ._pairing import PairsLike as PairsLike
from ._pairing import Part as Part
from ._sampling import PairSampler as PairSampler
from ._sampling import sample_pairs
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
