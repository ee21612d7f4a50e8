"""What fits have in common: the cache, warnings, rollback and inner transformers."""

from .atomic import all_or_nothing, without_underflow
from .cache import StageCache, fingerprint
from .inner import fit_clone, needs_labels, reads_labels
from .warning import caught_warnings, warn
