"""The stored form of every fitted thing, and the reader of older formats."""

from .compaction import _compact_within as compact_within
from .compaction import compact
from .estimator import Estimator
from .format_1 import answer_old_paths
from .records import FORMAT_VERSION, State, load, publish, stored_as

__all__ = [
    "FORMAT_VERSION",
    "Estimator",
    "State",
    "answer_old_paths",
    "compact",
    "compact_within",
    "load",
    "publish",
    "stored_as",
]
