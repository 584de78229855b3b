"""The values that shape the default recipe's answers, and those of its families.

The lists of proposals were chosen, and the weights of the evidence are fitted, on the problems of
``python -m benchmarks.trust``. ``python -m benchmarks.quality`` checks them.
"""

from gpuens.solvers.mixture import MixtureShape

# Rows and landmarks

# A fit of this many nodes takes seconds. With more rows, a pass over all of them leads to fewer.
MOST_ROWS_AS_LANDMARKS = 100_000
# The rows farthest from the sample become landmarks: this share of its size, and from a small one
# up to so many. A cluster with more rows than that would hardly have been missed.
UNEXPLAINED_SHARE, FEWEST_UNEXPLAINED = 0.02, 200
# A row that is no landmark follows a vote of so many. In many dimensions that errs about half as
# often as the nearest alone. A vote falls with this power of the squared distance. Stored models
# predict by both values.
N_VOTERS, VOTE_DECAY = 8, 2
# Clusters count as round if their centres misplace no more than this share of the rows.
MOST_UNROUND_SHARE = 0.04
# Wide data is projected on one axis for each cluster, within these bounds. More add mostly noise.
N_AXES = (50, 100)
# More points than this no longer move the leading axes.
POINTS_FOR_AXES = 20_000
# Up to this many rows, the noise of idle columns blurs the axes, so columns are weighted first.
MOST_ROWS_FOR_WEIGHTING = 2_500

# Nodes and their neighbours

# The data's dimension is read off about this many points, and off the second for each cluster.
SURVEYED_POINTS, SURVEYED_PER_CLUSTER = 500, 30
# Below this dimension, distances measure density well. A solid in three reads as slightly over 3.
FEW_DIMENSIONS = 3.3
# There, points in one cell of a grid become one node. Its width is this share of the distance to a
# tenth neighbour in the survey. At finer scales, the gaps that chance leaves look like borders.
CELL_WIDTH = 0.1
# Fewer points than this are not that close together.
FEWEST_FOR_GRID = 4_000
# A bunch of near-copies above this share of a cluster's mean size could itself be a cluster.
HEAVIEST_BUNCH = 0.5
# A spanning tree hardly ever uses an edge to a farther neighbour than this.
TREE_NEIGHBOURS = 15
# In a plane, the k-th neighbour lies this many times as far as the first k do on average.
RADIUS_OVER_MEAN = 1.5
# Up to this share of the rows can be wild. They count as at most this many times as far from the
# median as the farthest of the rest, which leaves a rare cluster remote.
WILD_SHARE, WILD_LENGTH = 0.002, 2.0
# A group of fewer rows is more often a few outliers than a cluster.
SMALLEST_CLUSTER = 10
# What a projection drops counts for this much in a squared radius. Neighbours share some of it.
RESIDUAL_WEIGHT = 0.5

# The members' k

# These families follow shapes, so their members need not be as fine as those of k-means.
HIGHEST_K_WITHOUT_HINT, EXTRA_CLUSTERS = 40, 4

# The proposals

