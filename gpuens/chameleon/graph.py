"""Chameleon's neighbour graph, from features or from similarities. It ends up on the host."""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import euclidean_distances

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import on_host_threads, row_chunks
from gpuens.chameleon import tuning
from gpuens.solvers.copies import distinct_keys, distinct_points
from gpuens.solvers.frame import Frame
from gpuens.solvers.islands import components
from gpuens.solvers.neighbours import local_order, nearest_neighbours
from gpuens.solvers.separation import MIN_CLUSTER_ROWS

Affinity: TypeAlias = Callable[[np.ndarray, np.ndarray], Array]
"""From two host lists of nodes to a table, on either side, that is higher for closer pairs."""

# Ratios of weights must stay within float64, and a Gaussian kernel's tail would leave it.
_LIGHTEST = 1e-150
# Past this many nodes, it pays to store neighbours near one another.
_NODES_IN_CACHE = 30_000


@dataclass(frozen=True, eq=False)
class MutualGraph:
    """Its nodes are the distinct samples. Both matrices are symmetric, with weights in (0, 1]."""

    mutual: csr_array
    """Edges between nodes that are each among the other's nearest. Clusters are built on these."""
    links: csr_array
    """Edges where at least one is. These attach what the mutual edges leave out."""
    sizes: np.ndarray
    """How many samples each node stands for."""
    affinity: Affinity
    """The last resort, between nodes that no path joins."""

    @cached_property
    def island_of(self) -> np.ndarray:
        """Each node's island: its connected component under `links`."""
        return components(self.links)

    @cached_property
    def island_sizes(self) -> np.ndarray:
        return np.bincount(self.island_of, self.sizes)

    def typical_size(self, n_groups: int) -> float:
        """The mean size of that many groups, or that of the median sample's island if less."""
        sizes = np.sort(self.island_sizes)
        running = np.cumsum(sizes)
        median = sizes[np.searchsorted(running, running[-1] / 2)]
        return float(min(running[-1] / n_groups, median))


def neighbour_count(n_neighbors: int | None, n_nodes: int) -> int:
    if n_neighbors is None:
        decades = math.log10(n_nodes / tuning.NEIGHBOURS_BASE_ROWS)
        n_neighbors = int(
            np.clip(round(tuning.NEIGHBOURS_PER_DECADE * decades), *tuning.NEIGHBOUR_BOUNDS)
        )
    return min(n_neighbors, n_nodes - 1)


