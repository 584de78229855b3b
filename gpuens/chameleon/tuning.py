"""The values that shape Chameleon's answers.

They were set on `python -m benchmarks.chameleon suite`, whose section `shapes` checks them on other
figures.
"""

# The paper's own choice, which weighs closeness above interconnectivity.
DEFAULT_ALPHA = 2.0
# The count of neighbours grows with log n, since chance leaves wider gaps among more points. It is
# this many for each tenfold of the rows beyond the base, within the bounds.
NEIGHBOURS_PER_DECADE = 11
NEIGHBOURS_BASE_ROWS = 30
NEIGHBOUR_BOUNDS = (8, 32)
# A group with fewer rows than neighbours must list strangers. A link is dropped if it is this many
# times longer than the spacing at both its ends, so that such a group can stand alone.
REMOTE_LINK = 4.0
# Sub-clusters must be small enough not to straddle clusters, and large enough to have a bisection.
MAX_DEFAULT_PARTS = 128
MIN_SAMPLES_PER_PART = 12
PARTS_PER_CLUSTER = 4
# Unequal parts let their borders follow the gaps between clusters.
IMBALANCE = 0.5
# A cluster is bisected afresh, and scored again with all its neighbours, once it has grown by this
# factor. Doing so after every small merge would take quadratic time.
REGROWTH = 1.15
# A group below this share of the typical size of its kind is taken for outliers.
OUTLIER_SHARE = 0.15
# Given K, each of these shares is tried in its place, and the cleanest result is kept.
TRIAL_SHARES = (0.1, 0.2, 0.4)
# Two clusters that merge with this RI · RC^α show no sign of being separate.
COHESIVE_SCORE = 0.3