# On up to this many nodes time is cheap, so each Leiden run starts afresh, and every embedding and
# mixture is tried.
MOST_NODES_FOR_EFFORT = 7_000
# Leiden runs aim at these multiples of K communities. Finer runs keep small clusters apart.
FINENESS = (1, 1.5, 3)
# For each graph: which of those runs is merged down to K, and with what balance.
LEIDEN_MERGES = ((0, 0.5), (1, 1.0), (2, 0.0))
# The graphs, how many of their runs, and the balance with which each is first merged, if it is.
UNEVEN_FUSION = (("self-tuned", "contrasting", "broad", "density-aware"), 3, 0.0)
EVEN_FUSION = (("self-tuned", "contrasting", "broad"), 3, 1.0)
UNMERGED_FUSION = (("self-tuned", "contrasting", "broad", "fixed-width"), 2, None)
LEIDEN_FUSIONS = (
    UNEVEN_FUSION,
    EVEN_FUSION,
    UNMERGED_FUSION,
    (("self-tuned", "broad", "fixed-width"), 3, None),
    (("contrasting",), 3, 0.0),
    (("self-tuned", "fixed-width", "broad"), 1, 1.0),
)
# The rows that measure density, and the power of the valley's depth.
VALLEY_CUTS = ((5, 1.0), (1, 3.0), (1, 0.0))
# The rows that measure density, and the least size as a share of the mean cluster's.
HEIGHT_CUTS = ((1, 0.3), (5, 0.3), (10, 0.05), (1, 0.0))
# A mixture has one axis of full covariance for this many points of a component.
POINTS_PER_FULL_AXIS = 3
# A mixture on few axes keeps one for this many, and drops the others.
POINTS_PER_KEPT_AXIS = 8
OWN_MIXTURE = MixtureShape(n_full_axes=12, pooling=1.0, max_iter=50)
FREE_MIXTURE = MixtureShape(n_full_axes=12, pooling=1.0, max_iter=15)
TIED_MIXTURE = MixtureShape(n_full_axes=12, pooling=1e9, max_iter=10)
FEW_AXES_MIXTURE = MixtureShape(n_full_axes=15, pooling=0.3, max_iter=15)
# In many dimensions, more components than this have too few rows each for shapes of their own.
MOST_FREE_COMPONENTS = 30
# K-means and mixtures see this many axes. The neighbours gain from more, but they do not.
AXES_FOR_MODELS = 50
# K-means proposals are the best of as many runs as this many nodes × K allow, within the bounds.
RESTART_BUDGET, RESTARTS = 200_000, (1, 16)
# Later steps move too few nodes to matter to the evidence.
KMEANS_STEPS = 30
# The steps of averaging over the graph, and whether rows are then scaled to unit length.
SMOOTHINGS = ((2, True), (6, False))
# An embedding costs nodes × K², so spectral proposals are left out past this many clusters.
MOST_SPECTRAL_CLUSTERS = 44
# Fusing runs takes a matrix of side 4K, so it is left out past this many clusters.
MOST_FUSED_CLUSTERS = 1_500

# The evidence

# Covariances in more axes than this are too noisy to compare.
AXES_FOR_FIT = 6
# A cluster is remote if its gap to all others is this many times the root mean square radius. Two
# points of one cluster lie about 1.4 radii apart.
REMOTE = 2.0
# Valleys are measured by the radius that holds this many rows.
ROWS_FOR_DENSITY = 10
# So few neighbours show a border that longer lists reach across, and no family is fitted to them.
NEAREST_NEIGHBOURS = 4
# Every cut counts as if it also parted this many nodes from all their neighbours.
LUCKY_NODES = 2
# Clusters count as large from this many nodes each.
LARGE_CLUSTER = 1_000
# Mixtures earn less credit in proportion as the dimension passes the first, or as the cleanest
# cut falls below the second, which shows that the clusters hardly touch.
MIXTURE_DIMENSIONS, TOUCHING_CUT = 4, 0.1

# A proposal's score is the sum of these weights times the terms of `evidence.measure`.
WEIGHTS_IN_FEW_DIMENSIONS = {
    "density-aware cut": -44.3,
    "excess mass": 15.6,
    "evenness": 30.3,
    "convexity": -22.6,
    "mixture": 5.7,
}
WEIGHTS_IN_MANY_DIMENSIONS = {
    "nearest cut": -64.0,
    "gaussian fit": 8.0,
    "imbalance": -5.1,
    "imbalance of large clusters": -27.6,
    "mixture": 7.8,
    "unmerged fusion": 4.0,
}
# A column of up to this many values can slice clusters into sheets. The graph has no credit left
# once such columns hold this share of the variance.
MOST_STEPS, ALL_SHEETS = 20, 0.2
# Among sheets, the terms above keep this share of their weight. The explained variance, as a share
# of the best, takes over with the second weight.
WEIGHT_LEFT_AMONG_SHEETS, WEIGHT_OF_VARIANCE = 0.1, 200.0
# Trust falls by e for this much of the score. Above 1, close rivals share it, which steadies it.
TEMPERATURE = 3.0
# This share of the trust goes to all members alike, so that confidence reflects every dissent.
# Clusters that lie plainly apart leave them only the second.
EVEN_TRUST, LEAST_EVEN_TRUST = 0.25, 0.02

