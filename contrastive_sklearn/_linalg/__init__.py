"""Moments, eigenproblems and neighbour search: arrays in, arrays out."""

from .agreement import are_unrelated
from .cells import SEARCHED_ROWS, Cells, nearest_centres, search_cells, sort_into_cells, with_norms
from .columns import columns_in_use, select_columns
from .copies import find_copies
from .eigen import penalized, principal_axes, slowest_functions, smooth_slow_functions
from .id_sums import IdSample, IdSums, sum_by_slot
from .inverse import factorize
from .landmarks import independent_landmarks
from .laplacian import DENSE_NODES, Laplacian, components, contrasts, settle_ties
from .moments import Moments
from .multilevel import rough_eigenfunctions
from .neighbors import REGION_SIZE, is_searched_exactly, nearest_neighbors, regions
from .rowwise import (
    are_far,
    by_value,
    interpolate,
    scale_rows,
    smallest,
    squared_norms,
    squares_from_products,
    unit_rows,
)
from .sample import PAIRS_PER_VIEW, SAMPLE_ROWS, PairSample, stack_views
from .signs import canonical_order, fix_signs, project_rows
from .triangular import invert_factor, solve_factored
