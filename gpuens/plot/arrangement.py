"""The heatmap's samples in their order, with their matrix and their tree."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from gpuens import backend
from gpuens.backend.memory import require_memory
from gpuens.ensemble import Ensemble, matrices
from gpuens.ensemble.table import LabelTable
from gpuens.inputs.arguments import check_count
from gpuens.plot import layout
from gpuens.plot.sources import Source
from gpuens.solvers.linkage import agglomerate

TreeOver = Literal["clusters", "samples"] | None
# A sample is on its cluster's rim if another pulls it this much harder than it pulls the core.
_CORE_SHARE, _RIM_MARGIN = 0.9, 0.05


class Arrangement(NamedTuple):
    rows: np.ndarray
    """A cluster at a time, with the unlabelled last."""
    matrix: np.ndarray
    branches: np.ndarray
    """As in `layout.TruncatedTree`, but over the columns of the matrix."""


def arrange(source: Source, tree: TreeOver, max_samples: int) -> Arrangement:
    limit = check_count("max_samples", max_samples)
    if tree not in ("clusters", "samples", None):
        raise ValueError(f"tree must be 'clusters', 'samples' or None; got {tree!r}.")
    side = min(len(source.labels), limit)
    what = f"A heatmap of {side:,} samples"
    require_memory(32 * side**2, what, "Lower max_samples.", on_host=True)
    finest = source.finest
    rows = layout.shown_rows(finest.labels, limit, stretch=True)
    matrix, labels = _coassociation(source.fused, rows), source.labels[rows]
    order, branches = np.flatnonzero(labels >= 0), np.zeros((0, 3, 2))
    if len(order) > 1:
        among = matrix[np.ix_(order, order)]
        if tree == "samples":
            places, branches = _by_linkage(among, labels[order])
        else:
            places, branches = _core_first(among, rows[order], finest)
        order = order[places]
    order = np.r_[order, np.flatnonzero(labels < 0)]
    return Arrangement(rows[order], matrix[np.ix_(order, order)], branches)


def _coassociation(ensemble: Ensemble, rows: np.ndarray) -> np.ndarray:
    ops = backend.active()
    by_member = ops.to_device(np.ascontiguousarray(ensemble.labels[rows].T), np.int32)
    trust = ensemble.table.member_weights
    weights = None if trust is None else ops.to_device(trust)
    table = LabelTable(by_member, ensemble.clusters_per_member)
    return ops.to_host(matrices.coassociation(table, weights))


def _by_linkage(matrix: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order and branches of average linkage, which must finish each cluster first."""
    apart = 2
    distances = (1 - matrix.astype(np.float64)).clip(0) + apart * (labels[:, None] != labels)
    merges = linkage(squareform(distances, checks=False), "average")
    merges[len(labels) - len(set(labels)) :, 2] -= apart
    tree = layout.truncate(merges, labels, len(labels))
    return np.argsort(tree.leaf_of), tree.branches + np.array([0.5, 0])


def _core_first(
    matrix: np.ndarray, rows: np.ndarray, source: Source
) -> tuple[np.ndarray, np.ndarray]:
    """The order and branches of the clusters' tree, with each cluster's rim after its core.

    Members cut even a Gaussian cloud into pieces, so any order that puts like rows together draws
    blocks there. Hence the core is shuffled, and the rim is too thin to pass for a block.
    """
    _, firsts, groups, sizes = np.unique(
        source.labels[rows], return_index=True, return_inverse=True, return_counts=True
    )
    each = np.arange(len(rows))
    mean_over = csr_array((1 / sizes[groups], (groups, each)))
    pulls = mean_over @ matrix
    leaf_of, branches = _tree_of_clusters(source, rows[firsts], mean_over @ pulls.T)
    pulls[groups, each] = 0
    pull = pulls.max(axis=0)
    cores = np.array([np.quantile(pull[groups == own], _CORE_SHARE) for own in range(len(sizes))])
    past_core = (pull - cores[groups] - _RIM_MARGIN).clip(0)
    shuffled = np.random.default_rng(0).permutation(len(rows))
    order = np.lexsort((shuffled, past_core, leaf_of[groups]))
    widths = sizes[np.argsort(leaf_of)]
    middles = np.cumsum(widths) - widths / 2
    branches[..., 0] = np.interp(branches[..., 0], np.arange(len(widths)), middles)
    # Clusters all join near the top, where their merges would blur, so heights become ranks.
    heights = branches[..., 1].round(6)
    branches[..., 1] = np.searchsorted(np.unique(heights), heights)
    return order, branches


def _tree_of_clusters(
    source: Source, one_of_each: np.ndarray, similarity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's leaf, and the branches: the estimator's own, or else of average linkage."""
    ops, count = backend.active(), len(one_of_each)
    if count == 1:
        return np.zeros(1, np.int64), np.zeros((0, 3, 2))
    if count == source.n_clusters and (merges := source.tree_of_levels) is not None:
        top = layout.truncate(merges, source.labels, int(source.labels.max()) + 1)
        if len(top.leaf_labels) == count:
            return top.leaf_of[one_of_each], top.branches
    sizes = np.bincount(source.labels + 1)[source.labels[one_of_each] + 1]
    symmetric = ops.to_device((similarity + similarity.T) / 2, np.float32)
    merges = agglomerate(symmetric, ops.to_device(sizes, np.int64)).to_scipy()
    top = layout.truncate(merges, np.arange(count), count)
    return top.leaf_of, top.branches
