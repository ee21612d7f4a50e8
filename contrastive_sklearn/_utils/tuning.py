"""The tuned numbers that shape a fit of the three transformers, with their reasons.

Each is read when it is used, as `tuning.NAME`, and all of them count in the key of `memory=`.
"""

# The neighbour search

#: Up to this many rows, an exact search is as fast as the approximate one.
EXACT_SEARCH_ROWS = 8192
#: Up to this many columns a tree is the faster exact search. Beyond, matrix products are, but they
#: cannot order squared distances under this share of a row's squared length.
TREE_COLUMNS = 7
RESOLVED_SQUARE = 1e-10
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
#: Up to this share of the rows, or of a column's values, are strays if they are this many times as
#: far from the middle as all the others. Even heavy tails seldom leave such a gap, and more rows
#: would be a cluster of their own.
STRAY_SHARE = 0.05
STRAY_GAP = 10
#: A cell of more rows than this may hold a crowd: rows within this share of their distance from the
#: mean, which float32 cannot sort into cells.
CROWDED_CELL = 4096
CROWD_RADIUS = 0.01
#: With more than this share of its columns empty, sparse X is read as if it lacked them. Other X
#: keeps its width, and so gives the same result whether it is dense or sparse.
EMPTY_COLUMNS = 0.95
#: Under subsample="auto", a blend on neighbours uses this many rows: about 300 for each landmark.
#: The sample is a copy, so it has at most this many values. Rows so wide that it would then hold
#: fewer than the last number are not sampled.
SUBSAMPLE_ROWS = 200_000
SUBSAMPLE_VALUES = 2**26
FEWEST_SUBSAMPLED = 32768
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

# Listed pairs, and pairs in time

#: Past this share of rows without a given partner, the given pairs alone do worse than a blend with
#: neighbours. docs/benchmarks.md says on which data this was chosen.
MOSTLY_UNPAIRED = 0.5
#: Leaving out half the rows of a series or more makes over a quarter of its gaps shorter than this
#: share of the median. Jitter and a few early readings make far fewer so, hence the second share.
SHORT_GAP = 0.7
SHORT_GAPS_SHARE = 0.2
#: Times lie on a grid if this share of their gaps are within this many steps of a multiple of its
#: step. By chance, half of them would be.
REGULAR_SHARE = 0.9
GRID_SLACK = 0.25
#: A warning is given if the median partner misses the lag by more than this share of it. Times that
#: are spread at random miss by about a quarter.
LAG_MISS = 1 / 6
#: A warning is given past this share of rows without a partner in time. A random half of a series
#: has 0.25, and a held-out fifth has 0.64.
UNPAIRED_TIMES = 0.3
UNPAIRED_HELD_OUT = 0.8

# Feature maps

#: With this many landmarks, the eigenproblem takes a fraction of a second.
LANDMARKS = 1000
#: Rows with less than this share of the largest weight are not drawn as landmarks.
NEGLIGIBLE_WEIGHT = 1e-8
#: With this many sources, the exact kernel's eigenproblem takes about a minute.
EXACT_SOURCES = 8192
#: How often the default bandwidth may be halved to follow shapes in few dimensions.
BANDWIDTH_HALVINGS = 3
#: One of two views that varies in more dimensions than this gets this many times the bandwidth.
#: Landmarks cannot cover such data, so smoother functions carry over better to new rows.
VIEW_DIMENSION = 10
VIEW_WIDENING = 2.0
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

# Drift in a stream

#: The rows of a chunk that are compared. They measure a share to about 3 points.
DRIFT_ROWS = 256
#: A row is outside if it is this many times as far from the landmarks as this share of the first
#: chunk's rows are. The margin is small, since distances in many dimensions differ little.
DRIFT_MARGIN = 1.05
DRIFT_QUANTILE = 0.9
#: It must also be this share of the median distance away, since a kernel reaches that far.
DRIFT_FLOOR = 0.25
#: Drift is reported past this share outside, plus this multiple of 1 / √n for the independent rows
#: of each of the two samples. A fair chunk has a tenth or less.
DRIFT_SHARE = 0.1
DRIFT_ERRORS = 1.2
#: A chunk counts as this many runs of dependent rows. The second number is for a series, in which
#: three rows in four are closer to the row before than to any row of another run.
DRIFT_RUNS = (32, 8)
#: Small chunks are counted together until they hold this many independent rows.
DRIFT_UNITS = 64

# The eigenproblem and the weights of columns

