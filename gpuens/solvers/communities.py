"""Merging a graph's communities into fewer. The small graph among them lives on the host."""

from functools import cached_property

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import owners_of
from gpuens.solvers.linkage import Tree
from gpuens.solvers.neighbour_graphs import Graph
from gpuens.solvers.spanning_tree import SpanningTree, join, numbered

# A link below this share of a community's weight says nothing about which one is nearer.
_NO_LINK = 1e-9


class Communities:
    """One partition of a graph, with the weight between every two of its parts.

    ``tree`` spans the same nodes. It tells which parts are nearest where no edge joins them.
    """

    def __init__(self, graph: Graph, strengths: Array, labels: Array, tree: SpanningTree) -> None:
        ops = backend.active()
        self.labels, self._tree = ops.to_host(labels), tree
        self.volumes = np.bincount(self.labels, ops.to_host(strengths))
        self.count = len(self.volumes)
        own, other = labels.take(graph.rows), labels.take(graph.columns)
        crossing = ops.xp.flatnonzero(own < other)
        own, other, weights = (ops.to_host(each[crossing]) for each in (own, other, graph.weights))
        links = scipy.sparse.csr_array((weights, (own, other)), (self.count,) * 2, np.float64)
        lesser = np.minimum(
            self.volumes[owners_of(np.diff(links.indptr))], self.volumes[links.indices]
        )
        links.data[links.data < _NO_LINK * lesser] = 0
        self._links = links + links.T

    def merged(self, n_clusters: int, balance: float) -> np.ndarray:
        """Each node's cluster, on the host, once the strongest pairs have merged.

        With a ``balance`` of 1 that is as if the resolution were lowered, which favours even
        clusters. With 0, the part that sends most of its weight to another joins it, however large.
        """
        left, right, _ = self._joins(self.count - n_clusters, balance)
        return numbered(join(left, right, self.volumes, None, n_clusters).roots)[self.labels]

    def tree(self, balance: float) -> Tree:
        """All the merges of `merged`, among the communities. Those along no edge score 0."""
        left, right, scores = self._joins(self.count - 1, balance)
        kept = np.flatnonzero(join(left, right, self.volumes).runts)
        return Tree(left[kept], right[kept], scores[kept])

    def _joins(self, count: int, balance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`_merges`, and if they are too few, the spanning tree's edges from the shortest."""
        left, right, scores = self._merges(count, balance)
        if len(left) < count:
            left = np.r_[left, self.labels[self._tree.left]]
            right = np.r_[right, self.labels[self._tree.right]]
        padded = np.pad(scores, (0, len(left) - len(scores)))
        return left.astype(np.int64), right.astype(np.int64), padded

    @cached_property
    def resolutions(self) -> np.ndarray:
        """Entry k is about the resolution at which k + 1 communities give way to k."""
        levels = np.zeros(self.count)
        scores = self._merges(self.count - 1, 1.0)[2]
        levels[self.count - len(scores) :] = scores[::-1] * self.volumes.sum()
        return levels

    def _merges(self, count: int, balance: float) -> np.ndarray:
        """Rows of the two sides and the score, for as many merges as edges allow."""
        from gpuens.backend.cpu.forests import merge_strongest  # Numba is slow to import.

        n, links = self.count, self._links
        starts, stops = n + links.indptr[:-1], n + links.indptr[1:]
        linked = np.flatnonzero(stops > starts)
        chains = np.r_[np.arange(n), n + 1 + np.arange(links.nnz)]
        chains[linked], chains[stops[linked] - 1] = starts[linked], linked
        merges = np.empty((max(0, count), 3))
        done = merge_strongest(
            np.r_[np.arange(n), links.indices], np.r_[np.zeros(n), links.data], chains,
            self.volumes.copy(), float(balance), np.arange(n), np.zeros(n, np.int64),
            np.zeros(2 * n), np.zeros(2 * n, np.int64), merges,
        )  # fmt: skip
        return merges[:done].T
