"""One tree through a consensus: its clusters merge above, and split below, as the members say."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.consensus.representatives import choose_representatives
from gpuens.consensus.solution import Solution
from gpuens.ensemble import matrices
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.linkage import Tree, agglomerate
from gpuens.solvers.separation import MIN_CLUSTER_ROWS
from gpuens.solvers.spanning_tree import join
from gpuens.storage import stored_as

MOST_LEVELS = 6
# So many leaves link in a blink, and describe far more clusters than any level has.
_N_LEAVES, _LEAVES_PER_CLUSTER = 1_500, 2
# The parts of a similarity. Sharing a final cluster outweighs the rest, so the tree passes through
# the consensus. Nearness only orders the clusters that no member joins.
_SAME_CLUSTER, _COASSOCIATION, _NEARNESS = 0.5, 0.47, 0.02
# A part below this share of its cluster is a crumb.
_CRUMB_SHARE = 0.05
# Numbers of clusters within this factor of each other are one scale.
_SCALE = 1.15
# A level is stable if two or more members of its scale agree this well on what it changes.
# Any two tilings of a plane agree by about half, so the second value serves members that no recipe
# has vetted.
_LEAST_SUPPORT, _LEAST_SUPPORT_IF_UNWEIGHTED = 0.4, 0.85


@stored_as("hierarchy")
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The fields of a `Tree`, over leaves that stand for the samples."""

    left: np.ndarray
    right: np.ndarray
    similarity: np.ndarray
    leaf_of: np.ndarray
    """Each sample's leaf, or -1."""
    stable_ks: np.ndarray
    """The numbers of clusters at which it is stable: that of the consensus, then the best first."""

    @classmethod
    def of(cls, solution: Solution, labels: Array, centres: np.ndarray | None, seed: int) -> Self:
        """``labels`` are those of the solution's rows, and ``centres`` those of the clusters."""
        ops, k = backend.active(), int(labels.max()) + 1
        leaves, clusters, leaf_of = choose_leaves(
            solution.table, labels, k, np.random.default_rng(seed)
        )
        tree = _link(leaves, clusters, centres)
        ks = _stable_ks(leaves, tree, k)
        per_sample = solution.per_sample(ops.to_device(leaf_of, np.int32), -1)
        return cls(tree.left, tree.right, tree.similarity, per_sample, ks)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.left, self.right, self.similarity)

    def cut(self, k: int) -> np.ndarray:
        """The samples' labels, numbered by first appearance as the leaves are."""
        return np.r_[self.tree.cut(k), -1][self.leaf_of]

    def level_ks(self, own: int) -> list[int]:
        """Coarse to fine, with ``own`` among them."""
        return sorted(list(dict.fromkeys([own, *self.stable_ks.tolist()]))[:MOST_LEVELS])


def choose_leaves(
    table: LabelTable, labels: Array, k: int, rng: np.random.Generator
) -> tuple[LabelTable, np.ndarray, np.ndarray]:
    """A row for each leaf, in order of appearance; each leaf's final cluster; each row's leaf."""
    ops, count = backend.active(), max(_N_LEAVES, _LEAVES_PER_CLUSTER * k)
    clusters, weights = ops.to_host(labels), ops.to_host(table.row_weights)
    if table.n_rows <= count:
        return table, clusters, np.arange(table.n_rows)
    keys = ops.to_host(choose_representatives(table, count, rng)[1]).astype(np.int64) * k + clusters
    _, firsts, leaf_of = np.unique(keys, return_index=True, return_inverse=True)
    leaf_of, firsts = firsts.argsort().argsort()[leaf_of], np.sort(firsts)
    # The heaviest of a leaf's rows speaks for it.
    by_weight, heaviest = np.argsort(weights, kind="stable"), np.empty_like(firsts)
    heaviest[leaf_of[by_weight]] = by_weight
    sizes = ops.to_device(np.bincount(leaf_of, weights), np.int64)
    return table.take_rows(ops.to_device(heaviest), sizes), clusters[firsts], leaf_of


