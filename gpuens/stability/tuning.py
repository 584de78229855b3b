"""The values that shape the answers of `choose_k`.

`python -m benchmarks.choose_k blobs noise clouds subsets` is their benchmark: K must be found, and
noise give 1.
"""

# Members are fitted on at most so many rows, or so many a cluster, which keeps the cost linear.
MAX_FIT_ROWS = 10_000
FIT_ROWS_PER_CLUSTER = 50
# K-means sees k principal axes, and at least so many: a few may go to nuisance or to outliers.
MIN_KMEANS_AXES = 6
# At least so many axes are found, in which more clusters than were tried can still be seen apart.
MIN_AXES = 18
# Curved clusters need more axes than their centres span.
MIN_OTHER_AXES = 50
# The neighbour graph links each point to so many, enough to connect a cluster.
N_NEIGHBOURS = 10
# The skewed references copy the widest columns. Fewer columns average out less of their skew, so
# leaving out the rest errs towards finding no clusters.
SKEWED_COLUMNS = 100

# There are so many references of each kind after each round. Clear cases stop after the first.
ROUNDS = (5, 12, 24)
# In the first round, the references that give no PAC get only so many subsamples.
BRIEF_RESAMPLES = 3
# More references will not save a k with a p-value above this.
HOPELESS = 0.3
# The references' PAC is averaged, so a few rows of each are enough.
REFERENCE_PAIR_ROWS = 256
# A reference gets only enough subsamples for a pair to meet this often. A pair on one of PAC's
# bounds then shows a disagreement half of the time, so PAC comes out about as with many.
REFERENCE_MEETINGS = 6.4
# The levels are strict, because several k contend and finding clusters in noise is the worse
# mistake. The uniform references are the hardest to beat, being flatter than most noise.
SIGNIFICANCE = {"gaussian": 0.002, "uniform": 0.005, "skewed": 0.002}
# Noise in many columns averages out, so there the references err on the safe side, and a small
# cohort has little evidence to spare. Its levels rise by the first over its rows, up to the second.
LENIENT_ROWS, MOST_LENIENCY = 500, 10

# The score's weights are rounded from a conditional logit of the true K, fitted on simulated
# cohorts, on blobs and on small subsets of labelled sets. A point of score is odds of about 40.
SEPARATION_WEIGHT = 5
CLUSTER_PRICE = 25
SMALL_COHORT = 200
# For the other bases: the weight of separation, and of k · PAC. Rings and crescents were in view.
ANY_SHAPE_SEPARATION = 2.5
ANY_SHAPE_DISCOUNT = 0.75
# A k may win if its score is within this of the highest.
CONTENDS = 1.0
# A k is named if it is within this of the winner, or is a peak of this height.
NEARLY_BEST = 0.25
# Where the score is level over many k, only so many are named for being near the winner.
MOST_TIED = 3