#: Under the linear kernel, leading principal axes with λ below this are noise. They are capped in
#: the penalty's scale if they raise it to this many times the variance of the first axis that is
#: not. The default penalty would then take half of that axis's λ.
NOISE_EIGENVALUE = 0.3
LOUD_NOISE = 10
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
BLENDED_LANDMARKS = 640
#: The slow functions that enter. The later ones have almost no weight.
BLENDED_COLUMNS = 80
#: The landmarks of the plain geometry.
PLAIN_LANDMARKS = 600
#: Between these numbers of distinct rows, both counts fall linearly, so that a small fit takes
#: about as long as `KernelPCA`.
FULL_SIZE_ROWS = 3000
SMALLEST_SIZE_ROWS = 600
#: The slow functions keep all theirs down to this many rows. On clustered classes with a handful of
#: labels, their landmarks matter more than those of the plain geometry.
FULL_SLOW_ROWS = 1750
#: Their lower limits: for the slow functions, and for the plain geometry with and without ranks.
#: A default blend then has about 260 columns, if the rows vary enough.
FEWEST_SLOW_LANDMARKS = 128
FEWEST_RANKED_LANDMARKS = 150
FEWEST_UNRANKED_LANDMARKS = 180
#: Above this order, a blend's slow functions are solved in float32, which halves the time. Only the
#: leading ones enter, and float32 resolves those.
FLOAT32_ORDER = 160
#: The shares of the linear, Gaussian, linear-in-rank and exponential-in-rank kernels.
PLAIN_SHARES = (0.7, 0.5, 0.4, 0.4)
#: The part of the plain share that goes to the slow functions of neighbours in rank.
RANK_NEIGHBOR_SHARE = 0.35
#: Their `regularization`. It is high, since they are found on the sample alone.
RANK_REGULARIZATION = 0.3
#: One of them enters for this many landmarks, up to BLENDED_COLUMNS.
LANDMARKS_PER_RANK_COLUMN = 5
#: The width of the Gaussian kernel, as a share of the median squared distance. The linear kernel
#: supplies the broad trends, so it can be narrow.
PLAIN_WIDTH = 0.5
#: Wider rows are not ranked. They are mostly images, counts or embeddings, which gain little.
RANKED_COLUMNS = 256
#: Up to this width, ranks are compared by their L1 distance, which suits targets that add up over
#: columns. Beyond it that would take most of the time of `transform`, and the Euclidean distance, a
#: matrix product, does as well.
CITYBLOCK_COLUMNS = 32
#: The quantiles of a column between which its ranks are interpolated.
RANK_KNOTS = 65
#: The linear kernel shortens rows to this many times the length that 99% of the landmarks keep to.
LINEAR_RADIUS = 2.0
#: The views in the sample of pairs: about five for each landmark.
SAMPLE_ROWS = 3072
#: The most pairs in the sample for each view. That is enough for all neighbours of a small fit.
SAMPLE_PAIRS_PER_ROW = 16

# The penalty on nuisance ids

#: The most ids whose sums are kept. Their table is then as large as the moments.
NUISANCE_IDS = 2048
#: What ids explain is free up to this many standard deviations above chance. Otherwise the noise in
#: the means of many small ids would reorder the slow functions.
NUISANCE_MARGIN = 4.0
#: A blend's sample takes rows of one id in runs of this length, which give a usable mean.
NUISANCE_RUN = 8
#: The penalty counts as roughness, so it also raises the effect of `regularization`, by at most
#: this factor. Without a limit, ids that lie far apart would turn the fit into kernel PCA.
NUISANCE_SMOOTHING = 4.0

# The few-label models. docs/few_labels.md says on which data these were chosen.