def _link(leaves: LabelTable, clusters: np.ndarray, centres: np.ndarray | None) -> Tree:
    ops, n = backend.active(), leaves.n_rows
    if n == 1:
        return Tree(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))
    require_memory(12 * n**2, f"The tree of {n:,} leaves", "Ask for fewer clusters.")
    # Each number of clusters has one vote, however many members share it.
    scale_of = np.unique(leaves.n_labels, return_inverse=True)[1]
    trust = (
        np.ones(len(scale_of)) if leaves.member_weights is None else leaves.member_weights + 1e-9
    )
    votes = trust / np.bincount(scale_of, trust)[scale_of]
    similarity = _COASSOCIATION * matrices.coassociation(
        leaves, member_weights=ops.to_device(votes, np.float32)
    )
    between = np.zeros((clusters.max() + 1,) * 2, np.float32)
    if centres is not None and (distances := cdist(centres, centres)).any():
        between += _NEARNESS * (1 - distances / distances.max())
    np.fill_diagonal(between, _SAME_CLUSTER + _NEARNESS)
    similarity += ops.to_device(between[clusters[:, None], clusters])
    tree = agglomerate(similarity, leaves.row_weights)
    return _with_crumbs_first(tree, clusters, ops.to_host(leaves.row_weights))


def _with_crumbs_first(tree: Tree, clusters: np.ndarray, weights: np.ndarray) -> Tree:
    """A cut would otherwise begin by splitting off the few rows that members dispute."""
    runts, own = join(tree.left, tree.right, weights).runts, clusters[tree.left]
    least = np.maximum(_CRUMB_SHARE * np.bincount(clusters, weights)[own], MIN_CLUSTER_ROWS)
    substance = np.where(own == clusters[tree.right], np.minimum(runts / least, 1) ** 2, 1)
    similarity = (1 - (1 - tree.similarity) * substance).astype(np.float32)
    order = np.argsort(-similarity, kind="stable")
    return Tree(tree.left[order], tree.right[order], similarity[order])


def _stable_ks(leaves: LabelTable, tree: Tree, k: int) -> np.ndarray:
    ks, sizes = [k], leaves.n_labels
    least = _LEAST_SUPPORT_IF_UNWEIGHTED if leaves.member_weights is None else _LEAST_SUPPORT
    tried = [int(each) for each in np.unique(sizes) if each != k and 1 < each <= tree.n_leaves]
    supports = {each: _support(leaves, tree, k, each) for each in tried}
    for other in sorted(tried, key=lambda each: -supports[each]):
        is_new = all(max(other / each, each / other) > _SCALE for each in ks)
        if is_new and supports[other] >= least:
            ks.append(other)
    return np.array(ks[:MOST_LEVELS])


def _support(leaves: LabelTable, tree: Tree, k: int, other: int) -> float:
    """The adjusted Rand index between a level and the members of its scale, on average.

    It counts only the pairs that the level could change: those together in the consensus for a
    finer level, and those apart for a coarser one. On the rest, any level would agree.
    """
    ops, sizes = backend.active(), leaves.n_labels
    near = np.flatnonzero((np.maximum(sizes / other, other / sizes) <= _SCALE) & (sizes != k))
    if len(near) < 2:
        return 0.0
    members = replace(leaves, member_weights=None).take_members(near)
    weights = ops.to_host(leaves.row_weights).astype(np.float64)
    # A member that labels only some samples holds that share squared of the pairs.
    seen = np.square(members.per_member(members.cluster_sizes) / weights.sum())

    def pairs(count: int) -> tuple[float, np.ndarray]:
        """How many a cut holds together, and how many of those each member does."""
        labels = tree.cut(count)
        shared = members.crossed_with(ops.to_device(labels), count).astype(np.float64)
        own = np.square(np.bincount(labels, weights)).sum()
        return own, members.per_member(ops.xp.square(shared).sum(axis=1)) / seen

    (possible, theirs), (ours, both) = pairs(k), pairs(other)
    if other < k:
        everything, anywhere = pairs(1)
        ours, both = ours - possible, both - theirs
        possible, theirs = everything - possible, anywhere - theirs
    by_chance = ours * theirs / possible
    return float(np.mean((both - by_chance) / ((ours + theirs) / 2 - by_chance + 1e-9)))
