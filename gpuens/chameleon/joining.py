"""What merging leaves undone: placing outliers, and joining clusters that never touch."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from gpuens import backend
from gpuens.backend.blocks import row_chunks
from gpuens.backend.memory import require_memory
from gpuens.chameleon.graph import MutualGraph
from gpuens.chameleon.merging import contracted, nodes_by_label
from gpuens.solvers.linkage import agglomerate
from gpuens.solvers.separation import MIN_CLUSTER_ROWS

# So many nodes in all stand for the clusters when gaps between them are measured.
_LANDMARKS = 1024


def attach_outliers(graph: MutualGraph, labels: np.ndarray) -> np.ndarray:
    """Hand each node labelled -1 to a cluster."""
    labels = _spread(graph.links, labels)
    stranded = np.flatnonzero(labels < 0)
    if len(stranded):
        _, firsts, island = np.unique(
            graph.island_of[stranded], return_index=True, return_inverse=True
        )
        landmarks = _landmarks(labels)
        nearest = [
            _affinity(graph, stranded[firsts[rows]], landmarks).argmax(axis=1)
            for rows in row_chunks(len(firsts), len(labels))
        ]
        labels[stranded] = labels[landmarks[np.concatenate(nearest)]][island]
    return labels


def _spread(links: scipy.sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Label each loose node by the path to a cluster whose weakest link is strongest."""
    n = len(labels)
    loose, fixed = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    edges = links[loose].tocoo()
    # An extra node holds all the labelled ones together, so no path of the tree joins two of them.
    costs = np.concatenate([-edges.data, np.full(len(fixed), -2.0)])
    starts = np.concatenate([loose[edges.row], fixed])
    ends = np.concatenate([edges.col, np.full_like(fixed, n)])
    places = starts.astype(np.int32), ends.astype(np.int32)  # older SciPy takes no wider index
    tree = minimum_spanning_tree(scipy.sparse.csr_array((costs, places), (n + 1, n + 1)))
    count, branch = connected_components(tree[:n, :n], directed=False)
    label_of_branch = np.full(count, -1)
    label_of_branch[branch[fixed]] = labels[fixed]
    return label_of_branch[branch]


def join_nearest(graph: MutualGraph, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Down to ``n_clusters`` by single linkage: first along one-sided links, then across gaps."""
    ops = backend.active()
    count = labels.max() + 1
    if count <= n_clusters:
        return labels
    landmarks = _landmarks(labels)
    require_memory(
        64 * len(landmarks) ** 2,
        f"Joining the {count:,} separate pieces of the neighbour graph",
        "Raise n_neighbors, or supply a similarity that connects more samples.",
        on_host=True,
    )
    starts = np.searchsorted(labels[landmarks], np.arange(count))
    closest = np.concatenate(
        [
            np.maximum.reduceat(_affinity(graph, landmarks[rows], landmarks), starts, axis=1)
            for rows in row_chunks(len(landmarks), len(labels), min_rows=64)
        ]
    )
    closest = np.maximum.reduceat(closest, starts).astype(np.float64)
    sizes = np.bincount(labels, graph.sizes)
    linked = contracted(graph.links, labels).toarray() / np.minimum.outer(sizes, sizes)
    # Links are positive and gaps are not, so every link comes before any gap.
    gaps = (closest - closest.max()) / (np.ptp(closest) or 1)
    nearness = np.where(linked > 0, linked, gaps)
    similarity = ops.to_device(np.maximum(nearness, nearness.T), np.float32)
    return agglomerate(similarity, ops.to_device(sizes), "single").cut(n_clusters)[labels]


def is_remote(graph: MutualGraph, island: int) -> bool:
    """Whether an island could be a cluster, and is farther from the largest than that is wide."""
    if graph.island_sizes[island] < MIN_CLUSTER_ROWS:
        return False
    own, largest = (
        np.flatnonzero(graph.island_of == each) for each in (island, graph.island_sizes.argmax())
    )
    largest = largest[:: -(-len(largest) // _LANDMARKS)]
    return _affinity(graph, own[:1], largest).max() < _affinity(graph, largest, largest).min()


def _landmarks(labels: np.ndarray) -> np.ndarray:
    """A few nodes of every cluster, in order of label."""
    clusters = nodes_by_label(labels)
    each = max(1, _LANDMARKS // len(clusters))
    return np.concatenate([nodes[:: -(-len(nodes) // each)] for nodes in clusters])


def _affinity(graph: MutualGraph, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return backend.active().to_host(graph.affinity(rows, columns))