def from_features(X: Array, n_neighbors: int | None) -> tuple[MutualGraph, np.ndarray]:
    """The graph, and each sample's node.

    An edge weighs 1 / (length + reach)², where the reach is the mean distance to its neighbours of
    the more isolated end. So edges through sparse regions are light, however short.
    """
    ops = backend.active()
    points = Frame.around(X, 1).enter(X)
    node_of, firsts = distinct_points(points)
    if len(firsts) < len(points):
        points = points[ops.to_device(firsts)]
    if len(points) > _NODES_IN_CACHE:
        order = local_order(points)
        points, node_of = points[order], ops.to_host(ops.xp.argsort(order))[node_of]

    def affinity(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        sides = (ops.to_host(points[ops.to_device(side)]) for side in (rows, columns))
        return -euclidean_distances(*sides)

    k = neighbour_count(n_neighbors, len(points))
    if not k:
        return _without_edges(np.bincount(node_of), affinity), node_of
    neighbours, squares = nearest_neighbours(points, k)
    lengths = ops.xp.sqrt(squares)
    reach = lengths.mean(axis=1)
    their_reach = reach[neighbours]
    weights = (lengths + ops.xp.maximum(reach[:, None], their_reach)) ** -2
    # A node's own spacing is read within the smallest cluster that it could be part of.
    spacing = lengths[:, : MIN_CLUSTER_ROWS - 1][:, -1:]
    weights *= lengths <= tuning.REMOTE_LINK * ops.xp.maximum(spacing, their_reach)
    is_mutual = squares <= squares[:, -1][neighbours]
    return _assemble(neighbours, weights, is_mutual, np.bincount(node_of), affinity), node_of


def from_matrix(
    matrix: Array | csr_array, n_neighbors: int | None
) -> tuple[MutualGraph, np.ndarray]:
    """The graph of a square similarity, on the back end or sparse; and each sample's node.

    Where the two directions differ, the higher counts. Values up to 0 make no edge.
    """
    if isinstance(matrix, csr_array):
        return _from_sparse(matrix, n_neighbors)
    ops = backend.active()
    n = len(matrix)

    def between(rows: np.ndarray, columns: np.ndarray) -> Array:
        rows, columns = ops.to_device(rows), ops.to_device(columns)
        return ops.xp.maximum(matrix[rows][:, columns], matrix.T[rows][:, columns])

    def symmetric_rows() -> Iterable[np.ndarray]:
        for rows in row_chunks(n, n):
            yield from ops.to_host(ops.xp.maximum(matrix[rows], matrix.T[rows]))

    node_of, firsts = distinct_keys(map(_digest, symmetric_rows()))
    graph = from_similarity(
        lambda rows, columns: between(firsts[rows], firsts[columns]),
        np.bincount(node_of),
        n_neighbors,
    )
    return graph, node_of


def from_similarity(
    similarity: Affinity, sizes: np.ndarray, n_neighbors: int | None
) -> MutualGraph:
    """The graph of a symmetric similarity that is worked out on the back end, rows at a time."""
    xp = backend.active().xp
    n, nodes = len(sizes), np.arange(len(sizes))
    k = neighbour_count(n_neighbors, n)
    if not k:
        return _without_edges(sizes, similarity)
    neighbours, weights = xp.empty((n, k), np.int32), xp.empty((n, k))
    for rows in row_chunks(n, 4 * n):
        block = similarity(nodes[rows], nodes)
        within = xp.arange(len(block))
        block[within, within + rows.start] = 0
        neighbours[rows] = nearest = xp.argpartition(block, n - k, axis=1)[:, n - k :]
        weights[rows] = block[within[:, None], nearest]
    return _from_lists(neighbours, weights, sizes, similarity)


def _from_sparse(matrix: csr_array, n_neighbors: int | None) -> tuple[MutualGraph, np.ndarray]:
    ops = backend.active()
    matrix = matrix.maximum(matrix.T).maximum(0)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
    node_of, firsts = distinct_keys(_digest(matrix.indices[row], matrix.data[row]) for row in spans)
    matrix, sizes = matrix[firsts][:, firsts], np.bincount(node_of)
    n, k = len(sizes), neighbour_count(n_neighbors, len(sizes))

    def affinity(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return matrix[rows][:, columns].toarray()

    if not k:
        return _without_edges(sizes, affinity), node_of
    rows = np.repeat(np.arange(n), np.diff(matrix.indptr))
    values = np.where(rows == matrix.indices, 0, matrix.data)
    ranks = np.arange(len(rows)) - matrix.indptr[rows]
    best = np.lexsort((-values, rows))[ranks < k]
    slots = rows[best], ranks[ranks < k]
    neighbours, weights = np.zeros((n, k), np.int32), np.zeros((n, k))
    neighbours[slots], weights[slots] = matrix.indices[best], values[best]
    return _from_lists(ops.to_device(neighbours), ops.to_device(weights), sizes, affinity), node_of


def _from_lists(
    neighbours: Array, similarities: Array, sizes: np.ndarray, affinity: Affinity
) -> MutualGraph:
    is_mutual = similarities >= similarities.min(axis=1)[neighbours]
    return _assemble(neighbours, similarities, is_mutual, sizes, affinity)


def _assemble(
    neighbours: Array, weights: Array, is_mutual: Array, sizes: np.ndarray, affinity: Affinity
) -> MutualGraph:
    """From (n, k) lists. A node that ties with another's last neighbour counts as one of them."""
    ops = backend.active()
    weights = weights.astype(np.float64) / max(float(weights.max()), np.finfo(float).tiny)
    neighbours, weights, is_mutual = map(ops.to_host, (neighbours, weights, is_mutual))

    def symmetric(kept: np.ndarray) -> csr_array:
        starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
        directed = csr_array((weights[kept], neighbours[kept], starts), (len(sizes),) * 2)
        # Sorting makes the graph the same whichever way rounding ordered the lists.
        directed.sort_indices()
        return directed.maximum(directed.T)

    present = weights > 0
    weights = np.maximum(weights, _LIGHTEST)
    links, mutual = on_host_threads(symmetric, [present, present & is_mutual], weights.size)
    return MutualGraph(mutual, links, sizes, affinity)


def _without_edges(sizes: np.ndarray, affinity: Affinity) -> MutualGraph:
    empty = csr_array((len(sizes), len(sizes)))
    return MutualGraph(empty, empty, sizes, affinity)


def _digest(*arrays: np.ndarray) -> bytes:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
