"""Finding clusters that lie plainly apart, which need no search.

Suppose that every distance within a cluster is below every distance between clusters. Then the
first K picks of a farthest-first traversal lie in distinct clusters, and each point's nearest pick
is in its own. So one traversal proposes the partition, and it remains to check that the gaps
between its clusters exceed the *radius*: the largest distance from a point to its own pick.
"""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import number_by_appearance
from gpuens.solvers.distances import all_distances, reach_of
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.traversal import farthest_first, squares_to_nearest

MIN_CLUSTER_ROWS = 5
"""A group of fewer rows is taken for outliers, however far away it lies."""
# With more groups of outliers than this, the clusters are no longer plain to see.
_MAX_OUTLYING_GROUPS = 10
# Enough points to show the extent of a cloud. Any number would be sound; this one is cheap.
_MIN_SAMPLE = 256
# So many points are compared in pairs, whatever the size of the data.
_MAX_BORDER_POINTS = 2_000


def separated_clusters(points: Array, n_clusters: int, counts: Array | None = None) -> Array | None:
    """The clusters if they lie plainly apart, and otherwise None.

    They are always found if every distance within a cluster is below every distance between
    clusters, and each has `MIN_CLUSTER_ROWS` rows. A few outliers may lie apart from them all;
    each joins the cluster with the nearest pick.

    Parameters
    ----------
    points
        float32 in a `Frame`, on the back end.
    counts
        How many rows each point stands for, on the host or the back end.

    Returns
    -------
    int32 labels on the back end, numbered by first appearance; or None.
    """
    ops = backend.active()
    weights = np.ones(len(points)) if counts is None else ops.to_host(ops.to_device(counts))
    if n_clusters < 2 or weights.sum() < MIN_CLUSTER_ROWS * n_clusters:
        return None
    picks = _pick(points, n_clusters + _MAX_OUTLYING_GROUPS)
    if len(picks) < n_clusters:
        return None
    # The lists are long enough to hold two of the first K picks, so one search serves every trial.
    found = nearest_neighbours(points[ops.to_device(picks)], len(picks) - n_clusters + 2, points)
    nearest, squares = map(ops.to_host, found)
    rows = np.arange(len(points))
    for n_groups in range(n_clusters, len(picks) + 1):
        rank = np.cumsum(nearest < n_groups, axis=1, dtype=np.int8)
        own, other = (rank == 1).argmax(axis=1), (rank == 2).argmax(axis=1)
        groups = nearest[rows, own]
        is_cluster = np.bincount(groups, weights, len(picks)) >= MIN_CLUSTER_ROWS
        if is_cluster.sum() == n_clusters and _are_apart(
            points, groups, np.sqrt(squares[rows, own]), np.sqrt(squares[rows, other])
        ):
            labels = ops.to_device(nearest[rows, is_cluster[nearest].argmax(axis=1)])
            return number_by_appearance(labels, len(picks))[0].astype(np.int32)
    return None


def _pick(points: Array, max_groups: int) -> np.ndarray:
    """A farthest-first traversal that ends once it can only be splitting a group."""
    floor = _width_of_a_group(points, max_groups) ** 2
    squares = squares_to_nearest(points[:1], points)
    far = np.flatnonzero(squares > floor)
    picks = farthest_first(
        points[backend.active().to_device(far)], squares[far], max_groups - 1, floor
    )
    return np.concatenate([[0], far[picks]])


def _width_of_a_group(points: Array, max_groups: int) -> float:
    """A distance within one group, if the points form up to ``max_groups`` separated groups.

    A sample of such points is separated too, into as many groups or fewer. So this is its radius
    at the last pick at which it looks separated. Most data looks so only at the first pick, and
    then the radius is so large that a traversal of all the points ends almost at once.
    """
    size = min(len(points), max(_MIN_SAMPLE, 2 * max_groups))
    ops = backend.active()
    sample = points[ops.to_device(np.arange(size) * len(points) // size)]
    distances = ops.to_host(all_distances(sample))
    to_own, to_other = distances[0], np.full(size, np.inf, np.float32)
    for _ in range(max_groups):
        if to_other.min() > to_own.max():
            radius = float(to_own.max())
        to_new = distances[to_own.argmax()]
        to_own, to_other = np.minimum(to_own, to_new), np.clip(to_new, to_own, to_other)
    return radius * reach_of(sample)


def _are_apart(points: Array, groups: np.ndarray, to_own: np.ndarray, to_other: np.ndarray) -> bool:
    """Whether the gaps between groups exceed the radius, given the distances to two nearest picks.

    Two points of different groups at distance g both have a margin, ``to_other - to_own``, of at
    most 2g. So the points of least margin are compared in pairs. That is a proof if it takes in
    all margins up to twice the radius, and otherwise rules out gaps below half the margin reached.
    """
    ops = backend.active()
    radius, margins = to_own.max(), to_other - to_own
    if to_other.min() <= radius:
        return False
    border = np.argsort(margins, kind="stable")[:_MAX_BORDER_POINTS]
    border = border[margins[border] <= 2 * radius]
    if not len(border):
        return True
    near, own = points[ops.to_device(border)], ops.to_device(groups[border])
    is_close = all_distances(near) * reach_of(near) <= float(radius)
    return not bool((is_close & (own[:, None] != own)).any())
