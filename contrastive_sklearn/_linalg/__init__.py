"""Moments, eigenproblems and neighbour search: arrays in, arrays out."""

from .columns import columns_in_use, select_columns
from .copies import find_copies
from .eigen import penalized, principal_axes, slowest_functions, smooth_slow_functions
from .id_sums import IdSample, IdSums, sum_by_slot
from .landmarks import independent_landmarks, landmarks_in_blend
from .moments import Moments
from .neighbors import kmeans, nearest_centres, nearest_neighbors, regions, smallest
from .outliers import above_gap, are_far, are_stray, without_far_rows
from .sample import PairSample
from .search_space import SearchSpace, unit_rows
from .signs import canonical_order, fix_signs, project_rows
