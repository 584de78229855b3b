"""The values that shape MCEMS's answers.

They were set on `python -m benchmarks.mcems accuracy`, and those for the choice of K also on its
section `larger`. Its section `held_out` checks them on other problems.
"""

# Trees take quadratic time, and this many leaves keep a fit within seconds.
N_REPRESENTATIVES = 3_000
# At least this many far rows are added, for small clusters that the random ones miss.
N_FAR_ROWS = 32
# The local distance takes its scale from this neighbour, as Zelnik-Manor and Perona (2004) do.
SCALE_NEIGHBOUR = 7
# A cut is judged by the links to this many neighbours: enough to connect a cluster, and no more.
N_NEIGHBOURS = 10
# This is added to the shares of broken links before they are compared. A cut that peels off a few
# outliers breaks few links, but so would chance, and both then drown in it.
FEW_LINKS = 0.01
# A cluster below this share of the mean size may be outliers, and counts as only part of one.
OUTLIER_SHARE = 0.2
# An overlap below this share of a cluster's largest is a few stray points, and joins no blocks.
STRAY_SHARE = 0.1
# A cut that most kept trees share is binding if the others' normalised cuts are this many times its
# own. They then go through clusters, while it follows gaps.
CLEANER_CUT = 4.0
# When K is chosen, this over √n is added to each normalised cut, since a cut through evenly spread
# points shrinks so. Otherwise clusters that barely touch would lose to fewer that do not touch.
SMALL_CUT = 1.3
# A chosen K leaves at least this many points to a cluster, for fewer have too few links to judge.
POINTS_PER_CLUSTER = 3
# K is sought up to the first value, and further while the normalised cut there is below the second.
USUAL_MOST_CLUSTERS, CLEAN_CUT = 30, 0.02
