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
    imbalance: float | None = None,
) -> np.ndarray:
    """Split a symmetric graph with no self-loops into parts of equal weight, cutting little.

    With ``imbalance``, a part may exceed the mean weight by that share, and the borders of all the
    parts are refined together once the bisections are done.
    """
    import pymetis

    if n_parts >= graph.shape[0]:
        return np.arange(graph.shape[0])
    index = pymetis.zero_copy_dtype()
    scale = _TOTAL_EDGE_WEIGHT / (graph.data.sum(dtype=np.float64) or 1.0)
    options = pymetis.Options(seed=int(rng.integers(2**31)), ncuts=restarts)
    if imbalance is not None:
        options.ufactor = round(1000 * imbalance)
    partition = pymetis.part_graph(
        n_parts,
        pymetis.CSRAdjacency(graph.indptr.astype(index), graph.indices.astype(index)),
        vweights=node_weights.astype(index),
        eweights=np.ceil(graph.data * scale).astype(index) if graph.nnz else None,
        recursive=imbalance is None,
        options=options,
    )
    return np.asarray(partition.vertex_part)
