"""Where distances are defined: the column step, views of the rows, and kernels on views."""

from ._axes import GRAPH_WIDTH, SEARCH_WIDTH, search_space
from ._columns import DENSE_COLUMNS, ColumnStep
from ._kernels import (
    CITYBLOCK,
    EXPONENTIAL,
    GAUSSIAN,
    LINEAR,
    Between,
    Kernel,
    Mixture,
    mix,
    squared_distances,
    typical,
)
from ._sums import Expansion, KernelSum, gram, in_blocks
from ._table import LARGE_TABLE, NeighborTable, graph_in, total_variance
from ._views import Coordinates, Linear, Ranks, Transformed, View
