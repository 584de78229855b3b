"""Chameleon's measures of a pair of clusters, and its two merging schemes.

In the paper's terms, EC(a, b) is the weight of the edges between two clusters, EC(a) that of the
edges that a's minimum bisection cuts, and S̄ the mean weight of the same edges.
"""

import heapq
import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array

from gpuens.backend.indexing import offsets_of
from gpuens.chameleon import tuning
from gpuens.solvers.partition import balanced_parts

# Trying every bisection of so few nodes is faster than calling METIS.
_MAX_EXHAUSTIVE_NODES = 12


class EdgeCut(NamedTuple):
    weight: float
    """EC."""
    n_edges: int

    @property
    def mean(self) -> float:
        """S̄."""
        return self.weight / self.n_edges


class Cluster(NamedTuple):
    nodes: np.ndarray
    size: float
    bisection: EdgeCut
    nodes_when_bisected: int


class Merge(NamedTuple):
    kept: int
    absorbed: int
    log_score: float


def relative_interconnectivity(between: EdgeCut, a: Cluster, b: Cluster) -> float:
    return between.weight / ((a.bisection.weight + b.bisection.weight) / 2)


def relative_closeness(between: EdgeCut, a: Cluster, b: Cluster) -> float:
    within = (a.size * a.bisection.mean + b.size * b.bisection.mean) / (a.size + b.size)
    return between.mean / within


@cache
def _all_halves(n: int) -> np.ndarray:
    halves = itertools.combinations(range(n), n // 2)
    return np.eye(n)[np.array(list(halves))].sum(axis=1)


def minimum_bisection(graph: csr_array, rng: np.random.Generator) -> EdgeCut:
    """The lightest cut of a connected graph into equal halves: exact if tiny, else by METIS."""
    n = graph.shape[0]
    if n <= _MAX_EXHAUSTIVE_NODES:
        halves = _all_halves(n)
        side = halves[((halves @ graph.toarray()) * (1 - halves)).sum(axis=1).argmin()]
    else:
        side = balanced_parts(graph, 2, np.ones(n), rng)
    cut = graph.data[np.repeat(side, np.diff(graph.indptr)) > side[graph.indices]]
    return EdgeCut(float(cut.sum()), len(cut))


def nodes_by_label(labels: np.ndarray) -> list[np.ndarray]:
    """The nodes of each label from 0 up."""
    ends = np.cumsum(np.bincount(labels + 1))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])[1:]


def subgraph(graph: csr_array, nodes: np.ndarray) -> csr_array:
    """``graph[nodes][:, nodes]``, without the overhead that dominates on a few nodes."""
    place = np.full(graph.shape[0], -1, graph.indices.dtype)
    place[nodes] = np.arange(len(nodes))
    starts = graph.indptr[nodes]
    degrees = graph.indptr[nodes + 1] - starts
    offsets = offsets_of(degrees)
    edges = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], degrees)
    ends = place[graph.indices[edges]]
    inside = np.flatnonzero(ends >= 0)
    rows = np.searchsorted(inside, offsets).astype(ends.dtype)
    return csr_array((graph.data[edges[inside]], ends[inside], rows), (len(nodes),) * 2)


def contracted(graph: csr_array, labels: np.ndarray) -> csr_array:
    """The total weight between every two labels, without the nodes labelled -1."""
    nodes = np.flatnonzero(labels >= 0)
    shape = len(labels), labels.max() + 1
    indicator = csr_array((np.ones(len(nodes)), (nodes, labels[nodes])), shape)
    return (indicator.T.tocsr() @ graph @ indicator).sorted_indices()


