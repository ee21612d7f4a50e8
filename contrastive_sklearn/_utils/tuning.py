"""Tuned numbers that several files share."""

#: The most rows searched together. More are divided into regions, which bounds the memory.
REGION_SIZE = 32768
#: Wider rows are compared on this many principal components, since the rest is mostly noise.
SEARCH_WIDTH = 50
#: Ties are broken by moving rows this much, relative to their spread. That is far above the
#: rounding of a distance, and far below the gaps between distances that differ.
TIE_JITTER = 1e-9
#: Up to this share of the rows, or of a column's values, are strays if they are this many times as
#: far from the middle as all the others. Even heavy tails seldom leave such a gap, and more rows
#: would be a cluster of their own.
STRAY_SHARE = 0.05
STRAY_GAP = 10
#: Past this share of rows without a given partner, the given pairs alone do worse than a blend with
#: neighbours. docs/benchmarks.md says on which data this was chosen.
MOSTLY_UNPAIRED = 0.5
#: With this many landmarks, the eigenproblem takes a fraction of a second.
LANDMARKS = 1000
#: Rows with less than this share of the largest weight are not drawn as landmarks.
NEGLIGIBLE_WEIGHT = 1e-8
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
#: That power. Under weak augmentation the exact λ crowd below 1, and need the higher one.
EXACT_GAP_POWER = 1.0
CENTRE_GAP_POWER = 0.5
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
#: Their lower limits: for the slow functions, and for the plain geometry with and without ranks.
#: A default blend then has about 260 columns, if the rows vary enough.
FEWEST_SLOW_LANDMARKS = 128
FEWEST_RANKED_LANDMARKS = 150
FEWEST_UNRANKED_LANDMARKS = 180
#: Wider rows are not ranked. They are mostly images, counts or embeddings, which gain little.
RANKED_COLUMNS = 256
#: The views in the sample of pairs: about five for each landmark.
SAMPLE_ROWS = 3072
#: The most pairs in the sample for each view. That is enough for all neighbours of a small fit.
SAMPLE_PAIRS_PER_ROW = 16
#: The most distinct rows, and the most values, from which the label-free views are learned.
POOL_ROWS = 20_000
POOL_VALUES = 2**25
#: The folds for kernels that read labels and for fits on landmarks, and those for the weights.
KERNEL_FOLDS = 3
WEIGHT_FOLDS = 10
#: Up to this many labels, threads would mostly wait for each other.
FEW_LABELS = 200
#: Up to this many labels, every kernel is solved exactly, in seconds.
EXACT_LABELS = 2000
#: Fewer pairs than this, or than this many for each state, more likely spell out a whole chain
#: than sample one, so they are not tested against chance.
FEWEST_TESTED_PAIRS = 30
FEWEST_TESTED_PAIRS_PER_STATE = 10
