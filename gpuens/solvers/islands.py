"""Grouping the parts of a graph that no edge joins."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.linkage import Tree
from gpuens.solvers.neighbour_graphs import Graph

# The gaps between components are measured among about this many points, in pairs.
_N_PROBES = 1500


def components(graph: csr_array) -> np.ndarray:
    # In a symmetric graph the strong components are the components, and need no transpose.
    return connected_components(graph, connection="strong")[1]


def group_islands(graph: Graph, points: Array, ks: np.ndarray) -> dict[int, np.ndarray]:
    """Labels for each k below the number of components, joining the nearest components first.

    To a spectral cut every grouping of components is as good as any other, however far apart.
    """
    ops = backend.active()
    columns, starts = ops.to_host(graph.columns), ops.to_host(graph.row_starts)
    island_of = components(csr_array((np.ones(len(columns)), columns, starts)))
    count = island_of.max() + 1
    if count <= ks.min():
        return {}
    firsts = np.unique(island_of, return_index=True)[1]
    probes = np.concatenate([firsts, np.arange(0, len(points), -(-len(points) // _N_PROBES))])
    gaps = pdist(ops.to_host(points[probes])) * (pdist(island_of[probes, None]) > 0)
    tree = Tree.from_scipy(linkage(gaps, "single"))
    return {k: tree.cut(k)[island_of] for k in set(ks.tolist()) if k < count}
