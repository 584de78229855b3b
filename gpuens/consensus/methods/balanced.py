"""Strehl and Ghosh's (2002) three methods, which seek parts of equal size with METIS."""

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus.cluster_graph import graph_clusters
from gpuens.consensus.methods.voting import join_meta_clusters
from gpuens.consensus.registry import Cut, register
from gpuens.ensemble import matrices
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.partition import balanced_parts

# METIS runs on the host, and these graphs are nearly complete.
MAX_METIS_ROWS = 4_096
_IMBALANCE = 0.03  # METIS's own default
_NODES_PER_PART = 20


def _host_graph(similarity: Array) -> scipy.sparse.csr_array:
    ops = backend.active()
    ops.xp.fill_diagonal(similarity, 0)
    # SciPy's own way from a dense matrix takes several times as long.
    n, edges = len(similarity), ops.xp.flatnonzero(similarity != 0)
    starts = ops.xp.searchsorted(edges, ops.xp.arange(n + 1) * n).astype(np.int32)
    parts = similarity.ravel()[edges], (edges % n).astype(np.int32), starts
    return scipy.sparse.csr_array(tuple(map(ops.to_host, parts)), (n, n))


@register()
def mcla(table: LabelTable, rng: np.random.Generator) -> Cut:
    """MCLA: cut the Jaccard graph of the clusters into meta-clusters, then vote."""
    table = graph_clusters(table)
    graph = _host_graph(matrices.jaccard(table))
    sizes = backend.active().to_host(table.cluster_sizes)

    def cut(k: int, rng: np.random.Generator) -> Array:
        meta = balanced_parts(graph, k, sizes, rng)
        return join_meta_clusters(table, backend.active().to_device(meta), k)

    return cut


@register(max_exact=MAX_METIS_ROWS)
def cspa(table: LabelTable, rng: np.random.Generator) -> Cut:
    """CSPA: cut the co-association graph of the samples."""
    similarity = matrices.coassociation(table)
    counts = table.row_weights.astype(np.float32)
    similarity *= counts[:, None] * counts
    graph, weights = _host_graph(similarity), backend.active().to_host(table.row_weights)

    def cut(k: int, rng: np.random.Generator) -> np.ndarray:
        # Refining all borders at once cuts better, but leaves parts empty on a graph of few nodes.
        roomy = table.n_rows >= _NODES_PER_PART * k
        return balanced_parts(graph, k, weights, rng, 3, _IMBALANCE if roomy else None)

    return cut


@register(max_exact=MAX_METIS_ROWS)
def hgpa(table: LabelTable, rng: np.random.Generator, *, restarts: int = 4) -> Cut:
    """HGPA: cut the hypergraph whose edges are the clusters.

    The paper uses hMETIS. We cut the star expansion, where each cluster is a weightless node
    linked to its samples.
    """
    ops = backend.active()
    labels, weights = ops.to_host(table.labels), ops.to_host(table.row_weights)
    members, rows = np.nonzero(labels >= 0)
    hubs = table.n_rows + table.offsets[members] + labels[members, rows]
    size = table.n_rows + table.n_clusters
    spokes = scipy.sparse.csr_array((weights[rows], (rows, hubs)), (size, size))
    graph, node_weights = spokes + spokes.T, np.pad(weights, (0, table.n_clusters))
    return lambda k, rng: balanced_parts(graph, k, node_weights, rng, restarts)[: table.n_rows]
