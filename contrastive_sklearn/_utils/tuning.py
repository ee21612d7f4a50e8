"""The tuned numbers that shape a fit of the three transformers, with their reasons.

Each is read when it is used, as `tuning.NAME`, and all of them count in the key of `memory=`.
"""

# The neighbour search

#: Up to this many rows, an exact search is as fast as the approximate one.
EXACT_SEARCH_ROWS = 8192
#: The most rows searched together. More are divided into regions, which bounds the memory.
REGION_SIZE = 32768
#: The rows in a k-means cell, and the cells searched for each row. These find most neighbours.
CELL_SIZE = 256
CELLS_PROBED = 8
#: Wider rows are compared on this many principal components, since the rest is mostly noise.
SEARCH_WIDTH = 50
#: With variance in more directions than this, rows near the mean are near every other row, so
#: rows are compared by angle.
ANGLE_DIRECTIONS = 10
#: The ratio of squared distances at which float32 has one digit left for the typical rows.
FAR_ROW = 1e6

# Feature maps

#: With this many landmarks, the eigenproblem takes a fraction of a second.
LANDMARKS = 1000
#: With this many sources, the exact kernel's eigenproblem takes about a minute.
EXACT_SOURCES = 8192
#: How often the default bandwidth may be halved to follow shapes in few dimensions.
BANDWIDTH_HALVINGS = 3
#: Float32 resolves the landmarks if the median pivot of their Gram matrix is above this.
FLOAT32_PIVOT = 2e-2
#: k-means places one centre for this many rows, so that each centre averages out some noise.
ROWS_PER_CENTRE = 8
#: Small data still get this many centres, so that the default number of columns exists.
FEWEST_CENTRES = 128
#: The sampled rows for each centre, and Lloyd's steps. The centres only need to cover the data.
KMEANS_ROWS_PER_CENTRE = 16
KMEANS_STEPS = 8
#: A row is a view of this many centres, which overlap enough to connect a class.
CENTRES_PER_ROW = 16
#: A centre's weight is exp(−this · relative squared distance), lowered to end at zero.
CENTRE_DECAY = 3
#: Bumps around a network's projections are narrowed below this dimension, where bumps as wide as
#: the data would span only a few dozen functions.
WIDE_PROJECTION = 16

# Moments

#: The views that an augmenter draws in all by default: some tens for each landmark.
TOTAL_VIEWS = 2**15
#: More views of one row add little, since the rows themselves then limit the precision.
MOST_VIEWS = 64
#: The exact kernel has a feature for each source, so each source needs several views.
FEWEST_EXACT_VIEWS = 8
#: Past this many multiplications, float32 saves enough time to be worth its rounding.
FLOAT32_WORK = 4e9

# The eigenproblem and the weights of columns

#: The penalty is relative to the mean roughness of at most this many landmarks, so that further
#: landmarks do not weaken it.
PENALTY_LANDMARKS = 1000
#: The summed variance of all columns under weighting="auto". With few labels, it puts the best
#: penalty of LogisticRegression near its default.
TOTAL_VARIANCE = 100.0
#: The cap on variance over roughness, so that an exactly invariant column does not drown the rest.
MAX_RATIO = 1e3
#: Columns of a posterior weigh λ / (GAP_ORIGIN − λ)^power. Above 1, this keeps λ = 1 finite.
GAP_ORIGIN = 1.02
#: That power. Under weak augmentation the exact λ crowd below 1, and need the higher one.
EXACT_GAP_POWER = 1.0
CENTRE_GAP_POWER = 0.5
#: Other principal components weigh σ · max(λ, floor)^power. This prefers the invariant ones, and
#: the floor keeps every column in use.
INVARIANCE_FLOOR = 0.1
INVARIANCE_POWER = 1.5

# Warnings

#: Under this eigenvalue of an exact kernel, a view says next to nothing about its source.
FAINT_EIGENVALUE = 1e-3
#: Above this mean posterior of a view's own source, views identify their sources.
CERTAIN_POSTERIOR = 0.99
#: Fewer pairs than this, or than this many for each state, more likely spell out a whole chain
#: than sample one, so they are not tested against chance.
FEWEST_TESTED_PAIRS = 30
FEWEST_TESTED_PAIRS_PER_STATE = 10

# Training

#: By default a network takes one step for this many rows, so that it sees each row about 50 times.
ROWS_PER_STEP = 10
#: The limits of that default: enough steps to leave the random start, and minutes on a CPU at most.
FEWEST_STEPS = 100
MOST_STEPS = 5000
