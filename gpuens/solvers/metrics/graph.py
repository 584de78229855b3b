"""A sparse graph of the distances to each row's nearest neighbours.

It says which rows are near, and nothing of the rest. So rows are placed by the graph's smoothest
eigenvectors, where those that many short paths join lie close (Coifman and Lafon 2006).
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.inputs.distances import check_new_distances
from gpuens.solvers.graph_embedding import draw_start, embed_graph
from gpuens.solvers.neighbour_graphs import MOST_NEIGHBOURS, Graph, strengths_of, times
from gpuens.solvers.sparse_projection import project
from gpuens.storage import stored_as

# As many as the default recipe keeps of wide data.
_N_AXES = 50
# An axis counts for more the longer a random walk takes to forget it, up to about 1 / this steps.
_FORGETTING = 1e-3
# This weight keeps a row tied to a neighbour however far.
_FAINT = 1e-4


@stored_as("neighbour graph")
@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    """Any row, fitted or new, lies at the weighted mean of its neighbours' positions."""

    positions: np.ndarray
    n_neighbours: int
    power: ClassVar[int] = 2

    @classmethod
    def learn(cls, distances: csr_array) -> Self:
        """From a checked graph."""
        ops, n = backend.active(), distances.shape[0]
        n_neighbours = min(int(np.diff(distances.indptr).max()), MOST_NEIGHBOURS)
        walk = _walk(distances, n_neighbours)
        graph = _on_back_end(csr_array(walk + walk.T + _FAINT * scipy.sparse.eye_array(n)))
        n_parts, part_of = connected_components(walk, directed=False)
        corners = part_of[:, None] >> np.arange((n_parts - 1).bit_length()) & 1
        count = min(_N_AXES - corners.shape[1], n)
        vectors = embed_graph(graph, count, draw_start(n, count, np.random.default_rng(0)))
        spreads = (ops.xp.square(vectors) * strengths_of(graph)[:, None]).sum(axis=0)
        values = ((vectors * times(graph, vectors)).sum(axis=0) / spreads).clip(0, 1)
        scales = values / ops.xp.sqrt(spreads * (1 - values + _FORGETTING))
        within = ops.to_host(vectors * scales)
        # Parts that no path joins go to the corners of a cube, farther apart than any is wide.
        side = 5 * np.linalg.norm(within, axis=1).max()
        return cls(np.c_[within, side * corners].astype(np.float32), n_neighbours)

    @property
    def width(self) -> int:
        return self.positions.shape[1]

    def read(self, X: Any, first_row: int) -> Array:
        X = check_new_distances(X, first_row, may_be_sparse=True)
        if not scipy.sparse.issparse(X):
            X = _nearest_of_dense(X, self.n_neighbours)
        return backend.active().to_device(project(_walk(X, self.n_neighbours), self.positions))

    def distances(self, squares: np.ndarray) -> np.ndarray:
        return np.sqrt(squares)


def _walk(distances: csr_array, n_neighbours: int) -> csr_array:
    """The chances of a step to each row's nearest neighbours, by a kernel of its own scale."""
    n, counts = distances.shape[0], np.diff(distances.indptr)
    rows, lengths, columns = np.repeat(np.arange(n), counts), distances.data, distances.indices
    if counts.max() > n_neighbours:
        ranks = np.arange(len(rows)) - distances.indptr[rows]
        kept = np.lexsort((lengths, rows))[ranks < n_neighbours]
        rows, lengths, columns = rows[kept], lengths[kept], columns[kept]
    scales = np.bincount(rows, lengths, n) / np.minimum(counts, n_neighbours)
    weights = np.exp(-np.square(lengths / np.where(scales > 0, scales, 1)[rows])) + _FAINT
    weights /= np.bincount(rows, weights, n)[rows]
    return csr_array((weights.astype(np.float32), (rows, columns)), distances.shape)


def _nearest_of_dense(X: np.ndarray, count: int) -> csr_array:
    nearest = np.concatenate(
        [X[rows].argpartition(count - 1)[:, :count].copy() for rows in row_chunks(*X.shape)]
    )
    lengths = np.take_along_axis(X, nearest, axis=1).astype(np.float64)
    return csr_array((lengths.ravel(), nearest.ravel(), count * np.arange(len(X) + 1)), X.shape)


def _on_back_end(weights: csr_array) -> Graph:
    send = backend.active().to_device
    rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    starts, columns = send(weights.indptr, np.int32), send(weights.indices, np.int32)
    return Graph(starts, send(rows, np.int32), columns, send(weights.data, np.float32))
