"""The stored form of every fitted thing, and the reader of older formats."""

from .compaction import _compact_within, compact
from .estimator import Estimator
from .format_1 import answer_old_paths
from .records import FORMAT_VERSION, State, load, publish, stored_as

__all__ = [
    "FORMAT_VERSION",
    "Estimator",
    "State",
    "_compact_within",
    "answer_old_paths",
    "compact",
    "load",
    "publish",
    "stored_as",
]
