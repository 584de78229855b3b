"""What the plots show, as plain arrays: which samples, in what order, and where."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from gpuens import backend
from gpuens.backend import Array
from gpuens.stability.reference import PrincipalAxes

_LEAST_SHARE = 0.035
_PCA_AXES = 32


def shown_rows(labels: np.ndarray, limit: int, stretch: bool = False) -> np.ndarray:
    """All rows, or a fixed sample of at most ``limit`` in which small clusters get extra room.

    With ``stretch``, a cluster too small to fill that room repeats its rows.
    """
    if len(labels) <= limit:
        return np.arange(len(labels))
    rng = np.random.default_rng(0)
    sizes = np.bincount(labels + 1)
    starts, order = np.cumsum(sizes) - sizes, np.argsort(labels, kind="stable")
    groups = np.argsort(-sizes, kind="stable")[: min(limit, np.count_nonzero(sizes))]
    least = max(1, int(limit * min(_LEAST_SHARE, 0.5 / len(groups))))
    quotas = least + (limit - least * len(groups)) * sizes[groups] // len(labels)
    places = []
    for group, quota in zip(groups, quotas, strict=True):
        drawn = starts[group] + rng.choice(sizes[group], min(quota, sizes[group]), replace=False)
        places.append(np.resize(drawn, quota) if stretch else drawn)
    return np.sort(order[np.concatenate(places)])


def similar_together(similarity: np.ndarray) -> np.ndarray:
    """The leaf order of average linkage."""
    if len(similarity) < 3:
        return np.arange(len(similarity))
    distances = squareform(1 - similarity.astype(np.float64), checks=False)
    return leaves_list(linkage(np.maximum(distances, 0), "average"))


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How many samples each two clusters share. The last row and column are those of -1."""
    height, width = int(first.max()) + 2, int(second.max()) + 2
    counts = np.bincount((first.astype(np.int64) + 1) * width + second + 1, None, height * width)
    return np.roll(counts.reshape(height, width), -1, axis=(0, 1))


def hues(levels: list[np.ndarray], own: int) -> list[np.ndarray]:
    """For each level, its clusters' places in the palette, and last the -1 of no cluster.

    At level ``own`` these are the labels. Outwards from there, a cluster takes the colour of the
    one that it overlaps most, or else the first colour that is free.
    """
    found = {own: np.r_[: levels[own].max() + 1, -1]}
    for level in *range(own + 1, len(levels)), *range(own - 1, -1, -1):
        source = level - 1 if level > own else level + 1
        shared = overlaps(levels[level], levels[source])[:-1, :-1]
        heirs, givers = linear_sum_assignment(shared, maximize=True)
        found[level] = places = np.full(len(shared) + 1, -1)
        places[heirs] = found[source][givers]
        new = np.flatnonzero(places[:-1] < 0)
        places[new] = np.setdiff1d(np.arange(len(places)), places)[: len(new)]
    return [found[level] for level in range(len(levels))]


def runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of one label starts and stops."""
    edges = np.flatnonzero(np.diff(labels, prepend=-2, append=-2))
    return edges[:-1], edges[1:]


def principal_plane(X: Array) -> tuple[np.ndarray, np.ndarray]:
    """The first two principal components, and each one's share of the variance."""
    ops = backend.active()
    axes = PrincipalAxes.of(X, ops.xp.arange(len(X)), _PCA_AXES, np.random.default_rng(0))
    scores = ops.to_host(axes.project(X)[:, :2]).astype(np.float64)
    scores = np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])
    total = float(axes.frame.enter(X).var(axis=0, dtype=np.float64).sum())
    return scores / axes.frame.scale, scores.var(axis=0) / (total or 1)


class TruncatedTree(NamedTuple):
    """The top of a tree. Its leaves are subtrees, numbered from left to right."""

    leaf_of: np.ndarray
    """Each sample's leaf, or -1 if it is left out."""
    leaf_labels: np.ndarray
    """The commonest label under each leaf."""
    branches: np.ndarray
    """(2 · merges, 3, 2): up from a node, then across to its parent; the leaves are at 0, 1, …"""
    branch_labels: np.ndarray
    """The label that all leaves under each branch share, or -1."""


def truncate(tree: np.ndarray, labels: np.ndarray, max_leaves: int) -> TruncatedTree:
    """The last merges of a tree in SciPy's format, without recursion.

    Unlabelled samples are left out. Those that join last, one by one, would take every leaf.
    """
    n = len(labels)
    children = tree[:, :2].astype(np.int64)
    is_stray = np.concatenate([labels < 0, np.zeros(n - 1, bool)])
    n_merges = int(np.flatnonzero(~is_stray[children].any(axis=1)).max(initial=-1)) + 1
    n_hidden = max(0, n_merges + 1 - max_leaves)
    top = np.arange(2 * n - 1)
    top[children[:n_hidden]] = np.arange(n, n + n_hidden)[:, None]
    while not np.array_equal(top, further := top[top]):
        top = further

    leaves, stack = [], [n + n_merges - 1 if n_merges else int(labels.argmax())]
    while stack:
        node = stack.pop()
        if node < n + n_hidden:
            leaves.append(node)
        else:
            stack.extend(children[node - n, ::-1].tolist())
    is_held = np.zeros(2 * n - 1, bool)
    is_held[top[:n][labels >= 0]] = True
    leaves = [leaf for leaf in leaves if is_held[leaf]]
    positions = np.full(2 * n - 1, -1)
    positions[leaves] = np.arange(len(leaves))
    leaf_of = np.where(labels < 0, -1, positions[top[:n]])
    width = int(labels.max()) + 2
    cells, counts = np.unique((leaf_of * width + labels + 1)[leaf_of >= 0], return_counts=True)
    leaf_labels = np.empty(len(leaves), np.int64)
    cells = cells[np.argsort(counts, kind="stable")]
    leaf_labels[cells // width] = cells % width - 1  # the last write, the commonest, stays

    nodes = {node: (float(x), 0.0, leaf_labels[x]) for x, node in enumerate(leaves)}
    branches, branch_labels = [], []
    for merge in range(n_hidden, n_merges):
        sides = [nodes[child] for child in children[merge] if child in nodes]
        if len(sides) < 2:
            if sides:
                nodes[n + merge] = sides[0]
            continue
        left, right = sides
        middle, height = (left[0] + right[0]) / 2, max(tree[merge, 2], left[1], right[1])
        for x, y, label in left, right:
            branches.append([(x, y), (x, height), (middle, height)])
            branch_labels.append(label)
        nodes[n + merge] = middle, height, left[2] if left[2] == right[2] else -1
    return TruncatedTree(
        leaf_of, leaf_labels, np.reshape(branches, (-1, 3, 2)), np.array(branch_labels, np.int64)
    )
