"""Where the methods that improve a partition step by step begin."""

from collections.abc import Callable
from functools import cache

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus.methods.bipartite import bipartite_cut
from gpuens.consensus.registry import Cut
from gpuens.ensemble import entropy
from gpuens.ensemble.table import LabelTable


def best_of_starts(table: LabelTable, improve: Callable[[Array, int], tuple[Array, float]]) -> Cut:
    """Improve HBGF's cut and the most typical member with K clusters, and keep the higher score.

    Random starts would mostly miss the small clusters. A member's start has -1 where it abstains.
    """
    ops = backend.active()
    spectral = bipartite_cut(table, table.cluster_trust)
    influence = cache(lambda: ops.to_host(entropy.member_influence(table)))
    trust = 1 if table.member_weights is None else table.member_weights

    def cut(k: int, rng: np.random.Generator) -> Array:
        starts = [spectral(k, rng)]
        if len(eligible := np.flatnonzero(table.n_labels == k)):
            starts.append(table.labels[int(eligible[(trust * influence())[eligible].argmax()])])
        return max((improve(start, k) for start in starts), key=lambda result: result[1])[0]

    return cut
