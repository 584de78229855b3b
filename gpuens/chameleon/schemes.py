"""Chameleon's two schemes: merging to a number of clusters, and merging by thresholds."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gpuens import backend
from gpuens.backend import Array
from gpuens.chameleon import tuning
from gpuens.chameleon.graph import MutualGraph
from gpuens.chameleon.joining import attach_outliers, is_remote, join_nearest
from gpuens.chameleon.merging import (
    Clusters,
    Merge,
    merge_by_score,
    merge_by_thresholds,
    subgraph,
)
from gpuens.solvers.criteria import normalised_cut_of
from gpuens.solvers.frame import Frame
from gpuens.solvers.islands import components
from gpuens.solvers.partition import balanced_parts
from gpuens.solvers.separation import separated_clusters

# On a smaller graph METIS ignores its seed, but not the order of the nodes.
_SEEDED_NODES_PER_PART = 40


def plain_clusters(X: Array, n_clusters: int, min_size: int | None) -> np.ndarray | None:
    """Each row's cluster, if that many of that size lie plainly apart and need no graph."""
    labels = separated_clusters(Frame.around(X, 1).enter(X), n_clusters)
    if labels is None:
        return None
    labels = backend.active().to_host(labels)
    return labels if np.bincount(labels).min() >= (min_size or 1) else None


def sub_clusters(
    graph: MutualGraph, n_parts: int, at_least: int, rng: np.random.Generator
) -> np.ndarray:
    """Each node's connected sub-cluster, or -1 if that is tiny. ``at_least`` are kept."""
    n = len(graph.sizes)
    pieces = np.arange(n)
    # METIS fails on parts of a node or two.
    if 3 * n_parts <= n and graph.mutual.nnz:
        order, shuffled, parts = pieces, graph.mutual, np.empty(n, np.int64)
        if n < _SEEDED_NODES_PER_PART * n_parts:
            order = rng.permutation(n)
            shuffled = subgraph(graph.mutual, order)
        parts[order] = balanced_parts(
            shuffled, n_parts, np.ones(n), rng, imbalance=tuning.IMBALANCE
        )
        inner = graph.mutual.copy()
        inner.data *= np.repeat(parts, np.diff(inner.indptr)) == parts[inner.indices]
        inner.eliminate_zeros()
        if (connected := components(inner)).max() + 1 >= at_least:
            pieces = connected
    sizes = np.bincount(pieces, graph.sizes)
    limit = min(tuning.OUTLIER_SHARE * graph.typical_size(n_parts), np.sort(sizes)[-at_least])
    return _numbered(sizes >= limit)[pieces]


def _numbered(kept: np.ndarray) -> np.ndarray:
    return np.where(kept, np.cumsum(kept) - 1, -1)


