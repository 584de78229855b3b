"""What the plots show, as plain arrays: which samples, in what order, and where."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble import Ensemble, matrices
from gpuens.ensemble.table import LabelTable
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


def ordered_coassociation(
    ensemble: Ensemble, labels: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows, a cluster at a time with similar ones adjacent and -1 last; and their matrix."""
    ops = backend.active()
    rows = shown_rows(labels, limit, stretch=True)
    by_member = ops.to_device(np.ascontiguousarray(ensemble.labels[rows].T), np.int32)
    trust = ensemble.table.member_weights
    weights = None if trust is None else ops.to_device(trust)
    table = LabelTable(by_member, ensemble.clusters_per_member)
    matrix = ops.to_host(matrices.coassociation(table, weights))
    place, groups = np.argsort(similar_together(matrix)), labels[rows] + 1
    middles = np.bincount(groups, place) / np.maximum(np.bincount(groups), 1)
    middles[0] = np.inf
    order = np.lexsort((place, groups, middles[groups]))
    return rows[order], matrix[np.ix_(order, order)]


def lineages(partitions: np.ndarray) -> np.ndarray:
    """Rename each row's clusters after those of the row before that they overlap most."""
    renamed = partitions.copy()
    for before, row in pairwise(renamed):
        shared = np.zeros((row.max() + 2, before.max() + 2), np.int64)
        np.add.at(shared, (row + 1, before + 1), 1)
        heirs, inherited = linear_sum_assignment(shared[1:, 1:], maximize=True)
        names = np.full(row.max() + 2, -1)
        names[heirs + 1] = inherited
        new = 1 + np.flatnonzero(names[1:] < 0)
        names[new] = np.setdiff1d(np.arange(len(names)), inherited)[: len(new)]
        row[:] = names[row + 1]
    return renamed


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

    Unlabelled samples that join last, one by one, are left out: they would take every leaf.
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
    positions = np.full(2 * n - 1, -1)
    positions[leaves] = np.arange(len(leaves))
    leaf_of = positions[top[:n]]
    width = int(labels.max()) + 2
    cells, counts = np.unique((leaf_of * width + labels + 1)[leaf_of >= 0], return_counts=True)
    leaf_labels = np.empty(len(leaves), np.int64)
    cells = cells[np.argsort(counts, kind="stable")]
    leaf_labels[cells // width] = cells % width - 1  # the last write, the commonest, stays

    nodes = {node: (float(x), 0.0, leaf_labels[x]) for x, node in enumerate(leaves)}
    branches, branch_labels = [], []
    for merge in range(n_hidden, n_merges):
        left, right = (nodes[child] for child in children[merge])
        middle, height = (left[0] + right[0]) / 2, tree[merge, 2]
        for x, y, label in left, right:
            branches.append([(x, y), (x, height), (middle, height)])
            branch_labels.append(label)
        nodes[n + merge] = middle, height, left[2] if left[2] == right[2] else -1
    return TruncatedTree(
        leaf_of, leaf_labels, np.reshape(branches, (-1, 3, 2)), np.array(branch_labels, np.int64)
    )