class Clusters:
    """Connected clusters of a graph's nodes as they merge. Nodes labelled -1 take no part."""

    def __init__(
        self, graph: csr_array, sizes: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._graph, self._sizes, self._rng = graph, sizes, rng
        # A lone node has no bisection. It counts as two copies joined by the heaviest of edges.
        self._lone = EdgeCut(float(graph.data.max(initial=0)), 1)
        self.by_id = dict(enumerate(map(self._bisected, nodes_by_label(labels))))
        self.between: dict[int, dict[int, EdgeCut]] = {a: {} for a in self.by_id}
        weights, counts = (contracted(edges, labels).tocoo() for edges in (graph, graph.sign()))
        pairs = (array.tolist() for array in (*weights.coords, weights.data, counts.data))
        for a, b, weight, count in zip(*pairs, strict=True):
            if a < b:
                self.between[a][b] = self.between[b][a] = EdgeCut(weight, int(count))

    def _bisected(self, nodes: np.ndarray) -> Cluster:
        cut = self._lone
        if len(nodes) > 1:
            cut = minimum_bisection(subgraph(self._graph, nodes), self._rng)
        return Cluster(nodes, float(self._sizes[nodes].sum()), cut, len(nodes))

    def measures(self, a: int, b: int) -> tuple[float, float]:
        """RI and RC of two adjacent clusters."""
        pair = self.between[a][b], self.by_id[a], self.by_id[b]
        return relative_interconnectivity(*pair), relative_closeness(*pair)

    def merge(self, ids: list[int]) -> bool:
        """Join some clusters under the first one's id. Returns whether it was bisected afresh."""
        parts = [self.by_id.pop(a) for a in ids]
        nodes = np.sort(np.concatenate([part.nodes for part in parts]), kind="stable")
        main = max(parts, key=lambda part: part.nodes_when_bisected)
        is_regrown = len(nodes) > tuning.REGROWTH * main.nodes_when_bisected
        if is_regrown:
            self.by_id[ids[0]] = self._bisected(nodes)
        else:
            self.by_id[ids[0]] = main._replace(nodes=nodes, size=sum(part.size for part in parts))
        kept = self.between[ids[0]]
        for absorbed in ids[1:]:
            for other, cut in self.between.pop(absorbed).items():
                del self.between[other][absorbed]
                if other != ids[0]:
                    weight, count = kept.get(other, (0.0, 0))
                    total = EdgeCut(weight + cut.weight, count + cut.n_edges)
                    kept[other] = self.between[other][ids[0]] = total
        return is_regrown


def merge_by_score(clusters: Clusters, alpha: float) -> list[Merge]:
    """Merge the pair with the highest RI · RC^α, until no two clusters touch."""
    merges: list[Merge] = []
    queue: list[tuple[float, int, int]] = []
    latest: dict[tuple[int, int], float] = {}

    def offer(a: int, b: int) -> None:
        interconnectivity, closeness = clusters.measures(a, b)
        pair = min(a, b), max(a, b)
        latest[pair] = math.log(interconnectivity) + alpha * math.log(closeness)
        heapq.heappush(queue, (-latest[pair], *pair))

    for a, neighbours in clusters.between.items():
        for b in neighbours:
            if a < b:
                offer(a, b)
    while queue:
        negated, a, b = heapq.heappop(queue)
        if a in clusters.by_id and b in clusters.by_id and latest[a, b] == -negated:
            kept, absorbed = sorted((a, b), key=lambda c: -clusters.by_id[c].nodes_when_bisected)
            touched = clusters.between[absorbed].keys() - {kept}
            is_bisected = clusters.merge([kept, absorbed])
            merges.append(Merge(kept, absorbed, -negated))
            for other in clusters.between[kept] if is_bisected else touched:
                offer(kept, other)
    return merges


def merge_by_thresholds(
    clusters: Clusters, min_interconnectivity: float, min_closeness: float
) -> None:
    """In passes, merge each cluster with the best-connected neighbour that meets both limits."""

    def passes(a: int, b: int) -> bool:
        interconnectivity, closeness = clusters.measures(a, b)
        return interconnectivity >= min_interconnectivity and closeness >= min_closeness

    while True:
        groups = DisjointSet(clusters.by_id)
        for a, neighbours in clusters.between.items():
            fit = [(cut.weight, b) for b, cut in neighbours.items() if passes(a, b)]
            if fit:
                groups.merge(a, max(fit)[1])
        if groups.n_subsets == len(clusters.by_id):
            return
        for group in groups.subsets():
            if len(group) > 1:
                clusters.merge(sorted(group))
