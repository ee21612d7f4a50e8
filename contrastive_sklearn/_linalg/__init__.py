"""Moments, eigenproblems and neighbour search: arrays in, arrays out."""

from .columns import columns_in_use, select_columns
from .copies import find_copies
from .eigen import penalized, principal_axes, slowest_functions, smooth_slow_functions
from .id_sums import IdSample, IdSums, sum_by_slot
from .landmarks import independent_landmarks
from .moments import Moments
from .neighbors import REGION_SIZE, kmeans, nearest_centres, nearest_neighbors, regions, smallest
from .rowwise import are_far, by_value, scale_rows, squared_norms, squares_from_products, unit_rows
from .sample import PAIRS_PER_VIEW, SAMPLE_ROWS, PairSample
from .signs import canonical_order, fix_signs, project_rows
