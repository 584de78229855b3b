"""Keeping the dense C × C methods sound and within bounds when members are fragmented."""

import math

import numpy as np

from gpuens import backend
from gpuens.backend.memory import require_memory
from gpuens.ensemble.table import LabelTable

# A few float32 matrices of this side fit in some 2 GB.
MAX_GRAPH_CLUSTERS = 12_000
# Members commonly have up to √n clusters, so this factor leaves the usual ones alone.
_FRAGMENTED = 4


def graph_clusters(table: LabelTable, n_matrices: int = 3) -> LabelTable:
    """The table without the clusters that would swamp a graph of clusters.

    A member is fragmented if it has over four times as many clusters as both √n and the median
    member. Its tiny clusters would be near-isolated nodes that use up every cut, so it keeps only
    those large enough that it cannot pass that count. If more than `MAX_GRAPH_CLUSTERS` remain
    in all, the smallest go.
    """
    ops = backend.active()
    sizes, n = ops.to_host(table.cluster_sizes), table.n_samples
    most = _FRAGMENTED * max(math.sqrt(n), np.quantile(table.n_labels, 0.5, method="lower"))
    kept = np.repeat(table.n_labels <= most, table.n_labels) | (sizes >= n / most)
    if kept.sum() > MAX_GRAPH_CLUSTERS:
        ranked = np.argsort(-sizes * kept, kind="stable")
        if sizes[ranked[0]] > sizes[ranked[MAX_GRAPH_CLUSTERS]]:
            kept &= sizes > sizes[ranked[MAX_GRAPH_CLUSTERS]]
        kept[ranked[MAX_GRAPH_CLUSTERS:]] = False
    count = int(kept.sum())
    require_memory(
        4 * n_matrices * count**2,
        f"The graph of {count:,} clusters",
        "Use method='lwgp', which needs none, or members with fewer clusters.",
    )
    return table.keep_clusters(ops.to_device(kept))
