"""Keeping the dense C × C methods within bounds when members are fragmented."""

import numpy as np

from gpuens import backend
from gpuens.table import LabelTable
from gpuens.validation import require_memory

MAX_GRAPH_CLUSTERS = 12_000
SINGLETON_LIMIT = 1_000


def graph_clusters(table: LabelTable, n_matrices: int = 3) -> LabelTable:
    """The table without the clusters that a dense cluster graph cannot afford.

    One-sample clusters join no pair, so they go once there are more than `SINGLETON_LIMIT`. If
    more than `MAX_GRAPH_CLUSTERS` remain, the largest are kept. The rest become holes.
    """
    sizes = backend.active().to_host(table.cluster_sizes)
    kept = np.ones(len(sizes), bool)
    if SINGLETON_LIMIT < np.count_nonzero(sizes == 1) < len(sizes):
        kept = sizes > 1
    kept[np.argsort(-sizes, kind="stable")[MAX_GRAPH_CLUSTERS:]] = False
    count = int(kept.sum())
    require_memory(
        4 * n_matrices * count**2,
        f"The graph of {count:,} clusters",
        "Use method='lwgp', which needs none, or members with fewer clusters.",
    )
    return table.keep_clusters(backend.active().to_device(kept))
