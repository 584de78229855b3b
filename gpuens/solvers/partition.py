"""Balanced graph partitioning by METIS, which runs on the host."""

import numpy as np
import scipy.sparse

# METIS takes whole weights, and adds them in a type that may have only 32 bits.
_TOTAL_EDGE_WEIGHT = 2.0**30


def balanced_parts(
    graph: scipy.sparse.csr_array,
    n_parts: int,
    node_weights: np.ndarray,
    rng: np.random.Generator,
    restarts: int = 1,
) -> np.ndarray:
    """Split a symmetric graph with no self-loops into parts of equal weight, cutting little."""
    import pymetis

    if n_parts >= graph.shape[0]:
        return np.arange(graph.shape[0])
    index = pymetis.zero_copy_dtype()
    scale = _TOTAL_EDGE_WEIGHT / (graph.data.sum(dtype=np.float64) or 1.0)
    partition = pymetis.part_graph(
        n_parts,
        pymetis.CSRAdjacency(graph.indptr.astype(index), graph.indices.astype(index)),
        vweights=node_weights.astype(index),
        eweights=np.ceil(graph.data * scale).astype(index) if graph.nnz else None,
        recursive=True,
        options=pymetis.Options(seed=int(rng.integers(2**31)), ncuts=restarts),
    )
    return np.asarray(partition.vertex_part)
