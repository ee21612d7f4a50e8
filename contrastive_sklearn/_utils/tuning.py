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
#: Ties are broken by moving rows this much, relative to their spread. That is far above the
#: rounding of a distance, and far below the gaps between distances that differ.
TIE_JITTER = 1e-9
#: The ratio of squared distances at which float32 has one digit left for the typical rows.
FAR_ROW = 1e6
#: Under mutual=True a row keeps this many of its nearest rows even if they do not name it, at this
#: share of a mutual pair's weight. So no row is left alone, and few form islands.
WEAK_LINKS = 2
WEAK_LINK_STRENGTH = 0.1

# The front ends for images and windows. docs/images.md says on which data these were chosen.

#: The rows that a front end is fitted on. That is enough for a few hundred principal components.
FRONT_END_ROWS = 8192
#: Larger images are reduced to this many pixels between grid points. Finer gradients are mostly
#: texture and noise.
PIXELS_PER_CELL = 8
#: The σ, in those pixels, of the blur before the gradient. It removes the steps of slanted edges.
GRADIENT_BLUR = 0.6
#: The σ of the pooling, as a share of the grid's spacing. Adjacent points overlap, so a shift moves
#: votes gradually from one to the next.
POOLING_WIDTH = 0.55
#: The principal components for each output column, among which the steady directions are sought.
AXES_PER_DIRECTION = 4
#: The neighbours of an image whose differences show what to ignore. Few of the nearest are wrong.
STEADY_NEIGHBORS = 5
#: The ridge, relative to the mean squared difference. Without it faint directions would win.
STEADY_RIDGE = 0.3
#: The variance of a window's means, band energies, skewnesses, correlations and leads, each in sum.
#: The last three are noisier in a short window.
WINDOW_SHARES = (1.0, 1.0, 0.3, 0.3, 0.3)
#: These shares of a channel's variance are added to a window's variance and to a band's energy.
#: Otherwise the noise of a sensor at rest would be magnified to the size of a signal. The first is
#: also added to each feature's variance, so that a kind that hardly varies stays small.
QUIET_VARIANCE = 0.01
QUIET_ENERGY = 0.002
#: With more channels than this, their couples would make over a thousand columns.
COUPLED_CHANNELS = 32

# Feature maps

#: With this many landmarks, the eigenproblem takes a fraction of a second.
LANDMARKS = 1000
#: Rows with less than this share of the largest weight are not drawn as landmarks.
NEGLIGIBLE_WEIGHT = 1e-8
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

# The blend. docs/benchmarks.md says on which data these were chosen.

#: The share of the plain geometry under blend="auto".
AUTO_BLEND = 0.72
#: The default landmarks of the slow functions in a blend, whose plain part supplies the detail.
BLENDED_LANDMARKS = 700
#: The slow functions that enter. The later ones have almost no weight.
BLENDED_COLUMNS = 80
#: The landmarks of the plain geometry.
PLAIN_LANDMARKS = 600
#: The shares within it of the linear, Gaussian, linear-in-rank and exponential-in-rank kernels.
PLAIN_SHARES = (0.7, 0.5, 0.4, 0.4)
#: The part of the plain share that goes to the slow functions of neighbours in rank.
RANK_NEIGHBOR_SHARE = 0.35
#: Their `regularization`. It is high, since they are found on the sample alone.
RANK_REGULARIZATION = 0.3
#: The width of the Gaussian kernel, as a share of the median squared distance. The linear kernel
#: supplies the broad trends, so it can be narrow.
PLAIN_WIDTH = 0.5
#: Wider rows are not ranked. They are mostly images, counts or embeddings, which gain little.
RANKED_COLUMNS = 256
#: Up to this width, ranks are compared by their L1 distance, which suits targets that add up over
#: columns. Beyond it that is too slow, and the Euclidean distance, a matrix product, is used.
CITYBLOCK_COLUMNS = 64
#: The quantiles of a column between which its ranks are interpolated.
RANK_KNOTS = 65
#: The linear kernel shortens rows to this many times the length that 99% of the landmarks keep to.
LINEAR_RADIUS = 2.0
#: The views in the sample of pairs: about five for each landmark.
SAMPLE_ROWS = 3072
#: The most pairs in the sample for each view. That is enough for all neighbours of a small fit.
SAMPLE_PAIRS_PER_ROW = 16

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
