"""The stored form of every fitted thing, and the reader of older formats."""

from . import old_fits, old_spaces  # They register their converters.
from .compaction import compact, compact_within, halved, unhalved
from .estimator import Estimator
from .format_1 import answer_old_paths
from .records import FORMAT_VERSION, State, converts, load, stored_as
from .transformer import RowTransformer