#: The most distinct rows, and the most values, from which the label-free views are learned.
POOL_ROWS = 20_000
POOL_VALUES = 2**25
#: With fewer distinct rows, all are each other's neighbours, and there are no slow functions.
FEWEST_POOL_ROWS = 16
#: The pool rows on which a kernel's width and variance, and a fit's gradients, are measured.
PROBE_ROWS = 200
#: The rows, and the values, that are kept to measure importances, so that rare categories occur.
KEPT_ROWS = 4096
KEPT_VALUES = 2**18
#: A column's scale is at least this share of its range, so that a rare category is no outlier.
SMALLEST_SCALE = 0.125
#: Rows in their own units are shortened to this many times the length that 99% keep to.
GIVEN_RADIUS = 10.0
#: Whitening adds this share of the mean variance to each direction's.
WHITENING_FLOOR = 1e-4
#: Up to this width, ranks are compared by their L1 distance, as in a blend.
FEW_LABEL_CITYBLOCK = 64
#: The ridge penalties, for kernels of total variance 1 and labels of mean weight 1.
FEW_LABEL_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
#: A model weighs its held-out squared error to the power −n / this, for n labels. The errors of
#: real targets have heavier tails than those of classes, so they are trusted less.
LABELS_PER_POWER_OF_CLASSES = 4
LABELS_PER_POWER_OF_VALUES = 8
#: With this many labels, those weights and the least-squares combination count equally.
STACKING_LABELS = 100
#: A kernel with less weight than this is left out of the model.
SMALLEST_SHARE = 0.005
#: Before the temperature, no class gets less than this, where the outputs sum to 1.
PROBABILITY_FLOOR = 0.1
#: The folds for kernels that read labels and for fits on landmarks, and those for the weights.
KERNEL_FOLDS = 3
WEIGHT_FOLDS = 10
#: Relevance is learned in this many steps, each of which fits at this penalty and then scales a
#: direction by this power of its mean squared gradient.
RELEVANCE_STEPS = 3
RELEVANCE_PENALTY = 0.1
RELEVANCE_POWER = 0.33
#: The most labels from which it is learned, and the most columns that get a scale each.
RELEVANCE_LABELS = 1000
RELEVANCE_COLUMNS = 1024
#: The `nuisance_penalty` of the slow functions, when `nuisance` is given.
NUISANCE_PENALTY = 20.0
#: Up to this many labels, threads would mostly wait for each other.
FEW_LABELS = 200
#: Up to this many labels, every kernel is solved exactly, in seconds.
EXACT_LABELS = 2000
#: Beyond, this many labels choose this many kernels, and only those are fitted on all.
SCREENING_LABELS = 1000
SCREENED_KERNELS = 3
#: They get between the fewest landmarks and EXACT_LABELS, for about this many multiplications.
FEWEST_LABEL_LANDMARKS = 1000
LABEL_LANDMARK_WORK = 4e10
#: The labels of a row that occurs this often in the pool are separate observations. Those of a
#: rarer row are taken as copies, which are held out together.
COMMON_ROW = 5
#: The most rows among which suggestions are made, unless more than half as many are asked for.
SUGGESTION_ROWS = 3000
#: The first suggestion that comes from the rows beyond this quantile of distance to a label. One in
#: every five cost a point of accuracy, so the later ones come at doubling intervals.
FIRST_DISTANT = 8
DISTANT_QUANTILE = 0.95
#: Up to this many labels, suggestions are typical rows. Later, every second one is representative.
TYPICAL_LABELS = 10
#: A row counts by this power of one less the margin between its two likeliest classes.
DOUBT_POWER = 2
#: The noise variance that suggestions for regression assume, beside a kernel of variance 1.
SUGGESTION_NOISE = 0.5

# Warnings

#: Under this eigenvalue of an exact kernel, a view says next to nothing about its source.
FAINT_EIGENVALUE = 1e-3
#: Above this mean posterior of a view's own source, views identify their sources.
CERTAIN_POSTERIOR = 0.99
#: Fewer pairs than this, or than this many for each state, more likely spell out a whole chain
#: than sample one, so they are not tested against chance.
FEWEST_TESTED_PAIRS = 30
FEWEST_TESTED_PAIRS_PER_STATE = 10
#: Two views are related from this many standard deviations above chance, which has a long tail.
UNRELATED_MARGIN = 4.0

# Lost markers

#: A value such as 255 is a marker if it lies this many of the labels' widest gaps away from them.
MARKER_GAP = 4
#: Inside a wrapper, a label of this many rows may be a recoded marker, even if most rows lack it.
RECODED_FEWEST = 30
#: Real targets repeat by rounding, so a suspect must be this many times as common as the next.
RECODED_TARGET_RATIO = 5
#: The rows of that label, and of all others, that a forest of this many trees tries to tell apart.
RECODED_ROWS = 300
RECODED_TREES = 40
#: The label is suspect if its AUC is this far, and two standard errors, below that of the others.
MIXTURE_AUC_GAP = 0.15
#: The label of most rows inside a wrapper is suspect under this AUC. On public tables, a marker
#: beside ten labels a class seldom reached it, and a real class seldom fell below it.
DOUBTED_AUC = 0.8

# Training

#: By default a network takes one step for this many rows, so that it sees each row about 50 times.
ROWS_PER_STEP = 10
#: The limits of that default: enough steps to leave the random start, and minutes on a CPU at most.
FEWEST_STEPS = 100
MOST_STEPS = 5000