# Scales, and the number of clusters

# This share of the members has other numbers of clusters than K, from which the levels are read.
OTHER_SCALES_SHARE = 0.4
# Up to so many numbers are offered as levels, each at least this factor from the next. One cloud
# gets only its best few.
N_OTHER_SCALES, SCALE_STEP, N_SCALES_OF_A_CLOUD = 5, 1.25, 2
# Each is borne out by this many members. Other numbers get one, which is too few for a level.
MEMBERS_PER_SCALE = 3
# As a level, a number gains this much score for the length of its plateau.
PLATEAU_FOR_LEVELS = 5.0
# Clusters that cut less than this share are split into a finer level only along a dip.
NEARLY_CLEAN_CUT = 0.005
# From this jump in `gap_jumps` on, a number is a level whatever the graphs say.
JUMP_FOR_LEVEL = 1.0
# The scouts that label them, in turn.
SCOUT_TURNS = (3, 0, 5, 2, 1, 4)
# Without K, the fine runs aim as if there were this many clusters for the root of the landmarks.
# Clusters that hardly touch stay apart in them, however many more there are.
CLUSTERS_PER_ROOT = 1 / 3
# Links below this share of a cluster's weight are all as good as none.
WEAKEST_LINK = 1e-3
# The score of a k is the sum of these weights times the terms of `scales.measure_scales`.
SCALE_WEIGHTS_IN_FEW_DIMENSIONS = {
    "plateau": 22.0,
    "excess mass": 10.0,
    "next valley": -17.0,
    "log k": -1.0,
}
SCALE_WEIGHTS_IN_MANY_DIMENSIONS = {
    "compression": 5.35,
    "modularity": 23.6,
    "cut": -34.9,
    "gaussian fit": 3.4,
    "log k": -2.2,
}
# Below the first dimension, parts that no edge joins are split only on a plateau of the second.
CURVE_DIMENSION, PLATEAU_ON_CURVES = 1.5, 0.9
# Groups that lie plainly apart are sought at so many of the largest jumps in the logs of the
# spanning tree's squared lengths, if they are this large.
N_JUMPS_TRIED, LEAST_JUMP = 4, 0.2
# In many dimensions, a gap is wide if its log is this far above the links on either side. Groups
# behind such gaps are clusters, unless their squared sizes sum to so many times those of even ones.
WIDE_GAP, MOST_UNEVEN_ISLANDS = 0.4, 3.0
# Chance leaves a few such gaps in any cloud of about five dimensions.
FEWEST_ISLANDS = 10
# Data of no more distinct rows than this has a cluster for each, if none is rare.
MOST_LONE_POINTS = 10
# From this `sheet_share` on, K is that of k-means: up to the second value, or the graph's.
SHEETS_FOR_VARIANCE, MOST_SEGMENTS = 0.75, 12

# One cloud, or more. Each limit lies just past what nearly all simulated clouds reach.

# A dip counts from the first number of standard errors. From the second it splits even a group that
# lies plainly apart, of which there may be many to try.
SIGNIFICANT_DIP, CLEAR_DIP = 2.9, 4.5
DIP_BANDWIDTHS, ROWS_FOR_DIPS_AMONG_SHEETS = (0.09, 0.18), 5_000
# Columns go together if so many rows show this much more correlation than chance does.
ROWS_FOR_CORRELATIONS, OVER_CHANCE = 1_000, 1.15
# In few and in many dimensions.
LONG_PLATEAUS = (1.45, 0.75)
# A cut is none if it amounts to less than this share of one node's edges.
NO_CUT = 0.05
# An exponential cloud gains this much Gaussian fit for each column, and any cloud the second.
FIT_BY_SKEW, FIT_BY_CHANCE, SOME_PLATEAU = 0.3, 0.6, 0.25
