"""Clustering the primary clusters, and handing the points to the meta-clusters."""

from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend.indexing import spare_items
from gpuens.backend.memory import require_memory
from gpuens.mcems.primary import cluster_similarity, point_similarity, primary_clusters
from gpuens.solvers.linkage import Tree, agglomerate

# This is far below the least similarity that the exact sums can hold.
_TIE_BREAK = 1e-20


class Assignment(NamedTuple):
    groups: np.ndarray
    """Each primary cluster's meta-cluster."""
    winners: np.ndarray
    """Each point's meta-cluster, or -1 for a point that is a cluster by itself."""

    @property
    def labels(self) -> np.ndarray:
        alone = self.winners < 0
        return np.where(alone, self.groups.max() + np.cumsum(alone), self.winners)


class MetaClusters:
    """The tree over the primary clusters."""

    def __init__(self, trees: list[Tree], blocks: np.ndarray, beta: float, linkage: str) -> None:
        n = blocks.shape[1]
        self._clusters = clusters = primary_clusters(trees, blocks)
        require_memory(
            (8 if linkage == "complete" else 4) * len(clusters) ** 2 + 16 * n**2,
            f"The similarity matrix of {len(clusters):,} primary clusters",
            "Lower keep or max_exact.",
        )
        self._similarity = point_similarity(trees, blocks, beta)
        between = cluster_similarity(clusters, self._similarity)
        if linkage == "complete":
            # It is decided by the least similar pairs, where β^size has vanished. A β so near 1
            # that nothing vanishes puts those in order, far below every true value.
            ties = cluster_similarity(clusters, point_similarity(trees, blocks, 2 ** (-10 / n)))
            ties *= _TIE_BREAK
            between += ties
        self._tree = agglomerate(
            between, backend.active().xp.ones(len(clusters), np.int64), linkage
        )

    def affinities(self, groups: np.ndarray) -> np.ndarray:
        """Meta-clusters by points: the mean, over the clusters, of the point's mean f to each."""
        ops = backend.active()
        profiles = ops.to_device(self._clusters.profiles(groups), np.float32)
        return ops.to_host(profiles @ self._similarity)

    def assign_at(self, threshold: float) -> Assignment:
        """The paper's rule: merge while the similarity is at least the threshold."""
        groups = self._tree.cut(1 + int((self._tree.similarity < threshold).sum()))
        return Assignment(groups, self.affinities(groups).argmax(axis=0))

    def assign(self, n_clusters: int) -> Assignment:
        """Exactly that many clusters. A meta-cluster that wins no point does not count."""
        n_groups = n_clusters
        while True:
            groups = self._tree.cut(n_groups)
            affinities = self.affinities(groups)
            wins = np.bincount(affinities.argmax(axis=0), minlength=len(affinities))
            lacking = n_clusters - int((wins > 0).sum())
            if lacking <= 0 or n_groups >= len(self._clusters):
                break
            n_groups += max(lacking, (n_groups - n_clusters) // 2)
        affinities[np.argsort(-wins, kind="stable")[n_clusters:]] = -np.inf
        winners = affinities.argmax(axis=0)
        # Meta-clusters that win a point can run out when K nears the number of points.
        winners[spare_items(winners, affinities.max(axis=0), max(lacking, 0))] = -1
        return Assignment(groups, winners)

    def point_tree(self, assignment: Assignment) -> Tree:
        """The tree over points, each standing at its smallest cluster in its own meta-cluster."""
        groups, winners = assignment
        by_size = np.argsort(-self._clusters.sizes, kind="stable")
        largest = by_size[np.unique(groups[by_size], return_index=True)[1]]
        homes = np.where(winners >= 0, largest[winners], -1)
        for cluster in by_size.tolist():
            points = self._clusters.points(cluster)
            homes[points[winners[points] == groups[cluster]]] = cluster
        used = np.unique(homes[homes >= 0])
        among_homes = self._tree.restricted(np.where(np.isin(np.arange(len(groups)), used), 0, -1))
        return among_homes.expanded(np.where(homes >= 0, np.searchsorted(used, homes), -1))
