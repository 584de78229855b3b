"""Clustering the primary clusters, and handing the points to the meta-clusters."""

from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.mcems.dendrogram import Dendrogram
from gpuens.mcems.primary import PrimaryClusters, cluster_similarity
from gpuens.solvers.linkage import Tree, agglomerate
from gpuens.validation import require_memory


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

    def __init__(self, clusters: PrimaryClusters, similarity: Array, linkage: str) -> None:
        require_memory(
            4 * len(clusters) ** 2 + 8 * similarity.size,
            f"The similarity matrix of {len(clusters):,} primary clusters",
            "Lower keep or max_exact.",
        )
        ones = backend.active().xp.ones(len(clusters), np.int64)
        tree = agglomerate(cluster_similarity(clusters, similarity), ones, linkage)
        self._clusters, self._similarity, self._levels = clusters, similarity, tree.similarity
        self._tree = Dendrogram.from_scipy(tree.to_scipy())

    def affinities(self, groups: np.ndarray) -> np.ndarray:
        """Meta-clusters by points: the mean, over the clusters, of the point's mean f to each."""
        ops = backend.active()
        profiles = ops.to_device(self._clusters.profiles(groups), np.float32)
        return ops.to_host(profiles @ self._similarity)

    def assign_at(self, threshold: float) -> Assignment:
        """The paper's rule: merge while the similarity is at least the threshold."""
        groups = self._tree.cut(1 + int((self._levels < threshold).sum()))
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
        for point in np.argsort(affinities.max(axis=0), kind="stable") if lacking > 0 else ():
            if lacking and wins[winners[point]] > 1:
                wins[winners[point]] -= 1
                winners[point], lacking = -1, lacking - 1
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
        tree, merges = self._tree.restricted(used)
        among_homes = Tree(tree.order[tree.starts], tree.order[tree.splits], self._levels[merges])
        return among_homes.expanded(np.where(homes >= 0, np.searchsorted(used, homes), -1))
