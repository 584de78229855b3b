"""The values that shape the answers of `choose_k`.

`python -m benchmarks.choose_k blobs noise` is their benchmark: K must be found, and noise give 1.
"""

# Members are fitted on at most so many rows, or so many a cluster, which keeps the cost linear.
MAX_FIT_ROWS = 10_000
FIT_ROWS_PER_CLUSTER = 50
# Wide data is cut to at least so many principal axes. K-means stalls on the noise in many more,
# while curved clusters need more than their centres span.
MIN_KMEANS_AXES = 12
MIN_OTHER_AXES = 50
# The normalised cut follows the links to this many neighbours, enough to connect a cluster.
N_NEIGHBOURS = 10

# There are so many references of each kind after each round. Clear cases stop after the first.
ROUNDS = (5, 10, 20)
# Between these p-values, more references could change the answer.
IN_DOUBT = (0.001, 0.5)
# The references' PAC is averaged, so a few rows of each are enough.
REFERENCE_PAIR_ROWS = 256
# A reference gets only enough subsamples for a pair to meet this often. A pair on one of PAC's
# bounds then shows a disagreement half of the time, so PAC comes out about as with many.
REFERENCE_MEETINGS = 6.4

# The level is strict, because finding clusters in noise is the worse mistake.
SIGNIFICANCE = 0.01
# The score is the gap times exp(−this · k · PAC), so that the steadier of two good fits wins.
DISCOUNT = 0.75
# A k is stable if its PAC is at most the first, or at most the second times the references'.
LOW_PAC = 0.1
SHARE_OF_NULL_PAC = 0.85
# A finer k on which all subsamples agree wins if it has this share of the best score, and if there
# are so many subsamples that they cannot agree by luck.
NEARLY_BEST = 0.75
RESAMPLES_FOR_UNANIMITY = 20