def _default_parts(graph: MutualGraph) -> int:
    return int(
        np.clip(graph.sizes.sum() // tuning.MIN_SAMPLES_PER_PART, 2, tuning.MAX_DEFAULT_PARTS)
    )


def _normalised_cut(graph: MutualGraph, labels: np.ndarray) -> float:
    """The share of each cluster's edge weight that leaves it, summed over the clusters."""
    # Mutual edges count twice. Alone, they would favour every clump that only has the other kind.
    leaving, degrees = np.zeros(len(labels)), np.zeros(len(labels))
    for edges in graph.mutual, graph.links:
        crosses = np.repeat(labels, np.diff(edges.indptr)) != labels[edges.indices]
        crossing = csr_array((edges.data * crosses, edges.indices, edges.indptr), edges.shape)
        leaving += crossing.sum(axis=1)
        degrees += edges.sum(axis=1)
    # Each repeat of a sample counts as one of the heaviest edges, inside its cluster.
    return float(normalised_cut_of(labels, leaving, degrees + (graph.sizes - 1)))


@dataclass(frozen=True, eq=False)
class _History:
    """Sub-clusters, and their merges in order."""

    leaf_of: np.ndarray
    sizes: np.ndarray
    merges: list[Merge]

    def large_counts(self, min_size: float) -> np.ndarray:
        """How many clusters reach that size, at the start and after each merge."""
        sizes = self.sizes.tolist()
        changes = [int((self.sizes >= min_size).sum())]
        for a, b, _ in self.merges:
            before = (sizes[a] >= min_size) + (sizes[b] >= min_size)
            sizes[a] += sizes[b]
            changes.append((sizes[a] >= min_size) - before)
        return np.cumsum(changes)

    def large_clusters(self, n_merges: int, min_size: float) -> np.ndarray:
        """Each node's cluster after the first merges, or -1 if that is below the size."""
        group = np.arange(len(self.sizes))
        for kept, absorbed, _ in reversed(self.merges[:n_merges]):
            group[absorbed] = group[kept]
        numbers = _numbered(np.bincount(group, self.sizes) >= min_size)
        return np.append(numbers[group], -1)[self.leaf_of]

    def log_score(self, merge: int) -> float:
        """It is −∞ past the last merge, where no clusters touch."""
        return self.merges[merge].log_score if merge < len(self.merges) else -math.inf


class ScoreScheme:
    """Merging by RI · RC^α, to be stopped at any number of clusters."""

    def __init__(
        self,
        graph: MutualGraph,
        rng: np.random.Generator,
        alpha: float,
        n_parts: int | None = None,
        min_size: int | None = None,
    ) -> None:
        self._graph, self._alpha, self._min_size = graph, alpha, min_size
        self._n_parts, self._seed = n_parts or _default_parts(graph), int(rng.integers(2**63))
        self._histories: dict[int, _History] = {}

    def cut(self, n_clusters: int) -> np.ndarray:
        """Each node's label, in exactly min(n_clusters, nodes) clusters."""
        graph, n_nodes = self._graph, len(self._graph.sizes)
        if n_clusters == 1 or n_clusters >= n_nodes:
            return np.arange(n_nodes) % n_clusters
        sizes = [share * graph.typical_size(n_clusters) for share in tuning.TRIAL_SHARES]
        trials = [
            self._cores(n_clusters, size)
            for size in (sizes if self._min_size is None else [self._min_size])
        ]
        results = (
            join_nearest(graph, attach_outliers(graph, cores), n_clusters)
            for cores in {cores.tobytes(): cores for cores in trials}.values()
        )
        return min(results, key=lambda labels: _normalised_cut(graph, labels))

    def _history(self, n_clusters: int) -> _History:
        graph, n_parts = self._graph, max(self._n_parts, tuning.PARTS_PER_CLUSTER * n_clusters)
        if n_parts not in self._histories:
            rng = np.random.default_rng(self._seed)
            at_least = min(n_parts // tuning.PARTS_PER_CLUSTER, len(graph.sizes))
            leaf_of = sub_clusters(graph, n_parts, at_least, rng)
            merges = merge_by_score(Clusters(graph.mutual, graph.sizes, leaf_of, rng), self._alpha)
            sizes = np.bincount(leaf_of + 1, graph.sizes)[1:]
            self._histories[n_parts] = _History(leaf_of, sizes, merges)
        return self._histories[n_parts]

    def _cores(self, n_clusters: int, min_size: float) -> np.ndarray:
        """The large clusters at the last time that there were enough of them; -1 elsewhere."""
        graph, history = self._graph, self._history(n_clusters)
        while (counts := history.large_counts(min_size)).max() < n_clusters:
            min_size *= 0.8

        def last_time(count: int) -> int:
            return int(np.flatnonzero(counts >= count)[-1])

        def outranks_a_split(island: int, count: int) -> bool:
            """An island beats half of a cohesive cluster, and a remote one half of any cluster."""
            log_score = history.log_score(last_time(count))
            return log_score > math.log(tuning.COHESIVE_SCORE) or (
                log_score > -math.inf and is_remote(graph, island)
            )

        islands = np.flatnonzero(graph.island_sizes < min_size)
        islands = islands[np.argsort(-graph.island_sizes[islands], kind="stable")]
        used, spare = 0, min(len(islands), n_clusters - 1) if self._min_size is None else 0
        while used < spare and outranks_a_split(islands[used], n_clusters - used):
            used += 1
        labels = history.large_clusters(last_time(n_clusters - used), min_size)
        for island in islands[:used]:
            labels[graph.island_of == island] = labels.max() + 1
        return labels


def threshold_scheme(
    graph: MutualGraph,
    rng: np.random.Generator,
    min_interconnectivity: float,
    min_closeness: float,
    n_parts: int | None = None,
    min_size: int | None = None,
) -> np.ndarray:
    """Merge while both thresholds are met. The large clusters that remain are the answer."""
    labels = sub_clusters(graph, n_parts or _default_parts(graph), 1, rng)
    clusters = Clusters(graph.mutual, graph.sizes, labels, rng)
    merge_by_thresholds(clusters, min_interconnectivity, min_closeness)
    ranked = sorted(clusters.by_id.values(), key=lambda cluster: -cluster.size)
    # K is the largest count at which the K-th cluster is too large to be outliers.
    count = len(ranked)
    while count > 1 and ranked[count - 1].size < (
        min_size or tuning.OUTLIER_SHARE * graph.typical_size(count)
    ):
        count -= 1
    labels = np.full_like(labels, -1)
    for label, cluster in enumerate(ranked[:count]):
        labels[cluster.nodes] = label
    return attach_outliers(graph, labels)
